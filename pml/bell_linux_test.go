package pml_test

import (
	"testing"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/pml"
)

// A peer rings once for each parking, so a ring that the timer takes from the background goroutine must not be the last.
func TestARankStillWakesAfterTheEndOfAGraceHasTakenItsBell(t *testing.T) {
	d := duo{t: t, members: setup{Members: 2}.start(t)}
	d.contexts = open(d.members, 1)
	d.begin(0, 8)()
	sender, receiver := d.members[0], d.members[1]
	send := func() {
		sender.locked(func() { check(t, d.contexts[0].Send(t.Context(), datatype.Buffer{}, &p2p.Op{Rank: 1})) })
	}
	for range 200 {
		var first, second pml.Request
		var done <-chan struct{}
		receiver.locked(func() {
			first, second = d.contexts[1].Irecv(datatype.Buffer{}, &p2p.Op{}), d.contexts[1].Irecv(datatype.Buffer{}, &p2p.Op{})
			done = second.Done()
		})
		eventually(t, "a sleeping receiver", func() (armed bool) {
			receiver.locked(func() {
				if armed = receiver.Armed(); armed {
					send()
					d.contexts[1].EndOverdue()
				}
			})
			return armed
		})
		send()
		eventually(t, "the message, with nobody polling", func() bool {
			select {
			case <-done:
				return true
			default:
				return false
			}
		})
		for _, r := range []pml.Request{first, second} {
			_, err := wait(r)
			check(t, err)
		}
	}
}
