package comm

import (
	"cmp"
	"context"
	"time"

	"github.com/muster-ft/muster/detector"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/job/roster"
	"github.com/muster-ft/muster/internal/job/settings"
	"github.com/muster-ft/muster/internal/msg/wiring"
	"github.com/muster-ft/muster/pml"
	"github.com/muster-ft/muster/transport"
)

// Config is what package node needs to join a job. It is declared here because the public type ft.Option names it so.
type Config struct {
	settings.Settings
	// CustomTransports opens, by name, those that the program has added.
	CustomTransports map[string]func() (transport.Transport, error)
	// Dismissal, once closed, ends a spare's wait.
	Dismissal <-chan struct{}
	// Policy is set by the C library, and by no option of package ft.
	Policy wiring.Policy
	// OnEnd, if set, is told why the job has ended for a member that had joined, before any call can return for that
	// reason. It holds the engine's lock, and may end the process.
	OnEnd func(cause error)
	Hooks Hooks
}

// UseMPIRules sets the Policy of an MPI program. It follows FillFromEnvironment.
func (c *Config) UseMPIRules(threadMultiple bool) {
	const defaultBacklog = 128 << 20
	c.Policy = wiring.Policy{
		Finalizing: true, Threads: threadMultiple, Backlog: cmp.Or(c.SendBacklog, defaultBacklog),
		Reprieve: 3 * time.Second, Vigil: 5 * time.Second,
	}
}

// Hooks let a test replace or observe parts of a node. No option of package ft sets one.
type Hooks struct {
	// Wrap, if set, stands between the node and each of its transports.
	Wrap func(transport.Transport) transport.Transport
	// FirstSequence starts the counters of frames and agreements. All members use the same.
	FirstSequence uint64
	// Hosts, if set, gives the host of each rank that it covers, in place of the true ones.
	Hosts []int
	// Cores, if set, is how many each host is taken to have.
	Cores int
	// Fanout, if set, is that of the agreements' trees. All members use the same.
	Fanout int
	// SmallJob, if set, is the most members among which verdicts are relayed as in a small job.
	SmallJob int
	// LinkedPeers, if set, is how many peers the node stays linked to.
	LinkedPeers int
	// Grace, if set, is how long a call whose context has ended still waits for etcd.
	Grace time.Duration
	// Started, if set, is given the engine before it has any link.
	Started func(*pml.Engine)
	// Checkable, if set, is given the node's Check, which may be called from then on with the engine's lock held.
	Checkable func(check func() error)
	// Enrol, if set, takes the place of etcd and the detector.
	Enrol func(context.Context, detector.Config) (Membership, error)
}

// Membership is a detector.Detector, or what stands for one in a test.
type Membership interface {
	Run() roster.Run
	Member() int
	Form(context.Context) (cards [][]byte, err error)
	Observe(roster.Observer)
	Report(v fault.Verdict, firsthand bool)
	Claim(ctx context.Context, c roster.Claim, known int) error
	Reached(member int, reach fault.Reach)
	WithdrawNotice()
	Finish(context.Context) error
	Leave(context.Context) error
	Abort(ctx context.Context, reason string) error
	Stop()
}
