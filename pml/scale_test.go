package pml_test

import (
	"fmt"
	"testing"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/pml"
)

// BenchmarkReverseMatching times n messages between two members, matched in the reverse of the order
// in which they, or their receives, were queued. Credit covers the smaller run and not the larger, so
// every message is made a rendezvous: otherwise the ratio would compare two protocols.
func BenchmarkReverseMatching(b *testing.B) {
	for _, queued := range []string{"posted", "unexpected"} {
		for _, n := range []int{10_000, 100_000} {
			b.Run(fmt.Sprint(queued, "/", n), func(b *testing.B) {
				members := setup{Members: 2, Protocols: "copy"}.start(b)
				contexts, requests := open(members, 1), make([]pml.Request, 0, 2*n)
				begin := func(rank int, call func(datatype.Buffer, *p2p.Op) pml.Request, first, step int) {
					for i := range n {
						members[rank].locked(func() {
							requests = append(requests, call(datatype.Buffer{}, &p2p.Op{Rank: 1 - rank, Tag: first + i*step}))
						})
					}
				}
				for b.Loop() {
					if requests = requests[:0]; queued == "posted" {
						begin(1, contexts[1].Irecv, 0, 1)
						begin(0, contexts[0].Isend, n-1, -1)
					} else {
						begin(0, contexts[0].Isend, 0, 1)
						eventually(b, "the messages", func() bool { return members[1].metric("queue_length", "queue", queued) == n })
						begin(1, contexts[1].Irecv, n-1, -1)
					}
					for _, request := range requests {
						request.Engine().Lock()
						_, err := request.Wait(b.Context())
						request.Engine().Unlock()
						check(b, err)
					}
				}
			})
		}
	}
}
