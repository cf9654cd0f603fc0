package etcd

import (
	"context"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"

	"github.com/muster-ft/muster/internal/testing/simulator/sched"
)

// client is one process's connection. The interfaces that its parts embed are nil, so a call that is not simulated panics.
type client struct {
	server  *Server
	process *sched.Process
	watches []*watch
}

// New is clientv3.New.
func New(clientv3.Config) (*clientv3.Client, error) {
	c := &client{server: server, process: sched.Self()}
	server.clients = append(server.clients, c)
	outer := clientv3.NewCtxClient(context.Background())
	outer.KV, outer.Lease, outer.Watcher = clientv3.NewKVFromKVClient(keyClient{client: c}, outer), leases{client: c}, watcher{client: c}
	return outer, nil
}

// NewKVClient is etcdserverpb's.
func NewKVClient(grpc.ClientConnInterface) pb.KVClient {
	return keyClient{client: &client{server: server, process: sched.Self()}}
}

// RetryLeaseClient is clientv3's.
func RetryLeaseClient(outer *clientv3.Client) pb.LeaseClient {
	return leaseClient{client: outer.Lease.(leases).client}
}

func (c *client) connected() bool { return c.server.outages == 0 && c.server.cuts[c.process.Host] == 0 }

func (c *client) delay() time.Duration {
	return sched.Between(50*time.Microsecond, c.server.Slowest(c.process.Host))
}

// review follows a change of the connection. A watch either waits for it to return, or ends.
func (c *client) review() {
	c.process.Stir()
	for _, w := range slices.Clone(c.watches) {
		if !c.connected() && sched.OneIn(2) {
			w.close()
		} else {
			w.catchUp()
		}
	}
}

type keyClient struct {
	pb.KVClient
	*client
}

func (c keyClient) Range(ctx context.Context, r *pb.RangeRequest, _ ...grpc.CallOption) (*pb.RangeResponse, error) {
	return call(ctx, c.client, func() (*pb.RangeResponse, error) { return exchanged(c.server, r, c.server.get(r)), nil })
}

func (c keyClient) Txn(ctx context.Context, r *pb.TxnRequest, _ ...grpc.CallOption) (*pb.TxnResponse, error) {
	return call(ctx, c.client, func() (*pb.TxnResponse, error) {
		reply, err := c.server.commit(r)
		return exchanged(c.server, r, reply), err
	})
}

type leases struct {
	clientv3.Lease
	*client
}

func (c leases) Grant(ctx context.Context, ttl int64) (*clientv3.LeaseGrantResponse, error) {
	reply, err := call(ctx, c.client, func() (*pb.LeaseGrantResponse, error) {
		request := &pb.LeaseGrantRequest{TTL: ttl}
		reply, err := c.server.grant(request)
		return exchanged(c.server, request, reply), err
	})
	if err != nil {
		return nil, err
	}
	return &clientv3.LeaseGrantResponse{ResponseHeader: reply.Header, ID: clientv3.LeaseID(reply.ID), TTL: reply.TTL}, nil
}

func (c leases) Revoke(ctx context.Context, id clientv3.LeaseID) (*clientv3.LeaseRevokeResponse, error) {
	reply, err := call(ctx, c.client, func() (*pb.LeaseRevokeResponse, error) {
		reply, err := c.server.revoke(int64(id))
		return exchanged(c.server, &pb.LeaseRevokeRequest{ID: int64(id)}, reply), err
	})
	return (*clientv3.LeaseRevokeResponse)(reply), rpctypes.Error(err)
}

func (c leases) KeepAliveOnce(ctx context.Context, id clientv3.LeaseID) (*clientv3.LeaseKeepAliveResponse, error) {
	ttl, err := c.renew(ctx, int64(id))
	if err == nil && ttl == 0 {
		err = rpctypes.ErrLeaseNotFound
	}
	return &clientv3.LeaseKeepAliveResponse{ID: id, TTL: ttl}, err
}

func (leases) Close() error { return nil }

func (c *client) renew(ctx context.Context, id int64) (ttl int64, err error) {
	return call(ctx, c, func() (int64, error) {
		c.server.load.Renewals++
		return c.server.renew(id, 0), nil
	})
}

type leaseClient struct {
	pb.LeaseClient
	*client
}

func (c leaseClient) LeaseKeepAlive(ctx context.Context, _ ...grpc.CallOption) (pb.Lease_LeaseKeepAliveClient, error) {
	return &renewals{client: c.client, ctx: ctx}, nil
}

// renewals is a stream on which each Send is followed by a Recv.
type renewals struct {
	grpc.ClientStream
	*client
	ctx context.Context
	id  int64
}

func (r *renewals) Send(request *pb.LeaseKeepAliveRequest) error {
	r.id = request.ID
	return nil
}

func (r *renewals) Recv() (*pb.LeaseKeepAliveResponse, error) {
	ttl, err := r.renew(r.ctx, r.id)
	return &pb.LeaseKeepAliveResponse{ID: r.id, TTL: ttl}, err
}
