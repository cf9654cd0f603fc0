package etcdclient

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
)

// loginTimeout is long because all ranks log in at once, and etcd hashes each password slowly.
const loginTimeout = time.Minute

// logIn opens a client that has a password, and may read key. ctx bounds only this call.
func logIn(ctx context.Context, cfg clientv3.Config, key string) (client *clientv3.Client, err error) {
	// etcd's own interceptor logs in again for every stream: each watch, and each attempt to renew after a failure.
	// A read is far cheaper, and gets a new token only if the old one has lapsed.
	refresh := func(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string,
		open grpc.Streamer, options ...grpc.CallOption,
	) (grpc.ClientStream, error) {
		// The stream reports any error for itself.
		_, _ = client.Get(ctx, key, clientv3.WithSerializable(), clientv3.WithCountOnly())
		return open(ctx, desc, conn, method, options...)
	}
	cfg.DialOptions = slices.Concat([]grpc.DialOption{
		grpc.WithStreamInterceptor(refresh), grpc.WithChainUnaryInterceptor(new(logins).intercept),
	}, cfg.DialOptions)
	cfg.DialTimeout = max(cfg.DialTimeout, loginTimeout)

	lifetime, abandon := context.WithCancel(cmp.Or(cfg.Context, context.Background()))
	stop := context.AfterFunc(ctx, abandon)
	cfg.Context = lifetime
	client, err = clientv3.New(cfg)
	if !stop() {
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

// logins lets a client have one login under way, which outlives the call that needed it. etcd hashes a
// password to the end even if the caller has given up, so logins under short deadlines would only pile up.
type logins struct {
	mu     sync.Mutex
	latest *login
}

type login struct {
	done  chan struct{}
	reply etcdserverpb.AuthenticateResponse
	err   error
	// takenAt is when a caller first had the result. The lock of logins guards it.
	takenAt time.Time
}

// loginEcho is how long a token also serves the calls that were sent with the one before.
const loginEcho = time.Second

func (l *logins) intercept(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn,
	invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	result, isLogin := reply.(*etcdserverpb.AuthenticateResponse)
	if !isLogin {
		return invoke(ctx, method, request, reply, conn, options...)
	}
	shared := l.join(func(into *etcdserverpb.AuthenticateResponse) error {
		// Closing the client ends this too. The caller's options are left out, since they point into its memory.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), loginTimeout)
		defer cancel()
		return invoke(ctx, method, request, into, conn, grpc.WaitForReady(true))
	})
	select {
	case <-ctx.Done():
		return status.FromContextError(ctx.Err()).Err()
	case <-shared.done:
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if shared.takenAt.IsZero() {
		shared.takenAt = time.Now()
	}
	result.Header, result.Token = shared.reply.Header, shared.reply.Token
	return shared.err
}

// join returns the login that is under way or still fresh, or else starts one.
func (l *logins) join(call func(*etcdserverpb.AuthenticateResponse) error) *login {
	l.mu.Lock()
	defer l.mu.Unlock()
	if last := l.latest; last != nil && (last.takenAt.IsZero() || last.err == nil && time.Since(last.takenAt) < loginEcho) {
		return last
	}
	next := &login{done: make(chan struct{})}
	l.latest = next
	go func() {
		defer close(next.done)
		next.err = call(&next.reply)
	}()
	return next
}
