package device_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/device"
	"github.com/muster-ft/muster/internal/host/accel"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

const (
	kib = 1 << 10
	mib = 1 << 20

	// Sizes in bytes: an eager one, one that is pushed on TCP, one of two pieces, and one of more pieces than a
	// transfer may hold.
	small  = 1001
	pushed = 300*kib + 1
	large  = accel.PieceBytes + 200*kib + 3
	huge   = (accel.Depth+1)*accel.PieceBytes + 5
	// resident is a size at which a collective stays on the device, and is reduced there if the driver can.
	resident = 160 * kib

	// grace is longer than an operation takes to give up on a peer. One that is going to end too early has
	// done so by then.
	grace = 150 * time.Millisecond
)

var errInjected = errors.New("injected")

// rank is a process with a device.
type rank struct {
	*ranktest.Rank
	me, size int
	device   *device.Device
	gate     *gate
	// random draws the same numbers at every rank.
	random   *rand.Rand
	meetings int
}

// run gives each rank a device, which must be idle when the body returns.
func run(t *testing.T, spec ranktest.Spec, body func(r *rank)) ranktest.Result {
	t.Helper()
	var g *gate
	if ranktest.InRank() {
		// What a vendor's library keeps for good is then no leak of the job's.
		g = newGate(openDriver(t))
	}
	return ranktest.Run(t, spec, func(process *ranktest.Rank) {
		inner := accel.Open(g.front(), accel.Config{})
		r := &rank{
			Rank: process, me: process.Rank, size: spec.Ranks, device: (*device.Device)(inner), gate: g,
			random: rand.New(rand.NewPCG(ranktest.Seed, 0)),
		}
		body(r)
		r.Must(r.device.Close())
		if r.Job.Context().Err() == nil {
			r.Must(r.Job.Close(r.Ctx))
		}
		if n := inner.PiecesInUse(); n != 0 {
			r.Fatalf("%d pieces are still in use", n)
		}
		r.Note(closedNote(r.me), "yes")
	})
}

func closedNote(rank int) string { return fmt.Sprint("closed-", rank) }

func onEachTransport(t *testing.T, spec ranktest.Spec, body func(r *rank)) {
	t.Helper()
	for _, spec.Transport = range []string{"shm", "tcp"} {
		t.Run(spec.Transport, func(t *testing.T) { run(t, spec, body) })
	}
}

func errorOf[T any](_ T, err error) error { return err }

// check is Must with the name of a case.
func (r *rank) check(what string, err error) {
	r.Helper()
	if err != nil {
		r.Fatalf("%s: %v", what, err)
	}
}

// expect is Want with the name of a case.
func (r *rank) expect(what string, err, class error) {
	r.Helper()
	if !errors.Is(err, class) {
		r.Fatalf("%s: got error %v, want %v", what, err, class)
	}
}

func (r *rank) wait(request ft.Request) error { return errorOf(request.Wait(r.Ctx)) }

func (r *rank) barrier() {
	r.Helper()
	r.Must(r.World.Barrier(r.Ctx))
}

// meet is a barrier of the first n ranks that does not use the job, so a rank may fail right after it.
func (r *rank) meet(n int) {
	r.Helper()
	r.meetings++
	r.Note(fmt.Sprint("meeting-", r.meetings, "-", r.me), "")
	for other := range n {
		r.AwaitNote(fmt.Sprint("meeting-", r.meetings, "-", other))
	}
}

func (r *rank) dup() *ft.Comm {
	r.Helper()
	c, err := r.World.Dup(r.Ctx)
	r.Must(err)
	return c
}

// aside runs a call on another goroutine.
func aside(call func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- call() }()
	return result
}

func (r *rank) await(what string, result <-chan error) error {
	r.Helper()
	r.Eventually(what, func() bool { return len(result) > 0 })
	return <-result
}

// block starts a kernel on the default stream, which fills an allocation once it is released.
func (r *rank) block(a accel.Allocation, value byte) (release func()) {
	r.Helper()
	release, err := r.gate.Block(0, a, value)
	r.Must(err)
	return release
}
