package pml_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/chaos/btl"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/mpi/comm"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/internal/msg/mesh"
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/internal/msg/trace"
	"github.com/muster-ft/muster/internal/msg/wiring"
	"github.com/muster-ft/muster/pml"
	"github.com/muster-ft/muster/transport"
	"github.com/muster-ft/muster/transport/shm"
	"github.com/muster-ft/muster/transport/tcp"
)

const patience = 30 * time.Second

var twoRails = []string{"127.0.0.2", "127.0.0.3"}

// tester is what the harness needs of a testing.T or a rapid.T.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

func check(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// owner records reaches, and takes no interest in the rest.
type owner struct{ reaches []fault.Reach }

func (o *owner) Reached(_ int, reach fault.Reach)    { o.reaches = append(o.reaches, reach) }
func (*owner) Received(int, uint8, []byte)           {}
func (*owner) Connected(int)                         {}
func (*owner) Convicted(fault.Verdict, fault.Source) {}
func (*owner) Unknown(uint64, int)                   {}
func (*owner) Idle(uint64)                           {}
func (*owner) Mismatched(uint64)                     {}
func (*owner) Finished()                             {}
func (*owner) Ended(error)                           {}

// member is an engine on real transports, with no detector above it.
type member struct {
	*pml.Engine
	owner
	faults btl.Faults
	mesh   *mesh.Mesh
	// afterDial, if it is set before the first dial, runs before the engine gets each dialed link.
	afterDial func()
	// accepted is set once the engine has been given a link that a peer dialed, whether or not that link lasts.
	accepted atomic.Bool
	// onlyAccepts leaves it with no routes.
	onlyAccepts atomic.Bool
}

func (m *member) Routes(peer int) []mesh.Route {
	if m.onlyAccepts.Load() {
		return nil
	}
	return m.mesh.Routes(peer)
}

func (m *member) Dial(ctx context.Context, peer int, route mesh.Route) (mesh.Conn, error) {
	conn, err := m.mesh.Dial(ctx, peer, route)
	if err == nil && m.afterDial != nil {
		m.afterDial()
	}
	return conn, err
}

// acceptor notes that a host has been given a link.
type acceptor struct {
	mesh.Host
	accepted *atomic.Bool
}

func (a acceptor) Accept(conn mesh.Conn) {
	a.Host.Accept(conn)
	a.accepted.Store(true)
}

// setup describes some members in this process.
type setup struct {
	Members int
	// Rails are loopback addresses for TCP. Without any, the members share memory.
	Rails         []string
	Protocols     string
	FirstSequence uint64
	// GeneralOnly closes the express paths, and Traced writes traces where MUSTER_TRACE says.
	GeneralOnly, Traced bool
	// Wrap, if set, stands between each member's transport and its faults.
	Wrap func(member int, t transport.Transport) transport.Transport
}

func (s setup) start(t tester) []*member {
	members, cards := make([]*member, s.Members), make([][]byte, s.Members)
	for i := range members {
		members[i] = s.member(t, i)
		cards[i] = members[i].mesh.Card()
	}
	for _, m := range members {
		check(t, m.mesh.Introduce(0, cards...))
	}
	return members
}

func (s setup) member(t tester, number int) *member {
	var base transport.Transport
	protocols, err := cost.ParseOverride(s.Protocols)
	check(t, err)
	if s.Rails == nil {
		base, err = shm.New(shm.Config{JobSize: s.Members})
	} else {
		base, err = tcp.New(tcp.Config{Interfaces: s.Rails})
	}
	check(t, err)
	if s.Wrap != nil {
		base = s.Wrap(number, base)
	}
	m := &member{}
	var faulty comm.Config
	check(t, m.faults.Option()(&faulty))
	m.mesh = mesh.New([]transport.Transport{faulty.Hooks.Wrap(base)}, zap.NewNop())
	var tracer *trace.Writer
	if s.Traced {
		tracer, err = trace.FromEnvironment("test", number, zap.NewNop())
		check(t, err)
	}
	m.Engine, err = pml.New(pml.Config{
		Member: number, Size: s.Members, Network: m, Owner: &m.owner,
		Protocols: protocols, Logger: zap.NewNop(), FirstSequence: s.FirstSequence, Trace: tracer,
	})
	check(t, err)
	if s.GeneralOnly {
		m.locked(m.CloseExpressPaths)
	}
	t.Cleanup(func() {
		var before, after error
		m.locked(func() {
			before = m.Control().Check()
			m.End(fault.ErrClosed)
			after = m.Control().Check()
		})
		check(t, m.mesh.Close())
		check(t, errors.Join(m.Close(), before, after))
	})
	check(t, m.mesh.Listen(mesh.Credentials{Member: number}, acceptor{m.Control(), &m.accepted}))
	return m
}

func (m *member) locked(f func()) {
	m.Lock()
	defer m.Unlock()
	f()
}

// checkAll verifies the members' invariants, and their credit with each other, at one instant.
func checkAll(members []*member, quiet bool) error {
	var errs []error
	for _, m := range members {
		m.Lock()
		defer m.Unlock()
	}
	for i, m := range members {
		errs = append(errs, m.Control().Check())
		if quiet {
			errs = append(errs, m.Control().CheckQuiet())
		}
		for j, other := range members {
			errs = append(errs, wiring.CheckCredit(m.Control().Credit(j), other.Control().Credit(i), quiet))
		}
	}
	return errors.Join(errs...)
}

// awaitQuiet waits until nothing is left of the members' traffic.
func awaitQuiet(t tester, members []*member) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for err := checkAll(members, true); err != nil; err = checkAll(members, true) {
		if time.Now().After(deadline) {
			t.Fatalf("%v", err)
		}
		time.Sleep(time.Millisecond)
	}
}

// open makes one context of all the members, and returns each one's view of it.
func open(members []*member, id uint64) []*pml.Context {
	numbers, contexts := make([]int, len(members)), make([]*pml.Context, len(members))
	for i := range numbers {
		numbers[i] = i
	}
	for i, m := range members {
		m.locked(func() { contexts[i] = m.Open(id, numbers) })
	}
	return contexts
}

func wait(r pml.Request) (p2p.Status, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	r.Engine().Lock()
	defer r.Engine().Unlock()
	return r.Wait(ctx)
}

// metric sums the samples that have a name and these labels, given as name and value in turn.
func (m *member) metric(name string, labels ...string) (sum int) {
	m.Lock()
	defer m.Unlock()
	for _, sample := range m.Control().Metrics() {
		matches := sample.Name == "muster_"+name
		for pair := range slices.Chunk(labels, 2) {
			matches = matches && sample.Labels[pair[0]] == pair[1]
		}
		if matches {
			sum += int(sample.Value)
		}
	}
	return sum
}

func eventually(t tester, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", what)
		}
	}
}

// noise is the source of all test data. Nothing writes to it.
var noise = func() []byte {
	data := make([]byte, 16<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // never fails
	return data
}()
