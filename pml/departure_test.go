package pml_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/pml"
)

// reader is an owner that acts on any service message.
type reader struct {
	owner
	act func()
}

func (r *reader) Received(int, uint8, []byte) { r.act() }

// A closing member sends its news and its goodbye, and refuses an offer. One poll brings all, or the refusal comes
// first, as it does on a new link.
func TestARefusalConvictsOnlyIfTheSendStillStands(t *testing.T) {
	for name, test := range map[string]struct {
		news  func(*pml.Engine, *pml.Context)
		err   error
		cause fault.Cause
	}{
		"no news":  {func(*pml.Engine, *pml.Context) {}, fault.ErrProcFailed, fault.Left},
		"a revoke": {func(_ *pml.Engine, c *pml.Context) { c.Revoke() }, fault.ErrRevoked, 0},
		"a verdict": {func(e *pml.Engine, _ *pml.Context) {
			e.Control().Convict(fault.Verdict{Member: 2, Cause: fault.Exited}, fault.Relayed)
		}, fault.ErrProcFailed, 0},
	} {
		for _, overtakes := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, overtaken: %v", name, overtakes), func(t *testing.T) {
				var c *pml.Context
				owner := &reader{}
				peer, m := facePuppet(t, pml.Config{Size: 3, Owner: owner})
				m.locked(func() {
					owner.act = func() {
						test.news(m.Engine, c)
						m.Control().Departed(1)
					}
				})

				var send pml.Request
				m.locked(func() { peer.play(control(wire.Control{Kind: wire.KindResume}, 0)) })
				m.locked(func() {
					c = m.Open(1, []int{0, 1, 2})
					send = c.Isend(datatype.Bytes(noise[:1<<20]), &p2p.Op{Rank: 1, Space: p2p.Collective})
				})
				tell := func() { peer.play(control(wire.Control{Kind: wire.KindService}, 1)) }
				refuse := func() { peer.play(control(wire.Control{Kind: wire.KindFIN, Code: wire.Refused}, 0)) }
				if overtakes {
					m.locked(refuse)
					m.locked(tell)
				} else {
					m.locked(func() { tell(); refuse() })
				}
				// A send that has failed here takes its offer back, which a real member always confirms.
				m.locked(func() { peer.play(control(wire.Control{Kind: wire.KindFIN, Code: wire.Withdrawn}, 0)) })
				if _, err := wait(send); !errors.Is(err, test.err) || m.Control().Verdict(1) != test.cause {
					t.Errorf("got error %v and verdict %v, want %v and %v", err, m.Control().Verdict(1), test.err, test.cause)
				}
			})
		}
	}
}
