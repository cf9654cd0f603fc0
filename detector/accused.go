package detector

import (
	"context"
	"os"
	"time"

	"github.com/cenkalti/backoff/v4"
	"go.uber.org/zap"

	"github.com/muster-ft/muster/detector/internal/rules"
	"github.com/muster-ft/muster/internal/host/shortage"
	"github.com/muster-ft/muster/internal/host/sys"
	"github.com/muster-ft/muster/internal/job/etcdclient"
	"github.com/muster-ft/muster/internal/job/roster"
)

// probeAccused looks for a sign of life from a member whose lease has expired.
func (d *Detector) probeAccused(o rules.Order) error {
	card, process, err := d.locate(o.Member)
	if err != nil {
		return err
	}
	busy := watchActivity(process)
	window, cancel := d.probeWindow()
	defer cancel()
	target := roster.Target{Run: d.Run(), From: d.self, Member: o.Member, Card: card}
	var short error
	silence := backoff.Retry(func() error {
		err := d.probe(window, target)
		if shortage.Note(err) {
			short = err
		}
		return err
	}, etcdclient.Pauses(window))
	// A member that runs, but that the network does not lead to, is cut off and not starved.
	starved := silence != nil && busy() && d.testCard(o.Member, card, d.witnessTest()) != rules.Unreached
	if err := d.background.Err(); err != nil {
		return err
	}
	if silence != nil && short != nil {
		return short // the accused has not had its whole window
	}
	d.log.Info("probed a member that has no lease", zap.Int("peer", o.Member), zap.Bool("answered", silence == nil), zap.Bool("starved", starved))
	d.update(func() { d.rules.Probed(time.Now(), o, silence == nil || starved) })
	return nil
}

// probeWindow ends when the accused has had its time to answer. That is counted in steps, since a deadline
// could pass while this process is the one that does not run.
func (d *Detector) probeWindow() (context.Context, context.CancelFunc) {
	const steps = 12
	window, cancel := context.WithCancel(d.background)
	d.workers.Go(func() {
		defer cancel()
		for range steps {
			select {
			case <-window.Done():
				return
			case <-time.After(rules.ProbeWindow(d.ttl) / steps):
			}
		}
	})
	return window, cancel
}

// watchActivity returns a test of whether a process is another on this host that has run since, or that its kernel keeps waiting.
func watchActivity(process sys.Process) (busy func() bool) {
	if !process.Local() || process.PID == os.Getpid() {
		return func() bool { return false }
	}
	var before *sys.Activity
	if activity, err := process.Activity(); err == nil {
		before = &activity
	}
	return func() bool {
		now, err := process.Activity()
		return err == nil && now.BusySince(before)
	}
}
