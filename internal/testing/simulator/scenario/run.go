// Package scenario is what the simulator runs: a job of whole nodes, a program on package ft, faults, and
// the checks of the six promises. It is translated with the product, so it is ordinary Go.
package scenario

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/muster-ft/muster/internal/testing/simulator/etcd"
	"github.com/muster-ft/muster/internal/testing/simulator/network"
	"github.com/muster-ft/muster/internal/testing/simulator/sched"
)

// patience is how long a job has to end. Its faults have healed within half of that.
const patience = 4 * time.Minute

// Options are the same for many seeds.
type Options struct {
	// Program is one of Programs, or empty to leave it to the seed.
	Program string
	// Log, if set, gets the plan, the faults and the ranks' logs. It does not change the run.
	Log io.Writer
}

// Result describes a run.
type Result struct {
	Seed uint64
	// Digest sums up the run's steps and frames.
	Digest   uint64
	Steps    int
	Verdicts int
	Faults   []string
	// Failure is the first broken promise or invariant, or empty.
	Failure string
}

// run is one job.
type run struct {
	options Options
	*plan
	seed    uint64
	world   *sched.World
	network *network.Network
	etcd    *etcd.Server
	store   *store
	ranks   []*rank // those that have started
	// lateSpares start when a rank begins to make a new communicator, so that the ranks differ on whether there are any.
	lateSpares []int
	nemesis
	referee
	ledger
}

// Run plays the job of a seed. If that has a store, a second job may follow on the same files.
func Run(seed uint64, options Options) Result {
	world := sched.New(seed)
	defer world.End()
	result := Result{Seed: seed}
	play := func(p *plan, s *store) error {
		r := &run{options: options, plan: p, seed: seed, world: world, store: s, referee: newReferee()}
		err := r.play()
		result.Verdicts, result.Faults = result.Verdicts+len(r.convicted), append(result.Faults, r.struck...)
		return err
	}
	first := drawPlan(options.Program)
	var s *store
	if first.Config.Dir != "" {
		s = newStore(&first.State)
	}
	err := play(first, s)
	if err == nil && s != nil && (s.newestStep() < first.LastStep || sched.OneIn(4)) {
		world.CancelEvents()
		if s.newest != nil && sched.OneIn(4) {
			result.Faults, err = append(result.Faults, "damage file"), s.damage()
		}
		if s.promised = s.newestStep(); err == nil {
			err = play(first.sequel(), s)
		}
	}
	if result.Digest, result.Steps = world.Digest(), world.Steps; err != nil {
		result.Failure = err.Error()
	}
	return result
}

func (r *run) play() error {
	if r.logf("%v", r.plan); r.store != nil {
		r.logf("the store: %+v, step %d, damaged %v", r.store.storePlan, r.store.newestStep(), r.store.damaged)
		r.store.serve()
	}
	r.network, r.etcd = network.Start(r.Network), etcd.Start()
	r.network.Sending, r.etcd.Changed = r.countSend, r.etcdChanged
	r.etcd.Slowest = func(host int) time.Duration { return r.Etcd[host] }
	r.world.Preemption, r.world.Sluggards, r.world.AfterStep = r.Preemption, r.Sluggards, r.checkLatestBuffers
	r.setThresholds()
	r.armFault()
	for number := range r.Ranks {
		r.start(number)
	}
	for spare := range r.Spares {
		if sched.OneIn(2) {
			r.lateSpares = append(r.lateSpares, r.Ranks+spare)
		} else {
			sched.Schedule(sched.Between(time.Millisecond, 2*time.Second), func() { r.startSpare(r.Ranks + spare) })
		}
	}

	err := r.world.Run(patience, r.ended)
	if errors.Is(err, sched.ErrUnfinished) {
		return r.hang()
	} else if err != nil {
		return err
	}
	return r.checkEnd()
}

func (r *run) ended() bool {
	for _, k := range r.ranks {
		if !k.process.Dead() {
			return false
		}
	}
	return true
}

func (r *run) hang() error {
	var stuck []string
	for _, k := range r.ranks {
		if !k.process.Dead() {
			stuck = append(stuck, fmt.Sprintf("%v in %s", k, k.doing))
			r.logf("%v is stuck:\n%s", k, k.process.Stacks())
		}
	}
	return fmt.Errorf("hang: %s", strings.Join(stuck, ", "))
}

func (r *run) logf(format string, args ...any) {
	if r.options.Log != nil {
		fmt.Fprintf(r.options.Log, "%11.6f %s\n", sched.Elapsed().Seconds(), fmt.Sprintf(format, args...))
	}
}
