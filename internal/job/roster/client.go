package roster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	grpcbackoff "google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	contactTimeout = 5 * time.Second
	// bootTimeout is as long as a launcher may take to boot its etcd and create the job.
	bootTimeout    = 45 * time.Second
	attemptTimeout = 2 * time.Second
	// With a longer pause, a lease could run out between etcd's return and our next call.
	maxPause = 250 * time.Millisecond
)

// Connect opens a client and looks up the job's current run, which is nil if there is none.
// It gives up on an etcd that has not answered in five seconds.
func Connect(ctx context.Context, cfg clientv3.Config, job string) (*clientv3.Client, *Roster, error) {
	cfg = tuned(cfg)
	if cfg.Username == "" || cfg.Password == "" {
		return contact(ctx, cfg, job, clientv3.New)
	}
	// A login that cannot connect reports only that time ran out, so a client without one goes first.
	anonymous := cfg
	anonymous.Username, anonymous.Password = "", ""
	client, _, err := contact(ctx, anonymous, job, clientv3.New)
	if err == nil {
		_ = client.Close()
	} else if errors.Is(err, errUnreachable) {
		return nil, nil, err
	}
	return contact(ctx, cfg, job, func(cfg clientv3.Config) (*clientv3.Client, error) { return logIn(ctx, cfg, job) })
}

// ConnectOnceBooted is Connect for a rank, which a launcher may start while its private etcd boots.
// That etcd's socket takes connections meanwhile, and leaves them unanswered.
func ConnectOnceBooted(ctx context.Context, cfg clientv3.Config, job string) (*clientv3.Client, *Roster, error) {
	for began := time.Now(); ; {
		client, current, err := Connect(ctx, cfg, job)
		if !errors.Is(err, errUnreachable) || time.Since(began) > bootTimeout || !listensPrivately(ctx, cfg.Endpoints[0]) {
			return client, current, err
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

func contact(ctx context.Context, cfg clientv3.Config, job string,
	open func(clientv3.Config) (*clientv3.Client, error),
) (*clientv3.Client, *Roster, error) {
	endpoints := strings.Join(cfg.Endpoints, ",")
	client, err := open(cfg)
	if err != nil {
		return nil, nil, fmt.Errorf("etcd at %s: %w", endpoints, explainRefusal(err, job))
	}
	bounded, cancel := context.WithTimeout(ctx, contactTimeout)
	defer cancel()
	var current *Roster
	err = Retry(bounded, func(ctx context.Context) (err error) {
		current, err = Find(ctx, client, job)
		return err
	})
	if err == nil {
		return client, current, nil
	}
	defer func() { _ = client.Close() }()
	switch {
	case ctx.Err() != nil:
		err = fmt.Errorf("%w at %s (%s): %w", errUnreachable, endpoints, diagnose(client, cfg), ctx.Err())
	case bounded.Err() != nil:
		err = fmt.Errorf("%w at %s within %v: %s", errUnreachable, endpoints, contactTimeout, diagnose(client, cfg))
	default:
		err = fmt.Errorf("etcd at %s: %w", endpoints, explainRefusal(err, job))
	}
	return nil, nil, err
}

// tuned fills in what a failure detector needs of its client, leaving the caller's choices alone.
func tuned(cfg clientv3.Config) clientv3.Config {
	if cfg.Logger == nil && cfg.LogConfig == nil {
		cfg.Logger = zap.NewNop()
	}
	cfg.DialTimeout = cmp.Or(cfg.DialTimeout, contactTimeout)
	cfg.DialKeepAliveTime = cmp.Or(cfg.DialKeepAliveTime, 10*time.Second)
	cfg.DialKeepAliveTimeout = cmp.Or(cfg.DialKeepAliveTimeout, 3*time.Second)
	reconnect := grpc.WithConnectParams(grpc.ConnectParams{
		Backoff:           grpcbackoff.Config{BaseDelay: maxPause / 10, Multiplier: 2, Jitter: 0.2, MaxDelay: maxPause},
		MinConnectTimeout: contactTimeout,
	})
	cfg.DialOptions = slices.Concat([]grpc.DialOption{reconnect}, cfg.DialOptions)
	return cfg
}

// Pauses returns the schedule for retrying a call to etcd until ctx ends.
func Pauses(ctx context.Context) backoff.BackOffContext {
	return backoff.WithContext(backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(maxPause/10),
		backoff.WithMaxInterval(maxPause),
		backoff.WithMaxElapsedTime(0),
	), ctx)
}

// Retry repeats call until etcd gives a definite answer or ctx ends. Each attempt has its own
// deadline, so that one silent endpoint does not hold up the others. Those grow, because an etcd that is
// only overloaded would otherwise be asked more and more, and never finish an answer in time.
func Retry(ctx context.Context, call func(context.Context) error) error {
	timeout := attemptTimeout
	return backoff.Retry(func() error {
		attempt, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		err := call(attempt)
		if attempt.Err() != nil {
			timeout = min(2*timeout, 4*attemptTimeout)
		}
		if err == nil || transient(err) {
			return err
		}
		return backoff.Permanent(err)
	}, Pauses(ctx))
}

func transient(err error) bool {
	code := status.Code(err)
	if etcdErr, ok := errors.AsType[rpctypes.EtcdError](err); ok {
		code = etcdErr.Code()
	}
	return code == codes.Unavailable || code == codes.DeadlineExceeded ||
		errors.Is(err, context.DeadlineExceeded) || errors.Is(err, rpctypes.ErrTooManyRequests)
}

// Revoke drops a lease. One that has already gone is no error.
func Revoke(ctx context.Context, client *clientv3.Client, lease clientv3.LeaseID) error {
	if _, err := client.Revoke(ctx, lease); !errors.Is(err, rpctypes.ErrLeaseNotFound) {
		return err
	}
	return nil
}
