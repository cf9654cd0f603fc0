package resilient

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/base/fault"
)

// survey is every rank's report, from which all work out the same plan.
type survey struct {
	reports []*report
	current versionID // the version that counts
}

// survey begins each call. It decides which version is the current one, and drops the other.
func (e *Epoch) survey(ctx context.Context, own *report) (*survey, error) {
	own.copies, own.fresh, own.versions = e.copies, e.store.fresh, e.store.versions
	encoded, err := allgatherBytes(ctx, e.private, own.encode())
	if err != nil {
		return nil, e.interrupt(err)
	}
	s := &survey{reports: make([]*report, len(encoded))}
	for rank := range encoded {
		if s.reports[rank], err = decodeReport(encoded[rank]); err != nil {
			return nil, fmt.Errorf("the report of rank %d: %w", rank, err)
		}
	}
	s.current = currentVersion(s.reports, e.number)
	e.store.keepOnly(s.current)
	return s, s.badArgument()
}

// currentVersion picks the newest version that every rank has kept, fresh replacements apart. A rank's newest
// says too little: a survey that is cut short leaves some ranks with a version that others have dropped.
//
// If all ranks are fresh it gives a version of which nobody has anything, which in epoch 0 is the zero one.
func currentVersion(reports []*report, epoch int) versionID {
	first := slices.IndexFunc(reports, func(r *report) bool { return !r.fresh })
	if first < 0 {
		return versionID{epoch: epoch}
	}
	for _, v := range slices.Backward(reports[first].versions) {
		if !slices.ContainsFunc(reports, func(r *report) bool { return !r.fresh && find(r.versions, v.id) == nil }) {
			return v.id
		}
	}
	return versionID{}
}

func (s *survey) badArgument() error {
	for rank, r := range s.reports {
		switch first := s.reports[0]; {
		case r.call != first.call:
			return fault.Invalid("rank 0 called %v, and rank %d called %v", first.call, rank, r.call)
		case r.badArgument != "":
			return fault.Invalid("rank %d: %s", rank, r.badArgument)
		case r.step != first.step:
			return fault.Invalid("rank 0 saves step %d, and rank %d step %d", first.step, rank, r.step)
		case r.copies != first.copies:
			return fault.Invalid("Copies is %d at rank 0, and %d at rank %d", first.copies, r.copies, rank)
		}
	}
	return nil
}

func badPiece(name string, err error) string {
	return fmt.Sprintf("piece %q: %s", name, strings.TrimPrefix(err.Error(), ft.ErrInvalid.Error()+": "))
}

// catalogue says what a version consists of, and where its parts are.
type catalogue struct {
	step    int
	parts   [][]run
	holders [][]int // by part, in rising order
	index   index
}

// catalogue returns nil before any Save, and with an error.
func (e *Epoch) catalogue(ctx context.Context, s *survey) (*catalogue, error) {
	if s.current == (versionID{}) {
		return nil, nil
	}
	c, witness := &catalogue{}, 0
	for rank, r := range s.reports {
		for _, v := range r.versions {
			if v.id != s.current || len(v.segments) == 0 {
				continue
			}
			if c.parts == nil {
				c.step, c.parts, c.holders = v.step, make([][]run, v.parts), make([][]int, v.parts)
				witness = rank
			}
			for part, segment := range v.segments {
				c.parts[part], c.holders[part] = segment.runs, append(c.holders[part], rank)
			}
		}
	}
	if c.parts == nil {
		return nil, fmt.Errorf("%w: no rank is left that had any of it", ErrDataLost)
	}
	if slices.ContainsFunc(c.holders, func(ranks []int) bool { return ranks == nil }) {
		return nil, e.dataLost(ctx, c, find(e.store.versions, s.current), witness)
	}
	var err error
	if c.index, err = newIndex(c.parts); err != nil {
		return nil, err
	}
	return c, nil
}

// dataLost is a collective that names the ranks whose deaths lost the checkpoint. A replacement does not know
// them, so the witness, which has held the version, tells all.
func (e *Epoch) dataLost(ctx context.Context, c *catalogue, held *version, witness int) error {
	var text []byte
	if e.work.Rank() == witness {
		var owners, dead []int
		for part, left := range c.holders {
			if left == nil {
				owners = append(owners, held.startedAs[part])
				for _, holder := range held.holders[part] {
					dead = append(dead, held.startedAs[holder])
				}
			}
		}
		text = fmt.Appendf(nil, "%s failed with the only copies of the data of %s at step %d", fault.Ranks(dead), fault.Ranks(owners), c.step)
	}
	texts, err := allgatherBytes(ctx, e.private, text)
	if err != nil {
		// The loss is certain, though its story cannot be told.
		return e.interrupt(fmt.Errorf("%w at step %d", ErrDataLost, c.step))
	}
	return fmt.Errorf("%w: %s", ErrDataLost, texts[witness])
}

func (c *catalogue) isPlaced(placement [][]int) bool {
	return slices.EqualFunc(c.holders, placement, func(have, want []int) bool {
		return slices.Equal(have, slices.Sorted(slices.Values(want)))
	})
}

// source picks the holder of a part that a rank reads from: itself, or one on its host, or any.
func (c *catalogue) source(part, reader int, hosts []int) int {
	holders := c.holders[part]
	if slices.Contains(holders, reader) {
		return reader
	}
	for i := range holders {
		if holder := holders[(reader+i)%len(holders)]; hosts[holder] == hosts[reader] {
			return holder
		}
	}
	return holders[reader%len(holders)]
}

// allgatherBytes returns each rank's bytes.
func allgatherBytes(ctx context.Context, c *ft.Comm, own []byte) ([][]byte, error) {
	size, sizes := len(own), make([]int, c.Size())
	if err := c.Allgather(ctx, ft.Value(&size), ft.Slice(sizes)); err != nil {
		return nil, err
	}
	total := 0
	for _, size := range sizes {
		total += size
	}
	all := make([]byte, total)
	if err := c.Allgatherv(ctx, ft.Slice(own), ft.Slice(all), sizes); err != nil {
		return nil, err
	}
	byRank := make([][]byte, len(sizes))
	for rank, size := range sizes {
		byRank[rank], all = all[:size:size], all[size:]
	}
	return byRank, nil
}
