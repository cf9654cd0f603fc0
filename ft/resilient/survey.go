package resilient

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/base/fault"
)

// A poll begins each call. Its size is fixed, and each field comes back set if any rank has set it.
type poll struct {
	news              bool // the ranks need a survey
	retiring, growing bool
}

// A survey is every rank's report, from which all work out the same plan.
type survey []*report

// begin polls the ranks, and gives a survey if any has news or they disagree. The first in an epoch also decides which
// version is the current one, and drops the other.
func (e *Epoch) begin(ctx context.Context, own *report, p *poll) (survey, error) {
	// A number's complement gives its least value, so that a difference shows.
	all := [...]int{int(own.call), ^int(own.call), own.step, ^own.step,
		bit(p.news || !e.placed || own.badArgument != ""), bit(p.retiring), bit(p.growing)}
	if err := e.private.Allreduce(ctx, ft.Slice(all[:]), ft.Slice(all[:]), ft.Max); err != nil {
		return nil, e.interrupt(err)
	}
	*p = poll{news: all[0] != ^all[1] || all[2] != ^all[3] || all[4] != 0, retiring: all[5] != 0, growing: all[6] != 0}
	if !p.news {
		return nil, nil
	}
	return e.survey(ctx, own)
}

func (e *Epoch) survey(ctx context.Context, own *report) (survey, error) {
	if !e.placed {
		own.standing = standing{settings: e.settings(), fresh: e.store.fresh, since: e.store.since, holdings: e.store.holdings()}
		own.tenancy, own.process = e.archive.introduce()
	}
	encoded, err := allgatherBytes(ctx, e.private, own.encode())
	if err != nil {
		return nil, e.interrupt(err)
	}
	s := make(survey, len(encoded))
	for rank := range encoded {
		if s[rank], err = decodeReport(encoded[rank]); err != nil {
			return nil, fmt.Errorf("the report of rank %d: %w", rank, err)
		}
	}
	if !e.placed {
		e.store.keepOnly(s.currentVersion(e.number))
		e.archive.adopt(s)
	}
	if err := s.badArgument(); err != nil {
		return nil, err
	}
	return s, e.openArchive(ctx, s)
}

// currentVersion picks the newest version that every rank has kept, apart from fresh replacements that came after it. A rank's
// newest says too little: a survey that is cut short leaves some ranks with a version that others have dropped.
//
// If all ranks are fresh it gives a version of which nobody has anything, which in epoch 0 is the zero one.
func (s survey) currentVersion(epoch int) versionID {
	first := slices.IndexFunc(s, func(r *report) bool { return !r.fresh })
	if first < 0 {
		return versionID{epoch: epoch}
	}
	for _, h := range slices.Backward(s[first].holdings) {
		if !slices.ContainsFunc(s, func(r *report) bool { return !r.excused(h.id) && r.holding(h.id) == nil }) {
			return h.id
		}
	}
	return versionID{}
}

func (s survey) badArgument() error {
	for rank, r := range s {
		switch first := s[0]; {
		case r.call != first.call:
			return fault.Invalid("rank 0 called %v, and rank %d called %v", first.call, rank, r.call)
		case r.badArgument != "":
			return fault.Invalid("rank %d: %s", rank, r.badArgument)
		case r.step != first.step:
			return fault.Invalid("rank 0 saves step %d, and rank %d step %d", first.step, rank, r.step)
		case r.settings != first.settings:
			return fault.Invalid("rank 0 has %s, and rank %d has %s", first.settings, rank, r.settings)
		}
	}
	return nil
}

func badPiece(name string, err error) string {
	return fmt.Sprintf("piece %q: %s", name, strings.TrimPrefix(err.Error(), ft.ErrInvalid.Error()+": "))
}
