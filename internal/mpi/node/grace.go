package node

import (
	"cmp"
	"context"
	"time"
)

// grace is how long after its context's end a call still waits to join or leave in good order. That is
// ample for a healthy etcd, and a program often leaves because its context has ended, and then exits.
const grace = 90 * time.Millisecond

// withGrace returns a context that ends that long after ctx.
func (n *Node) withGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	graced, cancel := context.WithCancel(context.Background())
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(cmp.Or(n.fakeGrace, grace), cancel) })
	return graced, func() {
		stop()
		cancel()
	}
}

// awaitRelease reports whether the node came to hold nothing before ctx ended. If not, that goes on in
// the background. The caller holds no lock.
func (n *Node) awaitRelease(ctx context.Context) bool {
	select {
	case <-n.released:
		return true
	case <-ctx.Done():
		return false
	}
}
