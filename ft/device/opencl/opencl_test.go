package opencl_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/device"
	"github.com/muster-ft/muster/ft/device/opencl"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T) *device.Device {
	t.Helper()
	d, err := opencl.Open(0)
	if err != nil && os.Getenv("MUSTER_TEST_DRIVER") != "opencl" &&
		(strings.Contains(err.Error(), "not installed") || strings.Contains(err.Error(), "has no OpenCL device")) {
		t.Skip(err)
	}
	check(t, err)
	t.Cleanup(func() { check(t, d.Close()) })
	return d
}

func deadline(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func TestAnAttachedDeviceWrapsTheContextsMemory(t *testing.T) {
	ctx, owner := deadline(t), open(t)
	want := make([]int32, 3<<19) // more than is staged at once
	for i := range want {
		want[i] = int32(i)
	}
	a, err := device.Alloc[int32](owner, len(want))
	check(t, err)
	check(t, a.Write(ctx, want))
	mem, offset := opencl.Mem(a.Slice(3, 5))
	if mem == 0 || offset != 12 {
		t.Fatalf("Mem returned %#x, %d", mem, offset)
	}

	d, err := opencl.Attach(opencl.Queue(owner))
	check(t, err)
	if opencl.Context(d) != opencl.Context(owner) || opencl.Queue(d) != opencl.Queue(owner) {
		t.Error("the attached device has another context or queue")
	}
	if !strings.HasPrefix(d.String(), "opencl:") || d.String() != owner.String() {
		t.Errorf("%v is attached to %v", d, owner)
	}
	wrapped, err := opencl.Wrap[int32](d, mem, len(want))
	check(t, err)
	read := func(a device.Array[int32]) {
		t.Helper()
		got := make([]int32, len(want))
		if check(t, a.Read(ctx, got)); !slices.Equal(got, want) {
			t.Error("wrong data")
		}
	}
	read(wrapped)
	check(t, wrapped.Free())
	check(t, d.Close())
	read(a) // the memory, the queue and the context are still the owner's
}

func TestBadArgumentsAreInvalid(t *testing.T) {
	d, other, closed := open(t), open(t), open(t)
	check(t, closed.Close())
	a, err := device.Alloc[int64](d, 10)
	check(t, err)
	mem, _ := opencl.Mem(a)
	wrap := func(d *device.Device, mem uintptr, n int) error {
		_, err := opencl.Wrap[int64](d, mem, n)
		return err
	}
	_, attachErr := opencl.Attach(0)
	_, openErr := opencl.Open(-1)
	for name, err := range map[string]error{
		"a null queue":             attachErr,
		"a negative index":         openErr,
		"a null buffer":            wrap(d, 0, 1),
		"too many elements":        wrap(d, mem, 11),
		"a negative length":        wrap(d, mem, -1),
		"another context":          wrap(other, mem, 10),
		"a closed device":          wrap(closed, mem, 10),
		"a nil device":             wrap(nil, mem, 10),
		"a zero device":            wrap(new(device.Device), mem, 10),
		"another context's stream": a.On(opencl.Queue(other)).Read(deadline(t), make([]int64, 10)),
	} {
		if !errors.Is(err, ft.ErrInvalid) {
			t.Errorf("%s: %v", name, err)
		}
	}
	check(t, a.Read(deadline(t), make([]int64, 10)))
}

func TestWhatIsNotOpenHasNoHandles(t *testing.T) {
	d := open(t)
	freed, err := device.Alloc[byte](d, 8)
	check(t, err)
	live, err := device.Alloc[byte](d, 8)
	check(t, err)
	check(t, freed.Free())
	none := func(name string, a device.Array[byte]) {
		if mem, offset := opencl.Mem(a); mem != 0 || offset != 0 {
			t.Errorf("%s array is at %#x, %d", name, mem, offset)
		}
	}
	none("a zero", device.Array[byte]{})
	none("a freed", freed.Slice(1, 2))
	none("a badly sliced", live.Slice(1, 9))
	check(t, d.Close())
	none("a closed device's", live)
	for _, d := range []*device.Device{nil, new(device.Device), d} {
		if opencl.Context(d) != 0 || opencl.Queue(d) != 0 {
			t.Errorf("%v has handles", d)
		}
	}
}

func TestNoPlatformIsAnError(t *testing.T) {
	const child = "MUSTER_TEST_NO_PLATFORM"
	if os.Getenv(child) != "" {
		_, err := opencl.Open(0)
		if err == nil || !strings.Contains(err.Error(), "has no OpenCL device") {
			t.Fatalf("got %v", err)
		}
		return
	}
	open(t)
	if _, err := os.Stat("/etc/OpenCL/vendors"); err != nil {
		t.Skip("the platforms are not those of a loader, and cannot be hidden")
	}
	// The loader looks for platforms once in a process.
	cmd := exec.CommandContext(deadline(t), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), child+"=1", "OCL_ICD_VENDORS="+t.TempDir(), "OCL_ICD_FILENAMES=")
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestAProgramKeepsItsSignals(t *testing.T) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1)
	defer signal.Stop(signals)
	open(t)
	check(t, syscall.Kill(os.Getpid(), syscall.SIGUSR1))
	select {
	case <-signals:
	case <-deadline(t).Done():
		t.Error("the library has taken the signal")
	}
}
