package roster

import (
	"context"
	"errors"
	"slices"
	"sync"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/muster-ft/muster/internal/job/etcdclient"
)

// window is the part of the ring of members whose leases a Feed follows, in a large run. Its watches see a lease's
// key come as well as go, so that no restored lease need be told to everybody.
type window struct {
	mu     sync.Mutex
	wanted []int
	moved  chan struct{}

	// The rest belongs to the Feed's goroutine.
	spans   []span
	watches [2]watch // the second is for a window that goes round the end of the ring
	cancel  context.CancelFunc
	// expiredAt has the revision that each expiry was told with. To tell it with a later one would start its case again.
	expiredAt map[int]int64
}

// Attend has the feed of a large run report on the leases of these members, and of no others for certain. The first is
// the caller, and the rest are the registered members that precede it round the ring, nearest first. It never blocks.
func (f *Feed) Attend(members []int) {
	f.window.mu.Lock()
	f.window.wanted = members
	f.window.mu.Unlock()
	f.window.stir()
}

func (w *window) stir() {
	select {
	case w.moved <- struct{}{}:
	default:
	}
}

// reset follows the end of the feed's watches.
func (w *window) reset() {
	w.spans, w.watches, w.expiredAt = nil, [2]watch{}, map[int]int64{}
	w.stir()
}

// spansOf covers a window's keys in a directory.
func (k keys) spansOf(dir string, members []int) []span {
	self, farthest := members[0], members[len(members)-1]
	from, end := k.ordered(dir, farthest), k.ordered(dir, self+1)
	if farthest <= self {
		return []span{{from: from, end: end, namesOnly: true}}
	}
	return []span{{from: k.run + dir, end: end, namesOnly: true}, {from: from, end: k.dir(dir).end, namesOnly: true}}
}

// move watches the window that is wanted, and tells the state of its leases.
func (f *Feed) move(ctx context.Context, handle func(Event)) error {
	w, r := &f.window, f.roster
	w.mu.Lock()
	members := w.wanted
	w.mu.Unlock()
	if members == nil {
		return nil
	}
	spans := r.keys.spansOf(leasesDir, members)
	if !slices.Equal(spans, w.spans) {
		if err := f.watchSpans(ctx, spans); err != nil {
			return err
		}
	}
	kvs, revision, err := r.scan(ctx, slices.Concat(spans, r.keys.spansOf(restorationsDir, members))...)
	if errors.Is(err, ErrGone) {
		return nil // the history says why
	} else if err != nil {
		return err
	}
	leased, restoredAt := map[int]bool{}, map[int]int64{}
	for _, kv := range kvs {
		if dir, member := r.locate(kv); dir == leasesDir {
			leased[member] = true
		} else {
			restoredAt[member] = kv.ModRevision
		}
	}
	told := w.expiredAt
	w.expiredAt = map[int]int64{}
	for _, member := range members {
		if at := restoredAt[member]; at != 0 {
			handle(Event{Kind: Restored, Revision: at, Member: member})
		}
		if !leased[member] {
			w.expiredAt[member] = revision
			if told[member] > restoredAt[member] {
				w.expiredAt[member] = told[member]
			}
			handle(Event{Kind: Expired, Revision: w.expiredAt[member], Member: member})
		}
	}
	return nil
}

func (f *Feed) watchSpans(ctx context.Context, spans []span) error {
	w := &f.window
	if w.cancel != nil {
		w.cancel()
	}
	// The feed tells nothing meanwhile, so a request that etcd has lost must not be waited for.
	ctx, cancel := context.WithTimeout(ctx, 4*etcdclient.AttemptTimeout)
	defer cancel()
	var lifetime context.Context
	lifetime, w.cancel = context.WithCancel(f.lifetime)
	defer context.AfterFunc(ctx, w.cancel)()
	w.spans, w.watches = spans, [2]watch{}
	for i, s := range spans {
		w.watches[i] = watch{key: s.from, options: []clientv3.OpOption{clientv3.WithRange(s.end)}}
		if err := w.watches[i].open(lifetime, f.roster.client); err != nil {
			return err
		}
	}
	return nil
}

// note keeps the revision of an expiry that a watch tells.
func (w *window) note(e *Event) {
	if e.Kind == Expired && w.spans != nil {
		w.expiredAt[e.Member] = max(w.expiredAt[e.Member], e.Revision)
	}
}
