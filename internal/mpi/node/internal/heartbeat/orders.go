package heartbeat

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/job/roster"
	"github.com/muster-ft/muster/internal/mpi/node/internal/heartbeat/rules"
)

const (
	// etcdPatience bounds a call to etcd. It is not repeated, since its evidence would be stale.
	etcdPatience = time.Second
	// warnEvery is the least time between two warnings.
	warnEvery = 30 * time.Second
)

func (s *Service) carryOut(orders []rules.Order) {
	for _, o := range orders {
		switch o.Action {
		case rules.Send:
			s.send(o.Member, o.Note)
		case rules.Probe:
			s.begin(o, o.Timeout, s.probe)
		case rules.Summon:
			s.begin(o, etcdPatience, s.summon)
		case rules.Convict:
			s.begin(o, etcdPatience, s.convict)
		case rules.Warn:
			s.warn(o.Member)
		}
	}
}

func (s *Service) send(member int, n rules.Note) {
	p := s.peers.find(member)
	if p == nil {
		return
	}
	if p.routes == nil {
		p.routes = append([]route{}, s.sockets.routes(&p.card, p.place.Host == s.host)...)
	}
	datagram := s.seal.wrap(s.buffer, member, n)
	for _, r := range p.routes {
		r.send(datagram)
	}
}

// begin does an order's work beside the loop, and has the loop call what that returns.
func (s *Service) begin(o rules.Order, limit time.Duration, work func(context.Context, rules.Order) func(time.Time)) {
	s.workers.Go(func() {
		ctx, cancel := context.WithTimeout(s.lifetime, limit)
		defer cancel()
		result := work(ctx, o)
		select {
		case s.results <- result:
		case <-s.lifetime.Done():
		}
	})
}

func (s *Service) probe(ctx context.Context, o rules.Order) func(time.Time) {
	err := s.peers.network.ProbeMember(ctx, o.Member)
	s.log.Debug("probed a member whose heartbeats have stopped", zap.Int("peer", o.Member), zap.Error(err))
	return func(now time.Time) { s.rules.Probed(now, o.Member, err == nil) }
}

func (s *Service) summon(ctx context.Context, o rules.Order) func(time.Time) {
	revisions, err := s.roster.Summon(ctx, s.self, o.Members)
	s.log.Info("summoned members whose heartbeats have stopped", zap.Ints("peers", o.Members), zap.Error(err))
	return func(now time.Time) { s.rules.Summoned(now, o, revisions) }
}

func (s *Service) convict(ctx context.Context, o rules.Order) func(time.Time) {
	err := s.roster.ConvictSummoned(ctx, s.self, o.Members, o.Revisions)
	answered := errors.Is(err, roster.ErrConflict)
	if answered {
		s.log.Info("a silent member has answered its summons", zap.Ints("peers", o.Members))
	} else {
		s.log.Info("convicting members whose heartbeats have stopped", zap.Ints("peers", o.Members), zap.Error(err))
	}
	return func(time.Time) { s.rules.Tried(o, err == nil || answered) }
}

func (s *Service) warn(member int) {
	if time.Since(s.warned) >= warnEvery {
		s.warned = time.Now()
		s.log.Warn("heartbeats do not pass between this rank and another; if UDP is blocked, only leases will find a silent rank",
			zap.Int("peer", member))
	}
}
