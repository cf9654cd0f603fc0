package detector

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v4"
	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/host/shortage"
	"github.com/muster-ft/muster/internal/job/roster"
)

// update gives the judge a fact, and has it think again.
func (d *Detector) update(inform func(*judge)) {
	d.mu.Lock()
	inform(d.judge)
	d.mu.Unlock()
	d.wakeJudge.raise()
}

// serveJudge is the judge's clock, and carries out its orders.
func (d *Detector) serveJudge() {
	for {
		d.mu.Lock()
		orders, wake := d.arbiter.next(time.Now())
		d.mu.Unlock()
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
		case <-d.wakeJudge:
		case <-alarm:
		}
	}
}

func (d *Detector) carryOut(o order) {
	var err error
	switch o.action {
	case recordReport:
		d.record(fault.Verdict{Member: o.member, Cause: o.cause})
	case lookForPeers:
		d.lookForPeers()
	case disputeLink:
		opened, err := d.dispute(o)
		d.log.Debug("looked into a broken link", zap.Int("peer", o.member), zap.Bool("disputed", opened), zap.Error(err))
		d.update(func(*judge) { d.arbiter.disputeEnded(time.Now(), o, opened) })
	case probeAccused:
		err = d.probeAccused(o)
	case convictAccused:
		// One attempt only: by the time etcd is back, the probe would be stale.
		ctx, cancel := context.WithTimeout(d.background, probeWindow(d.ttl))
		defer cancel()
		err = d.roster.ConvictExpired(ctx, d.self, o.member, o.revision)
	}
	if err != nil {
		d.log.Debug("accusation set aside", zap.Int("peer", o.member), zap.Error(err))
		d.update(func(j *judge) { j.dismissed(time.Now(), o) })
	}
}

// record retries even after a refusal: one that lasts ends the background context through the watch.
func (d *Detector) record(v fault.Verdict) {
	_ = backoff.Retry(func() error { return d.convict(d.background, v) }, roster.Pauses(d.background))
}

func (d *Detector) convict(ctx context.Context, v fault.Verdict) error {
	return roster.Retry(ctx, func(ctx context.Context) error {
		_, err := d.roster.Convict(ctx, d.self, v)
		return err
	})
}

func (d *Detector) probeAccused(o order) error {
	card, err := d.cardOf(o.member)
	if err != nil {
		return err
	}
	window, cancel := context.WithTimeout(d.background, probeWindow(d.ttl))
	defer cancel()
	target := roster.Target{Run: d.Run(), From: d.self, Member: o.member, Card: card}
	var short error
	silence := backoff.Retry(func() error {
		err := d.probe(window, target)
		if shortage.Note(err) {
			short = err
		}
		return err
	}, roster.Pauses(window))
	if err := d.background.Err(); err != nil {
		return err
	}
	if silence != nil && short != nil {
		return short // the accused has not had its whole window
	}
	d.log.Info("probed a member that has no lease", zap.Int("peer", o.member), zap.Bool("answered", silence == nil))
	d.update(func(j *judge) { j.probed(time.Now(), o, silence == nil) })
	return nil
}

// cardOf needs etcd only before the job has formed.
func (d *Detector) cardOf(member int) ([]byte, error) {
	d.mu.Lock()
	card, known := d.cards[member]
	d.mu.Unlock()
	if known {
		return card, nil
	}
	ctx, cancel := context.WithTimeout(d.background, probeWindow(d.ttl))
	defer cancel()
	slot, err := d.roster.Slot(ctx, member)
	return slot.Card, err
}
