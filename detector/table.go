package detector

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v4"
	"go.uber.org/zap"

	"github.com/muster-ft/muster/detector/internal/rules"
	"github.com/muster-ft/muster/internal/host/sys"
	"github.com/muster-ft/muster/internal/job/directory"
	"github.com/muster-ft/muster/internal/job/etcdclient"
	"github.com/muster-ft/muster/internal/job/roster"
)

// In a large run the lowest live rank packs the slots into a table, and the others pass that down a tree.
const (
	// packPatience is how long the second live rank leaves the packing to the first. Each later one waits twice as long
	// again, so that a slow link to etcd is never shared by more than a few.
	packPatience = 5 * time.Second
	packTurns    = 24
	// A member asks so many peers for the table, each for so long, before it turns to etcd.
	maxSources     = 3
	sourcePatience = 3 * time.Second
)

// addresses is what a member knows of the ranks' cards. The detector's lock guards the table.
type addresses struct {
	exchange *directory.Exchange // as in the Config
	table    *directory.Table    // nil until Form has it
	// packing is set, once, before packed is closed.
	packing     roster.Packing
	packed      chan struct{}
	verdictCame signal
}

func (a *addresses) learnPacking(p roster.Packing) {
	if !isClosed(a.packed) {
		a.packing = p
		close(a.packed)
	}
}

// obtainTable gets the table of a large run that has formed.
func (d *Detector) obtainTable(ctx context.Context, x *directory.Exchange) (*directory.Table, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(d.background, cancel)()
	own, err := d.awaitPacking(ctx, x)
	if err != nil {
		return nil, err
	}
	if own != nil && bytes.Equal(own.Seal().Digest, d.packing.Digest) {
		return own, nil
	}
	x.Seeking(true)
	defer x.Seeking(false)
	if x.Peers != nil {
		if table, err := d.askPeers(ctx, x.Peers); table != nil || err != nil {
			return table, err
		}
	}
	return d.roster.LoadTable(ctx, d.packing)
}

// awaitPacking returns once some member's table stands. If this one's turn came first, it returns what it packed.
func (d *Detector) awaitPacking(ctx context.Context, x *directory.Exchange) (own *directory.Table, err error) {
	began, overdue := time.Now(), time.After(packPatience)
	ticker := time.NewTicker(packPatience)
	defer ticker.Stop()
	for !isClosed(d.packed) && err == nil {
		first, ahead := d.packersAhead()
		var turn <-chan time.Time
		if own == nil && ahead < packTurns {
			turn = time.After(time.Until(began.Add(packPatience * (1<<ahead - 1))))
		}
		select {
		case <-ctx.Done():
			err = ctx.Err()
		case <-d.packed:
		case <-d.verdictCame:
		case <-turn:
			own, err = d.pack(ctx, x)
		case <-overdue:
			err = d.checkPacker(ctx, first)
		case <-ticker.C:
			err = d.checkEtcd()
		}
	}
	return own, err
}

// packersAhead counts the live ranks below this member, up to packTurns, and returns the first.
func (d *Detector) packersAhead() (first, ahead int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for rank := 0; rank < min(d.self, d.roster.Size) && ahead < packTurns; rank++ {
		if !d.rules.Lost(rank) {
			ahead++
			if ahead == 1 {
				first = rank
			}
		}
	}
	return first, ahead
}

// checkPacker refuses a rank that is late because it was built with a Muster that packs nothing.
func (d *Detector) checkPacker(ctx context.Context, rank int) error {
	ctx, cancel := context.WithTimeout(ctx, etcdclient.AttemptTimeout)
	defer cancel()
	if slot, err := d.roster.Slot(ctx, rank); err == nil {
		return checkVersions(slot.Entry(rank))
	}
	return nil // the table will show it, if there is to be one
}

// checkEtcd gives up on an etcd that is away for as long as a read would wait. A member that has no links yet could not
// hear of its own verdict.
func (d *Detector) checkEtcd() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.health.Away && time.Since(d.health.awaySince) > etcdclient.StepTimeout {
		return etcdclient.Unanswered(d.client)
	}
	return nil
}

// pack gives up, with no error, as soon as any table stands.
func (d *Detector) pack(ctx context.Context, x *directory.Exchange) (table *directory.Table, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-d.packed:
			cancel()
		case <-ctx.Done():
		}
	}()
	site := func(card []byte) string { return string(card) }
	if x.Peers != nil {
		site = x.Peers.Site
	}
	entries, err := d.roster.Entries(ctx)
	if err == nil {
		table = directory.Pack(entries, site)
		err = d.hailHosts(ctx, x, entries)
	}
	if err == nil {
		err = d.roster.StoreTable(ctx, d.self, table, directory.Tree(entries))
	}
	if isClosed(d.packed) {
		return table, nil
	}
	return table, err
}

// hailHosts has the members of a job on several hosts listen for each other before any has the table. One whose
// table is late would otherwise refuse those that have theirs, and lose a dispute.
func (d *Detector) hailHosts(ctx context.Context, x *directory.Exchange, entries []directory.Entry) error {
	if x.Remote == nil || !slices.ContainsFunc(entries, func(e directory.Entry) bool { return e.Card != nil && x.Remote(e.Card) }) {
		return nil
	}
	return etcdclient.Step(ctx, d.client, d.roster.Hail)
}

// askPeers tries a rank's live ancestors in the tree, or for a spare any live ranks, and then the packer. Each of those waits
// only for lower ranks and the packer, so none waits for this member. It returns nil if none has given the table.
func (d *Detector) askPeers(ctx context.Context, peers directory.Peers) (*directory.Table, error) {
	const maxSteps = 8 * maxSources
	source := d.self
	for asked, steps := 0, 0; asked < maxSources && source != d.packing.Packer && steps < maxSteps; steps++ {
		if d.self >= d.roster.Size {
			source = rand.N(d.roster.Size)
		} else if err := etcdclient.Step(ctx, d.client, func(ctx context.Context) error {
			parent, err := d.roster.Parent(ctx, d.packing, source)
			if err == nil {
				source = parent
			}
			return err
		}); err != nil {
			return nil, err
		}
		if source < 0 {
			source = d.packing.Packer
		}
		if source == d.self || d.lost(source) {
			continue
		}
		asked++
		table, err := d.askPeer(ctx, peers, source)
		if err == nil {
			return table, nil
		}
		d.log.Debug("a peer did not give the job's addresses", zap.Int("peer", source), zap.Error(err))
	}
	return nil, nil
}

// askPeer tries for a while, since the peer may have yet to listen or to hear of the table.
func (d *Detector) askPeer(ctx context.Context, peers directory.Peers, member int) (*directory.Table, error) {
	card, err := d.cardOf(member)
	if err != nil {
		return nil, err
	}
	ctx, release := d.untilLost(ctx, member)
	defer release()
	began := time.Now()
	return backoff.RetryWithData(func() (table *directory.Table, err error) {
		conn, err := peers.DialForTable(ctx, member, card, d.roster.Hail)
		if err == nil {
			table, err = d.packing.Receive(ctx, conn)
		}
		if errors.Is(err, directory.ErrMalformed) || time.Since(began) > sourcePatience || d.lost(member) {
			err = backoff.Permanent(err)
		}
		return table, err
	}, etcdclient.Pauses(ctx))
}

// untilLost returns a context that ends with a member's verdict. There may be one at a time.
func (d *Detector) untilLost(ctx context.Context, member int) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		defer cancel()
		for ctx.Err() == nil && !d.lost(member) {
			select {
			case <-ctx.Done():
			case <-d.verdictCame:
			}
		}
	})
	return ctx, func() {
		cancel()
		watcher.Wait()
	}
}

func (d *Detector) lost(member int) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.rules.Lost(member)
}

// adopt checks a table, and takes from it the processes that can be watched from here.
func (d *Detector) adopt(table *directory.Table) error {
	if table.Size() != d.roster.Size {
		return directory.ErrMalformed
	}
	sites, err := table.Sites()
	if err != nil {
		return err
	}
	if err := checkVersions(sites...); err != nil {
		return err
	}
	for e, err := range table.At(func(site int) bool { return sites[site].Process.Local() }) {
		if err != nil {
			return err
		}
		d.mu.Lock()
		d.rememberProcess(e.Rank, &roster.Slot{Process: e.Process, Notice: e.Notice})
		d.mu.Unlock()
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.table = table
	return nil
}

// cardOf is locate for the card alone.
func (d *Detector) cardOf(member int) ([]byte, error) {
	card, _, err := d.locate(member)
	return card, err
}

// locate returns a member's card and, if that is Local, its process. It needs etcd only before the job has formed.
func (d *Detector) locate(member int) (card []byte, process sys.Process, err error) {
	d.mu.Lock()
	card, process, table := d.cards[member], d.processes[member], d.table
	d.mu.Unlock()
	if card == nil && table != nil {
		card = table.Card(member)
	}
	if card != nil {
		return card, process, nil
	}
	ctx, cancel := context.WithTimeout(d.background, rules.ProbeWindow(d.ttl))
	defer cancel()
	slot, err := d.roster.Slot(ctx, member)
	return slot.Card, slot.Process, err
}
