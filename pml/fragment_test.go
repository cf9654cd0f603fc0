package pml_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/pml"
)

func enveloped(kind wire.Kind, payload []byte) []byte {
	var head [wire.EnvelopeSize]byte
	(&wire.Envelope{Context: 1, Source: 1}).Encode(&head, kind)
	return record(head[:], payload)
}

func announce(size int, start []byte) []byte {
	var head [wire.OfferSize]byte
	(&wire.Offer{Envelope: wire.Envelope{Context: 1, Source: 1}, Size: size}).EncodeAnnouncement(&head)
	return record(head[:], start)
}

func TestWhatBefallsAReceiveInTheMiddleOfAnAnnouncedMessage(t *testing.T) {
	const size, half = 200, 100
	type midway func(*member, *pml.Context, pml.Request)
	nothing := func(*member, *pml.Context, pml.Request) {}
	cancel := func(_ *member, _ *pml.Context, r pml.Request) { r.Cancel() }
	revoke := func(_ *member, c *pml.Context, _ pml.Request) { c.Revoke() }
	die := func(m *member, _ *pml.Context, _ pml.Request) {
		m.Control().Convict(fault.Verdict{Member: 1, Cause: fault.Unreachable}, fault.Recorded)
	}
	for name, c := range map[string]struct {
		source, room int
		midway       midway
		want         error
		written      int
	}{
		"nothing":                {1, size + 1, nothing, nil, size},
		"a short buffer":         {1, half - 1, nothing, fault.ErrTruncated, half - 1},
		"a cancel is too late":   {1, size, cancel, nil, size},
		"a revoke":               {1, size, revoke, fault.ErrRevoked, half},
		"the sender's death":     {1, size, die, fault.ErrProcFailed, half},
		"a wildcard":             {p2p.AnySource, size, nothing, nil, size},
		"a wildcard is canceled": {p2p.AnySource, size, cancel, fault.ErrCanceled, 0},
		"a wildcard outlives it": {p2p.AnySource, size, die, fault.ErrProcFailedPending, 0},
	} {
		t.Run(name, func(t *testing.T) {
			peer, m := facePuppet(t, pml.Config{Size: 2, Owner: &owner{}})

			var head [wire.ControlSize]byte
			(&wire.Control{Kind: wire.KindFragment}).Encode(&head)
			memory := make([]byte, size+1)
			var request pml.Request
			m.locked(func() {
				context := m.Open(1, []int{0, 1})
				request = context.Irecv(datatype.Bytes(memory[:c.room]), &p2p.Op{Rank: c.source})
				peer.play(control(wire.Control{Kind: wire.KindResume}, 0))
				peer.play(announce(size, noise[:half/2]))
				peer.play(record(head[:], noise[half/2:half]))
				c.midway(m, context, request)
				peer.play(enveloped(wire.KindEager, noise[half:size]))
			})
			status, err := wait(request)
			if !errors.Is(err, c.want) || err == nil && status.Bytes != size {
				t.Errorf("got %+v and %v, want %v", status, err, c.want)
			}
			if want := append(bytes.Clone(noise[:c.written]), make([]byte, size+1-c.written)...); !bytes.Equal(memory, want) {
				t.Errorf("the buffer does not hold just the first %d bytes", c.written)
			}
		})
	}
}
