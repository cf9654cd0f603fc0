package settings

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/base/fault"
)

// fromEnvironment fills s from an environment that has only these NAME=VALUE settings.
func fromEnvironment(t *testing.T, s Settings, entries ...string) (Settings, error) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); name != "TMPDIR" {
			t.Setenv(name, "")
		}
	}
	for _, entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
	err := s.FillFromEnvironment()
	return s, err
}

func summary(s Settings) string {
	return fmt.Sprint(s.Identity, s.Etcd.Endpoints, s.LeaseTTL, s.Transports, s.Interfaces, len(s.Protocols), s.Logger.Level())
}

func TestABuildWithoutVerbsSaysHowToGetThem(t *testing.T) {
	names, err := ParseTransports("verbs,tcp")
	if built := slices.Contains(Transports(), "verbs"); built != (len(names) == 2) || !built && !strings.Contains(err.Error(), "-tags verbs") {
		t.Errorf("built %v: got %v, %v", built, names, err)
	}
}

func TestVariablesFillWhatOptionsLeave(t *testing.T) {
	pair := []string{"MUSTER_JOB=j", "MUSTER_RANK= 1 ", "MUSTER_SIZE=2", "ETCDCTL_ENDPOINTS=fallback"}
	all := append(slices.Clone(pair), "MUSTER_ETCD=a:1, b", "MUSTER_LEASE_TTL=5", "MUSTER_TRANSPORTS=TCP, shm,tcp",
		"MUSTER_INTERFACES=lo 10.0.0.0/8", "MUSTER_PROTOCOLS=copy", "MUSTER_LOG=WARN")
	options := Settings{
		Identity: Identity{"own", 0, 3}, Etcd: clientv3.Config{Endpoints: []string{"c:3"}}, LeaseTTL: time.Second,
		Transports: []string{"shm"}, Interfaces: []string{"eth0"},
	}
	silent := zap.NewNop().Level().String()
	for _, c := range []struct {
		options   Settings
		variables []string
		want      string
	}{
		{Settings{}, nil, "{ 0 0} [] 0s [] [] 0 " + silent},
		{Settings{}, []string{"ETCDCTL_ENDPOINTS=not:ours:at:all"}, "{ 0 0} [] 0s [] [] 0 " + silent},
		{Settings{}, pair, "{j 1 2} [fallback:2379] 0s [] [] 0 " + silent},
		{Settings{}, all, "{j 1 2} [a:1 b:2379] 5s [tcp shm] [lo 10.0.0.0/8] 1 warn"},
		{options, append(all, "MUSTER_RANK=bad", "MUSTER_LEASE_TTL=bad"), "{own 0 3} [c:3] 1s [shm] [eth0] 1 warn"},
	} {
		if s, err := fromEnvironment(t, c.options, c.variables...); err != nil || summary(s) != c.want {
			t.Errorf("%q gave %s and error %v, want %s", c.variables, summary(s), err, c.want)
		}
	}
}

func TestABadVariableIsNamed(t *testing.T) {
	for entry, words := range map[string]string{
		"MUSTER_JOB=":                 "not set",
		"MUSTER_RANK=one":             `"one" is not a whole number`,
		"MUSTER_RANK=-1":              "rank -1 is negative",
		"MUSTER_SPARE=maybe":          "neither 1 nor 0",
		"MUSTER_SIZE=0":               "size 0",
		"MUSTER_SIZE=1048577":         "size 1048577",
		"MUSTER_ETCD=,":               "no etcd endpoint",
		"ETCDCTL_ENDPOINTS=ftp://a":   "not an endpoint",
		"MUSTER_LEASE_TTL=0":          "not above zero",
		"MUSTER_LEASE_TTL=25h":        "within a day",
		"MUSTER_LEASE_TTL=soon":       "not a duration",
		"MUSTER_TRANSPORTS=udp":       `unknown transport "udp"`,
		"MUSTER_DEVICES=mlx5_0:one":   "nor a port",
		"MUSTER_DEVICES=,":            "no device",
		"MUSTER_TRANSPORTS=,":         "no transport",
		"MUSTER_INTERFACES=10.0.0/40": "not a CIDR range",
		"MUSTER_PROTOCOLS=fast":       `"fast"`,
		"MUSTER_LOG=loud":             "not a level",
	} {
		_, err := fromEnvironment(t, Settings{}, "MUSTER_JOB=j", "MUSTER_RANK=0", "MUSTER_SIZE=2", entry)
		name, _, _ := strings.Cut(entry, "=")
		if !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), name) || !strings.Contains(err.Error(), words) {
			t.Errorf("%s gave %v, want its name and %q", entry, err, words)
		}
	}
}

func TestEndpoints(t *testing.T) {
	const refused = ""
	for text, want := range map[string]string{
		"host": "host:2379", "host:80": "host:80", "[::1]": "[::1]:2379", "unix:///run/etcd": "unix:///run/etcd",
		"HTTPS://host/": "https://host:2379", "http://[::1]:7": "http://[::1]:7",
		"::1": refused, ":2379": refused, "host:0": refused, "host:65536": refused, "host:port": refused,
		"user:secret@host": refused, "a:1 b:2": refused, "unix:": refused, "host/path": refused, "http://host?x": refused,
	} {
		cfg, err := EtcdConfig(text)
		if got := strings.Join(cfg.Endpoints, ","); got != want || (err != nil) != (want == refused) {
			t.Errorf("%q gave %q and error %v, want %q", text, got, err, want)
		}
	}
}

func TestLeasePeriods(t *testing.T) {
	for text, want := range map[string]time.Duration{"3": 3 * time.Second, "1.5": 1500 * time.Millisecond, "2 S": 2 * time.Second, "1m": time.Minute} {
		if got, err := ParseLeaseTTL(text); got != want || err != nil {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
}
