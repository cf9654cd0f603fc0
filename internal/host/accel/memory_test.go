package accel_test

import (
	"errors"
	"testing"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/host/accel"
	"github.com/muster-ft/muster/internal/testing/fakedevice"
)

func TestFreeAndCloseAreRefusedDuringAUse(t *testing.T) {
	r := newRig(t, accel.Config{})
	x, idle := r.alloc(8), r.alloc(8)
	data := r.fill(x)
	for _, use := range []accel.Extent{r.begin(x.Part(2, 3)), r.begin(x)} {
		r.want(x.Free(), fault.ErrInvalid)
		r.want(r.Close(), fault.ErrInvalid)
		r.holds(x, data)
		use.End()
	}
	r.want(x.Part(0, 7).Free(), fault.ErrInvalid)
	r.must(x.Free())
	r.want(x.Free(), fault.ErrInvalid)
	r.want(x.Check(), fault.ErrInvalid)
	r.want(x.Read(t.Context(), data), fault.ErrInvalid)

	r.must(r.Close())
	r.want(idle.Free(), fault.ErrInvalid)
	r.want(idle.Read(t.Context(), data), fault.ErrInvalid)
	_, err := r.Alloc(1)
	r.want(err, fault.ErrInvalid)
}

func TestCloseRacesWithEverythingElse(t *testing.T) {
	for range 50 {
		r := newRig(t, accel.Config{})
		var results []<-chan error
		for range 3 {
			x := r.alloc(8)
			results = append(results, aside(func() error {
				_, err := r.Alloc(8)
				return errors.Join(err, x.Write(t.Context(), make([]byte, 8)), x.Free())
			}), aside(x.Free))
		}
		r.eventually("Close", func() bool { return r.Close() == nil })
		for _, result := range results {
			if err := r.await(result); err != nil {
				r.want(err, fault.ErrInvalid)
			}
		}
	}
}

func TestWrappedMemoryIsLeftToItsOwner(t *testing.T) {
	r := newRig(t, accel.Config{})
	own, err := r.fake.Alloc(8)
	r.must(err)
	x, err := r.Wrap(func() (accel.Allocation, error) { return own, nil })
	r.must(err)
	r.holds(x, r.fill(x))
	r.must(x.Free())
	r.fake.Free(own) // it would panic the second time
}

func TestTheLargestScratchIsKept(t *testing.T) {
	r := newRig(t, accel.Config{})
	scratch := func(size int) accel.Extent {
		x, err := r.Scratch(size)
		if r.must(err); x.Size() < size {
			t.Fatalf("a scratch for %d bytes has %d", size, x.Size())
		}
		return x
	}
	all := []accel.Extent{scratch(100), scratch(300), scratch(200)}
	for _, x := range all {
		r.want(r.Close(), fault.ErrInvalid)
		x.Recycle()
	}
	r.eventually("the smaller ones to be freed", func() bool { return r.fake.Allocations() == 1 })
	again, second := scratch(250), scratch(250)
	if kept := all[1].Place().Handle; again.Place().Handle != kept || second.Place().Handle == kept {
		t.Fatal("the kept scratch did not go to exactly one user")
	}
	again.Recycle()
	second.Recycle()
}

// cramped has room for one allocation.
type cramped struct{ *fakedevice.Driver }

func (c cramped) Alloc(size int) (accel.Allocation, error) {
	if c.Allocations() > 0 {
		return accel.Allocation{}, accel.ErrNoMemory
	}
	return c.Driver.Alloc(size)
}

func TestIdleScratchMakesRoom(t *testing.T) {
	d := accel.Open(cramped{fakedevice.Open(1)}, accel.Config{})
	scratch, err := d.Scratch(100)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := d.Alloc(1); !errors.Is(err, accel.ErrNoMemory) {
		t.Errorf("beside scratch that is in use, Alloc gave %v", err)
	}
	scratch.Recycle()
	if _, err := d.Alloc(1); errors.Join(err, d.Close()) != nil {
		t.Errorf("beside idle scratch, Alloc gave %v, or Close failed", err)
	}
}
