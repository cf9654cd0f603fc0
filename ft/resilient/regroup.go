package resilient

import (
	"context"
	"fmt"
	"slices"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/mpi/node"
)

var errRegroup = fmt.Errorf("%w: the checkpoint has been saved, and the epoch ends so that ranks can retire or join", ft.ErrRevoked)

func (e *Epoch) retiring() bool {
	select {
	case <-e.config.Retire:
		return true
	default:
		return false
	}
}

// mayGrow asks only the rank that would probe the spares, since the others cannot tell which are silent.
func (e *Epoch) mayGrow() (waiting bool) {
	if e.work.Rank() == 0 && e.work.Size() < e.config.MaxRanks {
		locked(e.inner, func() { waiting = node.Of(e.inner).SpareWaits() })
	}
	return waiting
}

// regroup follows a Save, and ends the epoch once the checkpoint no longer needs the ranks that retire.
func (e *Epoch) regroup(ctx context.Context, retiring bool) error {
	retires := make([]bool, e.work.Size())
	if err := e.private.Allgather(ctx, ft.Value(&retiring), ft.Slice(retires)); err != nil {
		return e.interrupt(err)
	}
	var staying []int
	for rank := range retires {
		if retires[rank] {
			e.leaving = append(e.leaving, rank)
		} else {
			staying = append(staying, rank)
		}
	}
	if len(staying) < max(1, e.config.MinRanks) {
		if err := e.flusher.finish(ctx); err != nil {
			return e.interrupt(err)
		}
	}
	if len(staying) > 0 && len(e.leaving) > 0 {
		for _, l := range e.store.current().eachLayer() {
			if err := e.handOver(ctx, l, staying); err != nil {
				return e.interrupt(err)
			}
		}
	}
	if err := e.private.Barrier(ctx); err != nil {
		return e.interrupt(err)
	}
	e.regrouped = true
	return e.interrupt(errRegroup)
}

// handOver copies each segment that a retiring rank holds to as many of the others as keep the checkpoint as safe
// as it was. The retiring ranks keep theirs, in case a failure holds them back.
func (e *Epoch) handOver(ctx context.Context, l *layer, staying []int) error {
	levels := make([][]int, len(e.domains))
	for i, domains := range e.domains {
		for _, rank := range staying {
			levels[i] = append(levels[i], domains[rank])
		}
	}
	copies := len(l.groups[0])
	if l.parity > 0 {
		copies = l.parity + 1
	}
	groups, x, taken, next := place(levels, copies), e.newExchange(), map[int]*segment{}, 0
	for number := range l.segmentCount() {
		holders := l.holders(number)
		if !slices.ContainsFunc(holders, e.leaves) {
			continue
		}
		group, stays := slices.BinarySearch(staying, holders[0])
		if !stays {
			group, next = next, (next+1)%len(staying)
		}
		for _, i := range groups[group] {
			if heir := staying[i]; !slices.Contains(holders, heir) {
				s := &segment{}
				if heir == x.rank {
					s.data, taken[number] = make([]byte, l.sizeOf(number)), s
				}
				x.moveBytes(x.source(holders, heir), l.dataOf(number), heir, s.data)
			}
		}
	}
	if err := x.wait(ctx); err != nil {
		return err
	}
	for number, s := range taken {
		retain(s)
		l.segments[number] = s
	}
	return nil
}

func (e *ending) leaves(rank int) bool {
	_, found := slices.BinarySearch(e.leaving, rank)
	return found
}

// retirement is what Run returns at a rank that has retired.
func (e *Epoch) retirement(end ending) error {
	switch {
	case len(end.leaving) < e.work.Size():
		return ErrRetired
	case e.archive == nil:
		return fmt.Errorf("%w, and with no Dir the checkpoint has gone with them", ErrAllRetired)
	}
	return fmt.Errorf("%w; the checkpoint is in %v", ErrAllRetired, e.archive.place)
}
