package resilient

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/value"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/mpi/bridge"
	"github.com/muster-ft/muster/internal/mpi/comm"
	"github.com/muster-ft/muster/internal/mpi/node"
)

// Map spreads tasks over the ranks, and returns every result, in order, at every live rank. All ranks
// pass the same tasks, and each runs one at a time, taking the next when it is free. A dead rank's
// unfinished task runs again. No rank is indispensable, rank 0 included, and none is replaced.
//
// Results travel as [ft.SendValue]'s do. An error from work cancels the other ranks' contexts, and ends
// Map at all of them with its text, task and rank. So does a task that three ranks have died in; in a [Run],
// that count goes on from epoch to epoch until a Save of another step. A rank whose ctx ends leaves the rest to the others.
func Map[T, R any](ctx context.Context, c *ft.Comm, tasks []T, work func(context.Context, T) (R, error)) ([]R, error) {
	base, err := open(ctx, c)
	if err != nil {
		return nil, bridge.Error("Map", c.Rank(), err)
	}
	m := &mapping{team: team{comm: base}, rank: c.Rank(), results: make([][]byte, len(tasks)), shared: make([]bool, len(tasks))}
	var keepLog func()
	m.deathLog, keepLog = deathLogFor(ctx, c, len(tasks))
	m.work = func(ctx context.Context, task int) ([]byte, error) {
		result, err := work(ctx, tasks[task])
		if err != nil {
			return nil, err
		}
		encoded, err := value.Encode(&result)
		if err != nil {
			return nil, fault.Invalid("encoding its result: %v", err)
		}
		return encoded, nil
	}
	if work == nil {
		m.failure = fault.Invalid("the work function is nil")
	}
	if err := m.run(ctx); err != nil {
		keepLog()
		return nil, err
	}
	results := make([]R, len(tasks))
	for task, encoded := range m.results {
		if err := value.Decode(encoded, &results[task]); err != nil {
			return nil, bridge.Error("Map", c.Rank(), fault.Invalid("decoding the result of task %d: %v", task, err))
		}
	}
	return results, nil
}

// mapping is one rank's Map. It goes in rounds: the ranks pool their results, agree that they have, and
// work on the tasks that are left. A round ends when those are done, or when its dispatcher dies.
type mapping struct {
	team
	rank    int // in the caller's communicator
	work    func(ctx context.Context, task int) ([]byte, error)
	failure error // of a task here

	mu      sync.Mutex
	results [][]byte // nil where unknown
	// shared marks the results that all ranks are known to have.
	shared   []bool
	deathLog *deathLog
}

func (m *mapping) run(ctx context.Context) error {
	defer m.release()
	for {
		shrunk, err := m.agree(ctx, "Map", func(c *comm.Comm) *comm.Agreement { return c.Begin(comm.Shrink, 0) })
		if err != nil {
			return err
		}
		m.adopt(shrunk.Comm())
		m.deathLog.beginRound(m.comm)
		left, pooled, err := m.pool(ctx)
		if err != nil || pooled && len(left) == 0 {
			return err
		}
		if pooled {
			m.round(ctx, left)
		}
		if err := ctx.Err(); err != nil {
			return m.fail("Map", err)
		}
	}
}

// pool gives all ranks all results, and returns the tasks that have none. All ranks get the same outcome.
func (m *mapping) pool(ctx context.Context) (left []int, pooled bool, err error) {
	var known []bool
	deadly := noTask
	note := ""
	if m.failure != nil {
		note = writeNote(fatal, m.rank, m.failure)
	} else if known, deadly, err = m.share(ctx); ctx.Err() != nil {
		return nil, false, m.fail("Map", ctx.Err())
	} else if err != nil {
		note = noteOf(m.rank, err)
	}
	if note != "" {
		locked(m.comm, m.comm.Revoke)
	} else if first := slices.Index(known, false); first >= 0 && m.comm.Rank() == backupRank {
		// The dispatcher may begin it, and die of it, before this rank is out of the agreement.
		m.deathLog.begins(dispatcherRank, m.deathLog.attemptAt(first))
	}
	agreed, err := m.agree(ctx, "Map", func(c *comm.Comm) *comm.Agreement { return c.AgreeOnNote(0, note) })
	if err != nil {
		return nil, false, err
	}
	decision := agreed.Decision()
	disturbed := len(decision.Dead)+len(decision.Absent) > 0
	switch {
	case m.failure != nil:
		m.concluded = true
		return nil, false, bridge.Error("Map", m.rank, m.failure)
	case isFatal(decision.Note), decision.Note != "" && !disturbed:
		m.concluded = true
		return nil, false, m.fail("Map", errorOf(decision.Note))
	case decision.Note != "":
		return nil, false, nil
	case deadly != noTask:
		m.concluded = true
		return nil, false, m.fail("Map", fmt.Errorf("task %d: %d ranks have died while running it, so it is not tried again", deadly, maxDeaths))
	}
	m.shared = known
	for task := range known {
		if !known[task] {
			left = append(left, task)
		}
	}
	m.concluded = len(left) == 0
	return left, true, nil
}

// share first decides who sends each result, since up to three ranks have it. It also pools the deaths, and
// returns the first unfinished task that has cost too many, or noTask.
func (m *mapping) share(ctx context.Context) (known []bool, deadly int, err error) {
	c, tasks := public(m.comm), len(m.results)
	// The third says whether any rank exempts the backup from tasks. A dispatcher that was a spare has not seen why.
	bounds := [3]int{tasks, -tasks, 0}
	if m.deathLog.backupIsExempt() {
		bounds[2] = 1
	}
	if err := c.Allreduce(ctx, ft.Slice(bounds[:]), ft.Slice(bounds[:]), ft.Max); err != nil {
		return nil, noTask, err
	}
	if bounds[0] != -bounds[1] {
		return nil, noTask, fault.Invalid("the ranks passed between %d and %d tasks", -bounds[1], bounds[0])
	}
	if bounds[2] != 0 {
		m.deathLog.exemptBackup()
	}
	// A task's state is this rank if it has the result, and otherwise its count of deaths minus unfinished, which is
	// negative. So the maximum is a rank that has the result or, if none has, the highest count.
	const unfinished = 1 << 30
	states := make([]int32, tasks)
	m.mu.Lock()
	for task, result := range m.results {
		if states[task] = int32(c.Rank()); result == nil {
			states[task] = int32(m.deathLog.attemptAt(task).deaths - unfinished)
		}
	}
	m.mu.Unlock()
	if err := c.Allreduce(ctx, ft.Slice(states), ft.Slice(states), ft.Max); err != nil {
		return nil, noTask, err
	}
	var own []byte
	known, deadly = make([]bool, tasks), noTask
	for task, state := range states {
		known[task] = state >= 0
		switch {
		case int(state) == c.Rank() && !m.shared[task]:
			result := m.result(task)
			own = datatype.Append(wire.AppendNumbers(own, task, len(result)), result)
		case !known[task] && m.deathLog.raise(task, int(state)+unfinished) && deadly == noTask:
			deadly = task
		}
	}
	all, err := allgatherBytes(ctx, c, own)
	for _, encoded := range all {
		err = errors.Join(err, m.recordAll(encoded))
	}
	return known, deadly, err
}

// recordAll reads tasks, each with the length of its result and the result.
func (m *mapping) recordAll(encoded []byte) error {
	for len(encoded) > 0 {
		in := wire.NewReader(encoded)
		task, size := in.Below(len(m.results)), in.Count()
		if encoded = in.Rest(); in.Err() != nil || size > len(encoded) {
			return wire.ErrMalformed
		}
		m.record(task, encoded[:size:size])
		encoded = encoded[size:]
	}
	return nil
}

func (m *mapping) result(task int) []byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.results[task]
}

func (m *mapping) record(task int, result []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if task < len(m.results) {
		m.results[task] = result
	}
}

// round works until the dispatcher has no task left, or has gone. Whatever cuts it short shows in the
// next pool.
func (m *mapping) round(parent context.Context, tasks []int) {
	c := public(m.comm)
	ctx, cancel := context.WithCancelCause(parent)
	defer cancel(nil)
	job := node.Of(m.comm).Lifetime
	defer context.AfterFunc(job, func() { cancel(context.Cause(job)) })()
	inner := m.comm
	locked(inner, func() {
		inner.Watch(func(error) {
			if inner.Revoked() {
				cancel(bridge.Error("Map", m.rank, ft.ErrRevoked))
			}
		})
	})
	defer m.serve(ctx, c, tasks)()

	task, err := tasks[0], error(nil)
	if c.Rank() != dispatcherRank {
		task, err = nextTask(ctx, c, noTask, nil)
	}
	for err == nil && task != noTask {
		result, failure := m.work(ctx, task)
		if failure != nil {
			if ctx.Err() == nil {
				m.failure = fmt.Errorf("task %d: %w", task, failure)
				_ = c.Revoke() // fails only once the job has ended
			}
			return
		}
		m.record(task, result)
		task, err = nextTask(ctx, c, task, result)
	}
}
