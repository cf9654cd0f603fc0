package ft_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/muster-ft/muster/ft"
)

// Options take precedence over the environment.
func ExampleInit() {
	ctx := context.Background()
	job, err := ft.Init(ctx, ft.WithTransports("tcp"), ft.WithInterfaces("127.0.0.0/8"),
		ft.WithLeaseTTL(5*time.Second), ft.WithFailureTimeout(250*time.Millisecond))
	check(err)
	defer job.Leave(ctx)

	fmt.Println("rank", job.World().Rank(), "of", job.World().Size())
	check(job.Close(ctx))
	fmt.Println(errors.Is(context.Cause(job.Context()), ft.ErrClosed))
	// Output:
	// rank 0 of 1
	// true
}

func ExampleJob_Metrics() {
	inJob(func(ctx context.Context, job *ft.Job, world *ft.Comm) {
		previous, next := neighbours(world)
		_, err := world.Sendrecv(ctx, ft.Slice([]byte("ping")), next, 0, ft.Slice(make([]byte, 4)), previous, 0)
		check(err)
		counted := false
		for metric := range job.Metrics() {
			counted = counted || metric.Counter && metric.Value > 0
		}
		fmt.Println("traffic was counted:", counted)
	})
	// Output: traffic was counted: true
}

// Peers on the same host reach this memory directly.
func ExampleAlloc() {
	inJob(func(ctx context.Context, job *ft.Job, world *ft.Comm) {
		field, err := ft.Alloc[float64](job, 1<<16)
		check(err)
		if world.Rank() == 0 {
			field[0] = 1.5
		}
		check(world.Bcast(ctx, ft.Slice(field), 0))
		fmt.Println(field[:2])
		check(ft.Free(job, field))
	})
	// Output: [1.5 0]
}

func ExampleComm_Split() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		const columns = 4
		row, err := world.Split(ctx, world.Rank()/columns, world.Rank())
		check(err)
		first, _ := row.Translate(0, world)
		fmt.Println("this row begins at rank", first)
		check(row.Free())
	})
	// Output: this row begins at rank 0
}

// A program can place itself in a job, with no launcher and no variables.
func ExampleWithJob() {
	join := func(ctx context.Context, rank, size int, own tls.Certificate, authorities *x509.CertPool) (*ft.Job, error) {
		options := []ft.Option{ft.WithJob("forecast", rank, size), ft.WithLogger(zap.NewNop())}
		if size > 1 {
			options = append(options,
				ft.WithEtcd(clientv3.Config{Endpoints: []string{"localhost:2379"}}),
				ft.WithTLS(&tls.Config{Certificates: []tls.Certificate{own}, RootCAs: authorities}))
		}
		return ft.Init(ctx, options...)
	}
	ctx := context.Background()
	job, err := join(ctx, 0, 1, tls.Certificate{}, nil)
	if errors.Is(err, ft.ErrJobDone) {
		return // a spare that was never needed
	}
	check(err)
	fmt.Println("replacement:", job.Replacement())
	check(job.Close(ctx))
	// Output: replacement: false
}

// Once warned, a waiting spare goes at once. A rank still joins, and can then retire in good order.
func ExampleWithDismissal() {
	ctx := context.Background()
	warned, warn := context.WithCancel(ctx) // a program uses signal.NotifyContext
	warn()
	job, err := ft.Init(ctx, ft.WithDismissal(warned.Done()))
	if errors.Is(err, ft.ErrJobDone) {
		return
	}
	check(err)
	fmt.Println("ranks at the start:", job.InitialSize())
	check(job.Close(ctx))
	// Output: ranks at the start: 1
}

// After an abort every rank's calls fail, and each decides how to exit.
func ExampleJob_Abort() {
	ctx := context.Background()
	job, err := ft.Init(ctx)
	check(err)
	check(job.Abort(ctx, errors.New("the mesh has a hole")))

	switch err := job.World().Barrier(ctx); {
	case errors.Is(err, ft.ErrFenced):
		fmt.Println("the job goes on without this rank")
	case errors.Is(err, ft.ErrAborted):
		fmt.Println(err)
	}
	// Output: muster: Barrier at rank 0: job aborted by rank 0: the mesh has a hole
}

// A library takes a copy, so that its messages and its revokes stay apart from the program's.
func ExampleComm_Dup() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		private, err := world.Dup(ctx)
		check(err)
		host, err := world.SplitByHost(ctx)
		check(err)
		check(private.Revoke())
		fmt.Println(private.Revoked(), world.Revoked(), "ranks on this host:", host.Size())
		check(errors.Join(private.Free(), host.Free()))
	})
	// Output: true false ranks on this host: 1
}
