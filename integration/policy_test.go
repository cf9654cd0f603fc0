package integration

import (
	"context"
	"testing"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/mpi/bridge"
	"github.com/muster-ft/muster/internal/mpi/comm"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// underMPI gives a job the C library's policy, after any changes.
func underMPI(spec ranktest.Spec, threads bool, changes ...func(*comm.Config)) ranktest.Spec {
	spec.Options = func(int) []ft.Option {
		return []ft.Option{func(cfg *comm.Config) error {
			cfg.UseMPIRules(threads)
			for _, change := range changes {
				change(cfg)
			}
			return nil
		}}
	}
	return spec
}

func (p *player) awaitDeparture(rank int) {
	c := bridge.Comm(p.w)
	p.Eventually("the rank to close", func() bool {
		c.Engine().Lock()
		defer c.Engine().Unlock()
		return c.HasDeparted(rank)
	})
}

func TestMPI_AFinalizingRankMayBePolled(t *testing.T) {
	play(t, underMPI(cast(2), false), bystander, func(p *player) {
		p.awaitDeparture(0)
		receive, send := p.w.Irecv(ft.Value(new(int)), 0, 0), p.w.Issend(ft.Value(new(int)), 0, 0)
		// Under ft's rules, 100 ms of this convicts.
		for began := time.Now(); time.Since(began) < 150*time.Millisecond; time.Sleep(time.Millisecond) {
			p.active(receive)
			p.active(send)
			_, found, err := p.w.Iprobe(ft.AnySource, 0)
			p.Must(err)
			p.equal("found", found, false)
		}
		for _, r := range []ft.Request{receive, send} {
			r.Cancel()
			p.Want(p.wait(r), ft.ErrCanceled)
		}
		p.sameInts("the failed", p.w.Failed(), nil)
	})
}

func TestMPI_AWaitThatAThreadCouldEndConvictsNobody(t *testing.T) {
	play(t, underMPI(cast(2), true), bystander, func(p *player) {
		p.awaitDeparture(0)
		receive := p.w.Irecv(ft.Value(new(int)), 0, 0)
		p.Want(errorOf(receive.Wait(p.briefly())), context.DeadlineExceeded)
		_, _, err := ft.WaitAny(p.briefly(), receive)
		p.Want(err, context.DeadlineExceeded)
		p.Want(errorOf(p.w.Probe(p.briefly(), ft.AnySource, 1)), context.DeadlineExceeded)
		p.Want(errorOf(p.w.Recv(p.briefly(), ft.Value(new(int)), ft.AnySource, 1)), context.DeadlineExceeded)
		p.sameInts("the failed", p.w.Failed(), nil)
		// Nothing could end this one.
		p.fails(p.tryGet(p.w, 0, 1), ft.ErrProcFailed, 0)
	})
}

func TestMPI_BlockingOnAFinalizedRankFails(t *testing.T) {
	play(t, underMPI(cast(5), false), func(p *player) {
		p.fails(p.wait(p.w.Irecv(ft.Value(new(int)), 1, 0)), ft.ErrProcFailed, 1)
		p.fails(p.wait(p.w.Issend(ft.Value(new(int)), 2, 0)), ft.ErrProcFailed, 2)
		p.fails(errorOf(p.w.Probe(p.Ctx, 3, 0)), ft.ErrProcFailed, 3)
		p.works(p.shrink(p.w), 0)
	}, bystander)
}

func TestMPI_FinalizeFinishesFreedRequests(t *testing.T) {
	play(t, underMPI(cast(2), false), func(p *player) {
		got := make([]int, bulkInts)
		p.w.Irecv(ft.Slice(got), 1, 0)
		p.w.Irecv(ft.Value(new(int)), 1, 1) // never matched
		p.Must(p.Job.Close(p.Ctx))
		p.sameInts("the message", got, ramp(7, bulkInts))
	}, func(p *player) {
		p.awaitDeparture(0)
		p.w.Isend(ft.Slice(ramp(7, bulkInts)), 0, 0)
		p.Must(p.w.Bsend(ft.Slice(ramp(0, bulkInts)), 0, 2)) // never received
	})
}

func TestMPI_SmallSendsOutrunTheCreditUpToTheBacklog(t *testing.T) {
	const sends = 40_000 // the credit covers 15,887
	play(t, underMPI(cast(2), false, func(cfg *comm.Config) { cfg.Policy.Backlog = 8 << 20 }), func(p *player) {
		for i := range sends {
			p.put(p.w, i, 1, 0)
		}
		var r ft.Request
		for range sends {
			r = p.w.Isend(ft.Value(new(int)), 1, 1)
		}
		p.Want(errorOf(r.Wait(p.briefly())), context.DeadlineExceeded)
		p.say("sent")
	}, func(p *player) {
		p.hear("sent")
		for i := range sends {
			p.get(p.w, i, 0, ft.AnyTag)
		}
	})
}

func TestMPI_APatientCollectiveEndsOnWhatWasSent(t *testing.T) {
	play(t, underMPI(cast(4, 0), false), func(p *player) {
		patient, impatient := p.dup(), p.dup()
		inner := bridge.Comm(impatient)
		inner.Engine().Lock()
		inner.SetPatient(false)
		inner.Engine().Unlock()
		p.meet("made")
		value := 0
		if p.me == 0 {
			value = 42
			p.Must(patient.Bcast(p.Ctx, ft.Value(&value), 0))
			p.Must(impatient.Bcast(p.Ctx, ft.Value(&value), 0))
			p.Die()
		}
		p.AwaitFailed(0)
		p.Must(patient.Bcast(p.Ctx, ft.Value(&value), 0))
		p.equal("the value", value, 42)
		p.fails(impatient.Bcast(p.Ctx, ft.Value(&value), 0), ft.ErrProcFailed, 0)
		p.Must(patient.Bcast(p.Ctx, ft.Value(&value), 1)) // what is sent to the dead is dropped
	})
}

func TestMPI_TheReprieveOfACollectiveEnds(t *testing.T) {
	brief := func(cfg *comm.Config) { cfg.Policy.Reprieve = 50 * time.Millisecond }
	play(t, underMPI(cast(3, 2), false, brief), func(p *player) {
		p.AwaitFailed(2)
		p.fails(p.w.Bcast(p.Ctx, ft.Value(new(int)), 1), ft.ErrProcFailed, 2)
		p.say("failed")
	}, func(p *player) { p.hear("failed") }, diesAtOnce)
}
