package etcdembed

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestServesPrivatelyAndLeavesNothing(t *testing.T) {
	for name, subdirectory := range map[string]string{"plain": "d", "long": strings.Repeat("d", 200), "odd": "a b,c%#"} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), subdirectory)
			must(t, os.Mkdir(dir, 0o755))
			server, err := Start(dir)
			must(t, err)
			defer server.Close()

			home, err := server.home.Stat()
			must(t, err)
			if home.Mode().Perm() != 0o700 {
				t.Errorf("its directory has mode %v", home.Mode())
			}
			if len(server.etcd.Peers)+len(server.etcd.Clients) > 0 || server.listener.Addr().Network() != "unix" {
				t.Errorf("it listens on %v, %v and %v", server.listener.Addr(), server.etcd.Clients, server.etcd.Peers)
			}

			client, err := clientv3.NewFromURL(server.Endpoint())
			must(t, err)
			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
			defer cancel()
			lease, err := client.Grant(ctx, 1)
			must(t, err)
			if lease.TTL != 1 {
				t.Errorf("its shortest lease is %d s", lease.TTL)
			}
			must(t, client.Close())

			server.Close()
			if left, _ := os.ReadDir(dir); len(left) > 0 {
				t.Errorf("it left %v", left)
			}
		})
	}
}

func TestStartNamesAMissingDirectory(t *testing.T) {
	if _, err := Start(filepath.Join(t.TempDir(), "absent")); err == nil || !strings.Contains(err.Error(), "absent") {
		t.Fatalf("got %v", err)
	}
}

func TestALaunchersServerAnswersEtcdctl(t *testing.T) {
	server, err := Listen(t.TempDir())
	must(t, err)
	defer server.Close()
	must(t, server.Boot())
	server.Serve()
	client, err := clientv3.NewFromURL(server.Endpoint())
	must(t, err)
	defer func() { must(t, client.Close()) }()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()

	_, err = client.Status(ctx, server.Endpoint())
	must(t, err)
	_, err = client.Defragment(ctx, server.Endpoint())
	must(t, err)
	_, err = client.MemberList(ctx)
	must(t, err)
	_, err = client.AuthStatus(ctx)
	must(t, err)
}
