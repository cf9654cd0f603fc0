//go:build verbs

package verbs

import (
	"github.com/muster-ft/muster/internal/base/fifo"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/transport/verbs/internal/flow"
	"github.com/muster-ft/muster/transport/verbs/internal/ibv"
)

// outbound is the sending half of a link. Records gather in a draft, which goes as one message if both ends have a
// large buffer for it, and otherwise in parts.
type outbound struct {
	// draft is nil between drafts. It is in a buffer of the pool, which is then home, or in an unregistered one.
	draft []byte
	home  ibv.Local
	cut   int // how much of the draft has been posted

	sending fifo.Queue[sending]
	homes   int // buffers of the pool that are held
	// The small buffers are used in turn.
	smallPosted, smallCompleted int
	notes                       int // that have not completed
}

// sending is a message that has not completed, with what that will free.
type sending struct {
	home  ibv.Local
	small bool
}

// makeRoom reports whether the draft takes n more bytes, and begins one if need be. If it does not,
// the link has a completion or credit coming, so it never has to wait for another link.
func (l *link) makeRoom(n int) bool {
	switch {
	case l.err != nil:
		return false
	case l.draft != nil:
		return len(l.draft)+n <= largeSize
	case l.homes == largeSends:
		return false
	}
	if home, ok := l.hub.pool.sends.take(); ok {
		l.draft, l.home, l.homes = home.Bytes[:0], home, l.homes+1
	} else if l.homes == 0 {
		l.draft = takeUnregistered()
	}
	return l.draft != nil
}

func (l *link) write(mark int, head, payload []byte) bool {
	if n := prefixSize + len(head) + len(payload); !l.makeRoom(n) {
		l.reap()
		l.post()
		if !l.makeRoom(n) {
			l.refused = true
			return false
		}
	}
	l.draft = appendRecord(l.draft, mark, head, payload)
	return true
}

// post sends as much of the draft as there is credit for, and then the empty messages of a recall.
func (l *link) post() {
	for l.err == nil && l.flow.HasCredit() && l.sending.Len() < flow.Window {
		switch {
		case l.draft == nil && l.flow.MessageDue():
			l.sendMessage(ibv.Local{}, false, sending{})
		case l.draft == nil, l.home.Region == nil && l.smallPosted-l.smallCompleted == smallSends:
			return
		default:
			l.postPart()
		}
	}
}

func (l *link) postPart() {
	n, s := len(l.draft)-l.cut, sending{small: l.home.Region == nil}
	if s.small || !l.flow.NextIsLarge() {
		n = min(n, smallSize)
	}
	var part ibv.Local
	if s.small {
		part = l.own.Part((flow.Receives+l.smallPosted%smallSends)*smallSize, n)
		copy(part.Bytes, l.draft[l.cut:])
		l.smallPosted++
	} else {
		part = l.home.Part(l.cut, n)
	}
	l.cut += n
	if l.cut == len(l.draft) {
		s.home = l.home
		if s.small {
			giveUnregistered(l.draft)
		}
		l.draft, l.home, l.cut = nil, ibv.Local{}, 0
	}
	l.sendMessage(part, l.draft != nil, s)
}

func (l *link) sendMessage(message ibv.Local, continued bool, s sending) {
	l.sending.Push(s)
	l.must(l.queue.Send(l.requestID(sendID), message, uint32(l.flow.Message(continued))))
}

func (l *link) sendNote() {
	l.notes++
	l.must(l.queue.Send(l.requestID(noteID), ibv.Local{}, uint32(l.flow.Note())))
}

func (l *link) sendCompleted() {
	if s := l.sending.Pop(); s.small {
		l.smallCompleted++
	} else if s.home.Region != nil {
		l.hub.pool.sends.give(s.home)
		l.homes--
	}
	l.readyDue = l.readyDue || l.refused
}

// dropOutbound follows the end of the queue pair.
func (l *link) dropOutbound() {
	for l.sending.Len() > 0 {
		l.sendCompleted()
	}
	if l.home.Region != nil {
		l.hub.pool.sends.give(l.home)
	}
}

func (l *link) Send(head, payload []byte) bool { return l.write(len(head), head, payload) }

func (l *link) SendChunk(id uint64, offset int, data []byte) int {
	var head [chunkHeadSize]byte
	le.PutUint64(head[0:], id)
	le.PutUint64(head[8:], uint64(offset))
	data = data[:min(len(data), wire.MaxPayload)]
	if !l.write(chunkMark, head[:], data) {
		return 0
	}
	l.post()
	return len(data)
}

func (l *link) Release(uint64) {}

// Flush waits for the completions: what is only posted would be lost with this process.
func (l *link) Flush() bool {
	l.post()
	if l.unsent() {
		l.reap()
		l.post()
	}
	l.refused = l.refused || l.unsent()
	return !l.unsent()
}

func (l *link) unsent() bool { return l.draft != nil || l.sending.Len() > 0 }
