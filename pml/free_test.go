package pml_test

import (
	"bytes"
	"testing"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/pml"
)

func TestAReceiveThatOutlivesItsContextGetsTheMessageAfterARetractedOne(t *testing.T) {
	const size = 200
	for name, test := range map[string]struct {
		receives   int
		freedFirst bool
	}{
		"queued before Free":  {1, false},
		"queued after Free":   {1, true},
		"matched before Free": {2, false},
		"matched after Free":  {2, true},
	} {
		t.Run(name, func(t *testing.T) {
			peer, m := facePuppet(t, pml.Config{Size: 2, Owner: &owner{}})
			got := make([]byte, size)
			var c *pml.Context
			var first pml.Request
			m.locked(func() {
				c = m.Open(1, []int{0, 1})
				if first = c.Irecv(datatype.Bytes(got), &p2p.Op{Rank: 1}); test.receives == 2 {
					c.Irecv(datatype.Bytes(make([]byte, size)), &p2p.Op{Rank: 1})
				}
				if test.freedFirst {
					check(t, c.Free())
				}
				peer.play(control(wire.Control{Kind: wire.KindResume}, 0))
				peer.play(offer(1, 0, size, wire.CarriesNothing, 0))
				peer.play(enveloped(wire.KindEager, noise[:8]))
				if !test.freedFirst {
					check(t, c.Free())
				}
			})
			m.locked(func() { peer.play(control(wire.Control{Kind: wire.KindRetract, ID: 1}, 0)) })
			m.locked(func() {
				if status, done, err := first.Test(); !done || err != nil || !bytes.Equal(got[:status.Bytes], noise[:8]) {
					t.Errorf("the second message was lost: done is %t, with %+v and %v", done, status, err)
				}
			})
		})
	}
}
