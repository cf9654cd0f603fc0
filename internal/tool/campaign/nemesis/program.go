package nemesis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/muster-ft/muster/internal/tool/answer"
	"github.com/muster-ft/muster/internal/tool/campaign/cluster"
	"github.com/muster-ft/muster/internal/tool/campaign/history"
)

const (
	// maxAttempts is for a fault that has no effect: it came too late, or cut a link that was not in use.
	maxAttempts = 4
	// RehearsalTimeout is the default limit of the run without faults.
	RehearsalTimeout = 10 * time.Minute
	// By default a run may take slowdown times as long as that one, since fewer ranks do the work and
	// some of it twice, and slack more for verdicts and reconnections.
	slowdown = 5
	slack    = 30 * time.Second
	// lingering is how long the rest are waited for once a rank has failed the run.
	lingering = 10 * time.Second
)

var errFinished = errors.New("the program has finished")

// A Program is a user's, to be run in place of the built-in workload.
type Program struct {
	// Path is its executable, and Muster the muster command's.
	Path, Muster string
	Args         []string
	// Env has variables of the form NAME=VALUE. Inputs are paths below the working directory.
	Env, Inputs []string
	Layout      cluster.Layout
	// After is the time from the forming of the job to the first fault. Nil leaves it to the seed.
	After  *time.Duration
	Answer answer.Answer
}

// A reference is what the program did without faults.
type reference struct {
	// worked is the time from the forming of the job to its end.
	worked time.Duration
	// timeout is the time that a run gets from the end of its last fault to its last exit.
	timeout time.Duration
	outputs []string
}

func (p *Program) describe(ref reference) string {
	return fmt.Sprintf("the job ran for %.1f s. After a fault the survivors must exit 0 within %v, %s",
		ref.worked.Seconds(), ref.timeout, p.Answer.Describe(ref.outputs))
}

// rehearse runs the program without faults.
func (p *Program) rehearse(ctx context.Context, c *cluster.Cluster, timeout time.Duration) (Result, reference) {
	r := &run{ctx: ctx, cluster: c}
	result, o := p.observe(r, "chaos", cmp.Or(timeout, RehearsalTimeout), func() error { return nil })
	result.Scenario.Name = "no-fault"
	ref := reference{worked: o.end() - o.Formed, outputs: o.outputs}
	ref.timeout = cmp.Or(timeout, (slowdown*result.Elapsed + slack).Round(time.Second))
	if result.Violations = o.checkExits(); len(result.Violations) == 0 {
		result.Violations = o.checkOutput(p.Answer, ref.outputs)
	}
	if o.Formed == 0 && len(o.failed()) == 0 {
		result.Err = errors.Join(result.Err, errors.New("the job never formed: every rank must call ft.Init, and leave the job's size and its etcd to the environment"))
	}
	return result, ref
}

// try runs the program under a plan's fault. Each attempt has other victims, and strikes earlier.
func (p *Program) try(ctx context.Context, c *cluster.Cluster, plan Plan, jobName string, attempt int, ref reference) Result {
	r := &run{ctx: ctx, cluster: c, random: rand.New(rand.NewPCG(plan.Seed, uint64(attempt))), patience: Patience}
	delay := r.between(ref.worked/10, ref.worked/2) >> attempt
	if p.After != nil {
		delay = *p.After
	}
	result, o := p.observe(r, jobName, ref.timeout, func() error {
		r.await(max(ref.timeout, joinTimeout), func(*history.History) bool { return r.trial.Progress().Formed != 0 })
		formed := r.trial.Progress().Formed
		if formed == 0 {
			return errors.New("the job did not form")
		}
		r.sleep(formed + delay - history.Now())
		err := plan.Scenario.play(r)
		if !errors.Is(err, errFinished) {
			return err
		}
		for _, in := range r.faults {
			if in.Healed == 0 {
				if err := r.heal(in); err != nil {
					return err
				}
			}
		}
		return nil
	})
	result.Plan, result.Checks = plan, []string{history.Landed, survivorsExit, RightOutput}
	result.Violations = slices.Concat(o.checkLanded(), o.checkExits())
	// What a failed rank did not print is no news.
	if len(o.checkExits()) == 0 {
		result.Violations = append(result.Violations, o.checkOutput(p.Answer, ref.outputs)...)
	} else {
		result.Checks = result.Checks[:2]
	}
	return result
}

// observe starts the program, calls play, and gives the survivors some time to exit.
func (p *Program) observe(r *run, jobName string, timeout time.Duration, play func() error) (Result, outcome) {
	began := time.Now()
	var err error
	r.trial, err = r.cluster.StartProgram(r.ctx, jobName, p.Env, p.Args)
	if r.job = r.trial.Job; err == nil {
		err = play()
	}
	waiting := time.Now()
	if err == nil {
		r.poll(timeout, func() bool { o := r.outcome(); return len(o.running()) == 0 || len(o.failed()) > 0 })
		r.poll(min(lingering, timeout-time.Since(waiting)), func() bool { return len(r.outcome().running()) == 0 })
		err = r.trial.CatchUp(r.ctx)
	}
	o, elapsed := r.outcome(), time.Since(began)
	o.waited = time.Since(waiting)
	o.discountMisses()
	outputs, logs, stopErr := r.trial.Stop(r.ctx)
	o.outputs, o.logs = outputs, logs
	return Result{History: o.history, Err: errors.Join(err, stopErr), Logs: logs, Outputs: outputs, Elapsed: elapsed}, o
}

func (r *run) outcome() outcome { return outcome{Progress: r.trial.Progress(), history: r.history()} }

// finished reports whether a user's program has left nothing for a fault to strike.
func (r *run) finished() bool {
	if r.trial == nil {
		return false
	}
	fates := r.trial.Progress().Ranks
	return !slices.ContainsFunc(r.alive(), func(rank int) bool { return fates[rank].Exited == 0 })
}

// missed reports whether all that is wrong with a run is that its fault had no effect.
func (r Result) missed() bool {
	return r.Err == nil && len(r.Violations) == 1 && r.Violations[0].Checker == history.Landed
}
