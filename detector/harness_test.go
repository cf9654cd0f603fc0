package detector

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/goleak"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	"google.golang.org/grpc"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/job/roster"
	"github.com/muster-ft/muster/internal/testing/etcdtest"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "12") // the slow tests wait for leases, not for the CPU
	// The connections between etcd's members outlast them. The detector speaks no HTTP/1.
	goleak.VerifyTestMain(m,
		goleak.IgnoreAnyFunction("net/http.(*conn).serve"), goleak.IgnoreAnyFunction("net/http.(*connReader).backgroundRead"),
		goleak.IgnoreAnyFunction("net/http.(*persistConn).readLoop"), goleak.IgnoreAnyFunction("net/http.(*persistConn).writeLoop"))
}

const patience = 30 * time.Second

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func wantError(t *testing.T, err, class error, text string) {
	t.Helper()
	if err == nil || class != nil && !errors.Is(err, class) || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want %v with %q", err, class, text)
	}
}

// cluster is an etcd and the processes that use it, whose cards are their places in members.
type cluster struct {
	t     *testing.T
	etcd  clientv3.Config
	admin *clientv3.Client
	ttl   time.Duration
	// departTimeout is for the members that join from now on.
	departTimeout time.Duration

	mu      sync.Mutex
	members []*member
	// apart says which members the network keeps from each other. Nil means none.
	apart func(a, b int) bool
	// lack, if set, gives the error of a prober that is short of something.
	lack func(from int) error
}

func (c *cluster) cut(apart func(a, b int) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.apart = apart
}

// member is a detector with its observer, and a connection to etcd that a test can cut.
type member struct {
	*Detector
	card []byte
	logs *observer.ObservedLogs

	mu       sync.Mutex
	cut      bool
	silent   bool
	probes   int
	conns    []net.Conn
	verdicts []fault.Verdict
	endings  []error
}

func newCluster(t *testing.T) *cluster {
	t.Parallel()
	return startCluster(t)
}

func startCluster(t *testing.T) *cluster {
	c := &cluster{t: t, etcd: etcdtest.Start(t), ttl: time.Second, departTimeout: patience}
	var err error
	c.admin, err = clientv3.New(c.etcd)
	must(t, err)
	t.Cleanup(func() {
		for _, m := range c.members {
			m.set(func() { m.cut = false })
		}
		for _, m := range c.members {
			if m.Detector != nil {
				m.Stop()
			}
		}
		_ = c.admin.Close()
	})
	return c
}

func (c *cluster) tryJoin(rank, size int) (*member, error) {
	c.mu.Lock()
	warnings, logs := observer.New(zap.WarnLevel)
	m := &member{card: []byte{byte(len(c.members))}, logs: logs}
	c.members = append(c.members, m)
	c.mu.Unlock()
	etcd := c.etcd
	etcd.DialOptions = []grpc.DialOption{grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
		return m.dial(ctx, strings.TrimPrefix(strings.TrimPrefix(address, "unix:"), "//"))
	})}
	var err error
	m.Detector, err = Join(c.t.Context(), Config{
		Job: "a/job", Rank: rank, Size: size, Etcd: etcd, LeaseTTL: c.ttl, Card: m.card, Probe: c.probe, Logger: zap.New(warnings),
	})
	if err == nil {
		m.departTimeout = c.departTimeout // on a busy machine even a healthy etcd can miss the real bound
	}
	return m, err
}

func (c *cluster) join(rank, size int) *member {
	c.t.Helper()
	m, err := c.tryJoin(rank, size)
	must(c.t, err)
	return m
}

// form starts all of a job's ranks at once, and returns when each is observing.
func (c *cluster) form(size int) []*member {
	c.t.Helper()
	members, errs := make([]*member, size), make([]error, size)
	var ranks sync.WaitGroup
	for rank := range size {
		ranks.Go(func() {
			if members[rank], errs[rank] = c.tryJoin(rank, size); errs[rank] == nil {
				_, errs[rank] = members[rank].form(c.t.Context())
			}
		})
	}
	ranks.Wait()
	must(c.t, errors.Join(errs...))
	return members
}

func (c *cluster) probe(ctx context.Context, target roster.Target) error {
	c.mu.Lock()
	m := c.members[target.Card[0]]
	apart := c.apart != nil && (c.apart(target.From, target.Member) || c.apart(target.Member, target.From))
	lack := c.lack
	c.mu.Unlock()
	if lack != nil {
		if err := lack(target.From); err != nil {
			return err
		}
	}
	if apart {
		<-ctx.Done()
		return ctx.Err()
	}
	var silent bool
	m.set(func() { m.probes, silent = m.probes+1, m.silent })
	if silent {
		<-ctx.Done()
		return fault.ErrSlow
	}
	return nil
}

// keys lists the keys whose names contain part.
func (c *cluster) keys(part string) map[string]clientv3.LeaseID {
	all, err := c.admin.Get(c.t.Context(), "/", clientv3.WithPrefix())
	must(c.t, err)
	leases := make(map[string]clientv3.LeaseID)
	for _, kv := range all.Kvs {
		if strings.Contains(string(kv.Key), part) {
			leases[string(kv.Key)] = clientv3.LeaseID(kv.Lease)
		}
	}
	return leases
}

func (c *cluster) wantEmpty() {
	c.t.Helper()
	leases, err := c.admin.Leases(c.t.Context())
	must(c.t, err)
	if keys := c.keys(""); len(keys) > 0 || len(leases.Leases) > 0 {
		c.t.Fatalf("etcd still has %d leases, and keys %v", len(leases.Leases), keys)
	}
}

func (m *member) form(ctx context.Context) ([][]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	cards, err := m.Form(ctx)
	if err == nil {
		m.Observe(m)
	}
	return cards, err
}

func (m *member) set(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
}

func (m *member) dial(ctx context.Context, socket string) (net.Conn, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.cut {
		return nil, errors.New("cut off")
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err == nil {
		m.conns = append(m.conns, conn)
	}
	return conn, err
}

// cutOff takes etcd away from the member, which still answers probes.
func (m *member) cutOff() {
	m.departTimeout = defaultDepartTimeout
	m.set(func() {
		m.cut = true
		for _, conn := range m.conns {
			_ = conn.Close()
		}
	})
}

func (m *member) freeze() {
	m.cutOff()
	m.set(func() { m.silent = true })
}

func (m *member) heal() {
	m.departTimeout = patience
	m.set(func() { m.cut, m.silent = false, false })
}

func (m *member) Convicted(v fault.Verdict) { m.set(func() { m.verdicts = append(m.verdicts, v) }) }
func (m *member) Ended(cause error)         { m.set(func() { m.endings = append(m.endings, cause) }) }

func (m *member) heard() (verdicts []fault.Verdict, endings []error) {
	m.set(func() { verdicts, endings = slices.Clone(m.verdicts), slices.Clone(m.endings) })
	return verdicts, endings
}

// wantVerdicts waits for exactly these verdicts, in this order.
func (m *member) wantVerdicts(t *testing.T, want ...fault.Verdict) {
	t.Helper()
	var got []fault.Verdict
	eventually(t, fmt.Sprintf("member %d hears %v", m.self, want), func() bool {
		got, _ = m.heard()
		return len(got) >= len(want)
	})
	if !slices.Equal(got, want) {
		t.Fatalf("member %d heard %v, want %v", m.self, got, want)
	}
}

func (m *member) wantEnd(t *testing.T, class error, text string) {
	t.Helper()
	var got []error
	eventually(t, fmt.Sprintf("member %d hears the end", m.self), func() bool {
		_, got = m.heard()
		return len(got) > 0
	})
	if len(got) != 1 {
		t.Fatalf("member %d heard several ends: %v", m.self, got)
	}
	wantError(t, got[0], class, text)
}

func exited(member int) fault.Verdict { return fault.Verdict{Member: member, Cause: fault.Exited} }
func expired(member int) fault.Verdict {
	return fault.Verdict{Member: member, Cause: fault.LeaseExpired}
}
func left(member int) fault.Verdict { return fault.Verdict{Member: member, Cause: fault.Left} }

func (m *member) Arrived(roster.Spare) {}
func (m *member) Claimed(roster.Claim) {}
func (m *member) Forgot(*roster.Past)  {}
