package comm

import (
	"context"
	"errors"
	"slices"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/detector"
	"github.com/muster-ft/muster/internal/fault"
	"github.com/muster-ft/muster/internal/mesh"
	"github.com/muster-ft/muster/internal/settings"
	"github.com/muster-ft/muster/pml"
	"github.com/muster-ft/muster/transport"
	"github.com/muster-ft/muster/transport/shm"
	"github.com/muster-ft/muster/transport/tcp"
)

// Config configures a Node.
type Config struct {
	settings.Settings
	// Wrap, if set, stands between the node and each of its transports.
	Wrap func(transport.Transport) transport.Transport
	// FirstSequence starts the counters of frames and agreements. All members use the same.
	FirstSequence uint64
	// Hosts, if set, gives each member's host, in place of the true ones.
	Hosts []int
	// Started, if set, is given the engine before it has any link.
	Started func(*pml.Engine)
	// Enrol, if set, takes the place of etcd and the detector.
	Enrol func(context.Context, detector.Config) (Membership, error)
}

// Membership is a detector.Detector, or what stands for one in a test.
type Membership interface {
	Run() detector.Run
	Supervised() bool
	Form(context.Context) (cards [][]byte, err error)
	Observe(detector.Observer)
	Report(v fault.Verdict, firsthand bool)
	Suspect(member int, severed bool)
	Clear(member int)
	Finish(context.Context) error
	Leave(context.Context) error
	Abort(ctx context.Context, reason string) error
	Stop()
}

func enrolInEtcd(ctx context.Context, cfg detector.Config) (Membership, error) {
	d, err := detector.Join(ctx, cfg)
	if err != nil {
		return nil, err
	}
	return d, nil
}

// The contexts that every member has from the start.
const (
	worldID uint64 = iota + 1
	closingID
)

// Join enters a job, and returns when it has formed. The caller holds no lock.
func Join(ctx context.Context, cfg Config) (*Node, error) {
	id := cfg.Identity
	alone := cfg.Etcd.Endpoints == nil && cfg.Enrol == nil || id == settings.Identity{}
	if alone && id.Size > 1 {
		return nil, fault.Invalid("a job of %d ranks needs etcd: set MUSTER_ETCD, or start it with `muster run`", id.Size)
	}
	n := &Node{
		member: id.Rank, size: max(id.Size, 1), firstSequence: cfg.FirstSequence,
		log:   cfg.Logger.With(zap.String("job", id.Job), zap.Int("rank", id.Rank)),
		hosts: []int{0}, memory: &shm.Memory{}, comms: map[uint64]*Comm{}, released: make(chan struct{}),
	}
	n.Lifetime, n.endLifetime = context.WithCancelCause(context.Background())
	if !alone {
		transports, err := n.openTransports(&cfg)
		if err != nil {
			return nil, err
		}
		n.mesh = mesh.New(transports, n.log)
	}
	if err := n.startEngine(&cfg); err != nil {
		if !alone {
			err = errors.Join(err, n.mesh.Close())
		}
		return nil, err
	}
	var err error
	if !alone {
		err = n.enter(ctx, &cfg)
	}

	n.Engine.Lock()
	if err != nil {
		n.Engine.End(pml.ErrLeft)
	}
	cause := n.Engine.Err()
	if n.joined = cause == nil; n.joined && !alone {
		n.watchSuccessor()
	}
	n.Engine.Unlock()
	if cause == nil {
		return n, nil
	}
	n.release(cause)
	if err == nil {
		err = cause
	}
	return nil, err
}

// openTransports returns those that were asked for or, by default, those that work. The best is first.
func (n *Node) openTransports(cfg *Config) ([]transport.Transport, error) {
	var opened []transport.Transport
	var refusals error
	for _, name := range []string{"shm", "tcp"} {
		if cfg.Transports != nil && !slices.Contains(cfg.Transports, name) {
			continue
		}
		var t transport.Transport
		var err error
		if name == "shm" {
			t, err = shm.New(shm.Config{JobSize: n.size, Memory: n.memory})
		} else if t, err = tcp.New(tcp.Config{Interfaces: cfg.Interfaces}); err != nil && cfg.Interfaces != nil {
			err = fault.Invalid("MUSTER_INTERFACES or WithInterfaces: %v", err)
		}
		if err != nil {
			n.log.Info("transport not used", zap.Error(err))
			refusals = errors.Join(refusals, err)
			continue
		}
		if cfg.Wrap != nil {
			t = cfg.Wrap(t)
		}
		opened = append(opened, t)
	}
	if refusals == nil || opened != nil && cfg.Transports == nil && !errors.Is(refusals, fault.ErrInvalid) {
		return opened, nil
	}
	for _, t := range opened {
		refusals = errors.Join(refusals, t.Close())
	}
	return nil, refusals
}

func (n *Node) startEngine(cfg *Config) (err error) {
	n.Engine, err = pml.New(pml.Config{
		Member: n.member, Size: n.size, Network: n.mesh, Owner: owner{n},
		Protocols: cfg.Protocols, Logger: n.log, FirstSequence: cfg.FirstSequence,
	})
	if err != nil {
		return err
	}
	if cfg.Started != nil {
		cfg.Started(n.Engine)
	}
	members := make([]int, n.size)
	for i := range members {
		members[i] = i
	}
	n.Engine.Lock()
	defer n.Engine.Unlock()
	n.World, n.everyone = n.open(worldID, members), n.open(closingID, members)
	return nil
}

func (n *Node) enter(ctx context.Context, cfg *Config) (err error) {
	if cfg.Enrol == nil {
		cfg.Enrol = enrolInEtcd
	}
	n.detector, err = cfg.Enrol(ctx, detector.Config{
		Job: cfg.Identity.Job, Rank: n.member, Size: n.size, Etcd: cfg.Etcd, LeaseTTL: cfg.LeaseTTL,
		Logger: n.log, Card: n.mesh.Card(), Accused: observer{n}.accused,
		Probe: func(ctx context.Context, t detector.Target) error {
			return n.mesh.Probe(ctx, credentials(t.Run, t.From), t.Member, t.Card)
		},
	})
	if err != nil {
		return err
	}
	if err := n.mesh.Listen(credentials(n.detector.Run(), n.member), n.Engine); err != nil {
		return err
	}
	cards, err := n.detector.Form(ctx)
	if err != nil {
		return err
	}
	if n.hosts = cfg.Hosts; n.hosts == nil {
		n.hosts = mesh.Hosts(cards)
	}
	if err := n.mesh.Introduce(cards); err != nil {
		return err
	}
	n.detector.Observe(observer{n})
	return nil
}

func credentials(run detector.Run, member int) mesh.Credentials {
	return mesh.Credentials{Run: run.ID, Secret: run.Secret, Member: member}
}
