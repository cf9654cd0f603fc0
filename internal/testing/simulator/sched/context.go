package sched

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// Package context starts real timers and goroutines, so contexts that can end are made here.

type cancelable struct {
	context.Context
	done       chan struct{}
	err, cause error
	deadline   time.Time
	expiry     *Event
	followers  []*func()
	unfollow   func() bool
}

type cancelableKey struct{}

func (c *cancelable) Done() <-chan struct{} { return c.done }
func (c *cancelable) Err() error            { return c.err }

func (c *cancelable) Deadline() (time.Time, bool) { return c.deadline, !c.deadline.IsZero() }

func (c *cancelable) Value(key any) any {
	if key == (cancelableKey{}) {
		return c
	}
	return c.Context.Value(key)
}

func (c *cancelable) end(err, cause error) {
	if c.err != nil {
		return
	}
	c.err, c.cause = err, cmp.Or(cause, err)
	close(c.done)
	c.expiry.Cancel()
	if c.unfollow != nil {
		c.unfollow()
	}
	followers := c.followers
	c.followers = nil
	for _, follower := range followers {
		(*follower)()
	}
}

// source returns the context whose end is ctx's, or nil if it has none.
func source(ctx context.Context) *cancelable {
	if ctx.Done() == nil {
		return nil
	}
	return ctx.Value(cancelableKey{}).(*cancelable)
}

// Follow has act called in the very step in which ctx ends. It must not block.
func Follow(ctx context.Context, act func()) (stop func() bool) {
	c := source(ctx)
	if c == nil {
		c = &cancelable{}
	}
	if c.err != nil {
		act()
	} else {
		c.followers = append(c.followers, &act)
	}
	return func() bool {
		i := slices.Index(c.followers, &act)
		if i >= 0 {
			c.followers = slices.Delete(c.followers, i, i+1)
		}
		return i >= 0
	}
}

func derive(parent context.Context) *cancelable {
	c := &cancelable{Context: parent, done: make(chan struct{})}
	c.deadline, _ = parent.Deadline()
	c.unfollow = Follow(parent, func() { c.end(parent.Err(), Cause(parent)) })
	return c
}

// Cause is context.Cause.
func Cause(ctx context.Context) error {
	if c := source(ctx); c != nil {
		return c.cause
	}
	return nil
}

// AfterContext is context.AfterFunc.
func AfterContext(ctx context.Context, f func()) (stop func() bool) {
	owner := Self()
	return Follow(ctx, func() { owner.Go(f) })
}

// WithCancel is context.WithCancel.
func WithCancel(parent context.Context) (context.Context, context.CancelFunc) {
	c := derive(parent)
	return c, func() { c.end(context.Canceled, nil) }
}

// WithCancelCause is context.WithCancelCause.
func WithCancelCause(parent context.Context) (context.Context, context.CancelCauseFunc) {
	c := derive(parent)
	return c, func(cause error) { c.end(context.Canceled, cause) }
}

// WithTimeoutCause is context.WithTimeoutCause.
func WithTimeoutCause(parent context.Context, d time.Duration, cause error) (context.Context, context.CancelFunc) {
	c, owner := derive(parent), Self()
	if deadline := epoch.Add(world.now).Add(d); c.deadline.IsZero() || deadline.Before(c.deadline) {
		c.deadline = deadline
	}
	if d <= 0 {
		c.end(context.DeadlineExceeded, cause)
	}
	if c.err == nil {
		c.expiry = Schedule(d, func() {
			c.end(context.DeadlineExceeded, cause)
			owner.Stir()
		})
	}
	return c, func() { c.end(context.Canceled, nil) }
}

// WithTimeout is context.WithTimeout.
func WithTimeout(parent context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	return WithTimeoutCause(parent, d, nil)
}

// WithDeadline is context.WithDeadline.
func WithDeadline(parent context.Context, t time.Time) (context.Context, context.CancelFunc) {
	return WithTimeout(parent, Until(t))
}
