package clusters

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/muster-ft/muster/ft"
)

func TestOptionsCarryMessagesOfEverySizeOverTLS(t *testing.T) {
	t.Parallel()
	s := newSite(t, "/muster/")
	etcd := clientv3.Config{Endpoints: []string{s.endpoint}, TLS: s.holder.Config(), Username: user, Password: password}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	data := make([]byte, 16<<20)
	must(rand.Read(data))(t)
	run := func(rank int) error {
		job, err := ft.Init(ctx, ft.WithJob("options", rank, 2), ft.WithEtcd(etcd), ft.WithTLS(s.holder.Config()),
			ft.WithTransports("tcp"), ft.WithInterfaces("127.0.0.1"))
		if err != nil {
			return err
		}
		defer job.Leave(ctx)
		for size := 1; size <= len(data); size *= 8 {
			message := make([]byte, size)
			if rank == 0 {
				copy(message, data)
			}
			if err := job.World().Bcast(ctx, ft.Slice(message), 0); err != nil {
				return err
			}
			if !bytes.Equal(message, data[:size]) {
				return fmt.Errorf("a message of %d bytes was changed", size)
			}
		}
		return job.Close(ctx)
	}
	second := make(chan error)
	go func() { second <- run(1) }()
	check(t, errors.Join(run(0), <-second))

	if _, err := ft.Init(ctx, ft.WithTLS(nil)); !errors.Is(err, ft.ErrInvalid) {
		t.Errorf("no configuration gave %v", err)
	}
}
