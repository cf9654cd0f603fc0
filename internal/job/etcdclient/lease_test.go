package etcdclient

import (
	"context"
	"io"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/goleak"

	"github.com/muster-ft/muster/internal/testing/etcdtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A door is one more endpoint of an etcd. Once frozen it swallows what clients send.
type door struct {
	endpoint string
	frozen   atomic.Bool
}

func openDoor(t *testing.T, etcd string) *door {
	path := filepath.Join(t.TempDir(), "s")
	listener, err := net.Listen("unix", path)
	must(t, err)
	d := &door{endpoint: "unix://" + path}
	var relays sync.WaitGroup
	t.Cleanup(func() { _ = listener.Close(); relays.Wait() })
	relays.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			relays.Go(func() { d.relay(client, etcd) })
		}
	})
	return d
}

func (d *door) relay(client net.Conn, etcd string) {
	defer func() { _ = client.Close() }()
	server, err := net.Dial("unix", strings.TrimPrefix(etcd, "unix://"))
	if err != nil {
		return
	}
	var replies sync.WaitGroup
	replies.Go(func() { _, _ = io.Copy(client, server) })
	for buffer := make([]byte, 4096); err == nil; {
		var n int
		if n, err = client.Read(buffer); !d.frozen.Load() {
			_, _ = server.Write(buffer[:n])
		}
	}
	_ = server.Close()
	replies.Wait()
}

// Either endpoint may have the stream, so each is frozen in turn.
func TestRenewalsLeaveAFrozenEndpoint(t *testing.T) {
	for frozen := range 2 {
		cfg := etcdtest.Start(t)
		doors := []*door{openDoor(t, cfg.Endpoints[0]), openDoor(t, cfg.Endpoints[0])}
		cfg.Endpoints = []string{doors[0].endpoint, doors[1].endpoint}
		client, err := Connect(t.Context(), cfg, Access{First: func(ctx context.Context, c *clientv3.Client) error {
			_, err := c.Get(ctx, "key")
			return err
		}})
		must(t, err)
		t.Cleanup(func() { _ = client.Close() })
		lease, err := client.Grant(t.Context(), 600)
		must(t, err)
		renewer := &Renewer{Client: client}
		must(t, renewer.Renew(t.Context(), lease.ID, time.Minute))
		doors[frozen].frozen.Store(true)
		for attempts := 1; renewer.Renew(t.Context(), lease.ID, 200*time.Millisecond) != nil; attempts++ {
			if attempts == 100 {
				t.Fatal("no renewal has gone to the endpoint that answers")
			}
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
