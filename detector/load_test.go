package detector

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/stats"

	"github.com/muster-ft/muster/internal/job/roster"
	"github.com/muster-ft/muster/internal/testing/etcdtest"
)

var loadMembers = flag.Int("members", 256, "the size of BenchmarkEtcdLoad's job")

// meter counts what clients ask of etcd.
type meter struct{ calls, received atomic.Int64 }

func (*meter) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context   { return ctx }
func (*meter) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context { return ctx }
func (*meter) HandleConn(context.Context, stats.ConnStats)                       {}

func (m *meter) HandleRPC(_ context.Context, event stats.RPCStats) {
	switch event := event.(type) {
	case *stats.Begin:
		m.calls.Add(1)
	case *stats.InPayload:
		m.received.Add(int64(event.Length))
	}
}

func cpuSeconds() float64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // cannot fail for oneself
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}

// BenchmarkEtcdLoad forms a job of real detectors and leaves it idle. The CPU is that of etcd and
// of all its clients together.
func BenchmarkEtcdLoad(b *testing.B) {
	const cardBytes = 200 // as with shared memory and two TCP rails
	var m meter
	etcd := etcdtest.Start(b)
	etcd.DialOptions = []grpc.DialOption{grpc.WithStatsHandler(&m)}
	errs := make([]error, *loadMembers)
	var joining sync.WaitGroup
	for rank := range errs {
		joining.Go(func() {
			d, err := Join(b.Context(), Config{
				Job: "load", Rank: rank, Size: len(errs), Etcd: etcd, Card: bytes.Repeat([]byte{'x'}, cardBytes),
				Probe: func(context.Context, roster.Target) error { return nil },
			})
			if errs[rank] = err; err == nil {
				b.Cleanup(d.Stop)
				_, errs[rank] = d.Form(b.Context())
			}
		})
	}
	joining.Wait()
	if err := errors.Join(errs...); err != nil {
		b.Fatal(err)
	}

	n := float64(len(errs))
	calls, received, cpu := float64(m.calls.Swap(0)), float64(m.received.Load()), cpuSeconds()
	for b.Loop() {
		time.Sleep(6 * time.Second)
	}
	b.ReportMetric(calls/n, "start-calls/member")
	b.ReportMetric(received/n/n, "start-B/pair")
	b.ReportMetric(float64(m.calls.Load())/n/b.Elapsed().Seconds(), "calls/member/s")
	b.ReportMetric((cpuSeconds()-cpu)/b.Elapsed().Seconds(), "cores")
}
