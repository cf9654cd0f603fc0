package transport_test

import (
	"sync"
	"testing"
	"time"

	"github.com/muster-ft/muster/internal/host/poll"
	"github.com/muster-ft/muster/transport"
)

func TestAWakerEndsASleepOncePerBatchOfWakes(t *testing.T) {
	poller := must(poll.New())(t)
	defer func() { check(t, poller.Close()) }()
	calls := 0
	waker := must(transport.NewWaker(poller, func() { calls++ }))(t)

	for round := 1; round <= 2; round++ {
		var wakes sync.WaitGroup
		for range 4 {
			wakes.Go(waker.Wake)
		}
		alarm := time.Now().Add(30 * time.Second)
		poller.SetAlarm(alarm)
		poller.Sleep()
		wakes.Wait()
		if !time.Now().Before(alarm) || !poller.Dispatch() || poller.Dispatch() || calls != round {
			t.Fatalf("%d calls in %d rounds, or the sleep lasted until its alarm", calls, round)
		}
	}

	waker.Wake()
	waker.Close()
	waker.Wake()
	waker.Close()
	(*transport.Waker)(nil).Wake()
	(*transport.Waker)(nil).Close()
	if poller.Dispatch() {
		t.Error("a closed waker is still watched")
	}
}
