package pml_test

import (
	"fmt"
	"net"
	"sync/atomic"
	"testing"

	"github.com/muster-ft/muster/transport"
)

// valve loses what a member sends on one rail, and lets all that it receives through.
type valve struct {
	transport.Transport
	shut *atomic.Value // the name of the rail
}

type valveLink struct {
	transport.Link
	lost func() bool
}

func (v valve) Open(conn net.Conn, dialed bool) (transport.Link, error) {
	rail := v.Rail(conn)
	link, err := v.Transport.Open(conn, dialed)
	return valveLink{link, func() bool { return v.shut.Load() == rail }}, err
}

func (l valveLink) Send(head, payload []byte) bool { return l.lost() || l.Link.Send(head, payload) }

func (l valveLink) SendChunk(id uint64, offset int, data []byte) int {
	if l.lost() {
		return min(len(data), l.Traits().Chunk)
	}
	return l.Link.SendChunk(id, offset, data)
}

// The other member goes on talking, so the rail is never silent. Neither member polls unless it is waiting.
func TestTheStreamLeavesARailThatIsCutOneWay(t *testing.T) {
	for from := range 2 {
		t.Run(fmt.Sprint("from member ", from), func(t *testing.T) {
			var shut [2]atomic.Value
			wrap := func(member int, t transport.Transport) transport.Transport { return valve{t, &shut[member]} }
			d := duo{t: t, members: setup{Members: 2, Rails: twoRails, Wrap: wrap}.start(t)}
			d.contexts = open(d.members, 1)
			d.begin(0, 8)()
			d.awaitLinks(2)
			awaitQuiet(t, d.members)
			rail := d.streamRail(from)
			shut[from].Store(rail)
			finish := d.begin(from, 8)
			eventually(t, "the rail to be shunned", func() bool {
				d.begin(1-from, 8)()
				return d.members[from].metric("rail_shuns_total", "rail", rail) > 0
			})
			finish()
			d.begin(from, 4<<20)()
			d.begin(1-from, 4<<20)()
			if d.streamRail(from) == rail {
				t.Error("the stream has gone back")
			}
		})
	}
}

func TestAShunnedRailIsDroppedIfItStaysSilent(t *testing.T) {
	d := startDuo(t, twoRails)
	awaitQuiet(t, d.members)
	m, rail := d.members[0], d.streamRail(0)
	m.faults.Cut(rail)
	d.begin(0, 8)()
	if m.metric("rail_shuns_total", "rail", rail) == 0 {
		t.Fatal("the message came by another way than a shun")
	}
	eventually(t, "the failover", func() bool { return m.metric("failovers_total", "rail", rail) > 0 })
}
