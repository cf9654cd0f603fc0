package pml_test

import (
	"testing"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/internal/msg/wiring"
	"github.com/muster-ft/muster/pml"
)

func TestCheckFindsABrokenInvariant(t *testing.T) {
	d := startDuo(t, twoRails[:1])
	m, c := d.members[0], d.contexts[0]
	m.locked(func() {
		c.Irecv(datatype.Buffer{}, &p2p.Op{Rank: 1}).Done()
		for name, corrupt := range pml.Corruptions {
			check(t, m.Control().Check())
			undo := corrupt(c)
			if m.Control().Check() == nil {
				t.Errorf("the corruption of %s went unnoticed", name)
			}
			undo()
		}
	})
}

func TestAnUnmatchedSendIsNotQuietAndHoldsCredit(t *testing.T) {
	const size = 1000
	d := startDuo(t, twoRails[:1])
	sender, receiver := d.members[0], d.members[1]
	var send, receive pml.Request
	var sent, received wiring.Credit
	sender.locked(func() {
		send = d.contexts[0].Isend(datatype.Slice(noise[:size]), &p2p.Op{Rank: 1, Synchronous: true})
		sent = sender.Control().Credit(1)
		if sender.Control().CheckQuiet() == nil {
			t.Error("the sender is quiet")
		}
	})
	eventually(t, "the message to hold credit", func() bool {
		receiver.locked(func() { received = receiver.Control().Credit(0) })
		return received.Held >= size
	})
	check(t, wiring.CheckCredit(sent, received, true))
	for _, wrong := range []int{received.Held - 1, received.Held + 1} {
		if wiring.CheckCredit(sent, wiring.Credit{Held: wrong, Owed: received.Owed}, true) == nil {
			t.Errorf("holding %d bytes in place of %d conserves credit", wrong, received.Held)
		}
	}

	receiver.locked(func() { receive = d.contexts[1].Irecv(datatype.Slice(make([]byte, size)), &p2p.Op{}) })
	for _, r := range []pml.Request{send, receive} {
		_, err := wait(r)
		check(t, err)
	}
	awaitQuiet(t, d.members)
}
