package pml_test

import (
	"fmt"
	"sync"
	"testing"
	"time"
)

// Each member's engine gets its own link before the other's, or after it, or as it happens.
func TestCrossedDialsInSharedMemoryLeaveOneLink(t *testing.T) {
	for _, late := range []string{"dials", "accepts", "neither"} {
		t.Run(fmt.Sprint(late, " are late"), func(t *testing.T) {
			d := duo{t: t, members: setup{Members: 2}.start(t)}
			d.contexts = open(d.members, 1)
			var dials sync.WaitGroup
			for _, m := range d.members {
				dials.Add(1)
				done := sync.OnceFunc(dials.Done)
				m.afterDial = func() {
					if done(); late == "dials" {
						dials.Wait()
					}
				}
				if late == "accepts" {
					m.faults.DelayAccepts(20 * time.Millisecond)
				}
			}
			// Both locks are held, so that neither has a link when it dials.
			d.members[0].locked(func() {
				d.members[1].locked(func() {
					d.members[0].Control().Connect(1)
					d.members[1].Control().Connect(0)
				})
			})
			for _, finish := range []func(){d.begin(0, 8), d.begin(1, 8), d.begin(0, 5<<20), d.begin(1, 5<<20)} {
				finish()
			}
			dials.Wait()
			eventually(t, "one link at each end", func() bool {
				return d.members[0].metric("rail_links", "transport", "shm") == 1 && d.members[1].metric("rail_links", "transport", "shm") == 1
			})
			d.begin(1, 5<<20)()
			awaitQuiet(t, d.members)
			if n := d.members[0].metric("failovers_total") + d.members[1].metric("failovers_total"); n > 0 {
				t.Errorf("%d failovers were counted", n)
			}
		})
	}
}
