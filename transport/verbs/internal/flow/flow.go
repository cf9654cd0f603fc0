// Package flow is the flow control of a verbs link. It sees to it that every message finds a receive posted, and
// one that is large enough, so that a receiver which is frozen or slow never costs its peer the link.
//
// A message takes a credit, and returns credit in its header. A note is a message that does nothing else. It takes no
// credit, but returns at least half the window, so no more than two can be waiting at the peer.
//
// A receive is small or large, and a queue pair uses them in the order posted. Every header says which of the
// latest are large. Only a message can get a buffer back from a receive queue, so an end that wants its large
// buffers for another link recalls them, and its peer uses them up with empty messages.
package flow

import "github.com/muster-ft/muster/transport"

const (
	// Window is how many messages may be undelivered.
	Window = 6
	// MaxNotes is how many notes may be on their way.
	MaxNotes = 2
	// Receives is how many an end posts. The sizes of all must fit the eight bits of receives.large.
	Receives = Window + MaxNotes
)

// Header is a message's immediate data. From the lowest byte on it has credit, receives.posted, receives.large and flags.
type Header uint32

const (
	note Header = 1 << (24 + iota)
	continued
	recalling
)

// IsNote reports that the message took no credit. Its receive is to be posted again before anything more is sent.
func (h Header) IsNote() bool { return h&note != 0 }

// IsContinued reports that the message is a part, whose records are whole only with those that follow.
func (h Header) IsContinued() bool { return h&continued != 0 }

// Credit is how much the message returns.
func (h Header) Credit() int { return int(uint8(h)) }

// receives describes one end's receive queue.
type receives struct {
	posted   uint8 // in all, modulo 256
	large    uint8 // a bit for each of the latest, the last one lowest
	recalled bool
}

// Flow is the state of one end. The zero Flow has the whole window.
type Flow struct {
	spent       int   // credit that the peer has not returned
	held, owed  int   // the peer's messages, before and after their delivery
	sent        uint8 // messages and notes, modulo 256
	own, theirs receives
	untold      bool // the peer has yet to hear of a recall
}

// Posted notes a receive.
func (f *Flow) Posted(large bool) {
	f.own.posted++
	f.own.large <<= 1
	if large {
		f.own.large |= 1
	}
}

// Recall says whether this end wants its large buffers back. While it does, it posts only small ones.
func (f *Flow) Recall(wanted bool) {
	f.untold = wanted && (f.untold || !f.own.recalled)
	f.own.recalled = wanted
}

// HasCredit reports that a message may be sent.
func (f *Flow) HasCredit() bool { return f.spent < Window }

// unused is how many of the peer's receives are known to be waiting.
func (f *Flow) unused() uint8 { return f.theirs.posted - f.sent }

// NextIsLarge reports that the next message will find a large buffer.
func (f *Flow) NextIsLarge() bool { return f.theirs.large>>(f.unused()-1)&1 != 0 }

// MessageDue reports that a message should be sent even if it is empty, to make a recall or to obey one.
func (f *Flow) MessageDue() bool {
	return f.untold || f.theirs.recalled && f.theirs.large&(1<<f.unused()-1) != 0
}

// NoteDue reports that enough credit is owed for a note.
func (f *Flow) NoteDue() bool { return f.owed >= Window/MaxNotes }

// Message takes a credit, and returns the header to send.
func (f *Flow) Message(isContinued bool) Header {
	f.spent++
	if isContinued {
		return f.header() | continued
	}
	return f.header()
}

// Note returns the header of a note: of one that is due, or of the greeting with which a link begins.
func (f *Flow) Note() Header { return f.header() | note }

func (f *Flow) header() Header {
	h := Header(f.owed) | Header(f.own.posted)<<8 | Header(f.own.large)<<16
	if f.own.recalled {
		h |= recalling
	}
	f.sent, f.owed, f.untold = f.sent+1, 0, false
	return h
}

// Arrived takes the header of a message or a note of the peer.
func (f *Flow) Arrived(h Header) error {
	if !h.IsNote() {
		f.held++
	}
	if h.Credit() > f.spent || f.held+f.owed > Window {
		return transport.ErrCorrupt
	}
	f.spent -= h.Credit()
	f.theirs = receives{posted: uint8(h >> 8), large: uint8(h >> 16), recalled: h&recalling != 0}
	return nil
}

// Delivered notes that a message's receive has been posted again.
func (f *Flow) Delivered() { f.held, f.owed = f.held-1, f.owed+1 }
