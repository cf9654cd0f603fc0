package scenario

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/muster-ft/muster/internal/msg/wiring"
	"github.com/muster-ft/muster/internal/testing/simulator/sched"
)

// awaitQuiet waits until a rank that has done its work holds nothing but its last communicator.
func (k *rank) awaitQuiet() {
	k.doing = "waiting for its queues to empty"
	for pause := time.Millisecond; ; pause *= 2 {
		left := k.leftovers()
		if left == nil || k.job.Context().Err() != nil {
			return
		}
		if pause > time.Minute {
			sched.Fail("leak: %v: %w", k, left)
		}
		// Ranks that looked in step would each catch the traffic of another that has just begun to close.
		time.Sleep(pause + sched.N(pause/4))
	}
}

func (k *rank) leftovers() (left error) {
	for m := range k.job.Metrics() {
		if strings.HasSuffix(m.Name, "contexts") && m.Value > 1 || strings.HasSuffix(m.Name, "queue_length") && m.Value > 0 {
			left = errors.Join(left, fmt.Errorf("%s%v is %v", m.Name, m.Labels, m.Value))
		}
	}
	k.lock.Lock()
	defer k.lock.Unlock()
	return errors.Join(left, k.control.CheckQuiet(), k.checkCredit(true))
}

// checkCredit compares this rank's account of what it sends with those of its peers. The caller holds its lock.
func (k *rank) checkCredit(quiet bool) error {
	for _, peer := range k.ranks {
		if peer == k || !k.mayCompare() || !peer.mayCompare() || peer.lock.Held() {
			continue
		}
		if err := wiring.CheckCredit(k.control.Credit(peer.member), peer.control.Credit(k.member), quiet); err != nil {
			return fmt.Errorf("to %v: %w", peer, err)
		}
	}
	return nil
}

func (k *rank) mayCompare() bool {
	return k.job != nil && k.job.Context().Err() == nil && !k.closing && !k.convicted[k] && !k.process.Dead()
}

// checkReleased stays alive after the job's end, and sees that nothing of the job does.
func (k *rank) checkReleased() {
	time.Sleep(10 * time.Second)
	for s := k.store; s != nil && s.Deaf && sched.Elapsed() < s.stalledUntil+time.Second; {
		time.Sleep(time.Second) // nothing can end a call to a file system that hangs
	}
	if tasks, sockets := k.process.Tasks()-1, k.network.Open(k.process); tasks > 0 || sockets > 0 {
		sched.Fail("leak: %v has %d goroutines and %d sockets left", k, tasks, sockets)
	}
}
