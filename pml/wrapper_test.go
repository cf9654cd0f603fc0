package pml_test

import (
	"net"
	"sync/atomic"
	"testing"

	"github.com/muster-ft/muster/transport"
)

// refuser is a custom transport round one that has queues. It passes the Traits on, and refuses every get and put.
type refuser struct {
	transport.Transport
	refused *atomic.Int32
}

func (t refuser) Open(conn net.Conn, dialed bool) (transport.Link, error) {
	inner, err := t.Transport.Open(conn, dialed)
	if err != nil {
		return nil, err
	}
	return refusingLink{inner, inner.(transport.Direct), t.refused}, nil
}

type refusingLink struct {
	transport.Link
	transport.Direct
	refused *atomic.Int32
}

func (l refusingLink) Get([]byte, transport.Region, int) (int, error) {
	l.refused.Add(1)
	return 0, transport.ErrRefused
}

func (l refusingLink) Put(src []byte, to transport.Region, offset int) (int, error) {
	return l.Get(src, to, offset)
}

func TestALinkThatWrapsAnotherIsGivenItsGetsAndPuts(t *testing.T) {
	for protocol := range mover {
		t.Run(protocol, func(t *testing.T) {
			f := fabric{running: true}
			var refused atomic.Int32
			wrap := func(member int, t transport.Transport) transport.Transport {
				return refuser{f.wrap(member, t), &refused}
			}
			d := duo{t: t, members: setup{Members: 2, Rails: twoRails, Protocols: "eager," + protocol, Wrap: wrap}.start(t)}
			d.contexts = open(d.members, 1)
			d.begin(0, stripedSize)()
			copied := d.members[1].metric("message_bytes_total", "protocol", "copy", "direction", "received")
			if refused.Load() == 0 || copied != stripedSize {
				t.Errorf("the link refused %d gets and puts, and %d bytes were copied", refused.Load(), copied)
			}
		})
	}
}
