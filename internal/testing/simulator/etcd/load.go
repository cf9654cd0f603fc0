package etcd

import (
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/proto"
)

// Load is what the server has done for all its clients.
type Load struct {
	// Calls and Bytes leave out the Renewals of leases, which go by time alone. Bytes are those of requests, replies
	// and the Events of watches, as they are encoded.
	Calls, Bytes, Events, Renewals int
	// Visited counts the keys in the ranges that were read, counted, compared or deleted.
	Visited int
}

// Load returns the totals so far.
func (s *Server) Load() Load {
	load := s.load
	load.Visited = s.visited
	return load
}

// exchanged counts a call, and returns its reply.
func exchanged[Reply proto.Message](s *Server, request proto.Message, reply Reply) Reply {
	s.load.Calls++
	s.load.Bytes += proto.Size(request) + proto.Size(reply)
	return reply
}

func (s *Server) countEvents(header *pb.ResponseHeader, events []*mvccpb.Event) {
	s.load.Events += len(events)
	s.load.Bytes += proto.Size(&pb.WatchResponse{Header: header, Events: events})
}
