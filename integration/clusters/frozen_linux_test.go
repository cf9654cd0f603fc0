//go:build slow

package clusters

import "testing"

func TestSlowAFrozenTLSPeerIsLostLikeAnyOther(t *testing.T) {
	s := newSite(t, "/muster/")
	picture, open := newGate(t)
	ranks := startRanks(t, "frozen", 3, s.variables(append(s.holder.Variables("MUSTER_TLS_"), "MUSTER_TRANSPORTS=tcp")...), picture)
	ranks[0].await("step 100")
	freeze(t, ranks[1])
	ranks[0].awaitVerdict()
	open()
	finish(ranks[0], ranks[2])
	ranks[0].expect("recovered from the loss of ranks [1]")
}
