package etcdclient

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	// AttemptTimeout bounds the first attempt of Retry.
	AttemptTimeout = 2 * time.Second
	// MaxPause bounds the pause between attempts. With a longer one, a lease could run out between etcd's return and our next call.
	MaxPause = 250 * time.Millisecond
)

// Pauses returns the schedule for retrying a call to etcd until ctx ends.
func Pauses(ctx context.Context) backoff.BackOffContext {
	return backoff.WithContext(backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(MaxPause/10),
		backoff.WithMaxInterval(MaxPause),
		backoff.WithMaxElapsedTime(0),
	), ctx)
}

// Retry repeats call until etcd gives a definite answer or ctx ends. Each attempt has its own
// deadline, so that one silent endpoint does not hold up the others. Those grow, because an etcd that is
// only overloaded would otherwise be asked more and more, and never finish an answer in time.
func Retry(ctx context.Context, call func(context.Context) error) error {
	timeout := AttemptTimeout
	return backoff.Retry(func() error {
		attempt, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		err := call(attempt)
		if attempt.Err() != nil {
			timeout = min(2*timeout, 4*AttemptTimeout)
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

// Refusal returns err, with its cure where one is known, if etcd has answered a request and said no.
// For success, silence and a lease that has run out it returns nil.
func Refusal(err error) error {
	refusal, answered := errors.AsType[rpctypes.EtcdError](err)
	switch {
	case !answered || transient(err) || refusal.Code() == codes.NotFound:
		return nil
	case errors.Is(err, rpctypes.ErrNoSpace):
		return fmt.Errorf("%w: its NOSPACE alarm stops all writes; compact and defragment it, then run `etcdctl alarm disarm`", err)
	}
	return err
}
