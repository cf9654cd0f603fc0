package device_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/muster-ft/muster/chaos/btl"
	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/device"
	"github.com/muster-ft/muster/ft/resilient"
	"github.com/muster-ft/muster/internal/testing/fakedevice"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// A mishap is an operation between rank 0 and the last rank, or of all, in which the last one's device fails.
type mishap struct {
	name string
	size int
	call func(ctx context.Context, c *ft.Comm, b ft.Buffer) error
}

func between(lastSends bool) func(context.Context, *ft.Comm, ft.Buffer) error {
	return func(ctx context.Context, c *ft.Comm, b ft.Buffer) error {
		last := c.Size() - 1
		switch {
		case c.Rank() != 0 && c.Rank() != last:
			return c.Barrier(ctx)
		case (c.Rank() == last) == lastSends:
			return c.Send(ctx, b, last-c.Rank(), 0)
		}
		return errorOf(c.Recv(ctx, b, last-c.Rank(), 0))
	}
}

var mishaps = []mishap{
	{"a small send", small, between(true)},
	{"an Allreduce", large, func(ctx context.Context, c *ft.Comm, b ft.Buffer) error { return c.Allreduce(ctx, b, b, ft.Sum) }},
	{"a receive", huge, between(false)},
	// Its memory is too small to be pulled, so it is the sender that copies.
	{"a send", 200 * kib, between(true)},
}

// fenced checks the error of the rank whose device has failed.
func (r *rank) fenced(what string, err error) {
	r.Helper()
	for _, class := range []error{device.ErrFailed, ft.ErrFenced, errInjected} {
		r.expect(what, err, class)
	}
	r.Eventually("the job to end", func() bool { return r.Job.Context().Err() != nil })
	r.expect(what+": a later call", r.World.Barrier(r.Ctx), ft.ErrFenced)
	r.expect(what+": Alloc", errorOf(device.Alloc[byte](r.device, 1)), device.ErrFailed)
}

// countRanks has a communicator add ones on its devices.
func (r *rank) countRanks(c *ft.Comm, want int) {
	r.Helper()
	m := lay(r, onDevice, slices.Repeat([]byte{1}, pushed), 1)
	r.Must(c.Allreduce(r.Ctx, m.buffer(), m.buffer(), ft.Sum))
	m.finish("the survivors' sum", slices.Repeat([]byte{byte(want)}, pushed))
}

func (r *rank) loseOneAfterAnother() {
	calls := []fakedevice.Call{fakedevice.Copy, fakedevice.Record, fakedevice.Mark, fakedevice.Query}
	r.random.Shuffle(len(calls), func(i, j int) { calls[i], calls[j] = calls[j], calls[i] })
	c := r.World
	for i, m := range mishaps {
		what, last := fmt.Sprintf("%v fails in %s", calls[i], m.name), c.Size()-1
		data, err := device.Alloc[byte](r.device, m.size)
		r.Must(err)
		if r.meet(c.Size()); r.me == last {
			r.gate.inject(calls[i], errInjected)
			r.fenced(what, m.call(r.Ctx, c, data.Buffer()))
			r.Must(data.Free())
			return
		}
		r.expect(what, m.call(r.Ctx, c, data.Buffer()), ft.ErrProcFailed)
		r.Must(data.Free())
		c, err = c.Shrink(r.Ctx)
		r.Must(err)
		r.countRanks(c, last)
	}
}

// requireClosed fails unless lost ranks got to the end of their checks, which the launcher does not care about.
func requireClosed(t *testing.T, result ranktest.Result, ranks ...int) {
	t.Helper()
	for _, rank := range ranks {
		if result.Note(closedNote(rank)) == "" {
			t.Errorf("rank %d did not close its device; the seed is %d\n%s", rank, ranktest.Seed, result.Output)
		}
	}
}

func TestADeviceErrorCostsItsRankAlone(t *testing.T) {
	for _, transport := range []string{"shm", "tcp"} {
		t.Run(transport, func(t *testing.T) {
			spec := ranktest.Spec{Ranks: 5, Transport: transport, Lost: []int{1, 2, 3, 4}}
			requireClosed(t, run(t, spec, (*rank).loseOneAfterAnother), spec.Lost...)
		})
	}
}

// checkpointed saves a new array at each step. Rank 3 dies before the second, and rank 2's device fails in the fourth.
func (r *rank) checkpointed(ctx context.Context, e *resilient.Epoch) error {
	const block, length, steps = 1009, 1009 * 12 * 200, 5
	c := e.Comm()
	from, to := length*c.Rank()/c.Size(), length*(c.Rank()+1)/c.Size()
	p := []placement{onDevice, stridedOnDevice}[(r.me+e.Number())%2]
	m := lay(r, p, message(blank, to-from), block)
	defer m.free()
	piece := resilient.Piece{Name: "array", Offset: from, Data: m.buffer()}
	step, found, err := e.Load(ctx, piece)
	if err != nil {
		return err
	} else if found {
		m.verify(fmt.Sprint("the checkpoint of step ", step), message(step, length)[from:to])
		r.Note(fmt.Sprint("loaded-by-", c.Size()), fmt.Sprint(step))
	}
	for step++; err == nil && step <= steps; step++ {
		m.write(message(step, length)[from:to])
		if r.me == 3 && step == 2 {
			r.Die()
		} else if r.me == 2 && step == 4 {
			r.gate.inject(fakedevice.Copy, errInjected)
		}
		err = e.Save(ctx, step, piece)
	}
	return err
}

func TestCheckpointsOutliveADeathAndADeviceError(t *testing.T) {
	for _, transport := range []string{"shm", "tcp"} {
		t.Run(transport, func(t *testing.T) {
			result := run(t, ranktest.Spec{Ranks: 4, Transport: transport, Lost: []int{2, 3}}, func(r *rank) {
				c, err := resilient.Run(r.Ctx, r.World, resilient.Config{}, r.checkpointed)
				if r.me == 2 {
					r.fenced("Run", err)
					return
				}
				r.Must(err)
				r.countRanks(c, 2)
			})
			requireClosed(t, result, 2)
			if three, two := result.Note("loaded-by-3"), result.Note("loaded-by-2"); three != "1" || two != "3" {
				t.Errorf("three ranks loaded step %q, and two step %q", three, two)
			}
		})
	}
}

func TestASmallMessageOutlivesItsSender(t *testing.T) {
	onEachTransport(t, ranktest.Spec{Ranks: 2, Lost: []int{1}}, func(r *rank) {
		sizes := []int{8, small, 16 * kib}
		for _, size := range sizes {
			if r.me == 1 {
				r.Must(r.World.Send(r.Ctx, ft.Slice(message(1, size)), 0, 0))
			}
		}
		r.barrier()
		if r.meet(2); r.me == 1 {
			r.Die()
		}
		r.AwaitFailed(1)
		for _, size := range sizes {
			in := r.flat(onDevice, blank, size)
			r.Must(errorOf(r.World.Recv(r.Ctx, in.buffer(), 1, 0)))
			in.finish("a dead rank's message", message(1, size))
		}
		r.Want(errorOf(r.World.Recv(r.Ctx, r.flat(onDevice, blank, 8).buffer(), 1, 0)), ft.ErrProcFailed)
	})
}

func TestAStagedTransferSurvivesAFailover(t *testing.T) {
	const railA, railB, size = "127.0.0.2", "127.0.0.3", 3 * huge
	var faults btl.Faults
	options := func(int) []ft.Option { return []ft.Option{faults.Option(), ft.WithInterfaces(railA, railB)} }
	run(t, ranktest.Spec{Ranks: 2, Transport: "tcp", Options: options}, func(r *rank) {
		m := r.flat(onDevice, blank, size)
		// A cut rail swallows chunks, which must be sent again when later pieces have long been copied.
		// The cut comes before the first chunk: a rail that has been measured as slow may be given no more.
		for i, fail := range []struct{ atFirst, midway func() }{
			{func() { faults.Cut(railA) }, func() {}},
			{func() {}, func() { faults.Reset("") }},
		} {
			r.barrier()
			r.Eventually("both rails", func() bool {
				return r.Metric("muster_rail_links", "rail", railA) > 0 && r.Metric("muster_rail_links", "rail", railB) > 0
			})
			failovers := r.Metric("muster_failovers_total")
			if r.me == 0 {
				m.write(message(1+i, size))
				r.gate.hold()
				send := r.World.Isend(m.buffer(), 1, 0)
				m.awaitHeld("the send")
				fail.atFirst()
				r.Must(r.gate.release())
				r.meet(2)
				fail.midway()
				r.meet(2)
				r.Must(r.wait(send))
				r.Eventually("a failover", func() bool { return r.Metric("muster_failovers_total") > failovers })
				faults.Repair()
				continue
			}
			r.gate.hold()
			receive := r.World.Irecv(m.buffer(), 0, 0)
			m.awaitHeld("the receive")
			r.meet(2)
			r.meet(2)
			r.Must(r.gate.release())
			r.Must(r.wait(receive))
			m.verify("a message that lost a rail", message(1+i, size))
		}
	})
}
