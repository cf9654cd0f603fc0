package launch

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/cenkalti/backoff/v4"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/job/etcdclient"
	"github.com/muster-ft/muster/internal/job/roster"
)

// forgot follows the members in forgetting. The launcher's receipt lets them delete the keys.
func (s *supervisor) forgot(past *roster.Past, revision int64) {
	previous := s.lastPast
	if revision < previous || s.running == 0 {
		return
	}
	s.lastPast = revision
	s.workers.Go(func() {
		_ = backoff.Retry(func() error { // it fails only once the job is over
			return etcdclient.Retry(s.over, func(ctx context.Context) error { return s.roster.Receive(ctx, roster.Launcher, revision) })
		}, etcdclient.Pauses(s.over))
		// Every live member has seen the previous one. Compaction by the clock alone would keep a busy job's last minutes.
		if s.server != nil && previous != 0 && previous < revision {
			_, _ = s.client.Compact(s.over, previous) // which the clock may have done already
		}
	})
	s.deaths.Forget(&past.Forgotten)
	s.dropForgotten(&past.Forgotten)
}

// dropForgotten drops the forgotten processes that have gone, but for those on which the job's exit code may rest.
func (s *supervisor) dropForgotten(forgotten *fault.Forgotten) {
	var gone []*rank
	for _, r := range s.ranks {
		if r.relays = slices.DeleteFunc(r.relays, (*relay).finished); r.done && len(r.relays) == 0 && forgotten.Has(r.seat) {
			gone = append(gone, r)
		}
	}
	dropped := superfluous(gone)
	for r := range dropped {
		delete(s.spawner.spawned, r.number)
	}
	s.ranks = slices.DeleteFunc(s.ranks, func(r *rank) bool { return dropped[r] })
	maps.DeleteFunc(s.spares, func(_ int, r *rank) bool { return dropped[r] })
	s.sinks = slices.DeleteFunc(s.sinks, func(file *sink) bool { return file.closed.Load() && file.failure.Load() == nil })
}

// fate has all that the rules for the exit code ask about a process that has gone, except when it went and with what status.
type fate struct {
	verdict                                      fault.Cause
	unused, spawned, joined, wrapped, died       bool
	succeeded, retired, signalled                bool
	killed, followed, interrupted, inGrace, seen bool
}

func (r *rank) fate() fate {
	return fate{
		verdict: r.verdict, unused: r.unused(), spawned: r.spawned, joined: r.joined(), wrapped: r.wrapped(), died: r.died(),
		succeeded: r.status == 0, retired: r.retired(), signalled: r.fatalSignal() != 0,
		killed: r.killed.Load(), followed: r.followed, interrupted: r.interrupted, inGrace: r.inGrace.Load(), seen: r.convictedAt != 0,
	}
}

// superfluous takes processes that have gone, in the order of their numbers. Of those with one fate, the rules for the exit
// code look only for the lowest, the earliest and the latest. It returns the rest.
func superfluous(gone []*rank) map[*rank]bool {
	type extremes struct{ lowest, earliest, latest *rank }
	byFate := map[fate]extremes{}
	for _, r := range gone {
		e := byFate[r.fate()]
		byFate[r.fate()] = extremes{cmp.Or(e.lowest, r), earlier(e.earliest, r), later(e.latest, r)}
	}
	rest := map[*rank]bool{}
	for _, r := range gone {
		if e := byFate[r.fate()]; r != e.lowest && r != e.earliest && r != e.latest {
			rest[r] = true
		}
	}
	return rest
}

// byNumber returns nil for a process that has not been started, or has been dropped.
func (s *supervisor) byNumber(number int) *rank {
	if i, found := slices.BinarySearchFunc(s.ranks, number, func(r *rank, number int) int { return cmp.Compare(r.number, number) }); found {
		return s.ranks[i]
	}
	return nil
}
