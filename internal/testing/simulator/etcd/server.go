// Package etcd is the simulator's etcd. It is one server, behind the interfaces of the real client, that can be
// slow, away, or out of a host's reach. A request may take effect though its answer is lost.
package etcd

import (
	"context"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/muster-ft/muster/internal/testing/simulator/sched"
)

const (
	// etcd looks for leases that have run out this often.
	expiryScan = 500 * time.Millisecond
	// A new leader adds this much to every lease.
	electionTimeout = time.Second
)

// Server is etcd.
type Server struct {
	// Slowest is the longest that a message to or from a host takes.
	Slowest func(host int) time.Duration
	// Changed hears of each change as it is made. The writer is nil for a lease that has run out.
	Changed func(change *mvccpb.Event, writer *sched.Process)

	store
	published int // of changes
	lastLease int64
	outages   int
	cuts      map[int]int // by host
	clients   []*client
	audiences audiences
	load      Load
}

type lease struct {
	ttl    int64
	expiry *sched.Event
	keys   [][]byte // that have been put on it; some may have left it since
}

var server *Server

// Start makes the server that New connects to.
func Start() *Server {
	server = &Server{store: newStore(), cuts: map[int]int{}, audiences: audiences{}}
	return server
}

// Stop begins an outage, during which no lease runs out.
func (s *Server) Stop() (restart func()) {
	s.outages++
	s.reviewClients()
	return func() {
		s.outages--
		for _, id := range s.leaseIDs() {
			s.renew(id, electionTimeout)
		}
		s.reviewClients()
	}
}

// Cut keeps a host from the server.
func (s *Server) Cut(host int) (heal func()) {
	s.cuts[host]++
	s.reviewClients()
	return func() {
		s.cuts[host]--
		s.reviewClients()
	}
}

// DropLeases revokes them all.
func (s *Server) DropLeases() {
	for _, id := range s.leaseIDs() {
		s.dropLease(id)
	}
	s.publish(nil)
}

func (s *Server) reviewClients() {
	for _, c := range s.clients {
		c.review()
	}
}

func (s *Server) publish(writer *sched.Process) {
	changes := s.changes[s.published:]
	s.published = len(s.changes)
	var told []*watch
	for _, change := range changes {
		s.Changed(change, writer)
		for w := range s.audiences.of(change) {
			w.pending, told = append(w.pending, change), append(told, w)
		}
	}
	// A revision is delivered whole, so none is sent before all its changes are queued.
	for _, w := range told {
		w.catchUp()
	}
}

func (s *Server) grant(r *pb.LeaseGrantRequest) (*pb.LeaseGrantResponse, error) {
	s.lastLease++
	s.leases[s.lastLease] = &lease{ttl: r.TTL}
	s.renew(s.lastLease, 0)
	return &pb.LeaseGrantResponse{Header: s.header(), ID: s.lastLease, TTL: r.TTL}, nil
}

// renew returns the lease's TTL, or zero if it has gone.
func (s *Server) renew(id int64, extra time.Duration) int64 {
	l := s.leases[id]
	if l == nil {
		return 0
	}
	l.expiry.Cancel()
	l.expiry = sched.Schedule(time.Duration(l.ttl)*time.Second+extra+sched.N(expiryScan), func() {
		if s.outages == 0 {
			s.dropLease(id)
			s.publish(nil)
		}
	})
	return l.ttl
}

func (s *Server) revoke(id int64) (*pb.LeaseRevokeResponse, error) {
	if s.leases[id] == nil {
		return nil, rpctypes.ErrGRPCLeaseNotFound
	}
	s.dropLease(id)
	return &pb.LeaseRevokeResponse{Header: s.header()}, nil
}

var errUnavailable = status.Error(codes.Unavailable, "the connection was lost")

// call waits for a connection, as the real client does, and has the server run a request.
func call[Reply any](ctx context.Context, c *client, serve func() (Reply, error)) (Reply, error) {
	var reply, none Reply
	err, answered := errUnavailable, false
	if sched.Block(func() bool { return c.connected() || ctx.Err() != nil }); ctx.Err() != nil {
		return none, ctx.Err()
	}
	sched.Schedule(c.delay(), func() {
		if c.connected() {
			reply, err = serve()
			c.server.publish(c.process)
		}
		sched.Schedule(c.delay(), func() {
			if !c.connected() {
				reply, err = none, errUnavailable
			}
			// An answer that is lost leaves either an error or a silence.
			answered = c.connected() || sched.OneIn(2)
			c.process.Stir()
		})
	})
	if sched.Block(func() bool { return answered || ctx.Err() != nil }); !answered {
		return none, ctx.Err()
	}
	return reply, err
}
