package shm

import (
	"errors"
	"sync"
	"testing"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/transport"
)

func TestADeliveryAndARetractionNeverBothSucceed(t *testing.T) {
	_, sender, receiver, _ := rings(t)
	for id := range uint64(20 * wire.Tickets) {
		var delivered, retracted bool
		var both sync.WaitGroup
		both.Go(func() { delivered = receiver.Deliver(id) })
		both.Go(func() { retracted = sender.Retract(id) })
		if both.Wait(); delivered == retracted || receiver.Retracted(id) != retracted || receiver.Deliver(id) != delivered {
			t.Fatalf("transfer %d: delivered %v, retracted %v", id, delivered, retracted)
		}
	}
}

func TestARetractionHoldsWhenItsTicketIsUsedAgain(t *testing.T) {
	_, sender, receiver, _ := rings(t)
	if !sender.Retract(0) || !receiver.Deliver(wire.Tickets) || receiver.Deliver(0) || sender.Retract(wire.Tickets) {
		t.Error("one transfer has changed the outcome of the other")
	}
}

func TestABarWaitsOnlyForAPutOfItsOwnTransfer(t *testing.T) {
	const id = 7
	_, sender, receiver, _ := rings(t)
	sender.peer.pid, sender.peer.mapped[1] = 1, make([]byte, 1)
	put := func(id uint64) error {
		_, err := sender.Put([]byte{1}, ticketed(id+1), 0)
		return err
	}
	sender.mine.writing.Store(writingTo(id + 1))
	if receiver.Bar(id) || !receiver.Bar(id+1) {
		t.Error("the write was missed, or held up another transfer")
	}
	if err := put(id); !errors.Is(err, transport.ErrRefused) || !receiver.Bar(id) {
		t.Errorf("a barred put gave %v", err)
	}
	if err := put(id + wire.Tickets); err != nil {
		t.Errorf("the next user of the ticket got %v", err)
	}
}

// ticketed returns a region at the start of segment 1.
func ticketed(ticket uint64) wire.Region {
	region := wire.RegionAt(wire.Location{Address: 1, Segment: 1})
	wire.SetTicket(&region, ticket)
	return region
}
