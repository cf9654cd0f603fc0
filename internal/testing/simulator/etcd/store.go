package etcd

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
)

// store is etcd's keys, with no clock or network. It has only the present revision, and the changes that led to it.
type store struct {
	revision int64
	keys     []*mvccpb.KeyValue // sorted; an entry is never changed
	changes  []*mvccpb.Event
	leases   map[int64]*lease
	changed  bool // in this transaction
	visited  int  // keys that ranges have covered, which is what a count or a comparison costs etcd
}

func newStore() store { return store{revision: 1, leases: map[int64]*lease{}} }

func (s *store) header() *pb.ResponseHeader { return &pb.ResponseHeader{Revision: s.revision} }

func (s *store) search(key []byte) (int, bool) {
	return slices.BinarySearchFunc(s.keys, key, func(kv *mvccpb.KeyValue, key []byte) int { return bytes.Compare(kv.Key, key) })
}

// span returns the indexes of a range of keys. With no end it is one key.
func (s *store) span(key, end []byte) (from, to int) {
	from, found := s.search(key)
	switch {
	case len(end) > 0:
		to, _ = s.search(end)
		s.visited += max(0, to-from)
		return from, max(from, to)
	case found:
		return from, from + 1
	}
	return from, from
}

// commit applies a transaction as one revision.
func (s *store) commit(txn *pb.TxnRequest) (*pb.TxnResponse, error) {
	outcomes := map[*pb.TxnRequest]bool{}
	if err := s.decide(txn, outcomes); err != nil {
		return nil, err
	}
	s.changed = false
	reply := s.apply(txn, outcomes)
	reply.Header = s.header()
	return reply, nil
}

func branch(txn *pb.TxnRequest, succeeded bool) []*pb.RequestOp {
	if succeeded {
		return txn.Success
	}
	return txn.Failure
}

// decide makes every comparison, nested ones too, before anything is written.
func (s *store) decide(txn *pb.TxnRequest, outcomes map[*pb.TxnRequest]bool) error {
	succeeded := !slices.ContainsFunc(txn.Compare, s.refutes)
	outcomes[txn] = succeeded
	for _, op := range branch(txn, succeeded) {
		if nested := op.GetRequestTxn(); nested != nil {
			if err := s.decide(nested, outcomes); err != nil {
				return err
			}
		}
		if id := op.GetRequestPut().GetLease(); id != 0 && s.leases[id] == nil {
			return rpctypes.ErrGRPCLeaseNotFound
		}
	}
	return nil
}

func (s *store) refutes(c *pb.Compare) bool {
	from, to := s.span(c.Key, c.RangeEnd)
	if from == to {
		return c.Target == pb.Compare_VALUE || !holds(c, &mvccpb.KeyValue{})
	}
	return slices.ContainsFunc(s.keys[from:to], func(kv *mvccpb.KeyValue) bool { return !holds(c, kv) })
}

func holds(c *pb.Compare, kv *mvccpb.KeyValue) bool {
	var order int
	switch c.Target {
	case pb.Compare_VALUE:
		order = bytes.Compare(kv.Value, c.GetValue())
	case pb.Compare_CREATE:
		order = cmp.Compare(kv.CreateRevision, c.GetCreateRevision())
	case pb.Compare_MOD:
		order = cmp.Compare(kv.ModRevision, c.GetModRevision())
	default:
		panic("a comparison of " + c.Target.String() + " is not simulated")
	}
	return [...]bool{
		pb.Compare_EQUAL: order == 0, pb.Compare_NOT_EQUAL: order != 0, pb.Compare_GREATER: order > 0, pb.Compare_LESS: order < 0,
	}[c.Result]
}

func (s *store) apply(txn *pb.TxnRequest, outcomes map[*pb.TxnRequest]bool) *pb.TxnResponse {
	reply := &pb.TxnResponse{Succeeded: outcomes[txn]}
	for _, op := range branch(txn, reply.Succeeded) {
		response := &pb.ResponseOp{}
		switch r := op.Request.(type) {
		case *pb.RequestOp_RequestRange:
			response.Response = &pb.ResponseOp_ResponseRange{ResponseRange: s.get(r.RequestRange)}
		case *pb.RequestOp_RequestPut:
			s.put(r.RequestPut)
			response.Response = &pb.ResponseOp_ResponsePut{ResponsePut: &pb.PutResponse{Header: s.header()}}
		case *pb.RequestOp_RequestDeleteRange:
			from, to := s.span(r.RequestDeleteRange.Key, r.RequestDeleteRange.RangeEnd)
			s.delete(from, to)
			deleted := &pb.DeleteRangeResponse{Header: s.header(), Deleted: int64(to - from)}
			response.Response = &pb.ResponseOp_ResponseDeleteRange{ResponseDeleteRange: deleted}
		case *pb.RequestOp_RequestTxn:
			response.Response = &pb.ResponseOp_ResponseTxn{ResponseTxn: s.apply(r.RequestTxn, outcomes)}
		}
		reply.Responses = append(reply.Responses, response)
	}
	return reply
}

func (s *store) get(r *pb.RangeRequest) *pb.RangeResponse {
	if r.SortOrder != pb.RangeRequest_NONE {
		panic("a sorted read is not simulated")
	}
	if r.Revision != 0 && r.Revision < s.revision {
		s = s.past(r)
	}
	from, to := s.span(r.Key, r.RangeEnd)
	reply := &pb.RangeResponse{Header: s.header(), Count: int64(to - from)}
	if r.CountOnly {
		return reply
	}
	if reply.More = r.Limit > 0 && reply.Count > r.Limit; reply.More {
		to = from + int(r.Limit)
	}
	for _, kv := range s.keys[from:to] {
		if r.KeysOnly {
			kv = &mvccpb.KeyValue{Key: kv.Key, CreateRevision: kv.CreateRevision, ModRevision: kv.ModRevision, Version: kv.Version, Lease: kv.Lease}
		}
		reply.Kvs = append(reply.Kvs, kv)
	}
	return reply
}

// past replays the changes to the keys of a read, up to its revision.
func (s *store) past(r *pb.RangeRequest) *store {
	wanted, keys := interest{string(r.Key), string(r.RangeEnd), true, true}, map[string]*mvccpb.KeyValue{}
	for _, change := range s.changes {
		if change.Kv.ModRevision > r.Revision || !wanted.covers(change) {
			continue
		}
		if keys[string(change.Kv.Key)] = change.Kv; change.Type == mvccpb.Event_DELETE {
			delete(keys, string(change.Kv.Key))
		}
	}
	byKey := func(a, b *mvccpb.KeyValue) int { return bytes.Compare(a.Key, b.Key) }
	return &store{revision: s.revision, keys: slices.SortedFunc(maps.Values(keys), byKey)}
}

// change returns the revision that this transaction makes.
func (s *store) change() int64 {
	if !s.changed {
		s.changed = true
		s.revision++
	}
	return s.revision
}

func (s *store) put(r *pb.PutRequest) {
	kv := &mvccpb.KeyValue{Key: r.Key, Value: r.Value, Lease: r.Lease, Version: 1, CreateRevision: s.change(), ModRevision: s.change()}
	if i, found := s.search(r.Key); found {
		kv.CreateRevision, kv.Version, s.keys[i] = s.keys[i].CreateRevision, s.keys[i].Version+1, kv
	} else {
		s.keys = slices.Insert(s.keys, i, kv)
	}
	if l := s.leases[r.Lease]; l != nil {
		l.keys = append(l.keys, r.Key)
	}
	s.changes = append(s.changes, &mvccpb.Event{Type: mvccpb.Event_PUT, Kv: kv})
}

func (s *store) delete(from, to int) {
	for _, kv := range s.keys[from:to] {
		s.changes = append(s.changes, &mvccpb.Event{Type: mvccpb.Event_DELETE, Kv: &mvccpb.KeyValue{Key: kv.Key, ModRevision: s.change()}})
	}
	s.keys = slices.Delete(s.keys, from, to)
}

// dropLease deletes a lease and its keys.
func (s *store) dropLease(id int64) {
	keys := s.leases[id].keys
	s.leases[id].expiry.Cancel()
	delete(s.leases, id)
	s.changed = false
	slices.SortFunc(keys, bytes.Compare)
	for _, key := range keys {
		if i, found := s.search(key); found && s.keys[i].Lease == id {
			s.delete(i, i+1)
		}
	}
}

func (s *store) leaseIDs() []int64 { return slices.Sorted(maps.Keys(s.leases)) }
