package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/detector"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/host/alloc"
	"github.com/muster-ft/muster/internal/job/directory"
	"github.com/muster-ft/muster/internal/job/roster"
	"github.com/muster-ft/muster/internal/job/settings"
	"github.com/muster-ft/muster/internal/mpi/comm"
	"github.com/muster-ft/muster/internal/mpi/node/internal/logqueue"
	"github.com/muster-ft/muster/internal/msg/mesh"
	"github.com/muster-ft/muster/internal/msg/trace"
	"github.com/muster-ft/muster/pml"
)

func enrolInEtcd(ctx context.Context, cfg detector.Config) (comm.Membership, error) {
	d, err := detector.Join(ctx, cfg)
	if err != nil {
		return nil, err
	}
	return d, nil
}

// Join enters a job, and returns when it has formed or, in a spare, has admitted it. The caller holds no lock.
func Join(ctx context.Context, cfg comm.Config) (*Node, error) {
	if err := checkTransportNames(&cfg); err != nil {
		return nil, err
	}
	id := cfg.Identity
	alone := cfg.Etcd.Endpoints == nil && cfg.Hooks.Enrol == nil || id == settings.Identity{}
	switch {
	case alone && cfg.Spare:
		return nil, fault.Invalid("rank %d of %d is a spare, which needs etcd: set MUSTER_ETCD", id.Rank, id.Size)
	case alone && id.Size > 1:
		return nil, fault.Invalid("a job of %d ranks needs etcd: set MUSTER_ETCD, or start it with `muster run`", id.Size)
	}
	n := &Node{
		member: id.Rank, size: max(id.Size, 1),
		log:    logqueue.Wrap(cfg.Logger).With(zap.String("job", id.Job), zap.Int("rank", id.Rank)),
		memory: &alloc.Shared{}, recruiting: map[uint64]*recruitment{}, released: make(chan struct{}),
	}
	n.fakeHosts, n.fakeCores, n.initTimeout = cfg.Hooks.Hosts, cfg.Hooks.Cores, cfg.InitTimeout
	n.fakeSmall, n.fakeGrace = cfg.Hooks.SmallJob, cfg.Hooks.Grace
	n.Lifetime, n.endLifetime = context.WithCancelCause(context.Background())

	// Giving up takes calls to etcd, which may be the very cause of the delay.
	graced, cancel := n.withGrace(ctx)
	defer cancel()
	outcome := make(chan error, 1)
	go func() { outcome <- n.join(ctx, &cfg, alone) }()
	select {
	case err := <-outcome:
		if err != nil {
			n.awaitRelease(graced)
			return nil, err
		}
	case <-graced.Done():
		go func() {
			if <-outcome == nil {
				_ = n.Leave(context.Background()) // which logs its error
			}
		}()
		return nil, fmt.Errorf("waiting for etcd at %s: %w", strings.Join(cfg.Etcd.Endpoints, ","), ctx.Err())
	}
	n.log.Info("joined", zap.Int("size", n.World.Size()), zap.Bool("replacement", n.Replacement()))
	return n, nil
}

// join does Join's work. After an error the node is released, or is being.
func (n *Node) join(ctx context.Context, cfg *comm.Config, alone bool) error {
	ctx, isSpare, stop := dismissible(ctx, cfg.Dismissal)
	defer stop()
	if cfg.Spare {
		isSpare()
	}
	forming, cancel := formingContext(ctx, cfg.InitTimeout)
	defer cancel()
	if !alone {
		if err := n.enrol(forming, cfg); err != nil {
			n.heartbeats.Close()
			close(n.released)
			return blameDismissal(ctx, blameTimeout(forming, err))
		}
	}
	if err := n.startEngine(cfg); err != nil {
		if !alone {
			err = errors.Join(err, n.detector.Leave(ctx), n.mesh.Close())
			n.heartbeats.Close()
		}
		close(n.released)
		return err
	}
	if !cfg.Spare && n.Replacement() {
		isSpare()
	}
	var err error
	if !alone {
		if err = blameTimeout(forming, n.form(forming, cfg)); err == nil {
			err = n.awaitSpares(ctx)
		}
	}
	return n.finishJoin(blameDismissal(ctx, n.checkRestart(cfg, err)))
}

var errInitTimeout = errors.New("MUSTER_INIT_TIMEOUT")

// formingContext bounds the wait for the job to form, but not a spare's wait to be admitted.
func formingContext(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	if limit == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("%w is %v", errInitTimeout, limit))
}

func blameTimeout(forming context.Context, err error) error {
	if cause := context.Cause(forming); errors.Is(err, context.DeadlineExceeded) && errors.Is(cause, errInitTimeout) {
		return fmt.Errorf("%w (%w)", err, cause)
	}
	return err
}

// finishJoin decides whether the node has joined.
func (n *Node) finishJoin(err error) error {
	n.Engine.Lock()
	if err != nil {
		n.Engine.End(fault.ErrLeft)
	}
	cause := n.Engine.Err()
	if n.joined.Store(cause == nil); cause == nil && n.detector != nil {
		n.watchSuccessor()
		n.fuse.Joined()
	}
	unneeded := n.World == nil
	n.Engine.Unlock()
	if cause == nil {
		return nil
	}
	go n.release(cause)
	if err = cmp.Or(err, cause); unneeded && errors.Is(err, roster.ErrFinished) {
		return fmt.Errorf("%w: %w", fault.ErrJobDone, err)
	}
	return err
}

func (n *Node) startEngine(cfg *comm.Config) error {
	tracer, err := trace.FromEnvironment(cfg.Identity.Job, n.member, n.log)
	if err != nil {
		return err
	}
	n.Engine, err = pml.New(pml.Config{
		Member: n.member, Size: n.size, Network: n.mesh, Owner: owner{n},
		Protocols: cfg.Protocols, Logger: n.log, FirstSequence: cfg.Hooks.FirstSequence, Trace: tracer,
	})
	if err != nil {
		return errors.Join(err, tracer.Close())
	}
	n.control, n.onEnd = n.Engine.Control(), cfg.OnEnd
	n.policy = cfg.Policy
	n.control.SetPolicy(n.policy)
	n.comms = comm.NewTable(n.Engine, commHost{n}, n.member, n.size, &cfg.Hooks, n.log)
	if cfg.Hooks.Started != nil {
		cfg.Hooks.Started(n.Engine)
	}
	n.Engine.Lock()
	defer n.Engine.Unlock()
	if n.mesh != nil {
		n.limitLinks(cfg.Hooks.LinkedPeers)
		n.comms.SetRun(n.detector.Run().ID)
	}
	n.comms.Intolerant = n.policy.Vigil > 0
	if !n.Replacement() {
		n.World = n.comms.OpenWorld(n.admitted())
	}
	if cfg.Hooks.Checkable != nil {
		cfg.Hooks.Checkable(n.Check)
	}
	return nil
}

// enrol opens the transports and gets a member number. After an error it holds nothing.
func (n *Node) enrol(ctx context.Context, cfg *comm.Config) error {
	if err := n.fitFuse(cfg); err != nil {
		return err
	}
	transports, err := n.openTransports(cfg)
	if err != nil {
		return err
	}
	n.mesh = mesh.New(transports, n.log)
	n.mesh.FailureDomain, n.mesh.MPI = cfg.FailureDomain, cfg.Policy.Finalizing
	if err := n.raiseDescriptorLimit(transports); err != nil {
		return errors.Join(err, n.mesh.Close())
	}
	if err := n.openHeartbeats(cfg); err != nil {
		return errors.Join(err, n.mesh.Close())
	}
	if cfg.Hooks.Enrol == nil {
		cfg.Hooks.Enrol = enrolInEtcd
	}
	n.detector, err = cfg.Hooks.Enrol(ctx, detector.Config{
		Job: cfg.Identity.Job, Rank: n.member, Size: n.size, Spare: cfg.Spare, Spawned: cfg.Spawned, Etcd: cfg.Etcd, LeaseTTL: cfg.LeaseTTL,
		Logger: n.log, Card: n.mesh.Card(), Exchange: n.exchange(),
		Accused: observer{n}.accused, Describe: n.describe, Hailed: n.mesh.Widen,
		Probe: func(ctx context.Context, t roster.Target) error {
			if t.Lifeline {
				return n.mesh.Watch(ctx, credentials(t.Run, t.From), t.Member, t.Card)
			}
			return n.mesh.ProbeHailing(ctx, credentials(t.Run, t.From), t.Member, t.Card, t.Hail)
		},
	})
	if err != nil {
		return errors.Join(err, n.mesh.Close())
	}
	if n.member = n.detector.Member(); n.member != cfg.Identity.Rank {
		// Others know a spare by this number, and a restarted rank shares its rank with the dead one.
		n.log = n.log.With(zap.Int("member", n.member))
	}
	return nil
}

func (n *Node) exchange() *directory.Exchange {
	exchange := n.mesh.Exchange()
	own, _ := mesh.PlaceOf(n.mesh.Card())
	exchange.Remote = func(card []byte) bool {
		place, known := mesh.PlaceOf(card)
		return known && place.Host != own.Host
	}
	return exchange
}

func (n *Node) form(ctx context.Context, cfg *comm.Config) error {
	if err := n.mesh.Listen(credentials(n.detector.Run(), n.member), n.control); err != nil {
		return err
	}
	exchange := n.mesh.Exchange()
	if _, err := n.detector.Form(ctx); err != nil {
		return err
	}
	places, err := mesh.PlacesOf(exchange.Table())
	if err != nil {
		return err
	}
	n.Engine.Lock()
	n.places = places
	n.Engine.Unlock()
	if err := n.mesh.IntroduceRanks(exchange.Table()); err != nil {
		return err
	}
	n.observing = true
	n.detector.Observe(observer{n})
	n.startHeartbeats()
	return nil
}

func credentials(run roster.Run, member int) mesh.Credentials {
	return mesh.Credentials{Run: run.ID, Secret: run.Secret, Member: member}
}
