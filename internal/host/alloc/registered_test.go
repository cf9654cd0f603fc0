package alloc

import "testing"

// device counts the registrations that it has.
type device struct {
	kept    int
	refuses bool
}

func (d *device) End() { d.kept-- }

func (d *device) Keep([]byte) Registration {
	if d.refuses {
		return nil
	}
	d.kept++
	return d
}

func TestAnAllocationIsRegisteredOnceOnEachDevice(t *testing.T) {
	var set Registered
	memory, a, b := make([]byte, 30), &device{}, &device{refuses: true}
	low, high := memory[5:15], memory[15:25]
	set.Add(high)
	set.Add(low)
	for _, outside := range [][]byte{memory[:6], memory[14:16], memory[24:]} {
		if set.Holds(outside) || set.On(a, outside) != nil {
			t.Errorf("the %d bytes at %d count as allocated", len(outside), cap(memory)-cap(outside))
		}
	}
	if set.On(b, low) != nil {
		t.Error("a refusal gave a registration")
	}
	b.refuses = false
	for _, inside := range [][]byte{low, low[9:], high[:1]} {
		if !set.Holds(inside) || set.On(a, inside) != a || set.On(b, inside) != b {
			t.Errorf("the %d bytes at %d are not registered", len(inside), cap(memory)-cap(inside))
		}
	}
	expect := func(when string, onA, onB int) {
		if a.kept != onA || b.kept != onB {
			t.Errorf("%s the devices keep %d and %d, not %d and %d", when, a.kept, b.kept, onA, onB)
		}
	}
	expect("in use", 2, 2)
	set.Leave(b)
	expect("after Leave", 2, 0)
	set.Remove(low)
	expect("after Remove", 1, 0)
}
