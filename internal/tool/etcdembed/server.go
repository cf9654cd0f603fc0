// Package etcdembed runs a private, single-node etcd inside the calling process.
// Only the command, the launcher and tests may import it.
package etcdembed

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3rpc"
	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/raft/v3/raftpb"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"
)

const (
	// Every tick takes a core from the ranks. The shortest lease is one and a half elections.
	tickMillis     = 100
	electionMillis = 5 * tickMillis
	// The log stays in memory until a snapshot, and no follower needs to catch up from it.
	snapshotEvery, entriesKept = 256, 16

	readyTimeout  = 30 * time.Second
	socketName    = "sock"
	maxSocketPath = 100
)

// plainPath matches the paths that survive inside a URL and a comma-separated list.
var plainPath = regexp.MustCompile(`^[\w./-]+$`)

// allowPings takes them at any pace: a server that was starved reads several at once, and must not hang up for that.
var allowPings = grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Nanosecond})

// awaitCalls keeps Close from taking the store from under a read, which would panic.
var awaitCalls = grpc.WaitForHandlers(true)

// shrink stops etcd from preallocating 128 MB of disk, and mapping 10 GiB, for a job that writes a few
// kilobytes. Both grow as they must.
var shrink = sync.OnceFunc(func() { wal.SegmentSizeBytes, backend.InitialMmapSize = 1<<20, 64<<20 })

// Server is a private etcd. It keeps nothing across a restart.
type Server struct {
	home      *os.File
	socket    string
	listener  net.Listener
	etcd      *embed.Etcd
	rpc       *grpc.Server
	serving   sync.WaitGroup
	closeOnce sync.Once
}

// Start is Listen, Boot and Serve, with etcd's metrics.
func Start(dir string) (*Server, error) {
	s, err := Listen(dir)
	if err != nil {
		return nil, err
	}
	if err := s.Boot(); err != nil {
		s.Close()
		return nil, err
	}
	s.serve(v3rpc.Server(s.etcd.Server, nil, nil, allowPings, awaitCalls))
	return s, nil
}

// Listen opens one Unix socket, and no TCP port, in a new subdirectory of dir that only this user can
// enter. Clients that connect wait until Serve.
func Listen(dir string) (*Server, error) {
	home, err := makeHome(dir)
	if err != nil {
		return nil, fmt.Errorf("start embedded etcd: %w", err)
	}
	s := &Server{home: home, socket: SocketPath(home, socketName)}
	if runtime.GOOS != "linux" && filepath.Dir(s.socket) != home.Name() {
		err = fmt.Errorf("%s is too long or unusual a path for a socket; set TMPDIR=/tmp", home.Name())
	} else {
		s.listener, err = net.Listen("unix", s.socket)
	}
	if err != nil {
		s.Close()
		return nil, fmt.Errorf("start embedded etcd: %w", err)
	}
	return s, nil
}

// Boot runs etcd, and returns once it takes requests from Client.
func (s *Server) Boot() error {
	if err := s.boot(); err != nil {
		return fmt.Errorf("start embedded etcd: %w", err)
	}
	return nil
}

// Client returns a client that calls the booted server directly. Close it before the server.
func (s *Server) Client() *clientv3.Client { return v3client.New(s.etcd.Server) }

// Serve lets in the clients of the socket. It leaves out etcd's metrics of every method, which would hold up the
// ranks while they were set up.
func (s *Server) Serve() {
	etcd := s.etcd.Server
	rpc := grpc.NewServer(allowPings, awaitCalls, grpc.MaxRecvMsgSize(int(etcd.Cfg.MaxRequestBytesWithOverhead())))
	etcdserverpb.RegisterKVServer(rpc, v3rpc.NewQuotaKVServer(etcd))
	etcdserverpb.RegisterWatchServer(rpc, v3rpc.NewWatchServer(etcd))
	etcdserverpb.RegisterLeaseServer(rpc, v3rpc.NewQuotaLeaseServer(etcd))
	etcdserverpb.RegisterClusterServer(rpc, v3rpc.NewClusterServer(etcd))
	etcdserverpb.RegisterAuthServer(rpc, v3rpc.NewAuthServer(etcd))
	etcdserverpb.RegisterMaintenanceServer(rpc, maintenance{v3rpc.NewMaintenanceServer(etcd, nil), etcd})
	s.serve(rpc)
}

// maintenance replaces etcd's Defragment, which needs a health notifier that only etcd can make.
type maintenance struct {
	etcdserverpb.MaintenanceServer
	etcd *etcdserver.EtcdServer
}

func (m maintenance) Defragment(context.Context, *etcdserverpb.DefragmentRequest) (*etcdserverpb.DefragmentResponse, error) {
	return &etcdserverpb.DefragmentResponse{}, m.etcd.Defragment()
}

func (s *Server) serve(rpc *grpc.Server) {
	s.rpc = rpc
	s.serving.Go(func() { _ = rpc.Serve(s.listener) }) // it ends with Close
}

// Endpoint is the address for clients.
func (s *Server) Endpoint() string { return "unix://" + s.socket }

// Close stops the server and removes its files.
func (s *Server) Close() {
	s.closeOnce.Do(func() {
		if s.rpc != nil {
			s.rpc.Stop()
			s.serving.Wait()
		}
		if s.listener != nil {
			_ = s.listener.Close()
		}
		if s.etcd != nil {
			s.etcd.Close()
		}
		_ = s.home.Close()
		_ = os.RemoveAll(s.home.Name())
	})
}

func makeHome(dir string) (*os.File, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	path, err := os.MkdirTemp(dir, "etcd")
	if err != nil {
		return nil, err
	}
	home, err := os.Open(path)
	if err != nil {
		_ = os.Remove(path)
	}
	return home, err
}

// SocketPath gives the address of a socket in home. It reaches home through its open descriptor when its own name will not do.
func SocketPath(home *os.File, name string) string {
	path := filepath.Join(home.Name(), name)
	if len(path) <= maxSocketPath && plainPath.MatchString(path) {
		return path
	}
	return fmt.Sprintf("/proc/%d/fd/%d/%s", os.Getpid(), home.Fd(), name)
}

func (s *Server) boot() (err error) {
	defer func() {
		if trouble := recover(); trouble != nil { // how etcd says that it could not make or map a file
			err = fmt.Errorf("%v", trouble)
		}
	}()
	shrink()
	etcd, err := embed.StartEtcd(s.config())
	if err != nil {
		return err
	}
	s.etcd = etcd
	ctx, cancel := context.WithTimeout(context.Background(), readyTimeout)
	defer cancel()
	self := uint64(etcd.Server.MemberID())
	for {
		// The message that hands over a leadership starts the election now. It is ignored until the
		// member has applied its own addition, and if it is lost the election comes in its own time.
		_ = etcd.Server.Process(ctx, &raftpb.Message{Type: raftpb.MsgTimeoutNow.Enum(), From: &self, To: &self})
		select {
		case <-etcd.Server.ReadyNotify():
			return nil
		case err := <-etcd.Err():
			return err
		case <-ctx.Done():
			return errors.New("it elected no leader")
		case <-time.After(time.Millisecond):
		}
	}
}

func (s *Server) config() *embed.Config {
	cfg := embed.NewConfig()
	cfg.Dir = filepath.Join(s.home.Name(), "data")
	cfg.ListenClientUrls, cfg.ListenPeerUrls = nil, nil
	cfg.AdvertiseClientUrls = []url.URL{{Scheme: "unix", Path: s.socket}}
	// A member must advertise a peer address, though a lone one never dials it.
	cfg.AdvertisePeerUrls = []url.URL{{Scheme: "http", Host: "127.0.0.1:0"}}
	cfg.InitialCluster = cfg.InitialClusterFromName(cfg.Name)
	cfg.TickMs, cfg.ElectionMs = tickMillis, electionMillis
	cfg.SnapshotCount, cfg.SnapshotCatchUpEntries = snapshotEvery, entriesKept
	cfg.AutoCompactionMode, cfg.AutoCompactionRetention = embed.CompactorModePeriodic, "1m"
	cfg.UnsafeNoFsync = true
	cfg.EnableGRPCGateway = false
	cfg.ZapLoggerBuilder = embed.NewZapLoggerBuilder(lastWords())
	return cfg
}

// lastWords logs only what etcd says as it ends the process, such as that its disk is full.
func lastWords() *zap.Logger {
	encoder := zapcore.NewConsoleEncoder(zapcore.EncoderConfig{NameKey: "name", MessageKey: "message", ConsoleSeparator: ": "})
	return zap.New(zapcore.NewCore(encoder, os.Stderr, zap.PanicLevel)).Named("muster: the private etcd in TMPDIR")
}
