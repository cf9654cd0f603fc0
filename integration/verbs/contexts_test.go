//go:build verbs

package verbs

import (
	"context"
	"testing"
	"time"

	"github.com/muster-ft/muster/chaos/btl"
	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// The rank that moves the data stands still with a key in hand until the other's call has returned.
func TestACallEndsWithItsContextWhileItsPeerHoldsAKey(t *testing.T) {
	for _, protocol := range []string{"get", "put"} {
		t.Run(protocol, func(t *testing.T) {
			spec := job(t, 2, 2, "verbs", protocol)
			spec.LeaseTTL = 2 * time.Minute
			ranktest.Run(t, spec, func(r *ranktest.Rank) {
				words, next := ranktest.WordsIn(4*mib), ranktest.WordsIn(4*mib)
				// A send that gives up is followed by message 2, and a receive by another for message 1.
				salt := map[string]int{"get": 2, "put": 1}[protocol]
				if awaitRails(r, 2); r.Rank == mover[protocol] {
					faults.Intercept(func(a btl.Access) (int, error) {
						if a.Offset >= mib {
							r.Note("held", "")
							r.AwaitNote("returned")
						}
						return a.Length, nil
					})
					transfer(r, words, salt)
					return
				}
				request := begin(r, words, 1)
				r.AwaitNote("held")
				ended, cancel := context.WithCancel(r.Ctx)
				cancel()
				r.Want(ft.WaitAll(ended, request), context.Canceled)
				ranktest.Fill(words, pattern)
				r.Note("returned", "")
				transfer(r, next, salt)
				r.Verify(words, pattern)
			})
		})
	}
}
