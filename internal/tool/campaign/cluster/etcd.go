package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/cenkalti/backoff/v4"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	grpcbackoff "google.golang.org/grpc/backoff"
)

const (
	clientPort    = 2379
	probeTimeout  = time.Second
	settleTimeout = time.Minute
	// rankTTL separates the ranks' leases from the long ones of their jobs.
	rankTTL = 60
)

// connect makes a client of some members, which finds one again soon after it has restarted.
func connect(members ...*Container) (*clientv3.Client, error) {
	redial := grpc.ConnectParams{Backoff: grpcbackoff.DefaultConfig, MinConnectTimeout: probeTimeout}
	redial.Backoff.MaxDelay = probeTimeout
	cfg := clientv3.Config{DialOptions: []grpc.DialOption{grpc.WithNoProxy(), grpc.WithConnectParams(redial)}, Logger: zap.NewNop()}
	for _, member := range members {
		cfg.Endpoints = append(cfg.Endpoints, netip.AddrPortFrom(member.addresses[Rails[0]], clientPort).String())
	}
	return clientv3.New(cfg)
}

// call talks to one member, from the host. A member's address can change when it restarts.
func (c *Container) call(ctx context.Context, timeout time.Duration, use func(context.Context, *clientv3.Client) error) error {
	if !c.State.Running {
		return fmt.Errorf("%s is not running", c.Service)
	}
	client, err := connect(c)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if err = errors.Join(use(ctx, client), client.Close()); err != nil {
		return fmt.Errorf("%s: %w", c.Service, err)
	}
	return nil
}

func persist(ctx context.Context, try func() error) error {
	pauses := backoff.NewExponentialBackOff(backoff.WithInitialInterval(50*time.Millisecond),
		backoff.WithMaxInterval(250*time.Millisecond), backoff.WithMaxElapsedTime(settleTimeout))
	return backoff.Retry(try, backoff.WithContext(pauses, ctx))
}

// Read makes a linearizable read at one member, which needs a quorum.
func (c *Container) Read(ctx context.Context) error {
	return c.call(ctx, probeTimeout, func(ctx context.Context, client *clientv3.Client) error {
		_, err := client.Get(ctx, "health")
		return err
	})
}

// AwaitEtcd returns when every member serves.
func (c *Cluster) AwaitEtcd(ctx context.Context) error {
	return together(c.Etcd, func(member *Container) error {
		return persist(ctx, func() error { return member.Read(ctx) })
	})
}

// Leader waits for a member that is neither dead nor frozen to lead, and returns its number.
func (c *Cluster) Leader(ctx context.Context) (leader int, err error) {
	leads := func(ctx context.Context, client *clientv3.Client) error {
		status, err := client.Status(ctx, client.Endpoints()[0])
		if err == nil && status.Leader != status.Header.MemberId {
			return errors.New("not the leader")
		}
		return err
	}
	err = persist(ctx, func() error {
		for i, member := range c.Etcd {
			if !member.State.Paused && member.call(ctx, probeTimeout, leads) == nil {
				leader = i
				return nil
			}
		}
		return errors.New("etcd has no leader")
	})
	return leader, err
}

// RevokeLeases revokes the lease of every rank, as a stalled etcd may, and counts them.
func (c *Cluster) RevokeLeases(ctx context.Context) (count int, err error) {
	err = c.Etcd[0].call(ctx, settleTimeout, func(ctx context.Context, client *clientv3.Client) error {
		all, err := client.Leases(ctx)
		if err != nil {
			return err
		}
		var held []clientv3.LeaseID
		for _, lease := range all.Leases {
			info, err := client.TimeToLive(ctx, lease.ID, clientv3.WithAttachedKeys())
			if err != nil {
				return err
			}
			// A lease without keys was left by an earlier run.
			if info.GrantedTTL < rankTTL && len(info.Keys) > 0 {
				held = append(held, lease.ID)
			}
		}
		count = len(held)
		return together(held, func(id clientv3.LeaseID) error {
			_, err := client.Revoke(ctx, id)
			return err
		})
	})
	return count, err
}
