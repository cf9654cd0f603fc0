package integration

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/resilient"
	"github.com/muster-ft/muster/internal/mpi/comm"
	"github.com/muster-ft/muster/internal/testing/etcdtest"
	"github.com/muster-ft/muster/internal/testing/ranktest"
	jobstatus "github.com/muster-ft/muster/internal/tool/status"
)

// A site is an etcd for jobs that have no launcher. Their ranks are in the test's own process.
type site struct {
	*testing.T
	ctx       context.Context
	etcd      clientv3.Config
	transport string
}

func newSite(t *testing.T, transport string) *site {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return &site{T: t, ctx: ctx, etcd: etcdtest.Start(t), transport: transport}
}

func (s *site) init(ctx context.Context, rank, size int, more ...ft.Option) (*ft.Job, error) {
	return ft.Init(ctx, append(more, ft.WithJob("standalone", rank, size), ft.WithEtcd(s.etcd),
		ft.WithTransports(s.transport), ft.WithInterfaces("lo"), ft.WithLeaseTTL(time.Second))...)
}

// run has the first n ranks of a job of 3 join and do something.
func (s *site) run(n int, body func(job *ft.Job) error) {
	var ranks sync.WaitGroup
	for rank := range n {
		ranks.Go(func() {
			job, err := s.init(s.ctx, rank, 3)
			if err == nil {
				err = errors.Join(body(job), job.Leave(s.ctx))
			}
			if err != nil {
				s.Errorf("rank %d: %v", rank, err)
			}
		})
	}
	ranks.Wait()
}

func (s *site) checkEmpty(after string) {
	client, err := clientv3.New(s.etcd)
	if err != nil {
		s.Fatal(err)
	}
	defer func() { _ = client.Close() }()
	keys, err := client.Get(s.ctx, "", clientv3.WithPrefix(), clientv3.WithKeysOnly())
	if err != nil || len(keys.Kvs) > 0 {
		s.Fatalf("after %s etcd has %v, error %v", after, keys, err)
	}
}

const victimVariable = "MUSTER_TEST_VICTIM"

// standaloneVictim is rank 2 of another test's job, which it learns of from the environment.
func standaloneVictim(t *testing.T) {
	job, err := ft.Init(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for range 2 {
		if _, err := job.World().Recv(t.Context(), ft.Buffer{}, ft.AnySource, 0); err != nil {
			t.Fatal(err)
		}
	}
	killSelf()
}

func (s *site) runWithDeath(end func(*ft.Job, context.Context) error) {
	victim := exec.CommandContext(s.ctx, os.Args[0], "-test.run=^TestAJobWithoutALauncherLeavesNoKey$")
	victim.Env = append(os.Environ(), victimVariable+"=1", "MUSTER_JOB=standalone", "MUSTER_RANK=2", "MUSTER_SIZE=3",
		"MUSTER_ETCD="+s.etcd.Endpoints[0], "MUSTER_TRANSPORTS="+s.transport, "MUSTER_INTERFACES=lo", "MUSTER_LEASE_TTL=1")
	victim.Stdout, victim.Stderr = s.Output(), s.Output()
	if err := victim.Start(); err != nil {
		s.Fatal(err)
	}
	s.run(2, func(job *ft.Job) error {
		c := job.World()
		if err := c.Send(s.ctx, ft.Buffer{}, 2, 0); err != nil {
			return err
		}
		if _, err := c.Agree(s.ctx, 0); !errors.Is(err, ft.ErrProcFailed) {
			return fmt.Errorf("the agreement gave %w", err)
		}
		return end(job, s.ctx)
	})
	if err := victim.Wait(); err == nil || err.Error() != "signal: killed" {
		s.Fatalf("the victim ended with %v", err)
	}
}

func TestAJobWithoutALauncherLeavesNoKey(t *testing.T) {
	if os.Getenv(victimVariable) != "" {
		standaloneVictim(t)
	}
	ranktest.Meanwhile(t, transports, func(t *testing.T, transport string) {
		s := newSite(t, transport)
		s.run(3, func(job *ft.Job) error { return errors.Join(job.World().Barrier(s.ctx), job.Close(s.ctx)) })
		s.checkEmpty("Close")
		s.run(3, func(*ft.Job) error { return nil })
		s.checkEmpty("Leave")
		s.run(3, func(job *ft.Job) error {
			if job.World().Rank() == 0 {
				return nil
			}
			return job.Close(s.ctx)
		})
		s.checkEmpty("one Leave")
		s.run(3, func(job *ft.Job) error {
			// The agreement shows that all are past Init.
			if _, err := job.World().Agree(s.ctx, 0); job.World().Rank() == 1 {
				return errors.Join(err, job.Abort(s.ctx, nil))
			}
			<-job.Context().Done()
			return nil
		})
		s.checkEmpty("Abort")
		s.runWithDeath((*ft.Job).Close)
		s.checkEmpty("a death and Close")
		s.runWithDeath((*ft.Job).Leave)
		s.checkEmpty("a death and Leave")
	})
}

func TestInitNamesTheRanksThatNeverJoin(t *testing.T) {
	t.Parallel()
	s := newSite(t, "shm")
	ctx, cancel := context.WithCancel(s.ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		defer cancel()
		// The rank answers once it has joined, and has only the others to wait for.
		for ctx.Err() == nil {
			jobs, _ := jobstatus.Survey(ctx, s.etcd, "standalone", 100*time.Millisecond)
			if len(jobs) == 1 && jobs[0].Members[1].State == jobstatus.Blocked {
				return
			}
		}
	})
	// Who is missing is read from etcd within the grace, so the machine's speed must not decide that.
	_, err := s.init(ctx, 1, 3, func(cfg *comm.Config) error { cfg.Hooks.Grace = time.Minute; return nil })
	cancel()
	watcher.Wait()
	if !errors.Is(err, context.Canceled) || !strings.Contains(err.Error(), "ranks 0,2 of 3 never joined") {
		t.Fatalf("got %v", err)
	}
	s.checkEmpty("a failed Init")
}

func TestInitNamesAnEtcdThatDoesNotAnswer(t *testing.T) {
	ranktest.Meanwhile(t, []string{"shm"}, func(t *testing.T, transport string) {
		endpoint := "unix://" + filepath.Join(t.TempDir(), "absent")
		s := &site{etcd: clientv3.Config{Endpoints: []string{endpoint}}, transport: transport}
		if _, err := s.init(t.Context(), 0, 2); err == nil || !strings.Contains(err.Error(), endpoint) {
			t.Fatalf("got %v", err)
		}
	})
}

// The spare that asked for nothing comes first, and is passed over for the restarted rank.
func TestARestartedRankGetsItsNumberBack(t *testing.T) {
	t.Parallel()
	s := newSite(t, "tcp")
	var late sync.WaitGroup
	late.Go(func() {
		if _, err := s.init(s.ctx, 7, 3); !errors.Is(err, ft.ErrJobDone) {
			t.Errorf("the unused spare got %v", err)
		}
	})
	finish := func(job *ft.Job, c *ft.Comm) error { return errors.Join(c.Barrier(s.ctx), job.Close(s.ctx)) }
	s.run(3, func(job *ft.Job) error {
		c := job.World()
		s.awaitKey("/spares/3")
		if _, _ = c.Agree(s.ctx, 0); c.Rank() == 1 {
			err := job.Leave(s.ctx)
			if job, initErr := s.init(s.ctx, 1, 3); initErr != nil || !job.Replacement() || job.World().Rank() != 1 {
				return fmt.Errorf("restarted as rank %d: %w", job.World().Rank(), initErr)
			} else if err == nil {
				err = finish(job, job.World())
			}
			return err
		}
		s.awaitKey("/spares/4")
		c, err := c.Replace(s.ctx, time.Minute)
		if err != nil {
			return err
		}
		return finish(job, c)
	})
	late.Wait()
	s.checkEmpty("a replacement")
}

func (s *site) awaitKey(suffix string) {
	client, err := clientv3.New(s.etcd)
	if err != nil {
		s.Error(err)
		return
	}
	defer func() { _ = client.Close() }()
	for reply := range client.Watch(s.ctx, "/", clientv3.WithPrefix(), clientv3.WithRev(1)) {
		for _, event := range reply.Events {
			if strings.HasSuffix(string(event.Kv.Key), suffix) {
				return
			}
		}
	}
	s.Errorf("no key %s appeared", suffix)
}

func TestRunShrinksWhileEtcdIsAway(t *testing.T) {
	ranktest.Meanwhile(t, []string{"shm"}, shrinkWhileEtcdIsAway)
}

func shrinkWhileEtcdIsAway(t *testing.T, transport string) {
	s := newSite(t, transport)
	ctx := s.ctx
	var cut atomic.Bool
	refuse := grpc.WithChainUnaryInterceptor(func(ctx context.Context, method string, request, reply any,
		conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption,
	) error {
		if cut.Load() {
			return status.Error(codes.Unavailable, "cut")
		}
		return invoke(ctx, method, request, reply, conn, opts...)
	})
	s.etcd.DialOptions = append(s.etcd.DialOptions, refuse)
	var recovered sync.WaitGroup
	recovered.Add(2)
	s.run(3, func(job *ft.Job) error {
		_, err := resilient.Run(ctx, job.World(), resilient.Config{ReplaceWait: time.Millisecond}, func(_ context.Context, e *resilient.Epoch) error {
			if e.Number() == 0 && job.World().Rank() == 2 {
				cut.Store(true)
				_ = job.Leave(ctx) // it cannot tell etcd
			}
			return nil
		})
		if job.World().Rank() == 2 {
			return nil
		}
		recovered.Done()
		recovered.Wait()
		cut.Store(false)
		return err
	})
}
