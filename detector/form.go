package detector

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/job/directory"
	"github.com/muster-ft/muster/internal/job/roster"
)

// arrivalPatience is how long Form waits for the next rank when its context has no deadline.
const arrivalPatience = time.Minute

// Form waits until every rank has registered or is known to have died, and returns their cards by
// member. A rank that died before registering has a nil card. If ctx ends first, or if ctx has no
// deadline and no rank arrives for a minute, the error lists the ranks that are missing. Given a
// Config.Exchange it returns no cards, since a slice for each rank is what a table avoids.
func (d *Detector) Form(ctx context.Context) (cards [][]byte, err error) {
	if err := d.awaitRanks(ctx, arrivalPatience); err != nil {
		return nil, err
	}
	if d.exchange != nil {
		return nil, d.readAddresses(ctx, d.exchange)
	}
	x := directory.NewExchange(nil)
	if err := d.readAddresses(ctx, x); err != nil {
		return nil, err
	}
	cards = make([][]byte, d.roster.Size)
	for e, err := range x.Table().At(func(int) bool { return true }) {
		if err != nil || e.Rank >= len(cards) {
			return nil, directory.ErrMalformed
		}
		cards[e.Rank] = e.Card
	}
	return cards, nil
}

// readAddresses leaves the table in x.
func (d *Detector) readAddresses(ctx context.Context, x *directory.Exchange) (err error) {
	var table *directory.Table
	if d.roster.Large() {
		table, err = d.obtainTable(ctx, x)
	} else {
		table, err = d.readSlots(ctx)
	}
	if runChanged(err) || errors.Is(err, fault.ErrFenced) {
		d.recordGone()
	}
	if err := d.halted(); err != nil {
		return err
	}
	if errors.Is(err, fault.ErrInvalid) {
		return err
	} else if err != nil {
		return fmt.Errorf("read the job's addresses: %w", err)
	}
	x.Hold(table) // even one that is refused here, so that those below in the tree can say why as well
	return d.adopt(table)
}

// readSlots reads a small run, in one call.
func (d *Detector) readSlots(ctx context.Context) (*directory.Table, error) {
	read := d.roster.Snapshot
	if d.self >= d.roster.Size {
		read = d.roster.Members // a spare has just read the rest
	}
	events, err := read(ctx)
	if err != nil {
		return nil, err
	}
	entries := make([]directory.Entry, d.roster.Size)
	for _, e := range events {
		if e.Kind != roster.Registered {
			d.learn(e)
		} else if e.Member < len(entries) {
			entries[e.Member] = e.Slot.Entry(e.Member)
		}
	}
	return directory.Pack(entries, nil), nil
}

// checkVersions refuses ranks that no link could be made to. A dispute would convict one side, and not say why.
func checkVersions(entries ...directory.Entry) error {
	for _, e := range entries {
		if theirs := max(e.Wire, 1); e.Card != nil && theirs != wire.Version {
			return fault.Invalid("rank %d on %s has wire version %d, and this process has %d: build all of a job with one version of Muster",
				e.Rank, e.Host, theirs, wire.Version)
		}
	}
	return nil
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// halted says why the detector no longer runs, or returns nil if it does.
func (d *Detector) halted() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.cause == nil && d.background.Err() != nil {
		return fault.ErrClosed
	}
	return d.cause
}

// awaitRanks counts arrivals now and then only to know when to give up; the watch says when to go on.
func (d *Detector) awaitRanks(ctx context.Context, patience time.Duration) error {
	const spacing = 4 * time.Millisecond // for each rank, which keeps a job to 250 reads a second
	ticker := time.NewTicker(min(max(patience/12, time.Duration(d.roster.Size)*spacing), patience/2))
	defer ticker.Stop()
	_, hasDeadline := ctx.Deadline()
	var tally int
	lastArrival := time.Now()
	for {
		select {
		case <-d.formed:
			return nil
		case <-d.background.Done():
			return d.halted()
		case <-ctx.Done():
			return d.notFormed(ctx.Err())
		case <-ticker.C:
		}
		if now := d.tally(tally); now != tally {
			tally, lastArrival = now, time.Now()
		}
		if !hasDeadline && time.Since(lastArrival) >= patience {
			return d.notFormed(fmt.Errorf("nobody has arrived for %v: %w", patience, context.DeadlineExceeded))
		}
	}
}

// tally repeats the last answer if etcd gives none.
func (d *Detector) tally(last int) int {
	ctx, cancel := context.WithTimeout(d.background, d.departTimeout)
	defer cancel()
	tally, _ := d.roster.Tally(ctx, last) // the next is soon due
	return tally
}

func (d *Detector) notFormed(why error) error {
	ctx, cancel := context.WithTimeout(d.background, d.departTimeout)
	defer cancel()
	missing, _ := d.roster.Missing(ctx) // without them it is etcd that is blamed
	if err := d.halted(); err != nil {
		return err
	}
	if len(missing) == 0 {
		return fmt.Errorf("waiting for etcd at %s to form the job: %w", strings.Join(d.client.Endpoints(), ","), why)
	}
	return fmt.Errorf("%s of %d never joined: %w", fault.Ranks(missing), d.roster.Size, why)
}
