package roster

import (
	"context"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/muster-ft/muster/internal/job/etcdclient"
)

// Connect opens a client and looks up the job's current run, which is nil if there is none.
// It gives up on an etcd that has not answered in five seconds.
func Connect(ctx context.Context, cfg clientv3.Config, job string) (client *clientv3.Client, current *Roster, err error) {
	client, err = etcdclient.Connect(ctx, cfg, lookUp(job, &current))
	return client, current, err
}

// ConnectOnceBooted is Connect for a rank, which a launcher may start while its private etcd boots.
func ConnectOnceBooted(ctx context.Context, cfg clientv3.Config, job string) (client *clientv3.Client, current *Roster, err error) {
	client, err = etcdclient.ConnectOnceBooted(ctx, cfg, lookUp(job, &current))
	return client, current, err
}

func lookUp(job string, current **Roster) etcdclient.Access {
	return etcdclient.Access{
		Prefix: jobPrefix(job), Key: jobPrefix(job) + recordName,
		First: func(ctx context.Context, client *clientv3.Client) (err error) {
			*current, err = Find(ctx, client, job)
			return err
		},
	}
}
