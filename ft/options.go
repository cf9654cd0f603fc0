package ft

import (
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/job/settings"
	"github.com/muster-ft/muster/internal/mpi/comm"
	"github.com/muster-ft/muster/transport"
)

// An Option configures [Init]. It wins over the environment variable of the same meaning.
type Option func(*comm.Config) error

func option(name string, apply func(*comm.Config) error) Option {
	return func(cfg *comm.Config) error {
		if err := apply(cfg); err != nil {
			return fault.Invalid("%s: %v", name, err)
		}
		return nil
	}
}

// WithJob names the job and this process's place in it, like MUSTER_JOB, MUSTER_RANK and MUSTER_SIZE.
func WithJob(name string, rank, size int) Option {
	return option("WithJob", func(cfg *comm.Config) error {
		cfg.Identity = settings.Identity{Job: name, Rank: rank, Size: size}
		return cfg.Identity.Check()
	})
}

// WithEtcd says how to reach etcd, like MUSTER_ETCD. The ETCDCTL_* variables are then not read.
func WithEtcd(etcd clientv3.Config) Option {
	return option("WithEtcd", func(cfg *comm.Config) error {
		if len(etcd.Endpoints) == 0 {
			return errors.New("no endpoint is named")
		}
		cfg.Etcd = etcd
		return nil
	})
}

// WithLeaseTTL sets how long a silent rank goes unsuspected, like MUSTER_LEASE_TTL. The default is
// 3 s. It is rounded up to whole seconds, and to etcd's minimum.
func WithLeaseTTL(d time.Duration) Option {
	return option("WithLeaseTTL", func(cfg *comm.Config) error {
		cfg.LeaseTTL = d
		return settings.CheckLeaseTTL(d)
	})
}

// WithFailureTimeout sets how long this rank may be silent before it is convicted, like MUSTER_FAILURE_TIMEOUT.
// The least is 100 ms. The rank then sends heartbeats over UDP to a few other ranks that have a timeout, and
// its failure has [CauseHeartbeatTimeout]. Without one, a silent rank is convicted only once its lease has expired.
// A timeout above the default of [WithLeaseTTL] becomes that default.
func WithFailureTimeout(d time.Duration) Option {
	return option("WithFailureTimeout", func(cfg *comm.Config) error {
		cfg.FailureTimeout = d
		return settings.CheckFailureTimeout(d)
	})
}

// WithTransports allows only the named transports, like MUSTER_TRANSPORTS. They are "shm", "verbs" and
// "tcp", preferred in that order; "verbs" needs a build with the tag verbs. [WithCustomTransport] adds others.
func WithTransports(names ...string) Option {
	return option("WithTransports", func(cfg *comm.Config) (err error) {
		cfg.Transports, err = settings.ParseTransports(strings.Join(names, ","))
		return err
	})
}

// WithCustomTransport adds a transport from outside Muster; package transport says how to write one. The name
// is the one that the transport gives itself. It is in lower case and has a dot, as "acme.fabric" does.
//
// Init calls open at most once, and not at all in a job of one rank without etcd. The job closes the transport.
// Custom transports are preferred after "shm" and before "verbs" and "tcp", and among themselves by name. Two
// ranks use the best that both have, and Init fails if they have none in common.
//
// If open fails, the rank does without the transport, unless the error is [ErrInvalid] or [WithTransports] or
// MUSTER_TRANSPORTS names it. [WithTLS] does not encrypt it, so with TLS it is used only if it is named there.
func WithCustomTransport(name string, open func() (transport.Transport, error)) Option {
	return option("WithCustomTransport", func(cfg *comm.Config) error {
		switch err := settings.CheckCustomTransport(name); {
		case err != nil:
			return err
		case open == nil:
			return errors.New("the function that opens it is nil")
		case cfg.CustomTransports[name] != nil:
			return fmt.Errorf("%q has been added already", name)
		case cfg.CustomTransports == nil:
			cfg.CustomTransports = map[string]func() (transport.Transport, error){}
		}
		cfg.CustomTransports[name] = open
		return nil
	})
}

// WithInterfaces chooses the TCP rails by interface name, pattern (eth*), address or CIDR range, like
// MUSTER_INTERFACES. A ^ before one excludes it and those that follow.
func WithInterfaces(namesOrCIDRs ...string) Option {
	return option("WithInterfaces", func(cfg *comm.Config) (err error) {
		cfg.Interfaces, err = settings.ParseInterfaces(strings.Join(namesOrCIDRs, ","))
		return err
	})
}

// WithTLS puts mutual TLS 1.3 on the TCP rails, like MUSTER_TLS_CACERT, MUSTER_TLS_CERT and
// MUSTER_TLS_KEY. Every rank needs it. The configuration must have RootCAs, and a certificate that they
// vouch for as both server and client; ClientCAs defaults to RootCAs. Ranks dial addresses, so a
// certificate's names are checked only if ServerName is set. Shared memory is not encrypted. Verbs and
// custom transports are not either, and are used only if [WithTransports] names them.
func WithTLS(config *tls.Config) Option {
	return option("WithTLS", func(cfg *comm.Config) error {
		if config == nil {
			return errors.New("the configuration is nil")
		}
		cfg.TLS = config.Clone()
		return nil
	})
}

// WithLogger has the library log to l. Without it, or MUSTER_LOG, nothing is logged.
func WithLogger(l *zap.Logger) Option {
	return func(cfg *comm.Config) error {
		cfg.Logger = l
		return nil
	}
}
