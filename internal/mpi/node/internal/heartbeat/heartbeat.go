// Package heartbeat finds a silent member within a failure timeout. It gives package rules a clock, UDP sockets
// and etcd. One goroutine does that, and takes no lock that is held for long. docs/heartbeats.md has the protocol.
package heartbeat

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/host/sys"
	"github.com/muster-ft/muster/internal/job/roster"
	"github.com/muster-ft/muster/internal/mpi/node/internal/heartbeat/rules"
	"github.com/muster-ft/muster/internal/msg/mesh"
)

// Network is what heartbeats need of a mesh.
type Network interface {
	Card() []byte
	HeartbeatsOf(member int) (string, mesh.Place)
	ProbeMember(ctx context.Context, member int) error
	Wide() bool
}

// Service is one member's heartbeats. A nil one does nothing. Joined and Failed may be called at any time.
type Service struct {
	timeout time.Duration
	rails   []netip.Prefix
	log     *zap.Logger

	mu      sync.Mutex
	changes []change // for the loop

	// The rest is set by Start, and belongs to the loop.
	self    int
	host    uint64
	roster  *roster.Roster
	sockets sockets
	seal    *seal
	peers   peers
	rules   *rules.Machine
	buffer  []byte
	results chan func(now time.Time) // of the orders that take time
	warned  time.Time

	lifetime context.Context
	stop     context.CancelFunc
	workers  sync.WaitGroup
}

// change is the arrival of the members from first up to end, or the failure of the first.
type change struct {
	first, end int
	failed     bool
}

// Open binds a socket on loopback. It listens on the rails' addresses only once the job reaches beyond this host.
func Open(timeout time.Duration, rails []netip.Prefix, log *zap.Logger) (*Service, error) {
	s := &Service{timeout: timeout, log: log, buffer: make([]byte, datagramBytes+1), results: make(chan func(time.Time), 16)}
	for _, address := range rails {
		if !address.Addr().IsLoopback() {
			s.rails = append(s.rails, address)
		}
	}
	if err := s.sockets.bind(netip.PrefixFrom(loopback, 8)); err != nil {
		return nil, fmt.Errorf("a failure timeout needs a UDP socket on loopback: %w", err)
	}
	s.lifetime, s.stop = context.WithCancel(context.Background())
	return s, nil
}

// Card says where this member takes heartbeats.
func (s *Service) Card() string {
	c := card{Port: s.sockets.port, Process: sys.Identify(os.Getpid()), Timeout: s.timeout}
	for _, address := range s.rails {
		c.Addresses = append(c.Addresses, address.Addr())
	}
	text, _ := json.Marshal(c) // plain data cannot fail to encode
	return string(text)
}

// Joined notes the members from first up to end, which the network must know.
func (s *Service) Joined(first, end int) { s.note(change{first: first, end: end}) }

// Failed notes a verdict.
func (s *Service) Failed(member int) { s.note(change{first: member, failed: true}) }

func (s *Service) note(c change) {
	if s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.changes = append(s.changes, c)
	}
}

// Start returns once the first beats have been sent.
func (s *Service) Start(self int, run roster.Run, r *roster.Roster, network Network, places *mesh.Places) {
	place, _ := mesh.PlaceOf(network.Card())
	s.self, s.host, s.roster, s.seal = self, place.Host, r, newSeal(run, self)
	s.peers = peers{network: network, places: places, read: map[int]*peer{}}
	s.rules = rules.New(self, placeOf(place), s.timeout, &s.peers)
	s.workers.Go(func() { r.AnswerSummonses(s.lifetime, self) })
	next := s.step()
	s.workers.Go(func() { s.loop(next) })
}

// Stop tells the observers to expect no more. It does not wait.
func (s *Service) Stop() {
	if s != nil {
		s.stop()
	}
}

// Close stops, and frees everything.
func (s *Service) Close() {
	if s != nil {
		s.stop()
		s.workers.Wait()
		s.sockets.close()
	}
}

func (s *Service) loop(next time.Time) {
	timer := time.NewTimer(time.Until(next))
	defer timer.Stop()
	for {
		select {
		case <-s.lifetime.Done():
			s.carryOut(s.rules.Leave())
			return
		case result := <-s.results:
			result(time.Now())
		case <-timer.C:
		}
		timer.Reset(time.Until(s.step()))
	}
}

func (s *Service) step() (next time.Time) {
	s.applyChanges()
	// The time is read first: whatever had arrived by then is heard, however long this goroutine is held up.
	now := time.Now()
	s.sockets.drain(s.buffer, func(datagram []byte) {
		switch from, note, ok := s.seal.unwrap(datagram); {
		case !ok:
		case s.rules.Lives(from):
			s.peers.heard(from)
			if note.Kind == rules.Accept {
				s.log.Debug("this rank's heartbeats are heard", zap.Int("peer", from))
			}
			s.rules.Receive(now, from, note)
		default:
			s.seal.forget(from)
		}
	})
	orders, next := s.rules.Step(now)
	s.carryOut(orders)
	return next
}

func (s *Service) applyChanges() {
	s.mu.Lock()
	changes := s.changes
	s.changes = nil
	s.mu.Unlock()
	if changes == nil {
		return
	}
	for _, c := range changes {
		if c.failed {
			s.rules.Failed(c.first)
			s.seal.forget(c.first)
			continue
		}
		members := make([]int, c.end-c.first)
		for i := range members {
			members[i] = c.first + i
		}
		s.rules.Joined(members...)
	}
	clear(s.peers.read)
	if s.rails != nil && s.peers.network.Wide() {
		if err := s.sockets.widen(s.rails); err != nil {
			s.log.Warn("heartbeats cannot use a rail", zap.Error(err))
		}
		s.rails = nil
	}
}
