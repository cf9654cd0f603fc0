package clusters

import (
	"net/url"
	"sync/atomic"
	"testing"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	"google.golang.org/grpc"

	"github.com/muster-ft/muster/internal/testing/certtest"
)

const (
	user     = "ranks"
	password = "correct horse:battery"
)

// site is an etcd on loopback that wants a client's certificate and a login. The login is limited to one prefix.
type site struct {
	endpoint  string
	authority *certtest.Authority
	holder    certtest.Identity
	root      *clientv3.Client
	log       *observer.ObservedLogs
	renewals  atomic.Int64
}

func newSite(t *testing.T, prefix string) *site {
	s := &site{authority: certtest.NewAuthority()}
	s.holder = s.authority.Issue(t)
	cfg := embed.NewConfig()
	cfg.Dir, cfg.UnsafeNoFsync, cfg.EnableGRPCGateway = t.TempDir(), true, false
	cfg.ListenClientUrls = []url.URL{{Scheme: "https", Host: "127.0.0.1:0"}}
	cfg.AdvertiseClientUrls, cfg.ListenPeerUrls = cfg.ListenClientUrls, nil
	cfg.AdvertisePeerUrls = []url.URL{{Scheme: "http", Host: "127.0.0.1:0"}}
	cfg.InitialCluster = cfg.InitialClusterFromName(cfg.Name)
	cfg.TickMs, cfg.ElectionMs, cfg.BcryptCost = 20, 100, 4
	cfg.ClientTLSInfo.CertFile, cfg.ClientTLSInfo.KeyFile = s.holder.Cert, s.holder.Key
	cfg.ClientTLSInfo.TrustedCAFile, cfg.ClientTLSInfo.ClientCertAuth = s.holder.CACert, true
	core, log := observer.New(zap.DebugLevel)
	cfg.ZapLoggerBuilder, s.log = embed.NewZapLoggerBuilder(zap.New(core)), log
	cfg.GRPCAdditionalServerOptions = []grpc.ServerOption{grpc.ChainStreamInterceptor(s.countRenewals)}
	server := must(embed.StartEtcd(cfg))(t)
	t.Cleanup(server.Close)
	await(t, "etcd", func() bool { return closed(server.Server.ReadyNotify()) })
	s.endpoint = "https://" + server.Clients[0].Addr().String()

	connect := func() *clientv3.Client {
		client := must(clientv3.New(clientv3.Config{
			Endpoints: []string{s.endpoint}, TLS: s.holder.Config(), Username: "root", Password: "root's own", Logger: zap.NewNop(),
		}))(t)
		t.Cleanup(func() { _ = client.Close() })
		return client
	}
	s.root = connect()
	ctx, readWrite := t.Context(), clientv3.PermissionType(clientv3.PermReadWrite)
	must(s.root.UserAdd(ctx, "root", "root's own"))(t)
	must(s.root.UserGrantRole(ctx, "root", "root"))(t)
	must(s.root.RoleAdd(ctx, "muster"))(t)
	must(s.root.RoleGrantPermission(ctx, "muster", prefix, clientv3.GetPrefixRangeEnd(prefix), readWrite))(t)
	must(s.root.UserAdd(ctx, user, password))(t)
	must(s.root.UserGrantRole(ctx, user, "muster"))(t)
	must(s.root.AuthEnable(ctx))(t)
	s.root = connect() // only now is there a token to get
	return s
}

func (s *site) countRenewals(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, serve grpc.StreamHandler) error {
	return serve(server, renewalCounter{stream, &s.renewals})
}

type renewalCounter struct {
	grpc.ServerStream
	count *atomic.Int64
}

func (c renewalCounter) SendMsg(message any) error {
	if _, renewed := message.(*etcdserverpb.LeaseKeepAliveResponse); renewed {
		c.count.Add(1)
	}
	return c.ServerStream.SendMsg(message)
}

// variables are all that a process needs to use this etcd, and then more.
func (s *site) variables(more ...string) []string {
	login := []string{"ETCDCTL_ENDPOINTS=" + s.endpoint, "ETCDCTL_USER=" + user, "ETCDCTL_PASSWORD=" + password}
	return append(append(s.holder.Variables("ETCDCTL_"), login...), more...)
}

// logins counts the passwords that etcd has checked and accepted.
func (s *site) logins() int { return s.log.FilterMessage("authenticated a user").Len() }

func (s *site) checkEmpty(t *testing.T) {
	t.Helper()
	for _, kv := range must(s.root.Get(t.Context(), "", clientv3.WithPrefix(), clientv3.WithKeysOnly()))(t).Kvs {
		t.Errorf("etcd still has %s", kv.Key)
	}
}
