package roster

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v4"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// Interest says what a Feed reports besides the run's history.
type Interest uint8

// The interests. Each rank's arrival would cost n² events if ranks watched for it.
const (
	Expiries Interest = iota // for ranks
	Arrivals                 // for the launcher
)

var errWatchClosed = errors.New("the watch was closed")

// Feed follows a run through disconnections, elections and compaction.
type Feed struct {
	roster  *Roster
	history watch
	extra   watch
	cancel  context.CancelFunc
}

// watch is one etcd watch that can be opened again where it stopped.
type watch struct {
	key     string
	options []clientv3.OpOption
	next    int64 // zero means from now
	replies clientv3.WatchChan
}

// Follow starts watching from the present, because etcd serves a watch from the past only after a
// delay. Read what came earlier once it has returned. ctx bounds only this call.
func (r *Roster) Follow(ctx context.Context, interest Interest) (*Feed, error) {
	historyEnd := clientv3.GetPrefixRangeEnd(r.keys.run + eventsDir)
	f := &Feed{
		roster:  r,
		history: watch{key: r.keys.record, options: []clientv3.OpOption{clientv3.WithRange(historyEnd)}},
		extra:   watch{key: r.keys.run + leasesDir, options: []clientv3.OpOption{clientv3.WithPrefix(), clientv3.WithFilterPut()}},
	}
	if interest == Arrivals {
		f.extra = watch{key: r.keys.run + slotsDir, options: []clientv3.OpOption{clientv3.WithPrefix(), clientv3.WithFilterDelete()}}
	}
	if err := f.open(ctx); err != nil {
		return nil, err
	}
	return f, nil
}

// Close releases a feed that will not be run.
func (f *Feed) Close() { f.cancel() }

// Run hands events to handle until ctx ends, and closes the feed. Verdicts, the end and the loss of
// the record arrive in etcd's order.
func (f *Feed) Run(ctx context.Context, handle func(Event)) {
	for {
		err := f.stream(ctx, handle)
		f.Close()
		select {
		case <-ctx.Done():
			return
		case <-time.After(maxPause / 10): // a watch that fails as soon as it opens must not spin
		}
		compacted := errors.Is(err, rpctypes.ErrCompacted)
		reopen := func() error {
			attempt, cancel := context.WithTimeout(ctx, contactTimeout)
			defer cancel()
			if compacted {
				return f.startOver(attempt, handle)
			}
			return f.open(attempt)
		}
		if backoff.Retry(reopen, Pauses(ctx)) != nil {
			return
		}
	}
}

func (f *Feed) open(ctx context.Context) error {
	// Without the leader requirement, a member cut off from its cluster would keep us waiting in silence.
	lifetime, cancel := context.WithCancel(clientv3.WithRequireLeader(context.Background()))
	f.cancel = cancel
	detach := context.AfterFunc(ctx, cancel)
	err := f.history.open(lifetime, f.roster.client)
	if err == nil {
		err = f.extra.open(lifetime, f.roster.client)
	}
	if !detach() {
		err = ctx.Err()
	}
	if err != nil {
		cancel()
	}
	return err
}

// startOver replaces the history that compaction took with a snapshot.
func (f *Feed) startOver(ctx context.Context, handle func(Event)) error {
	f.history.next, f.extra.next = 0, 0
	if err := f.open(ctx); err != nil {
		return err
	}
	events, err := f.roster.Snapshot(ctx)
	if errors.Is(err, ErrGone) {
		events = []Event{{Kind: Lost}}
	} else if err != nil {
		f.Close()
		return err
	}
	for _, event := range events {
		handle(event)
	}
	return nil
}

func (f *Feed) stream(ctx context.Context, handle func(Event)) error {
	for {
		var source *watch
		var reply clientv3.WatchResponse
		var open bool
		select {
		case <-ctx.Done():
			return ctx.Err()
		case reply, open = <-f.history.replies:
			source = &f.history
		case reply, open = <-f.extra.replies:
			source = &f.extra
		}
		if err := watchError(ctx, &reply, open); err != nil {
			return err
		}
		for _, change := range reply.Events {
			source.next = change.Kv.ModRevision + 1
			interpret := f.roster.written
			if change.Type == clientv3.EventTypeDelete {
				interpret = f.roster.deleted
			}
			if event, ok := interpret(change.Kv); ok {
				handle(event)
			}
		}
	}
}

func (w *watch) open(ctx context.Context, client *clientv3.Client) error {
	options := append([]clientv3.OpOption{clientv3.WithRev(w.next), clientv3.WithCreatedNotify()}, w.options...)
	w.replies = client.Watch(ctx, w.key, options...)
	created, open := <-w.replies
	if err := watchError(ctx, &created, open); err != nil {
		return err
	}
	if w.next == 0 {
		w.next = created.Header.Revision + 1
	}
	return nil
}

// watchError blames ctx if it has ended, since that closes the watch too.
func watchError(ctx context.Context, reply *clientv3.WatchResponse, open bool) error {
	if !open {
		return cmp.Or(ctx.Err(), errWatchClosed)
	}
	return reply.Err()
}
