// Package fuse counts the messages that a rank sends, so that it can be killed after a chosen one. Package chaos
// does that within a test's process, and muster explore to real ones.
package fuse

import (
	"net"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/host/poll"
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/transport"
)

// A Fuse watches all the links of a rank. Its methods are called with the engine's lock held.
type Fuse interface {
	// Linked precedes the start of a link.
	Linked()
	// Sent follows a message, and reports whether it is the rank's last.
	Sent(head, payload []byte) (last bool)
	// Blow kills the rank, once its last message has left.
	Blow()
	// Blown says that no more may be sent.
	Blown() bool
}

// Wrap returns a transport whose links lead through the fuse.
func Wrap(t transport.Transport, f Fuse) transport.Transport { return fusedTransport{t, f} }

type fusedTransport struct {
	transport.Transport
	fuse Fuse
}

type link struct {
	transport.Link
	fuse Fuse
}

// Open keeps the link's optional interfaces.
func (t fusedTransport) Open(conn net.Conn, dialed bool) (transport.Link, error) {
	inner, err := t.Transport.Open(conn, dialed)
	if err != nil {
		return nil, err
	}
	fused := link{inner, t.fuse}
	parker, parks := inner.(transport.Parker)
	direct, reaches := inner.(transport.Direct)
	switch {
	case parks && reaches:
		return struct {
			link
			transport.Parker
			transport.Direct
		}{fused, parker, direct}, nil
	case parks:
		return struct {
			link
			transport.Parker
		}{fused, parker}, nil
	case reaches:
		return struct {
			link
			transport.Direct
		}{fused, direct}, nil
	}
	return fused, nil
}

func (l link) Start(watcher poll.Watcher, sink transport.Sink) error {
	l.fuse.Linked()
	return l.Link.Start(watcher, sink)
}

func (l link) Send(head, payload []byte) bool {
	if l.fuse.Blown() || !l.Link.Send(head, payload) {
		return false
	}
	if counts(head) && l.fuse.Sent(head, payload) {
		l.Flush() // a socket may be gathering it
		l.fuse.Blow()
	}
	return true
}

// counts leaves out the frames that depend on timing alone: credits, and the hints of a collective
// that stands still.
func counts(head []byte) bool {
	var envelope wire.Envelope
	kind := wire.Kind(head[0])
	if kind == wire.KindEager && envelope.Decode(head) == nil {
		return p2p.Space(envelope.Space) <= p2p.Active
	}
	return kind.Sequenced() && kind != wire.KindCredit
}

func (l link) SendChunk(id uint64, offset int, data []byte) int {
	if l.fuse.Blown() {
		return 0
	}
	return l.Link.SendChunk(id, offset, data)
}
