package resilient

import (
	"math"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/job/roster"
)

type call int

const (
	saving call = iota
	loading
	measuring
	calls
)

func (c call) String() string { return [...]string{"Save", "Load", "Len"}[c] }

// report is what a rank tells the others at the start of a call: its arguments, and what it holds.
type report struct {
	call         call
	step, copies int
	badArgument  string
	runs         []run
	fresh        bool
	versions     []*version // without their data
}

func appendNumbers(b []byte, numbers ...int) []byte {
	for _, n := range numbers {
		b = wire.AppendUint(b, uint64(n))
	}
	return b
}

func appendRuns(b []byte, runs []run) []byte {
	b = appendNumbers(b, len(runs))
	for _, r := range runs {
		b = appendNumbers(wire.AppendText(wire.AppendText(b, r.name), r.kind), r.element-1, r.offset, r.count)
	}
	return b
}

func (r *report) encode() []byte {
	fresh := 0
	if r.fresh {
		fresh = 1
	}
	b := appendNumbers(nil, int(r.call), r.step, r.copies, fresh)
	b = appendNumbers(appendRuns(wire.AppendText(b, r.badArgument), r.runs), len(r.versions))
	for _, v := range r.versions {
		b = appendNumbers(b, v.id.epoch, v.id.sequence, v.step, v.parts, len(v.segments))
		for part, segment := range v.segments {
			b = appendRuns(appendNumbers(b, part), segment.runs)
		}
	}
	return b
}

func readRuns(in *wire.Reader) []run {
	runs := make([]run, in.Count())
	for i := range runs {
		runs[i] = run{
			name: in.Text(), kind: in.Text(),
			element: in.Below(math.MaxInt32) + 1, offset: in.Below(math.MaxInt), count: in.Below(math.MaxInt),
		}
	}
	return runs
}

func decodeReport(b []byte) (*report, error) {
	in := wire.NewReader(b)
	number := func() int { return int(in.Uint()) }
	r := &report{call: call(in.Below(int(calls))), step: number(), copies: number(), fresh: number() != 0}
	r.badArgument, r.runs = in.Text(), readRuns(&in)
	for range in.Count() {
		v := &version{id: versionID{number(), number()}, step: number(), parts: in.Below(roster.MaxMembers), segments: map[int]*segment{}}
		for range in.Count() {
			part := in.Below(v.parts)
			v.segments[part] = &segment{runs: readRuns(&in)}
		}
		r.versions = append(r.versions, v)
	}
	return r, in.Err()
}
