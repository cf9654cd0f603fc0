package pml_test

import (
	"bytes"
	"testing"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/internal/msg/wiring"
	"github.com/muster-ft/muster/pml"
)

type noCollectives struct{}

func (noCollectives) Interrupted(error)             {}
func (noCollectives) Contradicted(int, int, uint32) {}

func TestAShortcutReceivesOnlyTheNextMessageAndOnlyIfItIsExact(t *testing.T) {
	const tag, signature = 0, 7
	type message struct {
		size, tag int
		signature uint32
	}
	exact := message{64, tag, signature}
	for name, c := range map[string]struct {
		sent    []message
		revoked bool
		taken   int // the index of the message, or -1
	}{
		"nothing":                {taken: -1},
		"the first of two":       {sent: []message{exact, exact}},
		"past a later tag":       {sent: []message{{64, tag + 1, signature}, exact}, taken: 1},
		"behind a shorter one":   {sent: []message{{63, tag, signature}, exact}, taken: -1},
		"behind a foreign one":   {sent: []message{{64, tag, signature + 1}, exact}, taken: -1},
		"once there is a revoke": {sent: []message{exact}, revoked: true, taken: -1},
	} {
		t.Run(name, func(t *testing.T) {
			members := setup{Members: 2}.start(t)
			p := pushPair{t, members, open(members, 1)}
			p.sync()
			awaitQuiet(t, members)
			shortcut := func(i int) wiring.Shortcut { return members[i].Control().Observe(1, noCollectives{}) }
			got, want := make([]byte, exact.size), make([]byte, exact.size)
			var took bool
			// The receiver's lock is held throughout, so that nothing is read before the call.
			members[1].locked(func() {
				for i, m := range c.sent {
					var r pml.Request
					op := p2p.Op{Rank: 1, Tag: m.tag, Meta: m.signature, Space: p2p.Collective}
					members[0].locked(func() { r = p.contexts[0].Isend(datatype.Bytes(noise[i:][:m.size]), &op) })
					_, err := wait(r)
					check(t, err)
				}
				if c.revoked {
					p.contexts[1].Revoke()
				}
				took = shortcut(1).TryReceive(got, 0, tag, signature)
			})
			if c.taken >= 0 {
				want = noise[c.taken:][:exact.size]
			}
			if took != (c.taken >= 0) || !bytes.Equal(got, want) {
				t.Errorf("it reported %v, and stored %v", took, got)
			}
		})
	}
}
