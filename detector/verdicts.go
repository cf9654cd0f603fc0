package detector

import (
	"context"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v4"
	"go.uber.org/zap"

	"github.com/muster-ft/muster/detector/internal/rules"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/job/etcdclient"
	"github.com/muster-ft/muster/internal/job/roster"
)

// batcher has one write under way at a time. The orders that come meanwhile share the next, so that a
// lone verdict waits for nothing, and those of a whole host take a few transactions.
type batcher struct {
	mu      sync.Mutex
	waiting []rules.Order
	writing bool
}

// add writes the order, or leaves it to the call that is writing.
func (b *batcher) add(o rules.Order, write func([]rules.Order)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waiting = append(b.waiting, o)
	for !b.writing && len(b.waiting) > 0 {
		batch := b.waiting
		b.waiting, b.writing = nil, true
		b.mu.Unlock()
		write(batch)
		b.mu.Lock()
		b.writing = false
	}
}

// record retries even after a refusal: one that lasts ends the background context through the watch.
func (d *Detector) record(reports []rules.Order) {
	verdicts := make([]fault.Verdict, len(reports))
	for i, o := range reports {
		verdicts[i] = fault.Verdict{Member: o.Member, Cause: o.Cause}
	}
	_ = backoff.Retry(func() error { return d.convict(d.background, verdicts) }, etcdclient.Pauses(d.background))
}

func (d *Detector) convict(ctx context.Context, verdicts []fault.Verdict) error {
	return etcdclient.Retry(ctx, func(ctx context.Context) error {
		_, err := d.roster.ConvictAll(ctx, d.self, verdicts)
		return err
	})
}

// convictExpired makes one attempt only: by the time etcd is back, the probes would be stale.
func (d *Detector) convictExpired(orders []rules.Order) {
	expiries := make([]roster.Expiry, len(orders))
	for i, o := range orders {
		expiries[i] = roster.Expiry{Member: o.Member, Revision: o.Revision}
	}
	ctx, cancel := context.WithTimeout(d.background, rules.ProbeWindow(d.ttl))
	defer cancel()
	causes, err := d.roster.ConvictExpired(ctx, d.self, expiries...)
	for i, o := range orders {
		if err != nil {
			d.dismiss(o, err)
		} else if causes[i] == 0 {
			d.dismiss(o, roster.ErrConflict)
		}
	}
}

func (d *Detector) dismiss(o rules.Order, why error) {
	d.log.Debug("accusation set aside", zap.Int("peer", o.Member), zap.Error(why))
	d.update(func() { d.rules.Dismissed(time.Now(), o) })
}
