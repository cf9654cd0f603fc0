package resilient

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/wire"
)

// recover returns the checkpoint, held as this epoch's ranks should hold it. It comes from their memory if it can,
// and otherwise from storage. It is nil if there is none, and with an error.
func (e *Epoch) recover(ctx context.Context, s survey) (*version, error) {
	if e.placed {
		return e.store.current(), nil
	}
	var next *version
	var err error
	if old := e.store.current(); old.id != (versionID{}) {
		next, err = e.restore(ctx, s, old)
	}
	if e.archive != nil && next == nil && (err == nil || errors.Is(err, ErrDataLost)) {
		next, err = e.resume(ctx, err)
	}
	if next == nil {
		return nil, err
	}
	if err := e.commit(ctx, next); err != nil {
		return nil, err
	}
	return next, nil
}

// restore makes a version of an earlier epoch into one of this.
func (e *Epoch) restore(ctx context.Context, s survey, old *version) (*version, error) {
	if err := e.tellReplacements(ctx, s, old); err != nil {
		return nil, err
	}
	var holders [layerCount][][]int
	for i, l := range old.eachLayer() {
		var err error
		if holders[i], err = s.holders(old.id, i, l.segmentCount()); err != nil {
			return nil, err
		}
		if err := l.checkWhole(holders[i], old.step); err != nil {
			return nil, err
		}
	}
	next := e.newVersion(old.step)
	next.constantsFrom = old.constantsFrom
	next.stored.Store(slices.ContainsFunc(s, func(r *report) bool { return r.holding(old.id) != nil && r.holding(old.id).stored }))
	// The changing layer is the last, so that memory is kept for its next version.
	for _, i := range [...]int{constant, changing} {
		if l := old.layers[i]; l != nil {
			var err error
			if next.layers[i], err = e.restoreLayer(ctx, l, holders[i]); err != nil {
				return nil, e.interrupt(err)
			}
		}
	}
	return next, nil
}

// tellReplacements has a rank that knows the version describe it to those that do not.
func (e *Epoch) tellReplacements(ctx context.Context, s survey, v *version) error {
	knows := func(r *report) bool { return r.holding(v.id) != nil && r.holding(v.id).known }
	witness := slices.IndexFunc(s, knows)
	if witness < 0 {
		return fmt.Errorf("%w: no rank is left that had any of it", ErrDataLost)
	}
	if !slices.ContainsFunc(s, func(r *report) bool { return !knows(r) }) {
		return nil
	}
	var description []byte
	if e.work.Rank() == witness {
		description = v.describe()
	}
	description, err := bcastBytes(ctx, e.private, description, witness)
	if err == nil && !v.known() {
		err = v.learn(description)
	}
	return e.interrupt(err)
}

// holders lists, for each segment of a layer, the ranks that have it now.
func (s survey) holders(id versionID, layer, segments int) ([][]int, error) {
	holders := make([][]int, segments)
	for rank, r := range s {
		if h := r.holding(id); h != nil {
			for _, number := range h.segments[layer] {
				if number >= segments {
					return nil, fmt.Errorf("the report of rank %d: %w", rank, wire.ErrMalformed)
				}
				holders[number] = append(holders[number], rank)
			}
		}
	}
	return holders, nil
}

// checkWhole names the ranks whose deaths have lost a part.
func (s *scheme) checkWhole(holders [][]int, step int) error {
	var owners, dead []int
	for number, left := range holders {
		if left != nil {
			continue
		}
		for _, holder := range s.holders(number) {
			dead = append(dead, s.startedAs[holder])
		}
		if number < len(s.parts) && s.repairs(number, holders) == nil {
			owners = append(owners, s.startedAs[number])
		}
	}
	switch {
	case owners == nil:
		return nil
	case s.parity > 0:
		return fmt.Errorf("%w: %s failed, which is too many for a parity of %d to rebuild the data of %s at step %d",
			ErrDataLost, fault.Ranks(dead), s.parity, fault.Ranks(owners), step)
	}
	return fmt.Errorf("%w: %s failed with the only copies of the data of %s at step %d", ErrDataLost, fault.Ranks(dead), fault.Ranks(owners), step)
}

// restoreLayer moves only what is missing if the ranks are as many as the parts. Otherwise it cuts the layer anew,
// so that all hold the same amount.
func (e *Epoch) restoreLayer(ctx context.Context, old *layer, holders [][]int) (*layer, error) {
	n := e.work.Size()
	for part := range old.parts {
		if holders[part] == nil {
			if err := e.rebuild(ctx, old, holders, part, part%n); err != nil {
				return nil, err
			}
			holders[part] = []int{part % n}
		}
	}
	if len(old.parts) == n {
		return e.placeAgain(ctx, old, holders)
	}
	parts, sources := old.index.Cut(n)
	s, err := newScheme(parts, e.placement())
	if err != nil {
		return nil, err
	}
	l, x := e.newLayer(s, nil), e.newExchange()
	for part, spans := range sources {
		into := l.dataOf(part)
		for _, span := range spans {
			into = x.fetch(old, holders[span.Part], span, part, into)
		}
	}
	if err := x.wait(ctx); err != nil {
		return nil, err
	}
	return l, e.protect(ctx, l, noCopies)
}

func (e *Epoch) placeAgain(ctx context.Context, old *layer, holders [][]int) (*layer, error) {
	s, kept := *old.scheme, map[int]*segment{}
	s.placement = e.placement()
	for part := range s.parts {
		kept[part] = old.segments[part]
	}
	l, x := e.newLayer(&s, kept), e.newExchange()
	has := func(part, holder int) bool { return slices.Contains(holders[part], holder) }
	for part := range s.parts {
		if !has(part, part) {
			x.moveBytes(x.source(holders[part], part), old.dataOf(part), part, l.dataOf(part))
		}
	}
	if err := x.wait(ctx); err != nil {
		return nil, err
	}
	return l, e.protect(ctx, l, has)
}
