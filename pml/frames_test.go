package pml_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/host/poll"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/internal/msg/mesh"
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/pml"
	"github.com/muster-ft/muster/transport"
)

// puppet is a link with direct access, and the only way to its peer. The test speaks for that peer.
type puppet struct {
	t    *testing.T
	sink transport.Sink
	// writing is the transfer, if not 0, whose buffer the peer is frozen inside a write to.
	writing uint64
}

func (p *puppet) Traits() transport.Traits {
	return transport.Traits{Cost: cost.SharedMemory(), Chunk: 1 << 10, Referee: p}
}

func (p *puppet) Start(_ poll.Watcher, sink transport.Sink) error {
	p.sink = sink
	return nil
}

func (p *puppet) move(local []byte) (int, error) {
	if len(local) == 0 {
		p.t.Error("a get or put of nothing, which a real link cannot do")
	}
	return len(local), nil
}

func (p *puppet) Get(dst []byte, _ wire.Region, _ int) (int, error) { clear(dst); return p.move(dst) }
func (p *puppet) Put(src []byte, _ wire.Region, _ int) (int, error) { return p.move(src) }
func (*puppet) Send(_, _ []byte) bool                               { return true }
func (*puppet) SendChunk(_ uint64, _ int, data []byte) int          { return len(data) }
func (*puppet) Release(uint64)                                      {}
func (*puppet) Flush() bool                                         { return true }
func (*puppet) Poll() bool                                          { return false }
func (*puppet) Close(transport.Farewell)                            {}
func (*puppet) Expose([]byte, bool) (wire.Region, bool)             { return wire.Region{}, true }
func (*puppet) Reaches(wire.Region) bool                            { return true }
func (*puppet) Forget(uint64)                                       {}
func (*puppet) Seal(transport.Farewell) bool                        { return true }
func (*puppet) AwaitSealed(time.Duration)                           {}
func (*puppet) Deliver(uint64) bool                                 { return true }
func (*puppet) Retract(uint64) bool                                 { return true }
func (*puppet) Retracted(uint64) bool                               { return false }
func (p *puppet) Bar(id uint64) bool                                { return id != p.writing }
func (*puppet) Routes(int) []mesh.Route                             { return nil }

func (*puppet) Dial(context.Context, int, mesh.Route) (mesh.Conn, error) {
	return mesh.Conn{}, errors.ErrUnsupported
}

// facePuppet starts an engine whose only link leads to a puppet, which is member 1.
func facePuppet(t *testing.T, cfg pml.Config) (*puppet, *member) {
	peer := &puppet{t: t}
	cfg.Network, cfg.Logger = peer, zap.NewNop()
	engine, err := pml.New(cfg)
	check(t, err)
	m := &member{Engine: engine}
	t.Cleanup(func() { m.locked(func() { m.End(fault.ErrClosed) }); check(t, m.Close()) })
	m.Control().Accept(mesh.Conn{Link: peer, Peer: 1})
	return peer, m
}

// A script is a series of records: the lengths of a head and a payload, a byte each, and then those.
// A record with no head is a chunk, whose first two bytes are its transfer and its offset.
func record(head, payload []byte) []byte {
	return slices.Concat([]byte{byte(len(head)), byte(len(payload))}, head, payload)
}

func control(c wire.Control, payload int) []byte {
	var head [wire.ControlSize]byte
	c.Encode(&head)
	return record(head[:], make([]byte, payload))
}

func offer(id uint64, tag uint32, size int, carries wire.Carries, payload int) []byte {
	var head [wire.OfferSize]byte
	o := wire.Offer{Envelope: wire.Envelope{Context: 1, Source: 1, Tag: tag}, ID: id, Size: size, Carries: carries, Guard: wire.ByTicket}
	o.Encode(&head)
	return record(head[:], make([]byte, payload))
}

func (p *puppet) play(script []byte) (rest []byte) {
	if len(script) < 2 || len(script) < 2+int(script[0])+int(script[1]) {
		return nil
	}
	head, payload := script[2:][:script[0]], script[2+int(script[0]):][:script[1]]
	if len(head) > 0 {
		p.sink.Frame(head, payload)
	} else if len(payload) > 2 {
		id, offset, data := uint64(payload[0]), int(int8(payload[1])), payload[2:]
		copy(p.sink.Target(id, offset, len(data)), data)
		p.sink.Chunk(id, offset, data)
	}
	return script[2+len(head)+len(payload):]
}

func addScripts(f *testing.F) {
	for _, records := range [][][]byte{
		{announce(300, nil), control(wire.Control{Kind: wire.KindFragment}, 150), enveloped(wire.KindEager, make([]byte, 150))},
		{announce(9, noise[:5]), control(wire.Control{Kind: wire.KindFragment}, 10)},
		{enveloped(wire.KindEager, make([]byte, 255)), offer(1, 1, 8, wire.CarriesData, 8), offer(2, 9, 8, wire.CarriesData, 8)},
		{offer(1, 0, 100, wire.CarriesNothing, 0), control(wire.Control{Kind: wire.KindPutDone, ID: 1, Length: 50}, 0),
			record(nil, append([]byte{1, 50}, make([]byte, 51)...)), record(nil, append([]byte{1, 50}, make([]byte, 50)...))},
		{offer(1, 1, 1<<40, wire.CarriesRegion, wire.RegionSize), control(wire.Control{Kind: wire.KindWithdraw, ID: 1}, 0)},
		{offer(1, 9, 1, wire.CarriesNothing, 0), control(wire.Control{Kind: wire.KindCancel, ID: 1}, 0)},
		{control(wire.Control{Kind: wire.KindCTS, Length: 200}, 0), control(wire.Control{Kind: wire.KindAck, ID: 1, Offset: 100}, 0),
			control(wire.Control{Kind: wire.KindFIN}, 0), control(wire.Control{Kind: wire.KindCTS, ID: 1, Length: 201}, 0)},
		{control(wire.Control{Kind: wire.KindPut, Length: 200}, wire.RegionSize), control(wire.Control{Kind: wire.KindHalt}, 0)},
		{control(wire.Control{Kind: wire.KindPut}, wire.RegionSize)},
		{offer(1, 0, 100, wire.CarriesNothing, 0), offer(2, 0, 8, wire.CarriesData, 8), control(wire.Control{Kind: wire.KindRetract, ID: 1}, 0),
			control(wire.Control{Kind: wire.KindConsent, ID: 2}, 0), control(wire.Control{Kind: wire.KindRenew, ID: 2, Offset: 3}, 0)},
		{control(wire.Control{Kind: wire.KindCTS, Length: 200}, 0), control(wire.Control{Kind: wire.KindRewind}, 0),
			control(wire.Control{Kind: wire.KindAsk, ID: 1}, 0), control(wire.Control{Kind: wire.KindFIN, Code: wire.Matched, ID: 2}, 0)},
		{control(wire.Control{Kind: wire.KindService, Length: 1}, 9), control(wire.Control{Kind: wire.KindService, Length: 1 << 40}, 9)},
		{control(wire.Control{Kind: wire.KindCredit, Length: 1 << 62}, 0), control(wire.Control{Kind: wire.KindResume, ID: 9}, 0)},
	} {
		for mode := range uint8(len(overrides)) {
			f.Add(slices.Concat(records...), mode)
		}
	}
}

func TestAnOfferWithAMalformedRegionIsRefused(t *testing.T) {
	for size, want := range map[int]int{wire.RegionSize: 1, wire.RegionSize + 1: 0} {
		peer, m := facePuppet(t, pml.Config{Size: 2, Owner: &owner{}})
		m.locked(func() {
			m.Open(1, []int{0, 1})
			peer.play(control(wire.Control{Kind: wire.KindResume}, 0))
			peer.play(offer(1, 0, 100, wire.CarriesRegion, size))
		})
		if got := m.metric("queue_length", "queue", "unexpected"); got != want {
			t.Errorf("with a region of %d bytes, %d messages are queued, want %d", size, got, want)
		}
	}
}

var overrides = []cost.Protocol{cost.Copy, cost.Get, cost.Put, cost.Split}

// FuzzFrames lets a peer say anything to an engine with sends and receives under way. Nothing may
// be written outside the receive buffers, and the peer's verdict must end and free everything.
func FuzzFrames(f *testing.F) {
	addScripts(f)
	f.Fuzz(func(t *testing.T, script []byte, mode uint8) {
		const size = 200
		peer, m := facePuppet(t, pml.Config{
			Size: 2, Owner: &owner{},
			Protocols: cost.Override{{Protocol: overrides[int(mode)%len(overrides)], Limit: size}},
		})

		var requests []pml.Request
		var guarded [][]byte
		var c *pml.Context
		var broken error
		m.locked(func() {
			c = m.Open(1, []int{0, 1})
			for l := range layouts {
				memory, buffer := l.lay(make([]byte, size))
				_, sent := l.lay(noise[:size])
				guarded = append(guarded, memory)
				requests = append(requests, c.Irecv(buffer, &p2p.Op{Rank: 1, Tag: int(l)}), c.Isend(sent, &p2p.Op{Rank: 1}))
			}
		})
		for script = append(control(wire.Control{Kind: wire.KindResume}, 0), script...); script != nil; {
			m.locked(func() {
				script = peer.play(script)
				_, _, _ = c.Probe(t.Context(), 1, p2p.MaxTag, false) // only for its progress
				broken = m.Control().Check()
			})
			check(t, broken)
		}
		m.locked(func() { m.Control().Convict(fault.Verdict{Member: 1, Cause: fault.Unreachable}, fault.Recorded) })
		for _, request := range requests {
			if _, err := wait(request); errors.Is(err, context.DeadlineExceeded) {
				t.Fatal(err)
			}
		}
		for l, memory := range guarded {
			before, _ := layout(l).lay(make([]byte, size))
			if !slices.EqualFunc(before, memory, func(was, is byte) bool { return was != untouched || is == untouched }) {
				t.Errorf("a gap in layout %d was written", l)
			}
		}
		if n := m.metric("queue_length") - m.metric("queue_length", "queue", "unexpected"); n != 0 {
			t.Errorf("%d things are still queued", n)
		}
	})
}
