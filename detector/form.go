package detector

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/job/roster"
)

// arrivalPatience is how long Form waits for the next rank when its context has no deadline.
const arrivalPatience = time.Minute

// Form waits until every rank has registered or is known to have died, and returns their cards by
// member. A rank that died before registering has a nil card. If ctx ends first, or if ctx has no
// deadline and no rank arrives for a minute, the error lists the ranks that are missing.
func (d *Detector) Form(ctx context.Context) (cards [][]byte, err error) {
	if err := d.awaitRanks(ctx, arrivalPatience); err != nil {
		return nil, err
	}
	var snapshot []roster.Event
	err = step(ctx, d.client, func(ctx context.Context) (err error) {
		if d.self < d.roster.Size {
			snapshot, err = d.roster.Snapshot(ctx)
		} else {
			snapshot, err = d.roster.Members(ctx) // a spare has just read the rest
		}
		return err
	})
	if errors.Is(err, roster.ErrGone) {
		d.recordGone()
	} else if err != nil {
		return nil, fmt.Errorf("read the job's addresses: %w", err)
	}
	for _, event := range snapshot {
		d.learn(event)
	}
	if err := d.halted(); err != nil {
		return nil, err
	}
	if err := checkVersions(snapshot); err != nil {
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	cards = make([][]byte, d.roster.Size)
	for member := range cards {
		cards[member] = d.cards[member]
	}
	return cards, nil
}

// checkVersions refuses ranks that no link could be made to. A dispute would convict one side, and not say why.
func checkVersions(snapshot []roster.Event) error {
	for _, e := range snapshot {
		if theirs := max(e.Slot.Wire, 1); e.Kind == roster.Registered && !e.Slot.Vacant && theirs != wire.Version {
			return fault.Invalid("rank %d on %s has wire version %d, and this process has %d: build all of a job with one version of Muster",
				e.Member, e.Slot.Host, theirs, wire.Version)
		}
	}
	return nil
}

func (d *Detector) hasFormed() bool {
	select {
	case <-d.formed:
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
	ticker := time.NewTicker(patience / 12)
	defer ticker.Stop()
	_, hasDeadline := ctx.Deadline()
	var missing []int
	lastArrival := time.Now()
	for {
		select {
		case <-d.formed:
			return nil
		case <-d.background.Done():
			return d.halted()
		case <-ctx.Done():
			return d.notFormed(d.missing(missing), ctx.Err())
		case <-ticker.C:
		}
		before := len(missing)
		if missing = d.missing(missing); len(missing) != before {
			lastArrival = time.Now()
		}
		if !hasDeadline && time.Since(lastArrival) >= patience {
			return d.notFormed(missing, fmt.Errorf("nobody has arrived for %v: %w", patience, context.DeadlineExceeded))
		}
	}
}

// missing lists the ranks that have not registered, or repeats the last answer if etcd gives none.
func (d *Detector) missing(last []int) []int {
	ctx, cancel := context.WithTimeout(d.background, d.departTimeout)
	defer cancel()
	if missing, err := d.roster.Missing(ctx); err == nil {
		return missing
	}
	return last
}

func (d *Detector) notFormed(missing []int, why error) error {
	if err := d.halted(); err != nil {
		return err
	}
	if len(missing) == 0 {
		return fmt.Errorf("waiting for etcd at %s to form the job: %w", strings.Join(d.client.Endpoints(), ","), why)
	}
	return fmt.Errorf("%s of %d never joined: %w", fault.Ranks(missing), d.roster.Size, why)
}
