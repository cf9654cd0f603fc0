package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/muster-ft/muster/internal/tool/campaign/history"
)

// The drawing's geometry, in SVG units.
const (
	plotLeft   = 64
	plotWidth  = 1000
	laneTop    = 22
	laneHeight = 46
	// slices of the run in which traffic is counted are at least this long, to span two messages.
	minSlice = 250 * time.Millisecond
)

// A Timeline is the drawing of one run: a lane for each rank and one for etcd.
type Timeline struct {
	Height int
	Ticks  []Mark
	Lanes  []Lane
}

// A Lane holds what happened to one rank.
type Lane struct {
	Name    string
	Y       int
	Traffic []Bar
	Faults  []Bar
	Marks   []Mark
}

// A Bar is a period. In Lane.Traffic, Level is the share of its peers that the rank heard from.
type Bar struct {
	X, Width, Level float64
	Label, Title    string
}

// A Mark is an instant. Class is verdict, recovered, fenced, crashed or closed.
type Mark struct {
	X                   float64
	Class, Label, Title string
	// Flipped puts the label on the left.
	Flipped bool

	convicted []int
}

type canvas struct {
	h           *history.History
	first, last history.Time
	// origin is where the axis has its zero: at the first fault.
	origin history.Time
}

func draw(h *history.History) Timeline {
	c := canvas{h: h}
	c.first, c.last = h.Span()
	if c.origin = c.first; len(h.Faults) > 0 {
		c.origin = h.Onset(h.Faults[0])
	}
	if c.last <= c.first {
		return Timeline{}
	}
	t := Timeline{Ticks: c.ticks()}
	for _, rank := range h.Ranks() {
		t.Lanes = append(t.Lanes, Lane{
			Name: fmt.Sprint("rank ", rank), Traffic: c.traffic(rank), Marks: c.marks(rank),
			Faults: c.faults(func(f history.Fault) string { return harm(f, rank) }),
		})
	}
	t.Lanes = append(t.Lanes, Lane{Name: "etcd", Faults: c.faults(harmToEtcd)})
	for i := range t.Lanes {
		t.Lanes[i].Y = laneTop + i*laneHeight
	}
	t.Height = laneTop + len(t.Lanes)*laneHeight
	return t
}

func round(x float64) float64 { return math.Round(x*10) / 10 }

func (c canvas) x(at history.Time) float64 {
	return round(plotLeft + plotWidth*float64(min(max(at, c.first), c.last)-c.first)/float64(c.last-c.first))
}

func (c canvas) bar(from, to history.Time) Bar {
	const visible = 3
	return Bar{X: c.x(from), Width: round(max(c.x(to)-c.x(from), visible))}
}

func (c canvas) clock(at history.Time) string {
	return fmt.Sprintf("%+.2f s", (at - c.origin).Seconds())
}

func (c canvas) ticks() []Mark {
	const most = 20
	step := time.Second
	for (c.last-c.first)/step > most {
		step *= 5
	}
	var ticks []Mark
	for at := c.origin - (c.origin-c.first)/step*step; at <= c.last; at += step {
		ticks = append(ticks, Mark{X: c.x(at), Label: fmt.Sprintf("%.0f s", (at - c.origin).Seconds())})
	}
	return ticks
}

// traffic joins neighbouring slices in which the rank heard from as many peers.
func (c canvas) traffic(rank int) []Bar {
	count := max(int((c.last-c.first)/minSlice), 1)
	slice := (c.last-c.first)/history.Time(count) + 1
	heard := make([][]int, count)
	for e := range c.h.Of(history.Received) {
		if i := (e.At - c.first) / slice; e.Rank == rank && !slices.Contains(heard[i], e.Peer) {
			heard[i] = append(heard[i], e.Peer)
		}
	}
	var bars []Bar
	for from, to := 0, 1; from < count; from, to = to, to+1 {
		peers := len(heard[from])
		for to < count && len(heard[to]) == peers {
			to++
		}
		if peers > 0 {
			bar := c.bar(c.first+history.Time(from)*slice, c.first+history.Time(to)*slice)
			bar.Level, bar.Title = float64(peers)/float64(c.h.Size-1), fmt.Sprintf("hears from %d of its peers", peers)
			bars = append(bars, bar)
		}
	}
	return bars
}

func (c canvas) faults(describe func(history.Fault) string) []Bar {
	var bars []Bar
	for _, f := range c.h.Faults {
		end := f.Healed
		switch {
		case f.Action == history.RevokeLeases:
			end = f.Landed
		case f.Action == history.Blip:
			end = f.Landed + history.BlipLength
		case end == 0:
			end = c.last
		}
		bar := c.bar(c.h.Onset(f), end)
		if bar.Label, bar.Title = describe(f), f.String(); bar.Label != "" {
			bars = append(bars, bar)
		}
	}
	return bars
}

// harm says what a fault does to one rank, or "". The many on the far side of an isolated rank are left blank.
func harm(f history.Fault, rank int) string {
	near, far := f.Ranks, f.Peers
	if !slices.Contains(near, rank) {
		near, far = far, near
	}
	stranded := slices.Contains(f.Stranded, rank)
	switch {
	case f.Action == history.CutEtcd && stranded:
		return "cut from etcd"
	case !slices.Contains(near, rank), len(far) == 1 && len(near) > 1 && !stranded:
		return ""
	case f.Machine != "":
		return "lost with " + f.Machine
	case f.Action == history.Kill:
		return "killed"
	case f.Action == history.Pause:
		return "paused"
	case f.Action == history.CutRail:
		return fmt.Sprintf("rail %d cut", f.Rail)
	case f.Action == history.OneWay && slices.Contains(f.Ranks, rank):
		return "unheard by " + history.Name("rank", far)
	case f.Action == history.OneWay:
		return "deaf to " + history.Name("rank", far)
	case stranded:
		return "cut from " + history.Name("rank", far) + " and etcd"
	}
	return "cut from " + history.Name("rank", far)
}

func harmToEtcd(f history.Fault) string {
	if f.SparesData() && f.Action != history.CutEtcd {
		return f.String()
	}
	return ""
}

func (c canvas) marks(rank int) []Mark {
	var marks []Mark
	for _, e := range c.h.Events {
		if e.Rank != rank {
			continue
		}
		mark := Mark{X: c.x(e.At), Class: string(e.Kind), Title: fmt.Sprintf("%s: %s %s", c.clock(e.At), e.Kind, e.Text)}
		switch e.Kind {
		case history.Verdict:
			mark.convicted = []int{e.Peer}
			mark.Title = fmt.Sprintf("%s: learns that rank %d has failed (%s)", c.clock(e.At), e.Peer, e.Text)
			if at, ok := c.h.Recovered(rank, e.At); ok {
				marks = append(marks, Mark{X: c.x(at), Class: "recovered", Title: c.clock(at) + ": has shrunk, and agrees with all survivors"})
			}
		case history.Fenced, history.Crashed:
			mark.Label = string(e.Kind)
		case history.Closed:
		default:
			continue
		}
		marks = append(marks, mark)
	}
	slices.SortStableFunc(marks, func(a, b Mark) int { return cmp.Compare(a.X, b.X) })
	marks = slices.CompactFunc(marks, func(a, b Mark) bool { return a.Title == b.Title })
	label(marks)
	return marks
}

// label writes to the right of the marks, where there is room. Of those that crowd each other, the
// last speaks for all.
func label(marks []Mark) {
	const room = 110
	var previous *Mark
	for i := range marks {
		m := &marks[i]
		if m.Label == "" && m.convicted == nil {
			continue
		}
		m.Flipped = m.X > plotLeft+plotWidth-room
		if previous != nil && (m.X-previous.X < room || m.Flipped && m.X-previous.X < 2*room) {
			previous.Label, m.convicted = "", append(m.convicted, previous.convicted...)
		}
		if m.Label == "" {
			m.Label = history.Name("rank", slices.Sorted(slices.Values(m.convicted))) + " failed"
		}
		previous = m
	}
}
