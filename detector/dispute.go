package detector

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/host/shortage"
	"github.com/muster-ft/muster/internal/job/roster"
)

// Reached says whether this member has a working link to one that it wants a link to. It never blocks.
func (d *Detector) Reached(member int, reach fault.Reach) {
	d.update(func(*judge) {
		if reach == fault.Linked {
			d.arbiter.cleared(member)
			return
		}
		severed := reach == fault.Severed
		d.arbiter.suspected(time.Now(), member, severed)
		if process, local := d.processes[member]; severed && local && d.background.Err() == nil {
			d.workers.Go(func() { d.checkExit(member, process) })
		}
	})
}

// checkExit asks the kernel about a member on this host whose last link was closed. A process that is
// ending closes its sockets a moment before it has gone.
func (d *Detector) checkExit(member int, process roster.Process) {
	ctx, cancel := context.WithTimeout(d.background, attemptPeriod(d.ttl))
	defer cancel()
	if process.AwaitExit(ctx) {
		v := fault.Verdict{Member: member, Cause: fault.Exited}
		d.update(func(*judge) { d.announce(func(o roster.Observer) { o.Convicted(v) }) })
		d.Report(v, true)
	}
}

// finding is the result of a test of reach.
type finding uint8

const (
	unreached finding = iota
	reached
	untested // this process was short of something that an attempt needed
)

// test finds out whether the network leads to a member. The kernel's answer is enough, so that a
// frozen or overloaded process is never taken for a broken link; and attempts are counted, not timed,
// so that it does no harm if this process is the overloaded one. A strict test needs the member's
// own answer, since a proxy can take connections that lead nowhere.
func (d *Detector) test(member, dialAttempts int, strict bool) finding {
	if member == d.self {
		return reached
	}
	card, err := d.cardOf(member)
	if err != nil {
		return unreached
	}
	ctx, cancel := context.WithCancel(d.background)
	defer cancel()
	var answered, short atomic.Bool
	var attempts sync.WaitGroup
	for i := 0; i < dialAttempts && ctx.Err() == nil; i++ {
		attempts.Go(func() {
			err := d.probe(ctx, roster.Target{Run: d.Run(), From: d.self, Member: member, Card: card})
			if shortage.Note(err) {
				short.Store(true)
			}
			// A Unix socket whose queue is full says EAGAIN, which is its kernel's answer too.
			if err == nil || !strict && (errors.Is(err, fault.ErrSlow) || errors.Is(err, syscall.EAGAIN)) {
				answered.Store(true)
				cancel()
			}
		})
		select {
		case <-ctx.Done():
		case <-time.After(attemptPeriod(d.ttl)):
		}
	}
	cancel()
	attempts.Wait()
	switch {
	case answered.Load():
		return reached
	case short.Load():
		return untested
	}
	return unreached
}

// dispute carries out a disputeLink order, and reports whether it came to a hearing.
func (d *Detector) dispute(o order) (opened bool, err error) {
	if d.test(o.member, o.dialAttempts(), o.strict) != unreached || !d.suspects(o.member) {
		return false, nil
	}
	ctx, cancel := context.WithTimeout(d.background, 2*hearingTime(d.ttl))
	defer cancel()
	dispute := roster.Dispute{Accuser: d.self, Accused: o.member, Urgent: o.urgent, Strict: o.strict}
	revision, err := d.roster.OpenDispute(ctx, dispute, o.revision)
	if err != nil {
		return false, err
	}
	losers, hearing, err := d.hear(ctx, dispute, revision)
	if len(losers) == 0 {
		return true, err
	}
	// If the network healed meanwhile, the witnesses described two different ones.
	if !o.urgent && d.test(o.member, witnessAttempts, o.strict) != unreached || !d.suspects(o.member) {
		return true, nil
	}
	d.log.Info("settled a dispute", zap.Int("peer", o.member), zap.Ints("losers", losers))
	return true, d.roster.ConvictUnreachable(ctx, d.self, losers, hearing.Revision)
}

func (d *Detector) suspects(member int) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.arbiter.suspicions[member] != nil && d.background.Err() == nil
}

func (d *Detector) hear(ctx context.Context, dispute roster.Dispute, revision int64) ([]int, roster.Hearing, error) {
	// Our own testimony is needed, and takes this long unless it is that we were wrong.
	pause := witnessAttempts * attemptPeriod(d.ttl)
	for deadline := time.Now().Add(hearingTime(d.ttl)); ; pause = attemptPeriod(d.ttl) / 2 {
		select {
		case <-ctx.Done():
			return nil, roster.Hearing{}, ctx.Err()
		case <-time.After(pause):
		}
		last := time.Now().After(deadline)
		// A stalled member of etcd takes its share of the reads, and answers none.
		attempt, cancel := context.WithTimeout(ctx, hearingTime(d.ttl)/2)
		hearing, err := d.roster.Hear(attempt, revision)
		cancel()
		if errors.Is(err, context.DeadlineExceeded) {
			continue
		}
		if err != nil {
			return nil, hearing, err
		}
		if losers, decided := rule(dispute, &hearing, d.excludeSpares(&hearing), last); decided {
			return losers, hearing, nil
		}
	}
}

// testify answers a dispute.
func (d *Detector) testify(dispute roster.Dispute, revision int64) {
	t := roster.Testimony{Dispute: revision, Accused: true}
	accused := dispute.Accused == d.self
	if accused && d.accused != nil {
		d.accused(dispute.Accuser)
	}
	// Being alive is the whole answer to an urgent accusation, and must come before the others' testimony.
	if !accused || !dispute.Urgent {
		strict := dispute.Strict && (accused || dispute.Accuser == d.self)
		var probes sync.WaitGroup
		var ofAccuser finding
		if !dispute.Urgent {
			probes.Go(func() { ofAccuser = d.test(dispute.Accuser, witnessAttempts, strict) })
		}
		ofAccused := d.test(dispute.Accused, witnessAttempts, strict)
		probes.Wait()
		t.Accuser, t.Accused, t.Short = ofAccuser == reached, ofAccused == reached, ofAccuser == untested || ofAccused == untested
	}
	ctx, cancel := context.WithTimeout(d.background, hearingTime(d.ttl))
	defer cancel()
	if err := roster.Retry(ctx, func(ctx context.Context) error { return d.roster.Testify(ctx, d.self, t) }); err != nil {
		d.log.Debug("could not testify", zap.Int("peer", dispute.Accused), zap.Error(err))
	}
}

// lookForPeers is what a member does while it has no etcd. It fences itself if it finds none for
// the whole grace period: by then the others have convicted it, and have no way to say so.
func (d *Detector) lookForPeers() {
	const sample = 4
	var peers []int
	d.mu.Lock()
	for _, member := range rand.Perm(d.judge.size) {
		if member != d.self && !d.arbiter.isLost(member) && !d.waiting[member] && len(peers) < sample {
			peers = append(peers, member)
		}
	}
	d.mu.Unlock()
	found := len(peers) == 0
	for _, member := range peers {
		found = found || d.test(member, witnessAttempts, false) != unreached
	}
	d.update(func(*judge) {
		if d.arbiter.looked(time.Now(), found) && d.background.Err() == nil {
			d.end(fault.Fenced{Cause: fault.Unreachable})
		}
	})
}
