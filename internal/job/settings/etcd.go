package settings

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// EtcdConfig returns the client configuration for a list of endpoints, with the TLS and the login that
// etcdctl's variables give. A plain Unix socket, such as the launcher's own etcd has, takes neither.
func EtcdConfig(endpoints string) (cfg clientv3.Config, err error) {
	if cfg.Endpoints, err = parseEndpoints(endpoints); err != nil {
		return clientv3.Config{}, err
	}
	if strings.HasPrefix(cfg.Endpoints[0], "unix:") {
		return cfg, nil
	}
	if cfg.Username, cfg.Password, err = etcdLogin(); err != nil {
		return clientv3.Config{}, err
	}
	if slices.ContainsFunc(cfg.Endpoints, hasScheme("http")) {
		return cfg, nil
	}
	if cfg.TLS, err = etcdTLS(); err != nil {
		return clientv3.Config{}, err
	}
	if cfg.TLS == nil && slices.ContainsFunc(cfg.Endpoints, hasScheme("https")) {
		cfg.TLS = &tls.Config{}
	}
	return cfg, nil
}

func hasScheme(scheme string) func(endpoint string) bool {
	return func(endpoint string) bool { return strings.HasPrefix(endpoint, scheme+"://") }
}

func etcdLogin() (user, password string, err error) {
	// A password may end in a space, but a line's end comes from the file that held it.
	read := func(name string) string { return strings.TrimRight(os.Getenv(name), "\r\n") }
	user, password = read("ETCDCTL_USER"), read("ETCDCTL_PASSWORD")
	if password == "" {
		if bare := Unquote(user); bare != strings.TrimSpace(user) {
			user = bare
		}
		user, password, _ = strings.Cut(user, ":")
	}
	switch user = Unquote(user); {
	case user != "" && password == "":
		return "", "", errors.New("ETCDCTL_USER has no password: set ETCDCTL_PASSWORD, or write NAME:PASSWORD")
	case user == "" && password != "":
		return "", "", errors.New("there is a password, but ETCDCTL_USER names nobody")
	}
	return user, password, nil
}

func etcdTLS() (*tls.Config, error) {
	const name = "ETCDCTL_INSECURE_SKIP_TLS_VERIFY"
	unverified, err := ParseSwitch(cmp.Or(Variable(name), "0"))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	cfg, err := loadTLS("ETCDCTL_")
	if err == nil && unverified {
		cfg = cmp.Or(cfg, &tls.Config{})
		cfg.InsecureSkipVerify = true
	}
	return cfg, err
}

func parseEndpoints(text string) (endpoints []string, err error) {
	// This comes before any error that quotes a part of the text.
	if strings.Contains(text, "@") && !strings.HasPrefix(text, "unix:") && !strings.HasPrefix(text, "unixs:") {
		return nil, errors.New("an endpoint cannot hold a login: use ETCDCTL_USER and ETCDCTL_PASSWORD")
	}
	for _, item := range splitEndpoints(text) {
		if item = Unquote(item); item == "" {
			continue
		}
		endpoint, err := parseEndpoint(item)
		if err != nil {
			return nil, err
		}
		endpoints = append(endpoints, endpoint)
	}
	switch {
	case endpoints == nil:
		return nil, errors.New("no etcd endpoint is named")
	case slices.ContainsFunc(endpoints, hasScheme("http")) && slices.ContainsFunc(endpoints, hasScheme("https")):
		return nil, errors.New("the endpoints mix http and https, and one client cannot use both")
	}
	return endpoints, nil
}

// splitEndpoints splits at commas, line ends and semicolons, except those that a socket's path may have.
func splitEndpoints(text string) []string {
	paths := strings.Contains(text, "unix:") || strings.Contains(text, "unixs:")
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == '\n' || r == ';' && !paths })
}

func parseEndpoint(item string) (string, error) {
	if kind, path, _ := strings.Cut(item, ":"); (kind == "unix" || kind == "unixs") && strings.Trim(path, "/") != "" {
		return item, nil
	}
	bad := fmt.Errorf("%q is not an endpoint such as host:2379 or http://[::1]:2379", item)
	scheme := ""
	if !strings.Contains(item, "://") {
		scheme = "http://"
	}
	u, err := url.Parse(scheme + item)
	if err != nil || u.Hostname() == "" || u.User != nil || u.Scheme != "http" && u.Scheme != "https" {
		return "", bad
	}
	bareIPv6 := strings.Contains(u.Hostname(), ":") && !strings.HasPrefix(u.Host, "[")
	if bareIPv6 || strings.HasSuffix(u.Host, ":") || u.RequestURI() != "/" {
		return "", bad
	}
	port := u.Port()
	if port == "" {
		port = "2379"
	}
	if n, err := strconv.Atoi(port); err != nil || n < 1 || n > math.MaxUint16 {
		return "", bad
	}
	if scheme != "" {
		return net.JoinHostPort(u.Hostname(), port), nil
	}
	return u.Scheme + "://" + net.JoinHostPort(u.Hostname(), port), nil
}
