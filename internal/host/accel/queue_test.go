package accel_test

import (
	"bytes"
	"context"
	"reflect"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/exact"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/host/accel"
	"github.com/muster-ft/muster/internal/testing/fakedevice"
)

func TestJobsRunAndEndInOrder(t *testing.T) {
	const jobs = 200
	r := newRig(t, accel.Config{})
	x, element := r.alloc(2), datatype.Bytes(nil).Type()
	if !r.Reduces(datatype.Sum, element) || r.Reduces(datatype.Prod, element) {
		t.Fatal("Reduces is not the driver's")
	}
	sum, one, seen := x.Part(0, 1), x.Part(1, 2), make([]byte, jobs)
	r.copy(one, accel.Host([]byte{1}))
	ended := 0
	for i := range jobs {
		r.Reduce(datatype.Sum, element, sum, sum, one, func(error) { ended++ })
		r.Copy(accel.Host(seen[i:][:1]), sum, func(err error) {
			if err != nil || ended != i+1 || int(seen[i]) != i+1 {
				t.Errorf("copy %d ended after %d reductions, with %d and %v", i, ended, seen[i], err)
			}
		})
	}
	r.holds(sum, []byte{jobs})
}

func TestAnErrorOfTheDriverIsFinal(t *testing.T) {
	for _, call := range []fakedevice.Call{fakedevice.Copy, fakedevice.Record, fakedevice.Mark, fakedevice.Query} {
		t.Run(call.String(), func(t *testing.T) {
			r := newRig(t, accel.Config{})
			x := r.alloc(2 * accel.Depth * accel.PieceBytes)
			r.fake.Inject(call, errInjected)
			err := x.Write(t.Context(), make([]byte, x.Size()))
			r.want(err, fault.ErrDevice)
			r.want(err, errInjected)

			r.fake.Inject(call, nil)
			r.want(r.await(r.copy(x.Part(0, 1), x.Part(1, 2))), errInjected)
			_, err = x.Begin()
			r.want(err, fault.ErrDevice)
			_, err = r.Alloc(1)
			r.want(err, fault.ErrDevice)
			r.must(x.Free())
		})
	}
}

func TestAFailureWaitsForTheCopiesThatHadStarted(t *testing.T) {
	r := newRig(t, accel.Config{})
	x, resume := r.alloc(1), r.fake.Pause()
	first := r.copy(x, accel.Host([]byte{1}))
	r.eventually("the copy", func() bool { return r.fake.Pending() == 1 })
	r.fake.Inject(fakedevice.Copy, errInjected)
	second := r.copy(x, accel.Host([]byte{2}))
	r.eventually("the failure", func() bool { _, err := r.Alloc(1); return err != nil })
	if len(first)+len(second) > 0 {
		t.Fatal("a job ended while a copy was under way")
	}
	resume()
	r.must(r.await(first))
	r.want(r.await(second), errInjected)
}

const patience = 200 * time.Millisecond

func TestACopyThatNeverEndsFailsTheDevice(t *testing.T) {
	r := newRig(t, accel.Config{Patience: patience})
	x, start := r.alloc(1), time.Now()
	defer r.fake.Pause()()
	r.want(r.await(r.copy(x, accel.Host([]byte{1}))), fault.ErrDevice)
	if waited := time.Since(start); waited < patience {
		t.Fatalf("the device was given up after %v", waited)
	}
}

func TestALongKernelDoesNotSpendThePatience(t *testing.T) {
	r := newRig(t, accel.Config{Patience: patience})
	x := r.alloc(3)
	r.fill(x)
	time.AfterFunc(2*patience, r.block(0, x, 7))
	r.holds(x, []byte{7, 7, 7})
}

func TestAUseWaitsForItsOwnStreamAlone(t *testing.T) {
	r := newRig(t, accel.Config{})
	x, other := r.alloc(100).On(1), r.alloc(100).On(2)
	release := r.block(1, x, 9)
	kept, dropped, ready := r.begin(x), r.begin(x), make(chan error, 1)
	if kept.Ready(func() { ready <- nil }) || dropped.Ready(func() { t.Error("a use was called back after its End") }) {
		t.Fatal("a use is ready before the kernel has ended")
	}
	dropped.End()
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	r.want(x.Write(ended, make([]byte, 100)), context.Canceled)
	if r.holds(other, r.fill(other)); len(ready) > 0 {
		t.Fatal("a use was called back before the kernel had ended")
	}

	release()
	r.must(r.await(ready))
	r.holds(kept, bytes.Repeat([]byte{9}, 100))
	kept.End()
}

// watched notes which events a device asks about.
type watched struct {
	*fakedevice.Driver
	mu                sync.Mutex
	asked             map[accel.Event]bool
	queries, released atomic.Int64
}

func (w *watched) Query(e accel.Event) (bool, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.asked[e] = true
	w.queries.Add(1)
	return w.Driver.Query(e)
}

func (w *watched) Release(e accel.Event) {
	w.Driver.Release(e)
	w.released.Add(1)
}

func TestManyUsesBehindAKernelCostOneQueryAPoll(t *testing.T) {
	const uses = 100
	w := &watched{Driver: fakedevice.Open(accel.Seed(t)), asked: map[accel.Event]bool{}}
	r := &rig{T: t, Device: accel.Open(w, accel.Config{}), fake: w.Driver}
	x := r.alloc(1)
	release := r.block(0, x, 1)
	var kept []accel.Extent
	for range uses {
		kept = append(kept, r.begin(x))
		r.begin(x).End()
	}
	r.eventually("the events of the uses that have ended", func() bool { return w.released.Load() == uses })
	before := w.queries.Load()
	r.eventually("more polls", func() bool { return w.queries.Load() > before+3 })
	w.mu.Lock()
	if len(w.asked) != 1 {
		t.Errorf("the device asks about %d events of one stream", len(w.asked))
	}
	w.mu.Unlock()
	release()
	for _, x := range kept {
		r.must(x.Await(t.Context()))
		x.End()
	}
	r.must(r.Close())
}

func TestABadStreamAndNoMemoryAreNoFailures(t *testing.T) {
	r := newRig(t, accel.Config{})
	x := r.alloc(8)
	_, err := x.On(fakedevice.NoStream).Begin()
	r.want(err, fault.ErrInvalid)
	r.fake.Inject(fakedevice.Alloc, accel.ErrNoMemory)
	_, err = r.Alloc(1)
	r.want(err, accel.ErrNoMemory)
	_, err = r.Scratch(1)
	r.want(err, accel.ErrNoMemory)
	r.holds(x, r.fill(x))
	r.must(x.Free())
}

// eager claims every reduction.
type eager struct{ *fakedevice.Driver }

func (eager) Reduces(datatype.Op, reflect.Kind) bool { return true }

func TestOnlyGosOwnNumbersAreOfferedToADriver(t *testing.T) {
	type float16 uint16
	type bfloat16 uint16
	datatype.DeclareHalves[float16, bfloat16]()
	d := accel.Open(eager{fakedevice.Open(accel.Seed(t))}, accel.Config{})
	for b, want := range map[datatype.Buffer]bool{
		datatype.Value(new(uint16)): true, datatype.Value(new(float16)): false, datatype.Value(new([2]bfloat16)): false,
		datatype.Value(new(struct{ exact.Sum })): false,
	} {
		if got := d.Reduces(datatype.Sum, b.Type()); got != want {
			t.Errorf("the device reduces %v: %v", b.Type(), got)
		}
	}
	if err := d.Close(); err != nil {
		t.Error(err)
	}
}
