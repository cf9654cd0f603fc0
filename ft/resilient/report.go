package resilient

import (
	"maps"
	"math"
	"slices"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/checkpoint/layout"
	"github.com/muster-ft/muster/internal/host/sys"
)

type call int

const (
	saving call = iota
	loading
	measuring
	flushing
	calls
)

func (c call) String() string { return [...]string{"Save", "Load", "Len", "Flush"}[c] }

// report is what a rank tells the others in a survey.
type report struct {
	call        call
	step        int
	badArgument string
	request
	standing
}

// standing is what a rank brings to an epoch. It is reported until the checkpoint has been placed.
type standing struct {
	settings string // those that must be the same at all ranks
	fresh    bool
	since    int
	holdings []holding
	tenancy  tenancy
	process  sys.Process
}

// A holding is what a rank has of a version.
type holding struct {
	id            versionID
	known, stored bool
	segments      [layerCount][]int
}

func (s *store) holdings() (all []holding) {
	for _, v := range s.versions {
		h := holding{id: v.id, known: v.known(), stored: v.stored.Load()}
		for i, l := range v.eachLayer() {
			h.segments[i] = slices.Sorted(maps.Keys(l.segments))
		}
		all = append(all, h)
	}
	return all
}

// excused reports that the rank could not have kept a version, which is from before its time or stands for none.
func (s *standing) excused(id versionID) bool {
	return s.fresh && (id.epoch < s.since || id.sequence == 0)
}

// holding returns nil if the rank has not kept the version.
func (s *standing) holding(id versionID) *holding {
	if i := slices.IndexFunc(s.holdings, func(h holding) bool { return h.id == id }); i >= 0 {
		return &s.holdings[i]
	}
	return nil
}

func bit(set bool) int {
	if set {
		return 1
	}
	return 0
}

func (r *report) encode() []byte {
	b := layout.AppendChunks(wire.AppendText(wire.AppendNumbers(nil, int(r.call), r.step), r.badArgument), r.chunks)
	for _, constant := range r.constant {
		b = wire.AppendNumbers(b, bit(constant))
	}
	for _, text := range [...]string{r.settings, r.tenancy.token, r.tenancy.sub, r.process.Space, r.process.Started} {
		b = wire.AppendText(b, text)
	}
	b = wire.AppendNumbers(b, r.tenancy.generation, r.process.PID, bit(r.fresh), r.since, len(r.holdings))
	for _, h := range r.holdings {
		b = wire.AppendNumbers(b, h.id.epoch, h.id.sequence, bit(h.known), bit(h.stored))
		b = wire.AppendInts(wire.AppendInts(b, h.segments[changing]), h.segments[constant])
	}
	return b
}

func decodeReport(b []byte) (*report, error) {
	in := wire.NewReader(b)
	number, flag := func() int { return in.Below(math.MaxInt) }, func() bool { return in.Below(2) == 1 }
	r := &report{call: call(in.Below(int(calls))), step: int(in.Uint()), badArgument: in.Text()}
	r.chunks = layout.ReadChunks(&in)
	for range r.chunks {
		r.constant = append(r.constant, flag())
	}
	r.settings, r.tenancy.token, r.tenancy.sub, r.process.Space, r.process.Started = in.Text(), in.Text(), in.Text(), in.Text(), in.Text()
	r.tenancy.generation, r.process.PID, r.fresh, r.since = number(), number(), flag(), number()
	for range in.Count() {
		r.holdings = append(r.holdings, holding{versionID{number(), number()}, flag(), flag(), [layerCount][]int{in.Ints(), in.Ints()}})
	}
	return r, in.Err()
}
