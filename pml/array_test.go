package pml_test

import (
	"bytes"
	"context"
	"errors"
	"math"
	"testing"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/pml"
)

const stripedSize = 2 << 20

// mover is the member whose adapters do the work of a protocol, when member 0 sends.
var mover = map[string]int{"put": 0, "get": 1}

// startArray returns two members that have settled on one link on each of two rails.
func startArray(t *testing.T, f *fabric, protocol string) duo {
	d := duo{t: t, members: setup{Members: 2, Rails: twoRails, Protocols: "eager," + protocol, Wrap: f.wrap}.start(t)}
	d.contexts = open(d.members, 1)
	// Member 1 does not dial, so neither end has a link that the other is about to drop.
	d.members[1].onlyAccepts.Store(true)
	d.begin(0, 8)()
	eventually(t, "the links", func() bool {
		return d.members[0].metric("rail_links", "transport", "tcp") == 2 && d.members[1].metric("rail_links", "transport", "tcp") == 2
	})
	d.begin(1, 8)()
	return d
}

func (f *fabric) awaitFull(t *testing.T, member int) {
	t.Helper()
	eventually(t, "both rails to be full", func() bool {
		return f.holds(member, twoRails[0]) == adapterDepth && f.holds(member, twoRails[1]) == adapterDepth
	})
}

func TestAMessageIsStripedToABoundedDepthAndMeasuresItsRails(t *testing.T) {
	for protocol, member := range mover {
		t.Run(protocol, func(t *testing.T) {
			var f fabric
			d := startArray(t, &f, protocol)
			finish := d.begin(0, stripedSize)
			f.awaitFull(t, member)
			f.run()
			finish()
			awaitQuiet(t, d.members)
			for _, a := range f.adapters {
				if a.most > adapterDepth {
					t.Errorf("%d work requests were in flight on %s", a.most, a.rail)
				}
			}
			m := d.members[member]
			for _, rail := range twoRails {
				moved, bandwidth := m.metric("rail_bytes_total", "rail", rail), m.metric("rail_bandwidth_bytes_per_second", "rail", rail)
				if moved < 2*adapterPiece || bandwidth == 0 {
					t.Errorf("%s has moved %d bytes, and is measured at %d B/s", rail, moved, bandwidth)
				}
			}
			d.expectLadder(ladder{}, protocol)
		})
	}
}

// ladder is the retries of get and of put at each member, and the receiver's fallbacks.
type ladder struct {
	gets, puts          [2]int
	getToPut, putToCopy int
}

func (d duo) expectLadder(want ladder, by string) {
	d.t.Helper()
	receiver := d.members[1]
	got := ladder{getToPut: receiver.metric("fallbacks_total", "to", "put"), putToCopy: receiver.metric("fallbacks_total", "to", "copy")}
	for i, m := range d.members {
		got.gets[i], got.puts[i] = m.metric("retries_total", "protocol", "get"), m.metric("retries_total", "protocol", "put")
	}
	if moved := receiver.metric("message_bytes_total", "protocol", by, "direction", "received"); got != want || moved != stripedSize {
		d.t.Errorf("%d bytes came by %s, after %+v and not %+v", moved, by, got, want)
	}
}

func TestThePiecesOfALostRailTakeTheOther(t *testing.T) {
	for protocol, member := range mover {
		t.Run(protocol, func(t *testing.T) {
			var f fabric
			d := startArray(t, &f, protocol)
			finish := d.begin(0, stripedSize)
			f.awaitFull(t, member)
			d.members[member].faults.Cut(twoRails[0])
			d.members[member].faults.Reset(twoRails[0])
			eventually(t, "the loss of the rail", func() bool { return f.holds(member, twoRails[0]) == 0 })
			f.run()
			finish()
			want := map[string]ladder{"get": {gets: [2]int{1: adapterDepth}}, "put": {puts: [2]int{0: adapterDepth}}}
			d.expectLadder(want[protocol], protocol)
		})
	}
}

func TestAShortageIsRetriedBeforeTheFallback(t *testing.T) {
	const always = math.MaxInt
	// A try at a loan asks both rails.
	for name, c := range map[string]struct {
		first, last        string
		loans, posts, room [2]int
		want               ladder
	}{
		"the sender's loan, twice":    {first: "get", last: "get", loans: [2]int{0: 4}, want: ladder{gets: [2]int{0: 2}}},
		"the sender's loan, always":   {first: "get", last: "put", loans: [2]int{0: always}, want: ladder{gets: [2]int{0: 4}, getToPut: 1}},
		"one rail's loan":             {first: "get", last: "get", loans: [2]int{0: 1}},
		"the receiver's loan, twice":  {first: "put", last: "put", loans: [2]int{1: 4}, want: ladder{puts: [2]int{1: 2}}},
		"the receiver's loan, always": {first: "put", last: "copy", loans: [2]int{1: always}, want: ladder{puts: [2]int{1: 4}, putToCopy: 1}},
		"a piece, four times":         {first: "get", last: "get", posts: [2]int{1: 4}, want: ladder{gets: [2]int{1: 4}}},
		"a second piece":              {first: "get", last: "get", room: [2]int{1: 1}},
		"every piece": {
			first: "get", last: "copy", posts: [2]int{always, always},
			want: ladder{gets: [2]int{1: 4}, puts: [2]int{0: 4}, getToPut: 1, putToCopy: 1},
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := fabric{running: true, shortLoans: c.loans, shortPosts: c.posts, room: c.room}
			d := startArray(t, &f, c.first)
			d.begin(0, stripedSize)()
			awaitQuiet(t, d.members)
			d.expectLadder(c.want, c.last)
		})
	}
}

func TestASendIsCanceledWhileItsRegistrationIsRetried(t *testing.T) {
	f := fabric{running: true, shortLoans: [2]int{0: 2}}
	d := startArray(t, &f, "get")
	var send pml.Request
	d.members[0].locked(func() {
		send = d.contexts[0].Isend(datatype.Slice(noise[1:][:stripedSize]), &p2p.Op{Rank: 1})
		send.Cancel()
	})
	if _, err := wait(send); !errors.Is(err, fault.ErrCanceled) {
		t.Fatalf("the send ended with %v", err)
	}
	d.begin(0, stripedSize)()
	awaitQuiet(t, d.members)
	if d.expectLadder(ladder{gets: [2]int{0: 1}}, "get"); len(f.lent) != len(twoRails) {
		t.Errorf("%d loans were made for one message", len(f.lent))
	}
}

func TestNoPieceInFlightOutlivesItsReceive(t *testing.T) {
	for name, end := range map[string]func(d duo, receive pml.Request){
		"cancel": func(_ duo, receive pml.Request) { receive.Expire() },
		"revoke": func(d duo, _ pml.Request) { d.contexts[1].Revoke() },
		"verdict": func(d duo, _ pml.Request) {
			d.members[1].Control().Convict(fault.Verdict{Member: 0, Cause: fault.Exited}, fault.Witnessed)
		},
	} {
		for protocol, member := range mover {
			t.Run(name+" during a "+protocol, func(t *testing.T) {
				var f fabric
				d := startArray(t, &f, protocol)
				buffer := make([]byte, stripedSize)
				var receive pml.Request
				d.members[1].locked(func() { receive = d.contexts[1].Irecv(datatype.Slice(buffer), &p2p.Op{}) })
				d.members[0].locked(func() { d.contexts[0].Isend(datatype.Slice(noise[:stripedSize]), &p2p.Op{Rank: 1}) })
				f.awaitFull(t, member)
				// The sender stands still, as a frozen one does, and its adapters do not.
				d.members[0].Lock()
				defer d.members[0].Unlock()
				d.members[1].locked(func() { end(d, receive) })
				if _, err := wait(receive); err == nil || errors.Is(err, context.DeadlineExceeded) {
					t.Fatalf("the receive ended with %v", err)
				}
				clear(buffer)
				if f.run(); !bytes.Equal(buffer, make([]byte, stripedSize)) {
					t.Error("a piece was written after the receive had ended")
				}
			})
		}
	}
}

func TestTheStreamAndAFirstPieceTakeTheNearestAdapter(t *testing.T) {
	for i, far := range twoRails {
		f := fabric{far: far}
		d, near := startArray(t, &f, "get"), twoRails[1-i]
		if rail := d.streamRail(0); rail != near {
			t.Errorf("the stream takes %s, which is far", rail)
		}
		finish := d.begin(0, adapterPiece)
		eventually(t, "a piece on "+near, func() bool { return f.holds(1, near) == 1 })
		f.run()
		finish()
	}
}
