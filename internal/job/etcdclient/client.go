// Package etcdclient opens a client of etcd that suits a failure detector, and makes calls through it. It logs
// in, retries, renews leases, and says what to change when etcd cannot be reached. It knows none of a job's keys.
package etcdclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	grpcbackoff "google.golang.org/grpc/backoff"
)

const (
	// ContactTimeout is how long etcd has to give its first answer.
	ContactTimeout = 5 * time.Second
	// bootTimeout is as long as a launcher may take to boot its etcd and create the job.
	bootTimeout = 45 * time.Second
)

// Access is what a client is for.
type Access struct {
	// Prefix holds the keys that it must be able to read and write, and Key is one of them.
	Prefix, Key string
	// First is the call that shows etcd to work. It may be repeated.
	First func(context.Context, *clientv3.Client) error
}

// Connect opens a client, and makes the first call with it.
// It gives up on an etcd that has not answered in five seconds.
func Connect(ctx context.Context, cfg clientv3.Config, access Access) (*clientv3.Client, error) {
	cfg = tuned(cfg)
	if cfg.Username == "" || cfg.Password == "" {
		return contact(ctx, cfg, access, clientv3.New)
	}
	// A login that cannot connect reports only that time ran out, so a client without one goes first.
	anonymous := cfg
	anonymous.Username, anonymous.Password = "", ""
	client, err := contact(ctx, anonymous, access, clientv3.New)
	if err == nil {
		_ = client.Close()
	} else if errors.Is(err, errUnreachable) {
		return nil, err
	}
	return contact(ctx, cfg, access, func(cfg clientv3.Config) (*clientv3.Client, error) { return logIn(ctx, cfg, access.Key) })
}

// ConnectOnceBooted is Connect for a rank, which a launcher may start while its private etcd boots.
// That etcd's socket takes connections meanwhile, and leaves them unanswered.
func ConnectOnceBooted(ctx context.Context, cfg clientv3.Config, access Access) (*clientv3.Client, error) {
	for began := time.Now(); ; {
		client, err := Connect(ctx, cfg, access)
		if !errors.Is(err, errUnreachable) || time.Since(began) > bootTimeout || !listensPrivately(ctx, cfg.Endpoints[0]) {
			return client, err
		}
	}
}

func listensPrivately(ctx context.Context, endpoint string) bool {
	path, private := strings.CutPrefix(endpoint, "unix://")
	if !private {
		return false
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", path)
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}

var errUnreachable = errors.New("cannot reach etcd")

func contact(ctx context.Context, cfg clientv3.Config, access Access,
	open func(clientv3.Config) (*clientv3.Client, error),
) (*clientv3.Client, error) {
	endpoints := strings.Join(cfg.Endpoints, ",")
	client, err := open(cfg)
	if err != nil {
		return nil, fmt.Errorf("etcd at %s: %w", endpoints, explainRefusal(err, access.Prefix))
	}
	bounded, cancel := context.WithTimeout(ctx, ContactTimeout)
	defer cancel()
	err = Retry(bounded, func(ctx context.Context) error { return access.First(ctx, client) })
	if err == nil {
		return client, nil
	}
	defer func() { _ = client.Close() }()
	switch {
	case ctx.Err() != nil:
		err = fmt.Errorf("%w at %s (%s): %w", errUnreachable, endpoints, diagnose(client, cfg, access.Key), ctx.Err())
	case bounded.Err() != nil:
		err = fmt.Errorf("%w at %s within %v: %s", errUnreachable, endpoints, ContactTimeout, diagnose(client, cfg, access.Key))
	default:
		err = fmt.Errorf("etcd at %s: %w", endpoints, explainRefusal(err, access.Prefix))
	}
	return nil, err
}

// tuned fills in what a failure detector needs of its client, leaving the caller's choices alone.
func tuned(cfg clientv3.Config) clientv3.Config {
	if cfg.Logger == nil && cfg.LogConfig == nil {
		cfg.Logger = zap.NewNop()
	}
	cfg.DialTimeout = cmp.Or(cfg.DialTimeout, ContactTimeout)
	cfg.DialKeepAliveTime = cmp.Or(cfg.DialKeepAliveTime, 10*time.Second)
	cfg.DialKeepAliveTimeout = cmp.Or(cfg.DialKeepAliveTimeout, 3*time.Second)
	reconnect := grpc.WithConnectParams(grpc.ConnectParams{
		Backoff:           grpcbackoff.Config{BaseDelay: MaxPause / 10, Multiplier: 2, Jitter: 0.2, MaxDelay: MaxPause},
		MinConnectTimeout: ContactTimeout,
	})
	cfg.DialOptions = slices.Concat([]grpc.DialOption{reconnect}, cfg.DialOptions)
	return cfg
}
