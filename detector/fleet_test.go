package detector

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/stats"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/host/sys"
	"github.com/muster-ft/muster/internal/job/directory"
	"github.com/muster-ft/muster/internal/job/roster"
)

// fleet is a job of many real detectors in this process, each with its own connection and login to a real etcd. They claim to be on
// many hosts. What they say to each other, probes and the table, goes through memory.
type fleet struct {
	*cluster
	server        *server
	size, perHost int
	patience      time.Duration
	padding       int // random bytes on each card
	// adjust, if set, may change the configuration of a process that is about to join.
	adjust func(*Config)

	ships     sync.Map // by member number
	crossings atomic.Int64
	serving   sync.WaitGroup
}

// ship is a member of a fleet, with its observer.
type ship struct {
	*Detector
	fleet    *fleet
	host     int
	card     []byte
	exchange *directory.Exchange
	meter    meter

	sunk                       atomic.Bool
	verdicts, arrivals, claims atomic.Int64
	ended                      atomic.Pointer[error]
}

// meter counts what a client exchanges with etcd. Renewals are apart, since their number depends only on the time.
type meter struct{ calls, bytes, renewals atomic.Int64 }

func (*meter) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context   { return ctx }
func (*meter) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context { return ctx }
func (*meter) HandleConn(context.Context, stats.ConnStats)                       {}

// HandleRPC takes each request for a call, on a stream too.
func (m *meter) HandleRPC(_ context.Context, event stats.RPCStats) {
	switch event := event.(type) {
	case *stats.OutPayload:
		if _, renewal := event.Payload.(*etcdserverpb.LeaseKeepAliveRequest); renewal {
			m.renewals.Add(1)
		} else {
			m.calls.Add(1)
			m.bytes.Add(int64(event.WireLength))
		}
	case *stats.InPayload:
		if _, renewal := event.Payload.(*etcdserverpb.LeaseKeepAliveResponse); !renewal {
			m.bytes.Add(int64(event.WireLength))
		}
	}
}

// oneFleet keeps fleets from starving each other's etcd, which shares this process's cores with all their members.
var oneFleet sync.Mutex

// newTestFleet is newFleet for a test that runs beside those of small jobs.
func newTestFleet(t *testing.T, size, perHost int) *fleet {
	t.Parallel()
	oneFleet.Lock()
	t.Cleanup(oneFleet.Unlock)
	return newFleet(startCluster(t), size, perHost)
}

// newFleet starts an etcd whose login may use the job's prefix alone.
func newFleet(c *cluster, size, perHost int) *fleet {
	f := &fleet{cluster: c, size: size, perHost: perHost, patience: patience}
	c.ttl = 0
	f.server = c.moveToServers(1)[0]
	const prefix, password = "/muster/fleet/", "secret"
	ctx := c.t.Context()
	succeeds := func(_ any, err error) { must(c.t, err) }
	for _, name := range []string{"root", "ranks"} {
		succeeds(c.admin.UserAdd(ctx, name, password))
		succeeds(c.admin.RoleAdd(ctx, name))
		succeeds(c.admin.UserGrantRole(ctx, name, name))
	}
	succeeds(c.admin.RoleGrantPermission(ctx, "ranks", prefix, clientv3.GetPrefixRangeEnd(prefix), clientv3.PermissionType(clientv3.PermReadWrite)))
	succeeds(c.admin.AuthEnable(ctx))
	must(c.t, c.admin.Close())
	c.etcd.Username, c.etcd.Password = "root", password
	var err error
	c.admin, err = clientv3.New(c.etcd)
	must(c.t, err)
	c.etcd.Username = "ranks"
	c.t.Cleanup(func() {
		var all []*ship
		for _, s := range f.ships.Range {
			all = append(all, s.(*ship))
		}
		f.sink(all...)
		f.serving.Wait()
	})
	return f
}

// identify returns a slot and a card like those of a rank with shared memory and two rails besides loopback.
func (f *fleet) identify(host int) (roster.Slot, []byte) {
	random := mathrand.New(mathrand.NewPCG(uint64(host), 0))
	boot := fmt.Sprintf("%08x-%04x-%04x-%04x-%012x", random.Uint32(), random.IntN(1<<16), random.IntN(1<<16), random.IntN(1<<16), random.Uint64()>>16)
	var rails []string
	for i, address := range []string{"127.0.0.1", fmt.Sprintf("10.1.%d.%d", host/250, host%250), fmt.Sprintf("10.2.%d.%d", host/250, host%250)} {
		rails = append(rails, fmt.Sprintf(`{"name":"eth%d","addresses":["%s:%d"]}`, i, address, 32768+mathrand.N(28000)))
	}
	padding := make([]byte, f.padding)
	_, _ = rand.Read(padding) // never fails
	card := fmt.Appendf(nil, `{"host":"%s net:[4026531840]","pool":%d,"cores":128,"transports":{"shm":"@muster-%s","tcp":%q}}%s`,
		boot, random.Uint64(), rand.Text(), "["+strings.Join(rails, ",")+"]", padding)
	process := sys.Process{Space: boot + " pid:[4026531836]", PID: 1000 + mathrand.N(4_000_000), Started: fmt.Sprint(90_000_000 + mathrand.N(1000))}
	return roster.Slot{Host: fmt.Sprint("node", host), Process: process}, card
}

// launch joins a rank or, past the size, a spare.
func (f *fleet) launch(rank int) (*ship, error) {
	s := &ship{fleet: f, host: rank / f.perHost}
	s.exchange = directory.NewExchange(s)
	s.exchange.Remote = func(card []byte) bool { return s.Site(card) != s.Site(s.card) }
	var slot roster.Slot
	slot, s.card = f.identify(s.host)
	cfg := Config{Job: "fleet", Rank: rank, Size: f.size, Etcd: f.etcd, LeaseTTL: f.ttl, Card: s.card, Exchange: s.exchange, Probe: f.probe}
	cfg.Etcd.DialOptions = []grpc.DialOption{grpc.WithStatsHandler(&s.meter)}
	if f.adjust != nil {
		f.adjust(&cfg)
	}
	var err error
	s.Detector, err = joinAs(f.t.Context(), cfg, slot, func() (string, func()) { return fmt.Sprint("7:", mathrand.N(1<<20)), func() {} })
	if err == nil {
		s.departTimeout = f.patience // it also bounds the read of the missing ranks, which a busy machine can drag out
		f.ships.Store(s.self, s)
	}
	return s, err
}

// launchRanks has a bounded number join at a time, since they share this machine's cores. then, if set, follows for each.
func (f *fleet) launchRanks(then func(*ship) error) []*ship {
	ships, errs := make([]*ship, f.size), make([]error, f.size)
	room := make(chan struct{}, 32)
	var ranks sync.WaitGroup
	for _, rank := range mathrand.Perm(f.size) {
		room <- struct{}{}
		ranks.Go(func() {
			ships[rank], errs[rank] = f.launch(rank)
			if <-room; errs[rank] == nil && then != nil {
				errs[rank] = then(ships[rank])
			}
		})
	}
	ranks.Wait()
	must(f.t, errors.Join(errs...))
	return ships
}

func (s *ship) form() error {
	ctx, cancel := context.WithTimeout(s.fleet.t.Context(), s.fleet.patience)
	defer cancel()
	if _, err := s.Form(ctx); err != nil {
		return fmt.Errorf("member %d: %w", s.self, err)
	}
	s.Observe(s)
	return nil
}

func (f *fleet) form(ships []*ship) {
	errs := make([]error, len(ships))
	var forming sync.WaitGroup
	for i, s := range ships {
		forming.Go(func() { errs[i] = s.form() })
	}
	forming.Wait()
	must(f.t, errors.Join(errs...))
}

// sink ends members as the loss of their host would: they fall silent, and leave their leases to expire.
func (f *fleet) sink(ships ...*ship) {
	for _, s := range ships {
		s.sunk.Store(true)
		s.update(s.halt)
	}
	for _, s := range ships {
		s.workers.Wait()
		s.lease = clientv3.NoLease
		s.Stop()
	}
}

// reach waits for a member that has yet to return from joining.
func (f *fleet) reach(ctx context.Context, member int) (*ship, error) {
	for {
		if s, joined := f.ships.Load(member); joined && !s.(*ship).sunk.Load() {
			return s.(*ship), nil
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func (f *fleet) probe(ctx context.Context, t roster.Target) error {
	s, err := f.reach(ctx, t.Member)
	if err == nil && string(s.card) != string(t.Card) {
		f.t.Errorf("member %d has the wrong card for member %d", t.From, t.Member)
	}
	return err
}

// await waits until something holds at each member, none of which may end meanwhile.
func (f *fleet) await(ships []*ship, what string, holds func(*ship) bool) {
	f.t.Helper()
	deadline := time.Now().Add(f.patience)
	for _, s := range ships {
		for ; s.ended.Load() != nil || !holds(s); time.Sleep(10 * time.Millisecond) {
			if cause := s.ended.Load(); cause != nil {
				f.t.Fatalf("member %d has ended: %v", s.self, *cause)
			} else if time.Now().After(deadline) {
				f.t.Fatalf("timed out waiting until member %d %s", s.self, what)
			}
		}
	}
}

func (f *fleet) awaitVerdicts(ships []*ship, count int) {
	f.t.Helper()
	f.await(ships, fmt.Sprint("has ", count, " verdicts"), func(s *ship) bool { return s.verdicts.Load() == int64(count) })
}

// wantCards checks what a member would dial.
func (s *ship) wantCards(ranks []*ship) {
	s.fleet.t.Helper()
	for _, other := range ranks {
		if card := s.exchange.Table().Card(other.self); string(card) != string(other.card) {
			s.fleet.t.Fatalf("member %d has the card %q for rank %d", s.self, card, other.self)
		}
	}
}

func (*ship) Site(card []byte) string {
	site, _, _ := strings.Cut(string(card), `"transports"`)
	return site
}

func (s *ship) DialForTable(ctx context.Context, member int, _ []byte, _ func(context.Context) error) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	source, err := s.fleet.reach(ctx, member)
	if err != nil {
		return nil, io.ErrClosedPipe
	}
	if source.host != s.host {
		s.fleet.crossings.Add(1)
	}
	near, far := net.Pipe()
	s.fleet.serving.Go(func() {
		_ = source.exchange.Serve(source.background, far) // the other end has the error too
		_ = far.Close()
	})
	return near, nil
}

func (s *ship) Convicted(v fault.Verdict) {
	if other, _ := s.fleet.ships.Load(v.Member); other != nil && !other.(*ship).sunk.Load() {
		s.fleet.t.Errorf("member %d was alive, and has the verdict %v", v.Member, v.Cause)
	}
	s.verdicts.Add(1)
}

func (s *ship) Arrived(roster.Spare) { s.arrivals.Add(1) }
func (s *ship) Claimed(roster.Claim) { s.claims.Add(1) }
func (s *ship) Forgot(*roster.Past)  {}
func (s *ship) Ended(cause error)    { s.ended.Store(&cause) }
