package detector

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v4"
	"go.uber.org/zap"

	"github.com/muster-ft/muster/detector/internal/rules"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/job/roster"
)

// lifelines has, for each member that this one watches, what ends that.
type lifelines map[int]context.CancelFunc

// tendLifelines keeps a lifeline to each member that the rules name, unless a launcher or this host's kernel
// would report its death. The caller holds the lock.
func (d *Detector) tendLifelines() {
	if !d.observed || d.roster.Owned || d.background.Err() != nil {
		return
	}
	watched := d.rules.Watched()
	for member, stop := range d.lifelines {
		if !slices.Contains(watched, member) {
			stop()
			delete(d.lifelines, member)
		}
	}
	for _, member := range watched {
		if _, local := d.processes[member]; local || d.lifelines[member] != nil {
			continue
		}
		if d.lifelines == nil {
			d.lifelines = lifelines{}
		}
		ctx, stop := context.WithCancel(d.background)
		d.lifelines[member] = stop
		d.workers.Go(func() { d.keepLifeline(ctx, member) })
	}
}

// keepLifeline makes it again whenever it ends. The lack of one is no evidence: the member may not be listening yet.
func (d *Detector) keepLifeline(ctx context.Context, member int) {
	pauses := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(10*time.Millisecond), backoff.WithMaxInterval(d.ttl), backoff.WithMaxElapsedTime(0))
	_ = backoff.Retry(func() error {
		card, err := d.cardOf(member)
		if err != nil {
			return err
		}
		began := time.Now()
		err = d.probe(ctx, roster.Target{Run: d.Run(), From: d.self, Member: member, Card: card, Lifeline: true})
		if word, heard := errors.AsType[fault.LastWord](err); heard {
			d.log.Debug("heard a last word", zap.Int("peer", member))
			d.update(func() { d.rules.HeardLastWord(time.Now(), member, word.RoundTrip) })
		}
		if err == nil {
			d.log.Debug("no lifeline leads to a member", zap.Int("peer", member))
		} else if time.Since(began) > d.ttl {
			pauses.Reset()
		}
		return err
	}, backoff.WithContext(pauses, ctx))
}

func (d *Detector) confirmDeath(o rules.Order) {
	found := d.testReach(o.Member, reachTest{attempts: o.Attempts, period: o.Period, dying: true})
	d.update(func() { d.rules.Confirmed(time.Now(), o.Member, found) })
}

// convictDead leaves it to etcd to tell this member too. A last word is not the proof that the kernel gives on
// its own host, so it must not let two members give each other up.
func (d *Detector) convictDead(o rules.Order) {
	ctx, cancel := context.WithDeadline(d.background, o.Deadline)
	defer cancel()
	_, err := d.roster.Convict(ctx, d.self, fault.Verdict{Member: o.Member, Cause: fault.Unreachable})
	if err != nil {
		d.log.Debug("a death could not be recorded", zap.Int("peer", o.Member), zap.Error(err))
	}
	d.update(func() { d.rules.DeadConvicted(time.Now(), o.Member, err) })
}
