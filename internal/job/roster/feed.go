package roster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	mathrand "math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/metadata"

	"github.com/muster-ft/muster/internal/job/etcdclient"
)

// Interest says what a Feed reports besides the run's history.
type Interest uint8

// The interests. Each rank's arrival would cost n² events if ranks watched for it.
const (
	Expiries Interest = iota // for ranks: all of them in a small run, and in a large one those of Attend
	Arrivals                 // for the launcher
)

var (
	errWatchClosed = errors.New("the watch was closed")
	errSetBack     = errors.New("etcd has been set back since the watches were opened")
)

const (
	// ReplayTimeout is how long a Feed looks for the reason why its run's record has gone.
	ReplayTimeout = 6 * time.Second
	// Each attempt goes to the next member of etcd.
	replayAttempts = 3
	// resumeSpacing, for each rank of a large run, is the time over which they spread their return to etcd.
	resumeSpacing = 250 * time.Microsecond
)

// Feed follows a run through disconnections, elections, compaction, stalled members of etcd and restores.
type Feed struct {
	roster   *Roster
	interest Interest
	history  watch
	extra    watch // has no key if the window serves
	window   window
	// lifetime is the watches' context, which also names their stream.
	lifetime context.Context
	cancel   context.CancelFunc
	// progress is the latest revision that the watches' member of etcd is known to have reached.
	progress atomic.Int64
	stalls   int // in a row
	// committed is a revision that etcd is known to have committed.
	committed int64
}

// watch is one etcd watch.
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
		roster: r, interest: interest, committed: r.published.Load(),
		history: watch{key: r.keys.record, options: []clientv3.OpOption{clientv3.WithRange(historyEnd), clientv3.WithProgressNotify()}},
		window:  window{moved: make(chan struct{}, 1)},
		extra:   watch{key: r.keys.run + leasesDir, options: []clientv3.OpOption{clientv3.WithPrefix(), clientv3.WithFilterPut()}},
	}
	if interest == Arrivals {
		f.extra = watch{key: r.keys.run + slotsDir, options: []clientv3.OpOption{clientv3.WithPrefix(), clientv3.WithFilterDelete()}}
	} else if r.Large() {
		f.extra = watch{}
	}
	if err := f.openAtPresent(ctx); err != nil {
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
		f.streamAudited(ctx, handle)
		f.Close()
		pause := etcdclient.MaxPause / 10 // a watch that fails as soon as it opens must not spin
		if f.interest == Expiries && f.roster.Large() {
			pause += mathrand.N(time.Duration(f.roster.Size) * resumeSpacing)
		}
		if !sleep(ctx, pause) {
			return
		}
		from := f.history.next
		err := retryCatchUp(ctx, func(ctx context.Context) error { return f.resume(ctx, handle) })
		switch {
		case err == nil:
			continue
		case errors.Is(err, ErrGone):
			f.replayEnd(ctx, from, handle)
		case errors.Is(err, errHistoryLost):
			f.abort(ctx, err, handle)
		}
		<-ctx.Done()
		return
	}
}

// retryCatchUp repeats a step of catching up until it has succeeded, or has found that the run cannot go on.
func retryCatchUp(ctx context.Context, step func(context.Context) error) error {
	return backoff.Retry(func() error {
		err := step(ctx)
		if errors.Is(err, ErrGone) || errors.Is(err, errHistoryLost) {
			return backoff.Permanent(err)
		}
		return err
	}, etcdclient.Pauses(ctx))
}

// openAtPresent passes over the members of etcd that lag. If all seem to, it is a restore that has set them back.
func (f *Feed) openAtPresent(ctx context.Context) error {
	for others := len(f.roster.client.Endpoints()) - 1; ; others-- {
		f.history.next, f.extra.next = 0, 0
		if err := f.open(ctx); err != nil || others <= 0 || f.progress.Load() >= f.committed {
			return err
		}
		f.Close()
	}
}

func (f *Feed) open(ctx context.Context) error {
	// The client has a stream for each set of metadata, and a new stream goes to the next member of etcd.
	named := metadata.AppendToOutgoingContext(context.Background(), "muster-watch", rand.Text())
	// Without the leader requirement, a member cut off from its cluster would keep us waiting in silence.
	lifetime, cancel := context.WithCancel(clientv3.WithRequireLeader(named))
	f.lifetime, f.cancel = lifetime, cancel
	stop := context.AfterFunc(ctx, cancel)
	err := f.history.open(lifetime, f.roster.client)
	f.progress.Store(f.history.next - 1)
	if err == nil && f.extra.key != "" {
		err = f.extra.open(lifetime, f.roster.client)
		f.progress.Store(f.extra.next - 1)
	}
	f.window.reset()
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		cancel()
	}
	return err
}

// resume opens the watches at the present, and tells the run afresh. It cannot go on from the last
// revision, which may have been compacted or, after a restore, may name another moment.
func (f *Feed) resume(ctx context.Context, handle func(Event)) error {
	if err := etcdclient.Retry(ctx, f.openAtPresent); err != nil {
		return err
	}
	events, revision, err := f.roster.reread(ctx, f.interest)
	if err == nil && revision < f.progress.Load() {
		err = errSetBack
	}
	if err != nil {
		f.Close()
		return err
	}
	for _, event := range events {
		handle(event)
	}
	return nil
}

// replayEnd replays what came before the record's deletion, if etcd still has it, for the run's end or a verdict.
func (f *Feed) replayEnd(ctx context.Context, from int64, handle func(Event)) {
	lost := false
	for i := 0; i < replayAttempts && !lost && ctx.Err() == nil; i++ {
		attempt, cancel := context.WithTimeout(ctx, ReplayTimeout/replayAttempts)
		f.history.next, f.extra.next = from, 0
		err := f.open(attempt)
		if err == nil {
			err = f.stream(attempt, func(e Event) {
				handle(e)
				if e.Kind == Lost {
					lost = true
					cancel()
				}
			})
			f.Close()
		}
		cancel()
		if errors.Is(err, rpctypes.ErrCompacted) {
			break
		}
	}
	if !lost && ctx.Err() == nil {
		handle(Event{Kind: Lost})
	}
}

// abort ends a run that etcd remembers only in part. Those whom it has forgotten to have failed hear that too.
func (f *Feed) abort(ctx context.Context, why error, handle func(Event)) {
	end := End{Aborted: true, Member: Auditor, Reason: why.Error()}
	bounded, cancel := context.WithTimeout(ctx, etcdclient.ContactTimeout)
	defer cancel()
	_ = etcdclient.Retry(bounded, func(ctx context.Context) error { return f.roster.Conclude(ctx, end) }) // each that knew better tries
	handle(Event{Kind: Ended, End: end})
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
		case reply, open = <-f.window.watches[0].replies:
			source = &f.window.watches[0]
		case reply, open = <-f.window.watches[1].replies:
			source = &f.window.watches[1]
		case <-f.window.moved:
			if err := f.move(ctx, handle); err != nil {
				return err
			}
			continue
		}
		if err := watchError(ctx, &reply, open); err != nil {
			return err
		}
		f.progress.Store(max(f.progress.Load(), reply.Header.GetRevision()))
		if reply.IsProgressNotify() {
			source.next = max(source.next, reply.Header.Revision+1) // so that a replay need not reach behind a compaction
		}
		for _, change := range reply.Events {
			source.next = change.Kv.ModRevision + 1
			interpret := f.roster.written
			if change.Type == clientv3.EventTypeDelete {
				interpret = f.roster.deleted
			} else if source != &f.history && source != &f.extra {
				interpret = f.roster.leased
			}
			if event, ok := interpret(change.Kv); ok {
				f.window.note(&event)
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
