package scenario

import (
	"bytes"
	"context"
	"fmt"

	"github.com/muster-ft/muster/ft/resilient"
	"github.com/muster-ft/muster/internal/testing/simulator/sched"
)

// save passes the constants that a checkpoint of the step held lacks, and at times the others too.
func (t *epoch) save(ctx context.Context, step, held int) error {
	s, c := &t.State, t.Comm()
	var pieces []resilient.Piece
	for _, a := range s.arrays(step) {
		if a.since == 0 || a.since > held || s.Seed%2 == 0 {
			box := s.box(a, c, s.era(step))
			memory := a.memory(box)
			defer t.giveBack(memory)
			pieces = append(pieces, a.piece(box, memory))
		}
	}
	if s.Values {
		pieces = append(pieces, resilient.Value("summary", new(s.summary(step, c.Size()))), resilient.Own("list", new(s.list(step, c.Size(), c))))
	}
	t.doing = "Save"
	return t.Save(ctx, step, pieces...)
}

// load asks for other shares than were saved. It returns 0 if there is no checkpoint.
func (t *epoch) load(ctx context.Context) (int, error) {
	t.doing = "Load"
	arrays, err := t.measure(ctx)
	if err != nil {
		return 0, err
	}
	s, c, cut := &t.State, t.Comm(), t.Number()
	var pieces []resilient.Piece
	var memories [][]byte
	for _, a := range arrays {
		box := s.box(a, c, cut)
		memory := bytes.Clone(poison[:len(a.memory(box))])
		defer t.giveBack(memory)
		pieces, memories = append(pieces, a.piece(box, memory)), append(memories, memory)
	}
	var loaded summary
	var list []int
	if s.Values {
		pieces = append(pieces, resilient.Value("summary", &loaded), resilient.Own("list", &list))
	}
	step, ok, err := t.Load(ctx, pieces...)
	if !ok {
		return 0, err
	}
	if len(s.arrays(step)) != len(arrays) {
		sched.Fail("lie: %v finds %d arrays at step %d", t.rank, len(arrays), step)
		return step, err
	}
	for i, a := range s.arrays(step) {
		t.expect(memories[i], a.memory(s.box(a, c, cut)), fmt.Sprintf("Load of %q at step %d", a.name, step))
	}
	if s.Values {
		t.expect(fmt.Append(nil, loaded, list), fmt.Append(nil, s.summary(step, loaded.Ranks), s.list(step, loaded.Ranks, c)), "Load of Go values")
	}
	return step, err
}

// measure asks Len for whatever depends on the step, and returns arrays of the checkpoint's shapes.
func (t *epoch) measure(ctx context.Context) (arrays []array, err error) {
	arrays = t.State.arrays(tableStep)
	if t.State.Period > 0 {
		var length int
		length, _, err = t.Len(ctx, "flat")
		arrays[0].shape, arrays[0].content = []int{length}, pattern(length)
	}
	if t.State.Constants > 1 && err == nil {
		var there bool
		if _, there, err = t.Len(ctx, "table"); !there {
			arrays = arrays[:len(arrays)-1]
		}
	}
	return arrays, err
}
