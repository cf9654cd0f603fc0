package chaos

import (
	"net"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/host/poll"
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/transport"
)

// fusedTransport makes links that count a process's messages, and kill it after the chosen one.
type fusedTransport struct {
	transport.Transport
	p *process
}

// directParker is what a link in shared memory can do besides.
type directParker interface {
	transport.Direct
	transport.Parker
}

type fusedLink struct {
	transport.Link
	p *process
}

func (p *process) wrap(t transport.Transport) transport.Transport { return fusedTransport{t, p} }

func (t fusedTransport) Open(conn net.Conn, dialed bool) (transport.Link, error) {
	link, err := t.Transport.Open(conn, dialed)
	if err != nil {
		return nil, err
	}
	fused := fusedLink{link, t.p}
	if abilities, ok := link.(directParker); ok {
		return struct {
			fusedLink
			directParker
		}{fused, abilities}, nil
	}
	return fused, nil
}

func (l fusedLink) Start(watcher poll.Watcher, sink transport.Sink) error {
	l.p.registry.update(func() { l.p.registry.linkEnds++ })
	return l.Link.Start(watcher, sink)
}

func (l fusedLink) Send(head, payload []byte) bool {
	if l.p.dead.Load() || !l.Link.Send(head, payload) {
		return false
	}
	if counts(head) && l.p.sent.Add(1) == l.p.killAfter {
		l.Flush() // a socket may be gathering it
		l.p.die()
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

func (l fusedLink) SendChunk(id uint64, offset int, data []byte) int {
	if l.p.dead.Load() {
		return 0
	}
	return l.Link.SendChunk(id, offset, data)
}
