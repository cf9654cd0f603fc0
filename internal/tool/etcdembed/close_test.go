package etcdembed

import (
	"context"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
)

// A read that outlived the store would panic, and take the launcher with it.
func TestCloseOutlastsTheReadsInFlight(t *testing.T) {
	server, err := Listen(t.TempDir())
	must(t, err)
	defer server.Close()
	must(t, server.Boot())
	server.Serve()
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{server.Endpoint()}, Logger: zap.NewNop()})
	must(t, err)
	defer func() { _ = client.Close() }()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, err = client.Put(ctx, "key", "value")
	must(t, err)
	read := func() error {
		_, err := client.Txn(ctx).If(clientv3.Compare(clientv3.Value("key"), "=", "value")).Then(clientv3.OpGet("key", clientv3.WithSerializable())).Commit()
		return err
	}

	var begun, readers sync.WaitGroup
	for range 256 {
		begun.Add(1)
		readers.Go(func() {
			err := read()
			if begun.Done(); err != nil {
				t.Error(err)
			}
			for err == nil {
				err = read()
			}
		})
	}
	begun.Wait()
	server.Close()
	cancel()
	readers.Wait()
}
