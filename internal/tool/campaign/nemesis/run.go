package nemesis

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/muster-ft/muster/internal/tool/campaign/cluster"
	"github.com/muster-ft/muster/internal/tool/campaign/history"
)

const (
	// Patience is how long the job gets by default for anything that it owes. Past that it counts as hung.
	Patience = 20 * time.Second
	// joinTimeout allows for a Docker engine that is busy starting other clusters.
	joinTimeout = time.Minute
	pollPeriod  = 100 * time.Millisecond
)

// A Plan is all that decides a run, apart from the scheduling of its processes.
type Plan struct {
	Scenario Scenario
	Seed     uint64
	// Rest is what the command line needs after the fault and the seed.
	Rest string
}

// Plans deals consecutive seeds out to the scenarios.
func Plans(scenarios []Scenario, firstSeed uint64, runs int) []Plan {
	plans := make([]Plan, runs)
	for i := range plans {
		plans[i] = Plan{Scenario: scenarios[i%len(scenarios)], Seed: firstSeed + uint64(i)}
	}
	return plans
}

// Replay returns the command that repeats the run.
func (p Plan) Replay() string {
	return strings.TrimSpace(fmt.Sprintf("muster chaos --fault %s --seed %d %s", p.Scenario.Name, p.Seed, p.Rest))
}

// A Result is a finished run.
type Result struct {
	Plan
	History *history.History
	// Checks names what was judged, and Violations what failed.
	Checks     []string
	Violations []history.Violation
	// Err is set if the run could not be played to its end.
	Err error
	// Logs has each rank's standard error, and Outputs the standard output of a user's program.
	Logs, Outputs []string
	Elapsed       time.Duration
}

// Problems lists why the run failed. It is empty if the run passed.
func (r Result) Problems() []string {
	var problems []string
	if r.Err != nil {
		problems = append(problems, r.Err.Error())
	}
	for _, v := range r.Violations {
		problems = append(problems, v.String())
	}
	return problems
}

// Detection returns the time until all survivors knew of the loss that the last fault caused.
func (r Result) Detection() (time.Duration, bool) {
	if len(r.History.Faults) == 0 {
		return 0, false
	}
	return r.History.Detection(r.History.Faults[len(r.History.Faults)-1])
}

// LongestPause returns the longest gap in the traffic between survivors since the first fault.
func (r Result) LongestPause() time.Duration {
	if len(r.History.Faults) == 0 {
		return 0
	}
	return r.History.LongestPause(r.History.Faults[0])
}

// run is a scenario in progress.
type run struct {
	ctx      context.Context
	cluster  *cluster.Cluster
	job      *cluster.Job
	random   *rand.Rand
	faults   []*injection
	patience time.Duration
	// trial is nil for the built-in workload.
	trial *cluster.ProgramJob
}

// execute leaves the cluster as the last fault left it.
func execute(ctx context.Context, c *cluster.Cluster, plan Plan, jobName string, patience time.Duration) Result {
	began := time.Now()
	r := &run{ctx: ctx, cluster: c, random: rand.New(rand.NewPCG(plan.Seed, 0)), patience: patience}
	var err error
	if r.job, err = c.StartJob(ctx, jobName, plan.Seed); err == nil {
		err = r.play(plan.Scenario)
	}
	logs, stopErr := r.job.Stop(ctx)
	result := Result{Plan: plan, History: r.history(), Err: errors.Join(err, stopErr), Logs: logs, Elapsed: time.Since(began)}
	for _, checker := range history.Checkers {
		result.Checks = append(result.Checks, checker.Name)
	}
	result.Violations = result.History.Check()
	return result
}

func (r *run) play(s Scenario) error {
	if !r.await(joinTimeout, func(h *history.History) bool { return len(h.Stalled(0)) == 0 }) {
		return errors.New("the job did not start")
	}
	// This spans a renewal of the leases, so that a fault can come at any point between two.
	r.sleep(r.between(200*time.Millisecond, 1200*time.Millisecond))
	return s.play(r)
}

func (r *run) history() *history.History {
	h := &history.History{Size: len(r.cluster.Ranks), Events: r.job.Events()}
	for _, in := range r.faults {
		h.Faults = append(h.Faults, in.Fault)
	}
	if r.trial != nil {
		h.Events = eventsOf(r.trial.Progress(), h)
	}
	return h
}

// alive lists the ranks that the faults so far should have spared.
func (r *run) alive() []int {
	h := r.history()
	return history.Without(h.Ranks(), slices.Collect(maps.Keys(h.Doomed())))
}

// untilVerdict holds a fault until the survivors know of its victims, and a little longer.
func (r *run) untilVerdict(f history.Fault) error {
	in, err := r.inject(f)
	if err != nil {
		return err
	}
	if f.Action == history.CutEtcd {
		r.awaitVerdicts(history.Grace + r.patience)
	} else {
		r.awaitVerdicts(r.patience)
	}
	r.sleep(r.between(0, time.Second))
	if err := r.heal(in); err != nil {
		return err
	}
	return r.watch(afterglow)
}

// endure holds a fault for a while, and then watches the job for another.
func (r *run) endure(f history.Fault, hold, watch time.Duration) error {
	if err := r.hold(f, hold); err != nil {
		return err
	}
	return r.watch(watch)
}

func (r *run) hold(f history.Fault, d time.Duration) error {
	in, err := r.inject(f)
	if err != nil {
		return err
	}
	r.sleep(d)
	return r.heal(in)
}

// watch lets the job run for at least a given time, and until it has recovered. If it never does, the
// checkers will say so. A user's program is watched to its end instead.
func (r *run) watch(least time.Duration) error {
	if r.trial != nil {
		return r.ctx.Err()
	}
	since := history.Now()
	r.sleep(least)
	r.await(r.patience, func(h *history.History) bool {
		for _, rank := range h.Lost() {
			if _, fenced := h.First(rank, history.Fenced); !fenced && r.cluster.Ranks[rank].State.Running {
				return false
			}
		}
		return len(h.Stalled(since)) == 0
	})
	return r.ctx.Err()
}

func (r *run) awaitVerdicts(limit time.Duration) {
	r.await(limit, func(h *history.History) bool {
		_, known := Result{History: h}.Detection()
		return known
	})
}

// await gives up when a user's program has finished, and so does sleep.
func (r *run) await(limit time.Duration, done func(*history.History) bool) bool {
	r.poll(limit, func() bool { return done(r.history()) || r.finished() })
	return done(r.history())
}

func (r *run) sleep(d time.Duration) { r.poll(d, r.finished) }

func (r *run) poll(limit time.Duration, done func() bool) {
	ctx, cancel := context.WithTimeout(r.ctx, limit)
	defer cancel()
	for ctx.Err() == nil && !done() {
		select {
		case <-time.After(pollPeriod):
		case <-ctx.Done():
		}
	}
}

func (r *run) between(least, most time.Duration) time.Duration {
	return least + time.Duration(r.random.Int64N(int64(max(most-least, 1))))
}
