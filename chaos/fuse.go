package chaos

import (
	"fmt"
	"net"

	"github.com/muster-ft/muster/internal/wire"
	"github.com/muster-ft/muster/transport"
)

// fusedTransport makes links that count a process's messages, and kill it after the chosen one.
type fusedTransport struct {
	transport.Transport
	p *process
}

// memoryLink is all that a link in shared memory can do.
type memoryLink interface {
	transport.Link
	transport.Direct
	transport.Parker
}

type fusedLink struct {
	memoryLink
	p *process
}

func (p *process) wrap(t transport.Transport) transport.Transport { return fusedTransport{t, p} }

func (t fusedTransport) Open(conn net.Conn, dialed bool) (transport.Link, error) {
	link, err := t.Transport.Open(conn, dialed)
	if err != nil {
		return nil, err
	}
	inner, ok := link.(memoryLink)
	if !ok {
		link.Close(0)
		return nil, fmt.Errorf("chaos cannot run over %s", t.Name())
	}
	return fusedLink{inner, t.p}, nil
}

func (l fusedLink) Start(watcher transport.Watcher, sink transport.Sink) error {
	l.p.registry.update(func() { l.p.registry.linkEnds++ })
	return l.memoryLink.Start(watcher, sink)
}

func (l fusedLink) Send(head, payload []byte) bool {
	if l.p.dead.Load() || !l.memoryLink.Send(head, payload) {
		return false
	}
	// Credits come at moments that depend on timing alone.
	if kind := wire.Kind(head[0]); kind.Sequenced() && kind != wire.KindCredit && l.p.sent.Add(1) == l.p.killAfter {
		l.p.die()
	}
	return true
}

func (l fusedLink) SendChunk(id uint64, offset int, data []byte) int {
	if l.p.dead.Load() {
		return 0
	}
	return l.memoryLink.SendChunk(id, offset, data)
}
