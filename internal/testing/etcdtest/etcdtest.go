// Package etcdtest gives a test an etcd of its own.
package etcdtest

import (
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/tool/etcdembed"
)

// Start runs an etcd until the test ends, and returns the configuration of a silent client.
func Start(t testing.TB) clientv3.Config {
	t.Helper()
	server, err := etcdembed.Start(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return clientv3.Config{Endpoints: []string{server.Endpoint()}, Logger: zap.NewNop()}
}
