package roster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/connectivity"

	"github.com/muster-ft/muster/internal/job/etcdclient"
)

// A watch can fall silent with no error: its member of etcd may have stalled, or etcd may have been
// restored to a revision before the one that the watch waits for. So a Feed checks on its watches.

const (
	// progressPatience is how long a watch has to reach a revision that etcd has committed.
	progressPatience = time.Second
	// maxSlowdown bounds the doubling of the audit's period, after stalls that may be mere overload.
	maxSlowdown = 5
)

// auditPeriod keeps a job of any size to 250 reads a second.
func auditPeriod(size int) time.Duration {
	return max(3*time.Second, time.Duration(size)*4*time.Millisecond)
}

// streamAudited hands on events until the watches fail, or can no longer be trusted.
func (f *Feed) streamAudited(ctx context.Context, handle func(Event)) {
	ctx, distrust := context.WithCancel(ctx)
	var checks sync.WaitGroup
	defer checks.Wait()
	defer distrust()
	// The client would resume the watches by itself, in what may be another history. A launcher's own etcd needs no connection.
	if conn := f.roster.client.ActiveConnection(); conn != nil {
		checks.Go(func() {
			defer distrust()
			conn.WaitForStateChange(ctx, connectivity.Ready)
		})
		checks.Go(func() {
			defer distrust()
			for sleep(ctx, auditPeriod(f.roster.Size)<<f.stalls) && f.audit(ctx) {
			}
		})
	}
	_ = f.stream(ctx, handle) // whatever ended it, the cure is the same
}

// audit reports whether the watches are as far as a read that a quorum of etcd vouches for.
func (f *Feed) audit(ctx context.Context) bool {
	before := f.progress.Load()
	var reply *clientv3.TxnResponse
	err := etcdclient.Retry(ctx, func(ctx context.Context) (err error) {
		reply, err = f.roster.client.Txn(ctx).If(f.roster.current()).Commit()
		return err
	})
	if err != nil {
		return true // nothing has been learnt
	}
	committed := reply.Header.Revision
	f.committed = committed
	if !reply.Succeeded || committed < before {
		return false
	}
	if f.progress.Load() < committed {
		request, cancel := context.WithTimeout(f.lifetime, progressPatience)
		stop := context.AfterFunc(ctx, cancel)
		_ = f.roster.client.RequestProgress(request) // a failure shows as a lack of progress
		<-request.Done()
		stop()
		cancel()
	}
	if f.progress.Load() < committed {
		f.stalls = min(f.stalls+1, maxSlowdown)
		return false
	}
	f.stalls = 0
	return true
}

// sleep reports whether the whole time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

var errHistoryLost = errors.New("etcd has been restored from an older backup")

// seenKeys has the revision that created each key of a run that this process has seen, and that must last as long as the run.
type seenKeys struct {
	mu      sync.Mutex
	created map[string]int64
}

func (l *seenKeys) add(dir string, kv *mvccpb.KeyValue) {
	switch dir {
	case slotsDir, formedName, packedName, verdictsDir, sparesDir, claimsDir:
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.created == nil {
			l.created = make(map[string]int64)
		}
		if key := string(kv.Key); l.created[key] == 0 {
			l.created[key] = kv.CreateRevision
		}
	}
}

func (l *seenKeys) entries() map[string]int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.created)
}

// reread returns a Resumed and then the run's present state, and the revision of that. The error is errHistoryLost if it
// lacks something which this process has acted on.
func (r *Roster) reread(ctx context.Context, interest Interest) ([]Event, int64, error) {
	owed, k := r.seenKeys.entries(), r.keys
	spans := []span{k.dir(slotsDir), k.dir(eventsDir), k.dir(leasesDir).names()}
	if interest != Arrivals {
		spans[0] = spans[0].names()
	}
	if interest != Arrivals && r.Large() {
		// The key that says that the run has formed vouches for every slot, and the window tells of the leases.
		spans = spans[1:2]
		maps.DeleteFunc(owed, func(key string, _ int64) bool { return strings.HasPrefix(key, k.run+slotsDir) })
	}
	kvs, revision, err := r.scan(ctx, spans...)
	if err != nil {
		return nil, 0, err
	}
	resumed := Event{Kind: Resumed}
	for _, kv := range kvs {
		if key := string(kv.Key); owed[key] == kv.CreateRevision {
			delete(owed, key)
		} else if key == r.keys.dispute() {
			resumed.Revision = kv.ModRevision
		}
	}
	r.excuseSummed(owed, kvs)
	if len(owed) > 0 {
		first := slices.Min(slices.Collect(maps.Keys(owed)))
		return nil, 0, fmt.Errorf("%w, and has forgotten part of this job's history (%s)", errHistoryLost, strings.TrimPrefix(first, r.keys.run))
	}
	// A slot without its value is no event.
	events := append([]Event{resumed}, r.eventsOf(kvs)...)
	if len(spans) > 1 {
		events = append(events, r.expiries(kvs, revision)...)
	}
	return events, revision, nil
}
