package detector

import (
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/host/shortage"
	"github.com/muster-ft/muster/internal/job/roster"
)

// reminderPeriod is the least time between two warnings of one lasting trouble.
const reminderPeriod = 30 * time.Second

// health is what an operator is told of a member's own troubles. The detector's lock guards it.
type health struct {
	roster.Health
	awaySince                         time.Time
	shortages                         int64 // as many as have been dealt with
	refusalWarnedAt, shortageWarnedAt time.Time
}

// Health says how this member has fared with etcd.
func (d *Detector) Health() roster.Health {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.health.Health
}

// reminderDue reports whether a warning that was last given at *last is due again, and if so notes it as given.
func reminderDue(last *time.Time) bool {
	due := time.Since(*last) >= reminderPeriod
	if due {
		*last = time.Now()
	}
	return due
}

// etcdSilent follows a failed renewal, in a series of them that began at the given time.
func (d *Detector) etcdSilent(since time.Time, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.health.Away || time.Since(since) < d.ttl || d.background.Err() != nil {
		return
	}
	d.health.Away, d.health.awaySince = true, since
	d.health.Outages++
	d.log.Warn("etcd is unreachable; no frozen or cut-off rank can be convicted until it is back",
		zap.String("etcd", strings.Join(d.client.Endpoints(), ",")), zap.Error(err))
}

func (d *Detector) etcdAnswered() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.health.Away {
		d.health.Away = false
		d.log.Warn("etcd is back after an outage", zap.Duration("lasted", time.Since(d.health.awaySince).Round(time.Millisecond)))
	}
}

func (d *Detector) leaseLost() {
	d.update(func() {
		d.rules.LeaseLost()
		d.health.LostLeases++
	})
	d.log.Warn("this rank has lost its lease in etcd, and asks for a new one")
}

func (d *Detector) writeRefused(err error) {
	d.update(func() {
		d.rules.Refused(time.Now())
		d.health.RefusedWrites++
		if reminderDue(&d.health.refusalWarnedAt) {
			d.log.Warn("etcd refused a write; no verdict can be recorded meanwhile", zap.Error(err))
		}
	})
}

// warnOfShortage speaks for the dials and accepts of this process as well as for its probes.
func (d *Detector) warnOfShortage() {
	count, cause := shortage.Noted()
	d.mu.Lock()
	defer d.mu.Unlock()
	if count > d.health.shortages && reminderDue(&d.health.shortageWarnedAt) {
		d.health.shortages = count
		d.log.Warn("this rank is short of descriptors, ports or memory; new links wait until that passes", zap.Error(cause))
	}
}
