package detector

import (
	"context"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/job/etcdclient"
)

const (
	// maxReplying bounds the goroutines that pile up at a member that is too stuck to describe itself.
	maxReplying  = 16
	replyTimeout = 10 * time.Second
)

// replyWithStatus starts a reply to `muster status`. The caller holds d.mu.
func (d *Detector) replyWithStatus(request clientv3.LeaseID) {
	if d.describe == nil || d.replying == maxReplying {
		return
	}
	d.replying++
	d.workers.Go(func() {
		description := d.describe()
		ctx, cancel := context.WithTimeout(d.background, replyTimeout)
		defer cancel()
		err := etcdclient.Retry(ctx, func(ctx context.Context) error { return d.roster.Reply(ctx, request, d.self, description) })
		if err != nil {
			d.log.Debug("could not reply to a status request", zap.Error(err))
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		d.replying--
	})
}
