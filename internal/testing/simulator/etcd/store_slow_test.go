//go:build slow

package etcd

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/muster-ft/muster/internal/testing/etcdtest"
)

// drawer makes transactions of the kinds that the roster does. etcd refuses one that writes a key twice.
type drawer struct {
	*rand.Rand
	revision int64
	written  map[byte]bool // by directory
}

func (d *drawer) span() (key, end []byte) {
	dir := byte('a' + d.IntN(4))
	if d.IntN(3) == 0 {
		return []byte{dir}, []byte{dir + 1}
	}
	return []byte{dir, byte('0' + d.IntN(3))}, nil
}

func (d *drawer) value() []byte { return []byte{byte('x' + d.IntN(2))} }

func (d *drawer) compare() *pb.Compare {
	c := &pb.Compare{Result: pb.Compare_CompareResult(d.IntN(4))}
	c.Key, c.RangeEnd = d.span()
	switch revision := int64(d.IntN(2)) * (d.revision - d.Int64N(8)); d.IntN(3) {
	case 0:
		c.Target, c.TargetUnion = pb.Compare_VALUE, &pb.Compare_Value{Value: d.value()}
	case 1:
		c.Target, c.TargetUnion = pb.Compare_CREATE, &pb.Compare_CreateRevision{CreateRevision: revision}
	default:
		c.Target, c.TargetUnion = pb.Compare_MOD, &pb.Compare_ModRevision{ModRevision: revision}
	}
	return c
}

func (d *drawer) op(depth int) *pb.RequestOp {
	key, end := d.span()
	kind := d.IntN(6)
	if kind == 0 && depth > 0 {
		return &pb.RequestOp{Request: &pb.RequestOp_RequestTxn{RequestTxn: d.txn(depth - 1)}}
	}
	if kind < 3 || d.written[key[0]] {
		get := &pb.RangeRequest{Key: key, RangeEnd: end, Limit: d.Int64N(3), KeysOnly: d.IntN(4) == 0, CountOnly: d.IntN(4) == 0}
		return &pb.RequestOp{Request: &pb.RequestOp_RequestRange{RequestRange: get}}
	}
	if d.written[key[0]] = true; kind == 3 {
		return &pb.RequestOp{Request: &pb.RequestOp_RequestDeleteRange{RequestDeleteRange: &pb.DeleteRangeRequest{Key: key, RangeEnd: end}}}
	}
	return &pb.RequestOp{Request: &pb.RequestOp_RequestPut{RequestPut: &pb.PutRequest{Key: key, Value: d.value()}}}
}

func (d *drawer) txn(depth int) *pb.TxnRequest {
	txn := &pb.TxnRequest{}
	for range d.IntN(3) {
		txn.Compare = append(txn.Compare, d.compare())
	}
	for range d.IntN(4) {
		txn.Success, txn.Failure = append(txn.Success, d.op(depth)), append(txn.Failure, d.op(depth))
	}
	return txn
}

func describe(reply *pb.TxnResponse) string {
	parts := []string{fmt.Sprint(reply.GetSucceeded())}
	for _, response := range reply.GetResponses() {
		parts = append(parts, describe(response.GetResponseTxn()),
			fmt.Sprint(response.GetResponseDeleteRange().GetDeleted(), response.GetResponseRange().GetCount()))
		for _, kv := range response.GetResponseRange().GetKvs() {
			parts = append(parts, fmt.Sprintf("%s=%s@%d,%d", kv.Key, kv.Value, kv.CreateRevision, kv.ModRevision))
		}
	}
	return "(" + strings.Join(parts, " ") + ")"
}

func TestSlowTheStoreAnswersAsEtcdDoes(t *testing.T) {
	client, err := clientv3.New(etcdtest.Start(t))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = client.Close() }()
	simulated, real := newStore(), clientv3.RetryKVClient(client)
	for seed := range uint64(2000) {
		txn := (&drawer{rand.New(rand.NewPCG(seed, 0)), simulated.revision, map[byte]bool{}}).txn(2)
		want, err := real.Txn(t.Context(), txn)
		got, simulatedErr := simulated.commit(txn)
		if err != nil || simulatedErr != nil {
			t.Fatalf("seed %d: %v, and simulated %v", seed, err, simulatedErr)
		}
		if describe(got) != describe(want) || got.Header.Revision != want.Header.Revision {
			t.Fatalf("seed %d: %v\ngave %s at %d\nwant %s at %d", seed, txn, describe(got), got.Header.Revision, describe(want), want.Header.Revision)
		}
	}
}
