package node

import (
	"context"
	"errors"

	"github.com/muster-ft/muster/internal/base/fault"
)

// dismissed is an ErrJobDone, since a program does the same after both.
type dismissed struct{}

func (dismissed) Error() string { return "this spare was dismissed before the job needed it" }
func (dismissed) Unwrap() error { return fault.ErrJobDone }

// dismissible returns a context that the closing of dismissal ends, once isSpare has been called. A restart
// learns only from etcd that it is a spare.
func dismissible(parent context.Context, dismissal <-chan struct{}) (_ context.Context, isSpare, stop func()) {
	ctx, cancel := context.WithCancelCause(parent)
	watch := func() {
		select {
		case <-dismissal:
			cancel(dismissed{})
		case <-ctx.Done():
		}
	}
	return ctx, func() { go watch() }, func() { cancel(nil) }
}

func blameDismissal(ctx context.Context, err error) error {
	if errors.Is(err, context.Canceled) && errors.Is(context.Cause(ctx), dismissed{}) {
		return dismissed{}
	}
	return err
}
