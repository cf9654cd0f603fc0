package cl

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/host/accel"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T) *Driver {
	t.Helper()
	if _, err := devices(); err != nil && os.Getenv("MUSTER_TEST_DRIVER") != "opencl" {
		t.Skip(err)
	}
	d, err := Open(0)
	check(t, err)
	t.Cleanup(func() { check(t, d.Close()) })
	return d
}

func alloc(t *testing.T, d *Driver, size int) accel.Allocation {
	t.Helper()
	a, err := d.Alloc(size)
	check(t, err)
	t.Cleanup(func() { d.Free(a) })
	return a
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); runtime.Gosched() {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting until %s", what)
		}
	}
}

func fired(t *testing.T, d *Driver, event accel.Event) bool {
	t.Helper()
	fired, err := d.Query(event)
	check(t, err)
	return fired
}

// run copies, and polls as a Device does.
func run(t *testing.T, d *Driver, rects ...accel.Rect) {
	t.Helper()
	for _, r := range rects {
		check(t, d.Copy(r))
	}
	event, err := d.Record()
	check(t, err)
	defer d.Release(event)
	eventually(t, "the copies end", func() bool { return fired(t, d, event) })
	runtime.KeepAlive(rects)
}

func read(t *testing.T, d *Driver, a accel.Allocation) []byte {
	t.Helper()
	host := make([]byte, a.Size)
	run(t, d, accel.Rect{To: accel.Place{Host: host}, From: accel.Place{Allocation: a}, Width: a.Size, Rows: 1})
	return host
}

func noise(size int, seed byte) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func write(t *testing.T, d *Driver, a accel.Allocation, data []byte) {
	t.Helper()
	run(t, d, accel.Rect{To: accel.Place{Allocation: a}, From: accel.Place{Host: data}, Width: a.Size, Rows: 1})
}

func reserved(mem uintptr) bool {
	reservations.Lock()
	defer reservations.Unlock()
	return reservations.of[mem] != nil
}

func TestAMissingLibraryIsAnError(t *testing.T) {
	err := bind("libNoSuchOpenCL.so.1")
	if err == nil || !strings.Contains(err.Error(), "not installed") || !strings.Contains(err.Error(), "libNoSuchOpenCL") {
		t.Errorf("got %v", err)
	}
}

func TestAMissingDeviceIsAnError(t *testing.T) {
	open(t)
	for _, index := range []int{-1, 1000} {
		if _, err := Open(index); !errors.Is(err, fault.ErrInvalid) {
			t.Errorf("Open(%d): %v", index, err)
		}
	}
}

func TestAllocZeroesMemoryThatWasUsed(t *testing.T) {
	d := open(t)
	for range 8 {
		a, err := d.Alloc(4099)
		check(t, err)
		if !bytes.Equal(read(t, d, a), make([]byte, a.Size)) {
			t.Fatal("new memory is not zero")
		}
		write(t, d, a, noise(a.Size, 1))
		d.Free(a)
		eventually(t, "the addresses are given back", func() bool { return !reserved(a.Handle) })
	}
}

func TestRunningOutOfMemoryDoesNoHarm(t *testing.T) {
	d := open(t)
	if _, err := d.Alloc(1 << 50); !errors.Is(err, accel.ErrNoMemory) {
		t.Errorf("Alloc: %v", err)
	}
	if _, err := d.Pin(1 << 50); !errors.Is(err, accel.ErrNoMemory) {
		t.Errorf("Pin: %v", err)
	}
	read(t, d, alloc(t, d, 8))
}

func TestCopiesMoveTheirRowsAndNothingElse(t *testing.T) {
	d := open(t)
	const size = 6 << 20
	a, b := alloc(t, d, size), alloc(t, d, size)
	pinned, err := d.Pin(size)
	check(t, err)
	ends := map[string][2]accel.Place{
		"read":   {{Host: pinned}, {Allocation: a}},
		"write":  {{Allocation: a}, {Host: make([]byte, size)}},
		"across": {{Allocation: a}, {Allocation: b}},
		"within": {{Allocation: a}, {Allocation: a}},
	}
	contents := func(p accel.Place) []byte {
		if p.Host != nil {
			return bytes.Clone(p.Host)
		}
		return read(t, d, p.Allocation)
	}
	fresh := [][]byte{noise(size, 1), noise(size, 2)}
	for _, c := range []struct{ width, rows, to, toPitch, from, fromPitch int }{
		{1, 1, size - 1, 1, 0, 1},
		{1000, 1, 3, 1000, 5000, 1000},
		{16, 9, 7, 16, 1001, 16},
		{5, 100, 4001, 5, 11, 13},
		{5, 100, size - 99*13 - 5, 13, 2, 5},
		{8, 50, 8, 16, 0, 16},
		{7, 40, 9, 10, 5000, 23},
		{8, 50, 24, 16, 24, 16},
		{1000, 2500, 3 << 20, 1001, 1, 1200},
		{600 << 10, 3, 3 << 20, 700 << 10, 1, 800 << 10},
	} {
		for name, end := range ends {
			for i, p := range end {
				if copy(p.Host, fresh[i]); p.Host == nil {
					write(t, d, p.Allocation, fresh[i])
				}
			}
			r := accel.Rect{To: end[0], From: end[1], Width: c.width, Rows: c.rows}
			r.To.Offset, r.To.Pitch, r.From.Offset, r.From.Pitch = c.to, c.toPitch, c.from, c.fromPitch
			want := contents(r.To)
			for row := range c.rows {
				copy(want[c.to+row*c.toPitch:][:c.width], fresh[1][c.from+row*c.fromPitch:])
			}
			if run(t, d, r); !bytes.Equal(contents(r.To), want) {
				t.Errorf("%s %+v: wrong data", name, c)
			}
		}
	}
}

func TestOneEventCoversAnyNumberOfCopies(t *testing.T) {
	d := open(t)
	for _, n := range []int{0, 2, maxUnrecorded, 3*maxUnrecorded + 1} {
		a, want, got := alloc(t, d, n+1), noise(n, 3), make([]byte, n)
		var rects []accel.Rect
		for i := range n {
			at := accel.Place{Allocation: a, Offset: i}
			rects = append(rects,
				accel.Rect{To: at, From: accel.Place{Host: want, Offset: i}, Width: 1, Rows: 1},
				accel.Rect{To: accel.Place{Host: got, Offset: i}, From: at, Width: 1, Rows: 1})
		}
		if run(t, d, rects...); !bytes.Equal(got, want) {
			t.Errorf("%d copies: wrong data", 2*n)
		}
	}
}

func TestAnErrorNamesTheCallAndTheCode(t *testing.T) {
	d := open(t)
	err := d.Copy(accel.Rect{
		To: accel.Place{Host: make([]byte, 16)}, From: accel.Place{Allocation: alloc(t, d, 8)}, Width: 16, Rows: 1,
	})
	if want := "clEnqueueReadBuffer: CL_INVALID_VALUE (-30)"; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestAFailedCommandIsAnErrorOfQuery(t *testing.T) {
	d := open(t)
	event, err := clCreateUserEvent.create(d.context)
	check(t, err)
	defer d.Release(accel.Event(event))
	code := outOfResources
	check(t, clSetUserEventStatus.call(event, uintptr(code)))
	if fired, err := d.Query(accel.Event(event)); fired || !errors.Is(err, code) {
		t.Errorf("got %v, %v", fired, err)
	}
}

func TestAMarkWaitsForItsStreamAndCopiesDoNot(t *testing.T) {
	d := open(t)
	other, err := Attach(accel.Stream(d.setup))
	check(t, err)
	defer func() { check(t, other.Close()) }()
	for _, stream := range []accel.Stream{0, accel.Stream(other.copies)} {
		a := alloc(t, d, 100)
		release, err := d.Block(stream, a, 7)
		check(t, err)
		defer release()
		event, err := d.Mark(stream)
		check(t, err)
		if read(t, d, alloc(t, d, 100)); event == 0 || fired(t, d, event) {
			t.Fatal("the mark has passed the work before it")
		}
		release()
		eventually(t, "the mark fires", func() bool { return fired(t, d, event) })
		d.Release(event)
		if !bytes.Equal(read(t, d, a), bytes.Repeat([]byte{7}, 100)) {
			t.Error("the mark fired before the work had ended")
		}
	}
}

func TestAnotherContextsStreamIsInvalid(t *testing.T) {
	_, queue := open(t).Handles()
	if _, err := open(t).Mark(queue); !errors.Is(err, fault.ErrInvalid) {
		t.Errorf("got %v", err)
	}
}

func TestAProgramsBufferKeepsItsAddressesUntilItIsReleased(t *testing.T) {
	d := open(t)
	mem, err := d.createBuffer(0, 1<<16)
	check(t, err)
	first, err := d.Inspect(mem, 100)
	check(t, err)
	second, err := d.Inspect(mem, 1<<16)
	check(t, err)
	if first.Address != second.Address || overlap(second, alloc(t, d, 1<<16)) {
		t.Errorf("one buffer is at %#x and at %#x, or overlaps another", first.Address, second.Address)
	}

	// A command outlives the program's reference, so the library's own thread destroys the buffer.
	release, err := d.Block(0, second, 1)
	check(t, err)
	defer release()
	if d.Free(second); !reserved(mem) {
		t.Error("the addresses were given back early")
	}
	release()
	eventually(t, "the addresses are given back", func() bool { return !reserved(mem) })
}

func TestABufferThatTheHostCannotCopyIsRefused(t *testing.T) {
	d := open(t)
	const hostNoAccess = 1 << 9
	mem, err := d.createBuffer(hostNoAccess, 8)
	check(t, err)
	defer d.Free(accel.Allocation{Handle: mem})
	if _, err := d.Inspect(mem, 8); !errors.Is(err, fault.ErrInvalid) {
		t.Errorf("got %v", err)
	}
}
