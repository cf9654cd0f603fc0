package rndv

import (
	"fmt"
	"time"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/pml/internal/fsm"
	"github.com/muster-ft/muster/pml/internal/span"
)

// ownership says who may write to a receive's buffer.
type ownership uint8

const (
	ours    ownership = iota
	lent              // the sender has been asked to put a range
	halting           // and then to stop, which it has not confirmed
)

type receiveEvent uint8

const (
	lend receiveEvent = iota
	halt
	putEnded
)

var ownerships = fsm.New([]fsm.Rule[ownership, receiveEvent]{
	{From: []ownership{ours}, On: lend, To: lent},
	{From: []ownership{lent}, On: halt, To: halting},
	{From: []ownership{lent, halting}, On: putEnded, To: ours},
})

// Feasible returns the first protocol that is possible, from the preferred one down the order get, put, copy.
func Feasible(preferred cost.Protocol, canGet, canPut bool) cost.Protocol {
	if (preferred == cost.Get || preferred == cost.Split) && !canGet {
		preferred = cost.Put
	}
	switch {
	case preferred == cost.Split && !canPut:
		return cost.Get
	case preferred == cost.Put && !canPut:
		return cost.Copy
	}
	return preferred
}

// Receiver is one attempt to receive an offer into a buffer. It starts with one Protocol, and what that fails to
// bring falls back to the next.
type Receiver struct {
	Size     int // how much of the message fits
	Protocol cost.Protocol

	missing int
	arrived span.Set
	got     int  // bytes read directly
	chunked bool // a CTS has been sent

	ownership ownership
	put       span.Span // unless the buffer is ours
	haltedAt  time.Duration
}

func (r *Receiver) step(e receiveEvent) { r.ownership = ownerships[r.ownership][e] }

// Begin readies a Receiver that is zero, or comes from Reusable, for a message of this size.
func (r *Receiver) Begin(size int) { r.Size, r.missing = size, size }

// Reusable returns a zero Receiver that has this one's memory.
func (r *Receiver) Reusable() Receiver {
	r.arrived.Reset()
	return Receiver{arrived: r.arrived}
}

// Plan divides the message among the ways to move it.
func (r *Receiver) Plan() (get, put, chunks span.Span) {
	whole := span.Span{End: r.Size}
	switch r.Protocol {
	case cost.Split:
		// The halves share no page, so neither end waits for the other's.
		half := r.Size / 2 &^ 4095
		get, put = span.Span{End: half}, span.Span{Start: half, End: r.Size}
	case cost.Get:
		get = whole
	case cost.Put:
		put = whole
	default:
		chunks = whole
	}
	return get, put, chunks
}

// AskForChunks notes a CTS, and reports whether it is the first.
func (r *Receiver) AskForChunks() (first bool) {
	first = !r.chunked
	r.Protocol, r.chunked = cost.Copy, true
	return first
}

// Chunked reports that a CTS has been sent.
func (r *Receiver) Chunked() bool { return r.chunked }

// AskForPut notes a KindPut. The buffer must not be Lent.
func (r *Receiver) AskForPut(part span.Span) {
	r.step(lend)
	r.put = part
}

// Lent reports that the sender may be writing to the buffer, so that the receive cannot end.
func (r *Receiver) Lent() bool { return r.ownership != ours }

// OnPutDone takes the sender's report of the range that it wrote, and returns what is left of the one asked for.
func (r *Receiver) OnPutDone(written span.Span) (left span.Span, err error) {
	if !r.Lent() || written.Start != r.put.Start || written.End > r.put.End {
		return span.Span{}, wire.ErrMalformed
	}
	r.step(putEnded)
	return span.Span{Start: written.End, End: r.put.End}, nil
}

// SenderStopped notes that a put has ended without a report.
func (r *Receiver) SenderStopped() { r.step(putEnded) }

// Halt is for a buffer that is Lent and wanted back. It reports whether to send a KindHalt, and else how long ago
// that was sent.
func (r *Receiver) Halt(now time.Duration) (send bool, waited time.Duration) {
	send = r.ownership == lent
	if send {
		r.step(halt)
		r.haltedAt = now
	}
	return send, now - r.haltedAt
}

// Arrived notes a range that is in the buffer, and returns how much of it is new. A range may come twice.
func (r *Receiver) Arrived(by cost.Protocol, part span.Span) (fresh int) {
	if by == cost.Get {
		r.got += part.Len()
	}
	fresh = r.arrived.Add(part)
	r.missing -= fresh
	return fresh
}

// Got returns how many bytes were read from the sender's memory.
func (r *Receiver) Got() int { return r.got }

// Complete reports that all the data is here, and that nothing more will be written.
func (r *Receiver) Complete() bool { return r.missing == 0 && !r.Lent() }

// Unaided reports that the sender cannot tell, from what it has sent, that the message is complete.
func (r *Receiver) Unaided() bool { return r.got > 0 || r.Size == 0 }

// Check returns the first invariant that does not hold.
func (r *Receiver) Check() error {
	if r.missing < 0 || r.missing > r.Size || r.Lent() && (r.put.Len() <= 0 || r.put.End > r.Size) {
		return fmt.Errorf("a receive lacks %d of %d bytes, and last lent %v", r.missing, r.Size, r.put)
	}
	return nil
}
