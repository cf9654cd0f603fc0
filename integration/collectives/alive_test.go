package collectives

import (
	"context"
	"errors"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	"google.golang.org/grpc"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/mpi/comm"
	"github.com/muster-ft/muster/internal/testing/ranktest"
	"github.com/muster-ft/muster/pml"
)

// cable is one rank's way to the launcher's etcd.
type cable struct {
	mu    sync.Mutex
	cut   bool
	conns []net.Conn
}

func (c *cable) option() ft.Option {
	endpoint := os.Getenv("MUSTER_ETCD")
	dial := func(context.Context, string) (net.Conn, error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.cut {
			return nil, errors.New("the cable is cut")
		}
		conn, err := net.Dial("unix", strings.TrimPrefix(endpoint, "unix://"))
		if err == nil {
			c.conns = append(c.conns, conn)
		}
		return conn, err
	}
	return ft.WithEtcd(clientv3.Config{Endpoints: []string{endpoint}, DialOptions: []grpc.DialOption{grpc.WithContextDialer(dial)}})
}

func (c *cable) setCut(cut bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.conns {
		_ = conn.Close()
	}
	c.cut, c.conns = cut, nil
}

func TestABusyRankWithoutEtcdIsNotConvicted(t *testing.T) {
	ranktest.Meanwhile(t, []string{"operator", "lock"}, func(t *testing.T, place string) {
		var etcd cable
		var engine *pml.Engine
		core, logs := observer.New(zap.InfoLevel)
		options := func(rank int) []ft.Option {
			if rank == 0 {
				return []ft.Option{ft.WithLogger(zap.New(core))}
			}
			return []ft.Option{etcd.option(), func(cfg *comm.Config) error {
				cfg.Hooks.Started = func(e *pml.Engine) { engine = e }
				return nil
			}}
		}
		ranktest.Run(t, ranktest.Spec{Ranks: 2, Options: options}, func(r *ranktest.Rank) {
			stay := func() {
				etcd.setCut(true)
				time.Sleep(9 * time.Second)
				r.AwaitNote("probed")
				etcd.setCut(false)
			}
			sum := 1
			r.Must(r.World.Barrier(r.Ctx))
			if r.Rank == 1 && place == "lock" {
				engine.Lock()
				stay()
				engine.Unlock()
			}
			r.Must(r.World.Reduce(r.Ctx, ft.Value(&sum), ft.Value(&sum), ft.NewOp(func(in, inout []int) {
				if inout[0] += in[0]; place == "operator" {
					stay()
				}
			}, true), 1))
			if r.Rank == 0 {
				r.Eventually("a probe", func() bool { return logs.FilterFieldKey("answered").Len() > 0 })
				r.Note("probed", "")
			}
			r.Must(r.World.Barrier(r.Ctx))
		})
	})
}
