package etcd

import (
	"context"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/muster-ft/muster/internal/testing/simulator/sched"
)

type watcher struct {
	clientv3.Watcher
	*client
}

// watch is one of a client's. Each has delays of its own, so two are not in step.
type watch struct {
	*client
	pending  []*mvccpb.Event // that it has yet to be sent
	replies  chan clientv3.WatchResponse
	delivery *sched.Event // nil unless one is under way
	closed   bool
}

func (c watcher) Watch(ctx context.Context, key string, options ...clientv3.OpOption) clientv3.WatchChan {
	op := clientv3.OpGet(key, options...)
	w := &watch{client: c.client, replies: make(chan clientv3.WatchResponse, 8)}
	var next int // of the store's changes
	created, err := call(ctx, c.client, func() (*pb.ResponseHeader, error) {
		next = len(c.server.changes)
		for op.Rev() != 0 && next > 0 && c.server.changes[next-1].Kv.ModRevision >= op.Rev() {
			next--
		}
		return exchanged(c.server, &pb.WatchCreateRequest{Key: op.KeyBytes(), RangeEnd: op.RangeBytes()}, c.server.header()), nil
	})
	if err != nil {
		close(w.replies)
		return w.replies
	}
	if op.IsCreatedNotify() {
		w.replies <- clientv3.WatchResponse{Header: created, Created: true}
	}
	wanted := interest{key, string(op.RangeBytes()), !op.IsFilterPut(), !op.IsFilterDelete()}
	for _, change := range c.server.changes[next:] {
		if wanted.covers(change) {
			w.pending = append(w.pending, change)
		}
	}
	c.server.audiences.add(wanted, w)
	c.watches = append(c.watches, w)
	w.catchUp()
	sched.Follow(ctx, w.close)
	return w.replies
}

func (c watcher) Close() error {
	for len(c.watches) > 0 {
		c.watches[0].close()
	}
	return nil
}

func (w *watch) close() {
	if i := slices.Index(w.watches, w); i >= 0 {
		w.watches = slices.Delete(w.watches, i, i+1)
		w.closed, w.pending = true, nil
		w.delivery.Cancel()
		close(w.replies)
	}
}

// catchUp sends the changes that the client has not had.
func (w *watch) catchUp() {
	const busyPause = 100 * time.Millisecond
	if w.delivery != nil || len(w.pending) == 0 || !w.connected() || w.process.Dead() {
		return
	}
	delay, header, count := w.delay(), w.server.header(), len(w.pending)
	if len(w.replies) == cap(w.replies) {
		delay += busyPause
	}
	w.delivery = sched.Schedule(delay, func() {
		if w.delivery = nil; w.connected() && len(w.replies) < cap(w.replies) {
			events := w.pending[:count:count]
			w.pending = slices.Clone(w.pending[count:])
			w.server.countEvents(header, events)
			w.replies <- clientv3.WatchResponse{Header: header, Events: events}
			w.process.Stir()
		}
		w.catchUp()
	})
}
