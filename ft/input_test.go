package ft_test

import (
	"context"
	"errors"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/muster-ft/muster/ft"
)

// alone starts a job of one rank, which needs no etcd.
func alone(t *testing.T) *ft.Job {
	t.Helper()
	job, err := ft.Init(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := job.Close(context.Background()); err != nil {
			t.Error(err)
		}
	})
	return job
}

func errorOf[T any](_ T, err error) error { return err }

func thirdOf[T, U any](_ T, _ U, err error) error { return err }

// wantInvalid checks for an *ft.Error of class ErrInvalid whose text has these words.
func wantInvalid(t *testing.T, err error, words string) {
	t.Helper()
	if _, ok := errors.AsType[*ft.Error](err); !ok || !errors.Is(err, ft.ErrInvalid) || ft.Recoverable(err) || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want an ErrInvalid that says %q", err, words)
	}
}

func TestBadArgumentsAreNamed(t *testing.T) {
	job, ctx := alone(t), t.Context()
	c, ints := job.World(), make([]int, 6)
	b, column := ft.Slice(ints), ft.Strided(ints, 2, 1, 3)
	type linked struct{ next *linked }
	handler := func(int, []byte, []byte) {}
	for words, err := range map[string]error{
		"muster: Send at rank 0: invalid argument: destination rank 1 is not between 0 and 0": c.Send(ctx, b, 1, 0),

		"Ssend at rank 0: invalid argument: destination rank -1": c.Ssend(ctx, b, ft.AnySource, 0),
		"Isend at rank 0: invalid argument: tag -2":              errorOf(c.Isend(b, 0, ft.AnyTag).Wait(ctx)),
		"Bsend at rank 0: invalid argument: tag 2147483648":      c.Bsend(b, 0, math.MaxInt32+1),
		"Recv at rank 0: invalid argument: source rank -4":       errorOf(c.Recv(ctx, b, -4, 0)),
		"Irecv at rank 0: invalid argument: tag -1":              thirdOf(c.Irecv(b, 0, -1).Test()),
		"Iprobe at rank 0: invalid argument: source rank 7":      thirdOf(c.Iprobe(7, 0)),
		"Mprobe at rank 0: invalid argument: tag -9":             errorOf(c.Mprobe(ctx, 0, -9)),

		"tag -5":                          c.Send(ctx, b, ft.ProcNull, -5),
		"type string holds a string":      c.Send(ctx, ft.Slice([]string{"x"}), 0, 0),
		"ft_test.linked holds a ptr":      errorOf(c.Recv(ctx, ft.Value(&linked{next: nil}), 0, 0)),
		"type []int holds a slice":        c.Send(ctx, ft.Value(&ints), 0, 0),
		"Value was given a nil pointer":   c.Send(ctx, ft.Value[int](nil), 0, 0),
		"more than the slice's 6":         c.Send(ctx, ft.Strided(ints, 3, 1, 3), 0, 0),
		"blocks of a receive buffer":      errorOf(c.Recv(ctx, ft.Indexed(ints, []int{0, 1}, []int{2, 2}), 0, 0)),
		"receive buffers overlap":         errorOf(c.Sendrecv(ctx, b, 0, 0, ft.Slice(ints[5:]), 0, 0)),
		"and receive buffers overlap":     errorOf(c.Sendrecv(ctx, column, 0, 0, column, 0, 0)),
		"handler id -1":                   c.Handle(-1, handler),
		"handler id -2":                   c.SendActive(ctx, 0, -2, nil, b),
		"the handler is nil":              c.Handle(0, nil),
		"cannot allocate -1":              errorOf(ft.Alloc[int](job, -1)),
		"cannot allocate 92233":           errorOf(ft.Alloc[int](job, math.MaxInt)),
		"Alloc at rank 0: invalid":        errorOf(ft.Alloc[*int](job, 1)),
		"does not start an allocation":    ft.Free(job, ints),
		"requests belong to different":    thirdOf(ft.WaitAny(ctx, c.Irecv(b, 0, 1), alone(t).World().Irecv(ft.Buffer{}, 0, 1))),
		"Wait: invalid argument: the req": errorOf(ft.Request{}.Wait(ctx)),
	} {
		wantInvalid(t, err, words)
	}
	if _, found, err := c.Iprobe(0, ft.AnyTag); found || err != nil {
		t.Errorf("a refused call sent something: %v, %v", found, err)
	}
}

// callWithZeros calls each method of v with zero arguments, and ranges over what it returns. A
// context, if one is given, is passed where one is taken. It returns the errors by method.
func callWithZeros(ctx context.Context, v reflect.Value) map[string]error {
	errs := map[string]error{}
	for method, call := range v.Methods() {
		var args []reflect.Value
		for in := range call.Type().Ins() {
			if in == reflect.TypeFor[context.Context]() && ctx != nil {
				args = append(args, reflect.ValueOf(ctx))
			} else {
				args = append(args, reflect.Zero(in))
			}
		}
		if ctx == nil && (len(args) == 0 || args[0].Type() != reflect.TypeFor[context.Context]()) {
			continue
		}
		if call.Type().IsVariadic() {
			args = args[:len(args)-1]
		}
		for _, result := range call.Call(args) {
			switch r := result.Interface().(type) {
			case ft.Request:
				errs[method.Name] = errorOf(r.Wait(ctx))
			case *ft.Future[uint64]:
				errs[method.Name] = errorOf(r.Wait(ctx))
			case *ft.Future[*ft.Comm]:
				errs[method.Name] = errorOf(r.Wait(ctx))
			}
			if result.Type() == reflect.TypeFor[error]() {
				errs[method.Name], _ = result.Interface().(error)
			} else if result.Kind() == reflect.Func {
				for range result.Seq() {
					errs[method.Name] = errors.New("it yielded something")
				}
			}
		}
	}
	return errs
}

func TestNilAndZeroValuesGiveErrors(t *testing.T) {
	for _, receiver := range []any{
		(*ft.Job)(nil), &ft.Job{}, (*ft.Comm)(nil), &ft.Comm{}, (*ft.Message)(nil), &ft.Message{},
		(*ft.Future[int])(nil), &ft.Future[int]{}, ft.Request{},
	} {
		errs := callWithZeros(t.Context(), reflect.ValueOf(receiver))
		if len(errs) == 0 {
			t.Errorf("no method of %T was called", receiver)
		}
		for _, err := range errs {
			wantInvalid(t, err, "")
		}
	}
	ctx := t.Context()
	wantInvalid(t, ft.SendValue(ctx, nil, 1, 0, 0), "communicator is nil")
	wantInvalid(t, thirdOf(ft.RecvValue[int](ctx, nil, 0, 0)), "communicator is nil")
	wantInvalid(t, ft.WaitAll(ctx, (*ft.Comm)(nil).Ibarrier()), "communicator is nil")
	wantInvalid(t, thirdOf(ft.WaitAny(ctx, (*ft.Comm)(nil).Ibarrier())), "communicator is nil")
	wantInvalid(t, errorOf(ft.Alloc[int](nil, 1)), "job is nil")
	wantInvalid(t, ft.Free[int](nil, nil), "job is nil")
	if cause := context.Cause((*ft.Job)(nil).Context()); !errors.Is(cause, ft.ErrClosed) {
		t.Errorf("the context of a nil job has cause %v", cause)
	}
}

func TestANilContextIsAnError(t *testing.T) {
	var none context.Context
	job := alone(t)
	c := job.World()
	m, err := c.Mprobe(t.Context(), ft.ProcNull, 0)
	if err != nil {
		t.Fatal(err)
	}
	errs := []error{
		errorOf(ft.Init(none)), ft.WaitAll(none), thirdOf(ft.WaitAny(none)),
		ft.SendValue(none, c, 1, 0, 0), thirdOf(ft.RecvValue[int](none, c, 0, 0)),
	}
	for _, receiver := range []any{job, m, c.Iagree(0), c.Irecv(ft.Buffer{}, 0, 0), c} {
		errs = slices.AppendSeq(errs, maps.Values(callWithZeros(none, reflect.ValueOf(receiver))))
	}
	for _, err := range errs {
		wantInvalid(t, err, "the context is nil")
	}
}

func TestInitNamesABadOptionOrVariable(t *testing.T) {
	for words, option := range map[string]ft.Option{
		"an option is nil":                      nil,
		"WithJob: the job has no name":          ft.WithJob("", 0, 1),
		"WithJob: rank -1":                      ft.WithJob("j", -1, 2),
		"WithJob: size 0":                       ft.WithJob("j", 0, 0),
		"a job of 2 ranks needs etcd":           ft.WithJob("j", 0, 2),
		"WithEtcd: no endpoint":                 ft.WithEtcd(clientv3.Config{}),
		"WithLeaseTTL: a lease period of -1s":   ft.WithLeaseTTL(-time.Second),
		"WithFailureTimeout: a failure timeout": ft.WithFailureTimeout(99 * time.Millisecond),
		`WithTransports: unknown transport "x"`: ft.WithTransports("tcp", "x"),
		"WithInterfaces: no interface":          ft.WithInterfaces(),
	} {
		t.Setenv("MUSTER_ETCD", "")
		t.Setenv("ETCDCTL_ENDPOINTS", "")
		wantInvalid(t, errorOf(ft.Init(t.Context(), option)), words)
	}
	t.Setenv("MUSTER_LEASE_TTL", "soon")
	wantInvalid(t, errorOf(ft.Init(t.Context())), `MUSTER_LEASE_TTL: "soon"`)
}
