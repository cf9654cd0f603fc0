package detector

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/muster-ft/muster/detector/internal/rules"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/host/shortage"
	"github.com/muster-ft/muster/internal/host/sys"
	"github.com/muster-ft/muster/internal/job/roster"
)

// Reached says whether this member has a working link to one that it wants a link to. It never blocks.
func (d *Detector) Reached(member int, reach fault.Reach) {
	d.update(func() {
		if reach == fault.Linked {
			d.rules.Cleared(member)
			return
		}
		severed := reach == fault.Severed
		d.rules.Suspected(time.Now(), member, severed)
		if process, local := d.processes[member]; severed && local && d.background.Err() == nil {
			d.workers.Go(func() { d.checkExit(member, process) })
		}
	})
}

// checkExit asks the kernel about a member on this host whose last link was closed. A process that is
// ending closes its sockets a moment before it has gone.
func (d *Detector) checkExit(member int, process sys.Process) {
	ctx, cancel := context.WithTimeout(d.background, rules.AttemptPeriod(d.ttl))
	defer cancel()
	if process.AwaitExit(ctx) {
		d.witnessExit(member)
	}
}

// testReach is testCard for a member whose card is still to be read.
func (d *Detector) testReach(member int, test reachTest) rules.Finding {
	card, err := d.cardOf(member)
	if err != nil {
		return rules.Untested // etcd has not given it, which says nothing of the member
	}
	return d.testCard(member, card, test)
}

// reachTest says how a member is tested.
type reachTest struct {
	attempts int
	period   time.Duration
	// strict needs the member's own answer, since a proxy can take connections that lead nowhere.
	strict bool
	// dying is for a member whose sockets may be closing one by one. The test ends once its port refuses and no
	// other address is left to try, and a connection that only its kernel has taken shows nothing yet.
	dying bool
}

// witnessTest is the test that a witness makes.
func (d *Detector) witnessTest() reachTest {
	return reachTest{attempts: rules.WitnessAttempts, period: rules.AttemptPeriod(d.ttl)}
}

// testCard finds out whether the network leads to a member. The kernel's answer is enough, so that a
// frozen or overloaded process is never taken for a broken link; and attempts are counted, not timed,
// so that it does no harm if this process is the overloaded one.
func (d *Detector) testCard(member int, card []byte, test reachTest) rules.Finding {
	ctx, cancel := context.WithCancel(d.background)
	defer cancel()
	var answered, unsure atomic.Bool
	var probes sync.WaitGroup
	for i := 0; i < test.attempts && ctx.Err() == nil; i++ {
		probes.Go(func() {
			err := d.probe(ctx, roster.Target{Run: d.Run(), From: d.self, Member: member, Card: card})
			if shortage.Note(err) {
				unsure.Store(true)
			}
			// A Unix socket whose queue is full says EAGAIN, which is its kernel's answer too.
			taken := errors.Is(err, fault.ErrSlow) || errors.Is(err, syscall.EAGAIN)
			switch {
			case taken && test.dying:
				unsure.Store(true)
			case err == nil, taken && !test.strict:
				answered.Store(true)
				cancel()
			case test.dying && errors.Is(err, syscall.ECONNREFUSED):
				cancel()
			}
		})
		select {
		case <-ctx.Done():
		case <-time.After(test.period):
		}
	}
	cancel()
	probes.Wait()
	switch {
	case answered.Load():
		return rules.Reached
	case unsure.Load():
		return rules.Untested
	}
	return rules.Unreached
}

// lookForPeers is what a member does while it has no etcd. It fences itself if it finds none for
// the whole grace period: by then the others have convicted it, and have no way to say so.
func (d *Detector) lookForPeers() {
	const sample = 4
	d.mu.Lock()
	peers := d.rules.Peers()
	d.mu.Unlock()
	found := len(peers) == 0
	for _, i := range rand.Perm(len(peers))[:min(len(peers), sample)] {
		if found {
			break
		}
		// Unlike in testReach, a peer without a card is not found, or a member that is still joining would never give up.
		if card, err := d.cardOf(peers[i]); err == nil {
			found = d.testCard(peers[i], card, d.witnessTest()) != rules.Unreached
		}
	}
	d.update(func() {
		if d.rules.Looked(time.Now(), found) && d.background.Err() == nil {
			d.end(fault.Fenced{Cause: fault.Unreachable})
		}
	})
}
