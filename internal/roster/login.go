package roster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
)

// loginTimeout is long because all ranks log in at once, and etcd hashes each password slowly.
const loginTimeout = time.Minute

// logIn opens a client that has a password. ctx bounds only this call.
func logIn(ctx context.Context, cfg clientv3.Config, job string) (client *clientv3.Client, err error) {
	// etcd's own interceptor logs in again for every stream: each watch, and each attempt to renew after a failure.
	// A read is far cheaper, and gets a new token only if the old one has lapsed.
	refresh := func(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string,
		open grpc.Streamer, options ...grpc.CallOption,
	) (grpc.ClientStream, error) {
		// The stream reports any error for itself.
		_, _ = client.Get(ctx, jobPrefix(job)+recordName, clientv3.WithSerializable(), clientv3.WithCountOnly())
		return open(ctx, desc, conn, method, options...)
	}
	cfg.DialOptions = slices.Concat([]grpc.DialOption{grpc.WithStreamInterceptor(refresh)}, cfg.DialOptions)
	cfg.DialTimeout = max(cfg.DialTimeout, loginTimeout)

	lifetime, abandon := context.WithCancel(cmp.Or(cfg.Context, context.Background()))
	detach := context.AfterFunc(ctx, abandon)
	cfg.Context = lifetime
	client, err = clientv3.New(cfg)
	if !detach() {
		if err == nil {
			_ = client.Close()
		}
		err = ctx.Err()
	}
	if err != nil {
		return nil, fmt.Errorf("logging in: %w", err)
	}
	return client, nil
}
