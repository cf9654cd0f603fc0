package cuda

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/device"
	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/host/accel"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// What all drivers share is tested by package device.

func needGPU(t *testing.T) {
	if os.Getenv("MUSTER_TEST_DRIVER") != "cuda" {
		t.Skip("needs a GPU, and MUSTER_TEST_DRIVER=cuda")
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestWhatIsNoGPUIsRefused(t *testing.T) {
	if d, err := Open(-1); d != nil || err == nil || !strings.Contains(err.Error(), "cuda.Open") {
		t.Errorf("Open(-1) gave %v and %v", d, err)
	}
	for _, d := range []*device.Device{nil, {}} {
		if _, err := Wrap[byte](d, 4096, 1); !errors.Is(err, ft.ErrInvalid) || Context(d) != 0 {
			t.Errorf("Wrap gave %v, and the context is %#x", err, Context(d))
		}
	}
	if p := Pointer(device.Array[byte]{}); p != 0 {
		t.Errorf("the zero Array is at %#x", p)
	}
}

func TestABadSwitchIsNamed(t *testing.T) {
	t.Setenv(sharingVariable, "maybe")
	if _, err := Open(0); !errors.Is(err, ft.ErrInvalid) || !strings.Contains(err.Error(), sharingVariable) {
		t.Errorf("got %v", err)
	}
}

func TestSharingFollowsItsSwitch(t *testing.T) {
	needGPU(t)
	for value, want := range map[string]bool{"": false, "0": false, "1": true, " 'On'\r": true} {
		t.Setenv(sharingVariable, value)
		d := must(Open(0))
		x := must(accel.Array(must(device.Alloc[byte](d, 1<<20))).Extent())
		if exports, imports := x.Shared(), x.Device().Imports(); exports != want || imports != want {
			t.Errorf("with %q the device exports: %v, and imports: %v", value, exports, imports)
		}
		if err := d.Close(); err != nil {
			t.Fatal(err)
		}
	}
}

func TestWrappedMemoryIsTheProgramsOwn(t *testing.T) {
	needGPU(t)
	d := must(Open(0))
	own := must(device.Alloc[int32](d, 1000))
	wrapped := must(Wrap[int32](d, Pointer(own.Slice(10, 13)), 3))
	got := make([]int32, 5)
	err := errors.Join(wrapped.Write(t.Context(), []int32{1, 2, 3}), wrapped.Free(), own.Slice(9, 14).Read(t.Context(), got))
	if want := []int32{0, 1, 2, 3, 0}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v and %v, want %v", got, err, want)
	}
	for name, bad := range map[string][2]uintptr{
		"host memory": {datatype.Address(make([]byte, 1<<20)), 1}, "null": {0, 1},
		"misaligned": {Pointer(own) + 1, 1}, "too long": {Pointer(own), 1 << 30},
	} {
		if _, err := Wrap[int32](d, bad[0], int(bad[1])); !errors.Is(err, ft.ErrInvalid) {
			t.Errorf("%s gave %v", name, err)
		}
	}
	if _, err := device.Alloc[byte](d, 1<<44); !errors.Is(err, device.ErrNoMemory) {
		t.Errorf("16 TiB gave %v", err)
	}
	if err := errors.Join(own.Slice(9, 14).Read(t.Context(), got), d.Close()); err != nil {
		t.Errorf("the refusals have harmed the device: %v", err)
	}
}

func TestAKernelsFaultCostsOnlyItsRank(t *testing.T) {
	needGPU(t)
	var d *device.Device
	if ranktest.InRank() {
		d = must(Open(0)) // libcuda keeps descriptors for good, which are no leak of the job's
	}
	ranktest.Run(t, ranktest.Spec{Ranks: 3, Lost: []int{1}}, func(r *ranktest.Rank) {
		a := must(device.Alloc[float32](d, 1<<20))
		sum := func(c *ft.Comm) error { return c.Allreduce(r.Ctx, a.Buffer(), a.Buffer(), ft.Sum) }
		r.Must(sum(r.World))
		r.Note(fmt.Sprint("ready-", r.Rank), "")
		if r.Rank == 1 {
			r.AwaitNote("ready-0")
			r.AwaitNote("ready-2")
			var null accel.Place
			r.Must(driverOf((*accel.Device)(d)).Reduce(datatype.Sum, reflect.Int32, null, null, null, 4))
			err := sum(r.World)
			r.Want(err, device.ErrFailed)
			r.Want(err, ft.ErrFenced)
			_ = d.Close() // it may report the fault again
			return
		}
		r.Want(sum(r.World), ft.ErrProcFailed)
		rest := must(r.World.Shrink(r.Ctx))
		got := slices.Repeat([]float32{1}, a.Len())
		r.Must(errors.Join(a.Write(r.Ctx, got), sum(rest), a.Read(r.Ctx, got), d.Close()))
		if slices.Min(got) != 2 || slices.Max(got) != 2 {
			r.Errorf("the survivors' sums run from %v to %v", slices.Min(got), slices.Max(got))
		}
	})
}
