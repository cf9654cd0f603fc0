package etcd

import (
	"bytes"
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
	op       clientv3.Op
	next     int // of the store's changes
	replies  chan clientv3.WatchResponse
	delivery *sched.Event // nil unless one is under way
}

func (c watcher) Watch(ctx context.Context, key string, options ...clientv3.OpOption) clientv3.WatchChan {
	w := &watch{client: c.client, op: clientv3.OpGet(key, options...), replies: make(chan clientv3.WatchResponse, 8)}
	created, err := call(ctx, c.client, func() (*pb.ResponseHeader, error) {
		w.next = len(c.server.changes)
		for w.op.Rev() != 0 && w.next > 0 && c.server.changes[w.next-1].Kv.ModRevision >= w.op.Rev() {
			w.next--
		}
		return c.server.header(), nil
	})
	if err != nil {
		close(w.replies)
		return w.replies
	}
	if w.op.IsCreatedNotify() {
		w.replies <- clientv3.WatchResponse{Header: created, Created: true}
	}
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
		w.delivery.Cancel()
		close(w.replies)
	}
}

func (w *watch) wants(change *mvccpb.Event) bool {
	key, end := change.Kv.Key, w.op.RangeBytes()
	if change.Type == mvccpb.Event_PUT && w.op.IsFilterPut() || change.Type == mvccpb.Event_DELETE && w.op.IsFilterDelete() {
		return false
	}
	return bytes.Equal(key, w.op.KeyBytes()) || bytes.Compare(key, w.op.KeyBytes()) > 0 && bytes.Compare(key, end) < 0
}

// catchUp sends the changes that the client has not had.
func (w *watch) catchUp() {
	const busyPause = 100 * time.Millisecond
	changes := w.server.changes
	for w.next < len(changes) && !w.wants(changes[w.next]) {
		w.next++
	}
	if w.delivery != nil || w.next == len(changes) || !w.connected() || w.process.Dead() {
		return
	}
	delay, header := w.delay(), w.server.header()
	if len(w.replies) == cap(w.replies) {
		delay += busyPause
	}
	w.delivery = sched.Schedule(delay, func() {
		if w.delivery = nil; w.connected() && len(w.replies) < cap(w.replies) {
			unwanted := func(change *mvccpb.Event) bool { return !w.wants(change) }
			w.replies <- clientv3.WatchResponse{Header: header, Events: slices.DeleteFunc(slices.Clone(changes[w.next:]), unwanted)}
			w.next = len(changes)
			w.process.Stir()
		}
		w.catchUp()
	})
}
