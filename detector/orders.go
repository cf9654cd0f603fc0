package detector

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/detector/internal/rules"
	"github.com/muster-ft/muster/internal/job/etcdclient"
)

// update gives the rules an input, under the lock, and has their next orders carried out.
func (d *Detector) update(input func()) {
	d.mu.Lock()
	input()
	d.mu.Unlock()
	d.wakeRules.raise()
}

// serveRules is the clock of the rules, and starts a goroutine for each of their orders.
func (d *Detector) serveRules() {
	for {
		d.mu.Lock()
		orders, wake := d.rules.Next(time.Now())
		d.tendLifelines()
		if window, moved := d.rules.Window(); moved {
			d.feed.Attend(window)
		}
		d.mu.Unlock()
		if d.background.Err() != nil {
			return // a test of reach that was cut short proves nothing
		}
		for _, o := range orders {
			d.workers.Go(func() { d.carryOut(o) })
		}
		var alarm <-chan time.Time
		if !wake.IsZero() {
			alarm = time.After(time.Until(wake))
		}
		select {
		case <-d.background.Done():
			return
		case <-d.wakeRules:
		case <-alarm:
		}
	}
}

func (d *Detector) carryOut(o rules.Order) {
	switch o.Action {
	case rules.RecordReport:
		d.reports.add(o, d.record)
	case rules.LookForPeers:
		d.lookForPeers()
	case rules.TestReach:
		found := d.testReach(o.Member, reachTest{attempts: o.Attempts, period: rules.AttemptPeriod(d.ttl), strict: o.Strict})
		d.update(func() { d.rules.Tested(time.Now(), o, found) })
	case rules.ConfirmDeath:
		d.confirmDeath(o)
	case rules.ConvictDead:
		d.convictDead(o)
	case rules.DialAccuser:
		if d.accused != nil {
			d.accused(o.Member)
		}
	case rules.OpenDispute, rules.ReadTestimony, rules.ConvictLosers, rules.Testify:
		if err := d.disputeInEtcd(o); err != nil {
			d.log.Debug("a step of a dispute failed", zap.Int("peer", o.Member), zap.Error(err))
		}
	case rules.ProbeAccused:
		if err := d.probeAccused(o); err != nil {
			d.dismiss(o, err)
		}
	case rules.ConvictAccused:
		d.convictions.add(o, d.convictExpired)
	}
}

func (d *Detector) disputeInEtcd(o rules.Order) error {
	ctx, cancel := context.WithDeadline(d.background, o.Deadline)
	defer cancel()
	switch o.Action {
	case rules.OpenDispute:
		revision, err := d.roster.OpenDispute(ctx, o.Dispute, o.Revision)
		d.update(func() { d.rules.Opened(time.Now(), revision, err) })
		return err
	case rules.ReadTestimony:
		hearing, err := d.roster.Hear(ctx, o.Revision, o.Dispute.Sample())
		d.update(func() { d.rules.Heard(time.Now(), hearing, err) })
		return err
	case rules.ConvictLosers:
		d.log.Info("settled a dispute", zap.Int("peer", o.Member), zap.Ints("losers", o.Losers))
		err := d.roster.ConvictUnreachable(ctx, d.self, o.Losers, o.Revision)
		d.update(func() { d.rules.LosersConvicted(time.Now()) })
		return err
	default:
		return etcdclient.Retry(ctx, func(ctx context.Context) error { return d.roster.Testify(ctx, d.self, o.Testimony) })
	}
}
