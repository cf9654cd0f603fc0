package etcdclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// diagnose asks gRPC why it has no connection: the etcd client reports only that time ran out.
func diagnose(client *clientv3.Client, cfg clientv3.Config, key string) string {
	ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
	defer cancel()
	_, err := etcdserverpb.NewKVClient(client.ActiveConnection()).
		Range(ctx, &etcdserverpb.RangeRequest{Key: []byte(key)}, grpc.WaitForReady(false))
	if status.Code(err) != codes.Unavailable {
		return "no answer" + proxyAdvice(cfg.Endpoints)
	}
	message := status.Convert(err).Message()
	return message + cmp.Or(proxyAdvice(cfg.Endpoints), advice(message, cfg.TLS != nil))
}

// proxyAdvice names the proxy, without its login, that gRPC goes through. It takes https_proxy for every scheme.
func proxyAdvice(endpoints []string) string {
	for _, endpoint := range endpoints {
		if strings.HasPrefix(endpoint, "unix:") || strings.HasPrefix(endpoint, "unixs:") {
			continue
		}
		target := &url.URL{Scheme: "https", Host: strings.TrimPrefix(strings.TrimPrefix(endpoint, "http://"), "https://")}
		if proxy, _ := http.ProxyFromEnvironment(&http.Request{URL: target}); proxy != nil {
			return fmt.Sprintf("; the connection goes through the proxy %s, which https_proxy or HTTPS_PROXY names: "+
				"add %s to no_proxy to go direct", proxy.Host, target.Hostname())
		}
	}
	return ""
}

// advice goes by gRPC's words, which are all that it keeps of a connection's error.
func advice(message string, secure bool) string {
	has := func(words string) bool { return strings.Contains(message, words) }
	// A server that refuses a client hangs up, and the reset may overtake its reason.
	hungUp := has("server preface") || has("broken pipe") || has("connection reset")
	switch {
	case has("x509:"):
		return "; etcd's certificate is not trusted: check ETCDCTL_CACERT and the endpoint's name"
	case has("authentication handshake failed") && !has("remote error"):
		return "; if this etcd does not serve TLS, begin the endpoint with http://"
	case secure && (hungUp || has("remote error")):
		return "; etcd seems to refuse this client's certificate: check ETCDCTL_CERT and ETCDCTL_KEY"
	case hungUp:
		return "; if this etcd serves TLS, begin the endpoint with https:// and set ETCDCTL_CACERT"
	}
	return ""
}

// explainRefusal says what to change when etcd has answered, and said no.
func explainRefusal(err error, prefix string) error {
	switch {
	case errors.Is(err, rpctypes.ErrAuthFailed):
		return fmt.Errorf("%w: check ETCDCTL_USER and ETCDCTL_PASSWORD", err)
	case errors.Is(err, rpctypes.ErrUserEmpty):
		return fmt.Errorf("%w: it needs a login, so set ETCDCTL_USER and ETCDCTL_PASSWORD", err)
	case errors.Is(err, rpctypes.ErrPermissionDenied):
		return fmt.Errorf("%w: the login (ETCDCTL_USER) must be able to read and write the keys under %s", err, prefix)
	}
	return err
}
