package detector

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
	"google.golang.org/grpc"
)

// server is a member of an etcd that a test can stop, restore and stall.
type server struct {
	t   *testing.T
	cfg *embed.Config
	rpc atomic.Pointer[grpc.Server]
	*embed.Etcd
}

// moveToServers puts an etcd of n members in the place of the cluster's own.
func (c *cluster) moveToServers(n int, options ...grpc.ServerOption) []*server {
	t := c.t
	dir, err := os.MkdirTemp("", "etcd") // a test's own directory may be too long for a socket
	must(t, err)
	servers := make([]*server, n)
	var peers []string
	c.etcd.Endpoints = nil
	for i := range servers {
		cfg := embed.NewConfig()
		cfg.Name = fmt.Sprint("member", i)
		cfg.Dir, cfg.UnsafeNoFsync, cfg.EnableGRPCGateway = filepath.Join(dir, cfg.Name), true, false
		cfg.ListenClientUrls = []url.URL{{Scheme: "unix", Path: cfg.Dir + ".sock"}}
		probe, err := net.Listen("tcp", "127.0.0.1:0") // members must know each other's ports before they listen
		must(t, err)
		must(t, probe.Close())
		cfg.ListenPeerUrls = []url.URL{{Scheme: "http", Host: probe.Addr().String()}}
		cfg.AdvertiseClientUrls, cfg.AdvertisePeerUrls = cfg.ListenClientUrls, cfg.ListenPeerUrls
		if cfg.TickMs, cfg.ElectionMs = 100, 500; n > 1 {
			cfg.ElectionMs = 1000
		} else {
			cfg.ListenPeerUrls = nil
		}
		cfg.BcryptCost, cfg.GRPCAdditionalServerOptions = 4, append([]grpc.ServerOption{grpc.WaitForHandlers(true)}, options...)
		cfg.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
		servers[i] = &server{t: t, cfg: cfg}
		cfg.ServiceRegister = servers[i].rpc.Store
		peers = append(peers, cfg.Name+"="+cfg.AdvertisePeerUrls[0].String())
		c.etcd.Endpoints = append(c.etcd.Endpoints, cfg.ListenClientUrls[0].String())
	}
	t.Cleanup(func() {
		for _, m := range c.members {
			if m.Detector != nil {
				m.heal()
				m.Stop()
			}
		}
		_ = c.admin.Close()
		var stops sync.WaitGroup
		for _, s := range servers {
			stops.Go(s.stop)
		}
		stops.Wait()
		must(t, os.RemoveAll(dir))
	})
	for _, s := range servers {
		s.cfg.InitialCluster = strings.Join(peers, ",")
		s.start()
	}
	for _, s := range servers {
		<-s.Server.ReadyNotify()
	}
	c.administerThrough(servers[0])
	return servers
}

func (c *cluster) administerThrough(s *server) {
	cfg := c.etcd
	cfg.Endpoints = []string{s.endpoint()}
	must(c.t, c.admin.Close())
	var err error
	c.admin, err = clientv3.New(cfg)
	must(c.t, err)
}

func (s *server) endpoint() string { return s.cfg.ListenClientUrls[0].String() }

func (s *server) start() {
	var err error
	s.Etcd, err = embed.StartEtcd(s.cfg)
	must(s.t, err)
}

func (s *server) stop() {
	if s.Etcd != nil {
		// Close would wait seconds for the clients' streams to end. Calls end first, since one that outlives the store panics.
		if rpc := s.rpc.Swap(nil); rpc != nil {
			rpc.Stop()
		}
		s.Server.HardStop()
		s.Close()
		s.Etcd = nil
	}
}

// backUp copies a lone member's data, and returns the function that puts the copy in its place.
func (s *server) backUp() (restore func()) {
	backup := s.cfg.Dir + ".backup"
	s.stop()
	must(s.t, os.CopyFS(backup, os.DirFS(s.cfg.Dir)))
	s.start()
	return func() {
		s.stop()
		must(s.t, os.RemoveAll(s.cfg.Dir))
		must(s.t, os.Rename(backup, s.cfg.Dir))
		s.start()
	}
}

// stall keeps the member from applying anything, as a stuck disk does, until the test ends or resume is called.
func (s *server) stall() (resume func()) {
	tx := s.Server.Backend().BatchTx()
	tx.LockOutsideApply()
	resume = sync.OnceFunc(tx.Unlock)
	s.t.Cleanup(resume)
	return resume
}

// roles divides three members. On a busy machine they may be holding an election.
func roles(servers []*server) (leader *server, followers []*server) {
	var i int
	eventually(servers[0].t, "etcd has a leader", func() bool {
		i = slices.IndexFunc(servers, func(s *server) bool { return s.Server.Leader() == s.Server.MemberID() })
		return i >= 0
	})
	return servers[i], slices.Concat(servers[:i], servers[i+1:])
}

func (m *member) wantWarning(t *testing.T, text string) {
	t.Helper()
	eventually(t, fmt.Sprintf("member %d warns %q", m.self, text), func() bool {
		return strings.Contains(fmt.Sprint(m.logs.AllUntimed()), text)
	})
}

func (m *member) wantNoEnd(t *testing.T) {
	t.Helper()
	if _, endings := m.heard(); len(endings) > 0 {
		t.Fatalf("the job ended for member %d: %v", m.self, endings)
	}
}
