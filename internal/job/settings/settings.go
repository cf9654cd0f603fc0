// Package settings reads a rank's configuration from the environment and checks it.
package settings

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/host/nic"
	"github.com/muster-ft/muster/internal/msg/cost"
)

// Settings configure one rank. A zero field has not been set.
type Settings struct {
	Identity       Identity
	Spare, Spawned bool
	Etcd           clientv3.Config
	LeaseTTL       time.Duration
	Transports     []string
	Interfaces     []string
	Devices        []string
	TLS            *tls.Config
	Protocols      cost.Override
	Logger         *zap.Logger
	// FailureTimeout is how long this rank may be silent before it is convicted. Without one it sends no heartbeats.
	FailureTimeout time.Duration
	// InitTimeout is how long joining waits for the rest of the job. It may be Forever.
	InitTimeout time.Duration
	// FailureDomain names what this process may fail together with, such as its rack or zone.
	FailureDomain string
	Fabric        nic.Fabric
	// SendBacklog is how many bytes of unreceived small messages an MPI program may send to one rank beyond its credit.
	SendBacklog int
	// Launcher is the id of the process that started this host's ranks, or zero.
	Launcher int
	// KillAt is where a rank kills itself. Tallies is a directory in which each keeps the count of its messages.
	KillAt  *KillPoint
	Tallies string
}

// FillFromEnvironment sets each field that is still zero from its variable.
func (s *Settings) FillFromEnvironment() error {
	err := errors.Join(
		fill(s.LeaseTTL == 0, &s.LeaseTTL, "MUSTER_LEASE_TTL", ParseLeaseTTL),
		fill(s.FailureTimeout == 0, &s.FailureTimeout, "MUSTER_FAILURE_TIMEOUT", ParseFailureTimeout),
		fill(s.InitTimeout == 0, &s.InitTimeout, "MUSTER_INIT_TIMEOUT", parseInitTimeout),
		fill(s.Transports == nil, &s.Transports, "MUSTER_TRANSPORTS", orDefault(ParseTransports)),
		fill(s.Interfaces == nil, &s.Interfaces, "MUSTER_INTERFACES", orDefault(ParseInterfaces)),
		fill(s.Devices == nil, &s.Devices, "MUSTER_DEVICES", orDefault(parseDevices)),
		fill(s.Protocols == nil, &s.Protocols, "MUSTER_PROTOCOLS", orDefault(cost.ParseOverride)),
		fill(!s.Spare, &s.Spare, "MUSTER_SPARE", parseSpare),
		fill(s.Logger == nil, &s.Logger, "MUSTER_LOG", parseLogger),
		fill(s.Etcd.Endpoints == nil, &s.Etcd, "MUSTER_ETCD", EtcdConfig),
		fill(s.SendBacklog == 0, &s.SendBacklog, "MUSTER_SEND_BACKLOG", parseBacklog),
		fill(s.KillAt == nil, &s.KillAt, "MUSTER_KILL_AT", ParseKillPoint),
		fillFabric(&s.Fabric),
	)
	s.LeaseTTL = cmp.Or(s.LeaseTTL, leaseToOutlast(s.FailureTimeout))
	s.Spawned = Variable("MUSTER_SPARE") == Spawned
	s.FailureDomain = cmp.Or(s.FailureDomain, Variable("MUSTER_FAILURE_DOMAIN"))
	s.Tallies = cmp.Or(s.Tallies, Variable("MUSTER_TALLIES"))
	s.Launcher = cmp.Or(s.Launcher, launcher())
	if err == nil && s.TLS == nil {
		s.TLS, err = railTLS()
	}
	if err == nil && s.Identity == (Identity{}) {
		s.Identity, err = identityFromEnvironment(s.Spare)
		if s.Identity.takenByAncestor() {
			s.Identity, s.Spare, s.Launcher = Identity{}, false, 0
		}
	}
	s.Spare = s.Spare || s.Identity.Rank >= max(1, s.Identity.Size)
	if err == nil && (s.Identity.Size > 1 || s.Spare) {
		err = fill(s.Etcd.Endpoints == nil, &s.Etcd, "ETCDCTL_ENDPOINTS", EtcdConfig)
	}
	if s.Logger == nil {
		s.Logger = zap.NewNop()
	}
	return err
}

func fill[T any](unset bool, field *T, name string, parse func(string) (T, error)) error {
	text := Variable(name)
	if !unset || text == "" {
		return nil
	}
	value, err := parse(text)
	if err != nil {
		return fault.Invalid("%s: %v", name, err)
	}
	*field = value
	return nil
}

// orDefault lets a variable ask in words for what it would mean unset.
func orDefault[T any](parse func(string) (T, error)) func(string) (T, error) {
	return func(text string) (unset T, err error) {
		switch strings.ToLower(text) {
		case "auto", "default", "all", "any":
			return unset, nil
		}
		return parse(text)
	}
}

// Spawned is the value of MUSTER_SPARE in a process that the launcher has started at a rank's request.
const Spawned = "spawned"

func parseSpare(text string) (bool, error) {
	if text == Spawned {
		return true, nil
	}
	return ParseSwitch(text)
}

// Forever stands for no limit. It is a century, so that sums with it do not overflow.
const Forever = 100 * 365 * 24 * time.Hour

func parseInitTimeout(text string) (time.Duration, error) {
	switch strings.ToLower(text) {
	case "never", "forever", "inf", "infinite", "infinity", "unlimited", "none", "off":
		return Forever, nil
	}
	limit, err := ParseDuration(text)
	return min(cmp.Or(limit, Forever), Forever), err
}

// ParseLeaseTTL reads a duration that etcd can grant as a lease period.
func ParseLeaseTTL(text string) (time.Duration, error) {
	ttl, err := ParseDuration(text)
	if err != nil {
		return 0, err
	}
	return ttl, CheckLeaseTTL(ttl)
}

// CheckLeaseTTL reports a lease period that etcd cannot grant.
func CheckLeaseTTL(ttl time.Duration) error {
	if ttl <= 0 || ttl > 24*time.Hour {
		return fmt.Errorf("a lease period of %v is not above zero and within a day", ttl)
	}
	return nil
}

// parseLogger returns nil for a no.
func parseLogger(text string) (*zap.Logger, error) {
	name := strings.ToLower(text)
	switch on, err := ParseSwitch(name); {
	case on:
		name = "info"
	case err == nil || name == "quiet" || name == "silent":
		return nil, nil
	case name == "trace" || name == "verbose" || name == "all":
		name = "debug"
	}
	level, err := zapcore.ParseLevel(name)
	if err != nil {
		return nil, fmt.Errorf("%q is not a level: use debug, info, warn, error or off", text)
	}
	encoder := zapcore.NewConsoleEncoder(zap.NewDevelopmentEncoderConfig())
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(os.Stderr), level)), nil
}

// parseBacklog gives one byte for none, since zero means unset. No message fits in that.
func parseBacklog(text string) (int, error) {
	size, err := cost.ParseSize(text)
	return max(size, 1), err
}
