package pml_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/internal/msg/wiring"
	"github.com/muster-ft/muster/pml"
)

// sendUnheard has member 0 begin a collective's message to a member that is linked to it, and has said nothing.
func sendUnheard(t *testing.T, rails []string, data []byte) (d duo, send pml.Request) {
	d = duo{t: t, members: setup{Members: 2, Rails: rails}.start(t)}
	root := d.members[0]
	root.locked(func() { root.Control().SetPolicy(wiring.Policy{Reprieve: patience}) })
	d.contexts = open(d.members, 1)
	d.begin(0, 8)()
	root.locked(func() {
		if root.Control().Observe(1, noCollectives{}).TrySend(data, 1, 0, 0) {
			t.Error("the shortcut took the message")
		}
		send = d.contexts[0].Isend(datatype.Bytes(data), &p2p.Op{Rank: 1, Space: p2p.Collective})
	})
	d.begin(0, 8)() // it would have followed the collective's
	var ready bool
	if root.locked(func() { ready = send.Ready() }); ready {
		t.Fatal("the send finished before the peer was heard from")
	}
	return d, send
}

func TestAPatientCollectiveSendsOnceThePeerIsHeardFrom(t *testing.T) {
	for name, rails := range map[string][]string{"shm": nil, "tcp": twoRails[:1]} {
		t.Run(name, func(t *testing.T) {
			want, got := noise[:64], make([]byte, 64)
			d, send := sendUnheard(t, rails, want)
			d.begin(1, 8)()
			var receive pml.Request
			d.members[1].locked(func() { receive = d.contexts[1].Irecv(datatype.Bytes(got), &p2p.Op{Space: p2p.Collective}) })
			for _, r := range []pml.Request{send, receive} {
				_, err := wait(r)
				check(t, err)
			}
			if !bytes.Equal(got, want) {
				t.Error("the message differs")
			}
		})
	}
}

func TestASendToAPeerThatDiesUnheardEnds(t *testing.T) {
	d, send := sendUnheard(t, twoRails[:1], noise[:64])
	root := d.members[0]
	root.locked(func() { root.Control().Convict(fault.Verdict{Member: 1, Cause: fault.Exited}, fault.Recorded) })
	if _, err := wait(send); !errors.Is(err, fault.ErrProcFailed) {
		t.Errorf("the send gave %v", err)
	}
}
