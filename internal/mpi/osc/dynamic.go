package osc

import (
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/msg/p2p"
)

// Only the target of a dynamic window knows what is attached. It refuses a request on anything else, and the window goes on.

const (
	// FirstAddress is where a dynamic window's offsets count from. Go allows no pointer below it.
	FirstAddress = 4096
	farthest     = math.MaxInt / 4
)

// AddressSpace returns the memory of a dynamic window.
func AddressSpace() datatype.Buffer {
	return datatype.Foreign(FirstAddress, datatype.Block(farthest, 1))
}

// ErrUnattached is the fault.ErrInvalid of an operation that its target has refused.
var ErrUnattached = fmt.Errorf("%w", fault.ErrInvalid)

// attachment is a range of offsets.
type attachment struct{ start, end int }

func (w *Window) bytesOf(a attachment) []byte { return w.memory[max(a.start, 0):max(a.end, 0)] }

// attachedUpTo counts the attachments that start at or before an offset.
func (w *Window) attachedUpTo(offset int) int {
	return sort.Search(len(w.attached), func(i int) bool { return w.attached[i].start > offset })
}

// Attach opens so many bytes of a dynamic window to its origins. They may overlap others.
func (w *Window) Attach(offset, size int) {
	w.attached = slices.Insert(w.attached, w.attachedUpTo(offset), attachment{offset, offset + size})
}

// Detach undoes the last Attach at an offset, if there was one. Nothing touches that memory afterwards.
func (w *Window) Detach(offset int) bool {
	i := w.attachedUpTo(offset) - 1
	if i < 0 || w.attached[i].start != offset {
		return false
	}
	memory := w.bytesOf(w.attached[i])
	w.attached = slices.Delete(w.attached, i, i+1)
	// An origin that has died, or that the program has not waited for, may be in the middle of a large request.
	uses := func(p *peer) bool { return p.busy && datatype.Overlap(p.reach, memory) && w.e.Err() == nil }
	w.drain(w.ranks(uses), uses)
	return true
}

// covers reports whether all of a range is attached.
func (w *Window) covers(start, end int) bool {
	for start < end {
		i := w.attachedUpTo(start) - 1
		for i >= 0 && w.attached[i].end <= start {
			i--
		}
		if i < 0 {
			return false
		}
		start = w.attached[i].end
	}
	return true
}

// isAttached reports whether a request, with all of its list, is about attached memory only.
func (w *Window) isAttached(m *message) bool {
	s, all := m.shape, true
	switch {
	case !m.hasRange():
	case s == nil:
		return w.covers(m.offset, m.offset+m.size)
	case w.covers(m.offset, m.offset+s.span):
	case s.listSize > 0:
		s.walk(m.size, func(_ int, b block) { all = all && w.covers(m.offset+b.offset, m.offset+b.end()) })
	default:
		for i := 0; i < s.count && all; i++ {
			all = w.covers(m.offset+i*s.stride, m.offset+i*s.stride+s.length)
		}
	}
	return all
}

// reaches is isAttached for the request that is about to be carried out.
func (w *Window) reaches(p *peer, m *message) bool {
	if p.reach = nil; !w.isAttached(m) {
		return false
	}
	p.reach = m.reach(w.memory, w.elementSize)
	return true
}

// refuse ends a request as if it were about no bytes. An empty transfer to the origin, which could overtake a
// refusal, says it all.
func (w *Window) refuse(p *peer, m *message, listener p2p.Listener) {
	if m.kind != get || !m.hasTransfer() {
		w.sendMessage(p.rank, &message{kind: refusal, id: m.id})
	}
	if m.hasTransfer() {
		w.beginTransfer(p, m, datatype.Buffer{}, listener)
	} else {
		w.reply(p, m, nil)
	}
}

func (w *Window) noteRefusal(p *peer, id uint64) {
	if w.refusedBy = p; p.fetches.Len() > 0 && p.fetches.Front().id == id {
		p.fetches.Front().result = datatype.Buffer{}
	}
}

// Refused reports, once, that a target has refused an operation. That is known by the time that it is complete.
func (w *Window) Refused() error {
	p := w.refusedBy
	if w.refusedBy = nil; p == nil {
		return nil
	}
	return fmt.Errorf("%w: an operation was on memory that rank %d has not attached", ErrUnattached, p.rank)
}
