// Package mesh finds the rails to each member of a job and makes authenticated links over them.
package mesh

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/host/nic"
	"github.com/muster-ft/muster/internal/host/shortage"
	"github.com/muster-ft/muster/internal/job/directory"
	"github.com/muster-ft/muster/transport"
)

// Credentials identify a member of one run of a job.
type Credentials struct {
	Run    [16]byte
	Secret [32]byte
	Member int
}

// Route is one rail of one peer.
type Route struct {
	transport.Route
	Transport transport.Transport
	// Tier is the transport's place in the order of preference.
	Tier int
}

// Conn is an authenticated link.
type Conn struct {
	Link transport.Link
	Peer int
	Path
	Dialed bool

	mesh *Mesh // nil for the link to this process
}

// Path names the two ends of a link.
type Path struct {
	Transport     string
	Tier          int
	Local, Remote string
}

// Host takes the links that peers dial.
type Host interface {
	// Verdict returns the cause for which a member has been declared failed, or zero.
	Verdict(member int) fault.Cause
	Accept(Conn)
}

// card is what a member publishes.
type card struct {
	Host       string            `json:"host"`
	Domain     string            `json:"domain,omitempty"`
	Pool       uint64            `json:"pool"`
	Cores      int               `json:"cores"`
	Transports map[string]string `json:"transports"`
	Heartbeats string            `json:"heartbeats,omitempty"`
	MPI        bool              `json:"mpi,omitempty"`
}

// Mesh is safe for concurrent use.
type Mesh struct {
	// FailureDomain and Heartbeats, which says where this member takes them, go on the card. They are set before the mesh is used.
	FailureDomain, Heartbeats string
	// MPI does too, for a member that has joined through the C library.
	MPI bool

	transports []transport.Transport // the best first
	hostID     string
	log        *zap.Logger
	exchange   *directory.Exchange

	// Set by Listen.
	self Credentials
	host Host

	mu sync.Mutex
	// cards has those that are not in ranks, and nil for a rank that has been forgotten.
	cards map[int][]byte
	ranks *directory.Table
	// introduced is closed, and replaced, when cards grows.
	introduced chan struct{}
	wide       bool
	// warned has, by transport, when a link that could not be made was last logged.
	warned map[string]time.Time

	hail       lastHail
	lobby      lobby
	early      earlyCallers
	lifelines  lifelines
	ctx        context.Context
	cancel     context.CancelFunc
	handshakes sync.WaitGroup
}

// New takes over the transports, which are in order of preference.
func New(transports []transport.Transport, log *zap.Logger) *Mesh {
	m := &Mesh{transports: transports, hostID: hostID(), log: log, cards: map[int][]byte{}, introduced: make(chan struct{})}
	m.warned, m.exchange = map[string]time.Time{}, directory.NewExchange(m)
	m.ctx, m.cancel = context.WithCancel(context.Background())
	return m
}

// Card returns this member's addresses.
func (m *Mesh) Card() []byte {
	c := card{Host: m.hostID, Domain: m.FailureDomain, Heartbeats: m.Heartbeats, MPI: m.MPI, Transports: map[string]string{}}
	c.Pool, c.Cores = ownCores()
	for _, t := range m.transports {
		c.Transports[t.Name()] = string(t.Card())
	}
	encoded, _ := json.Marshal(c) // plain data cannot fail to encode
	return encoded
}

// Listen starts answering peers on this host, and after Widen on others. Probes are answered at once,
// and links wait for Introduce.
func (m *Mesh) Listen(self Credentials, host Host) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.self, m.host = self, host
	return m.listen(m.wide)
}

func (m *Mesh) listen(wide bool) error {
	for tier, t := range m.transports {
		if err := t.Listen(wide, func(conn net.Conn) { m.accept(conn, tier) }); err != nil {
			return fmt.Errorf("listening on transport %s: %w", t.Name(), err)
		}
	}
	return nil
}

// Introduce supplies the cards of the members from first on, nil for those that never had one. It
// fails if no rail could lead to one of them, and listens beyond this host if the job reaches that far.
func (m *Mesh) Introduce(first int, cards ...[]byte) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	var entries []directory.Entry
	for i, encoded := range cards {
		if encoded != nil && first+i != m.self.Member {
			entries = append(entries, directory.Entry{Rank: first + i, Card: encoded})
		}
	}
	wide, err := m.checkReach(entries, first == 0 && m.self.Member >= len(cards))
	if err != nil {
		return err
	}
	for _, e := range entries {
		m.cards[e.Rank] = e.Card
	}
	return m.announce(wide)
}

// checkReach fails if no rail could lead to one of the members, and reports whether any is on another host.
func (m *Mesh) checkReach(members []directory.Entry, late bool) (wide bool, err error) {
	var displaced error
	inReach := false
	for _, e := range members {
		if e.Rank == m.self.Member {
			continue
		}
		routes, sameHost, err := m.routes(e.Card)
		if errors.Is(err, nic.ErrOwnAddresses) {
			displaced = fault.Invalid("no transport leads to rank %d, since %v; a container may need the host's network", e.Rank, err)
			if !late {
				return false, displaced
			}
			// A restarted container or a rebooted host has the addresses of a rank that has died.
			continue
		}
		if err != nil {
			return false, fmt.Errorf("rank %d: %w", e.Rank, err)
		}
		if len(routes) == 0 {
			return false, fault.Invalid("no transport leads to rank %d, whose addresses are %s; check MUSTER_TRANSPORTS and MUSTER_INTERFACES",
				e.Rank, e.Card)
		}
		wide, inReach = wide || !sameHost, true
	}
	if !inReach {
		return false, displaced
	}
	return wide, nil
}

// announce lets in the links that have waited for an introduction.
func (m *Mesh) announce(wide bool) error {
	close(m.introduced)
	m.introduced = make(chan struct{})
	if !wide && !m.wide {
		return nil
	}
	return m.widen()
}

// Forget drops the card of a member that has failed.
func (m *Mesh) Forget(member int) {
	m.lifelines.drop(member)
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.cards, member)
	if m.ranks != nil && member < m.ranks.Size() {
		m.cards[member] = nil
	}
}

// cardOf returns nil for a member that has not been introduced, with a channel that says when to ask again.
func (m *Mesh) cardOf(member int) ([]byte, <-chan struct{}) {
	m.mu.Lock()
	card, listed := m.cards[member]
	ranks, introduced, self := m.ranks, m.introduced, m.self.Member
	m.mu.Unlock()
	if !listed && ranks != nil && member != self {
		card = ranks.Card(member)
	}
	return card, introduced
}

func (m *Mesh) routes(encoded []byte) (routes []Route, sameHost bool, err error) {
	var c card
	if err := json.Unmarshal(encoded, &c); err != nil {
		return nil, false, fmt.Errorf("reading its addresses: %w", err)
	}
	sameHost = c.Host == m.hostID
	for tier, t := range m.transports {
		if address, ok := c.Transports[t.Name()]; ok {
			found, err := t.Routes([]byte(address), sameHost)
			if err != nil {
				return nil, false, err
			}
			for _, route := range found {
				routes = append(routes, Route{Route: route, Transport: t, Tier: tier})
			}
		}
	}
	return routes, sameHost, nil
}

// Routes lists a member's rails, the best tier first. It may be called after Introduce.
func (m *Mesh) Routes(member int) []Route {
	card, _ := m.cardOf(member)
	routes, _, _ := m.routes(card) // a bad card leads nowhere
	return routes
}

// Dial makes a link. The error is a fault.Fenced if the peer knows of a verdict on this member.
func (m *Mesh) Dial(ctx context.Context, member int, route Route) (Conn, error) {
	conn, proof, err := first(ctx, route.Addresses, func(ctx context.Context, conn net.Conn) ([]byte, error) {
		return greet(ctx, conn, m.self, member, route.Transport.Rail(conn), false)
	})
	shortage.Note(err)
	if refusedCertificate(err) {
		m.log.Warn("a certificate was refused", zap.Int("peer", member), zap.Error(err))
	}
	if err != nil {
		return Conn{}, err
	}
	if _, err := conn.Write(proof); err != nil {
		hangUp(conn)
		return Conn{}, err
	}
	path := Path{Transport: route.Transport.Name(), Tier: route.Tier, Local: route.Transport.Rail(conn), Remote: route.Rail}
	link, err := m.open(ctx, route.Transport, conn, member, true)
	return Conn{Link: link, Peer: member, Path: path, Dialed: true, mesh: m}, err
}

// refusedCertificate reports an error that no retry will cure: our refusal, or the peer's TLS alert.
func refusedCertificate(err error) bool {
	_, ours := errors.AsType[*tls.CertificateVerificationError](err)
	op, ok := errors.AsType[*net.OpError](err)
	return ours || ok && op.Op == "remote error"
}

// Probe returns nil if the member with this card proves, over any rail, that it is running.
func (m *Mesh) Probe(ctx context.Context, self Credentials, member int, card []byte) error {
	return m.ProbeHailing(ctx, self, member, card, nil)
}

func probe(ctx context.Context, self Credentials, member int, addresses []func(context.Context) (net.Conn, error)) error {
	conn, _, err := first(ctx, addresses, func(ctx context.Context, conn net.Conn) ([]byte, error) {
		return greet(ctx, conn, self, member, "", true)
	})
	if err == nil {
		hangUp(conn)
	}
	return err
}

// first tries all the addresses at once, and returns the first connection that passes the check,
// with what the check returned.
func first(ctx context.Context, addresses []func(context.Context) (net.Conn, error),
	check func(context.Context, net.Conn) ([]byte, error),
) (net.Conn, []byte, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var (
		attempts sync.WaitGroup
		decided  sync.Once
		winner   net.Conn
		result   []byte
		errs     = make([]error, len(addresses))
	)
	for i, dial := range addresses {
		attempts.Go(func() {
			conn, err := dial(ctx)
			errs[i] = err
			if err != nil {
				return
			}
			won := false
			checked, err := check(ctx, conn)
			errs[i] = err
			if err == nil {
				decided.Do(func() { winner, result, won = conn, checked, true })
				cancel()
			}
			if !won {
				hangUp(conn)
			}
		})
	}
	attempts.Wait()
	if winner != nil {
		return winner, result, nil
	}
	if len(errs) == 0 {
		return nil, nil, errors.New("no rail leads there")
	}
	return nil, nil, errors.Join(errs...)
}

func hangUp(conn net.Conn) {
	_ = conn.Close() // nothing of value is unsent
}

// Close stops listening, and waits for the handshakes that peers have begun.
func (m *Mesh) Close() error {
	m.cancel()
	var err error
	for _, t := range m.transports {
		err = errors.Join(err, t.Close())
	}
	m.handshakes.Wait()
	return err
}
