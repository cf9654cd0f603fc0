package resilient

import (
	"context"
	"sync"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/mpi/comm"
)

// maxDeaths is how many ranks one task of Map may cost. One or two may well be bad luck.
const maxDeaths = 3

// An attempt is a task, with the deaths that it had cost before.
type attempt struct{ task, deaths int }

// deathLog is what one rank knows of the ranks that have died while running each task.
type deathLog struct {
	tasks int

	mu     sync.Mutex
	deaths map[int]int
	// unfinished has the attempts that ranks of the last round are known to have begun and not to have ended.
	unfinished map[int]attempt
	round      *comm.Comm
	// backupExempt is set once a round has lost both its dispatcher and its backup, and so what they knew.
	backupExempt bool
}

func newDeathLog(tasks int) *deathLog { return &deathLog{tasks: tasks, deaths: map[int]int{}} }

func (t *deathLog) attemptAt(task int) attempt {
	t.mu.Lock()
	defer t.mu.Unlock()
	return attempt{task, t.deaths[task]}
}

// raise notes that a task has cost at least so many ranks, and reports whether it must be given up.
func (t *deathLog) raise(task, deaths int) (deadly bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if deaths > t.deaths[task] {
		t.deaths[task] = deaths
	}
	return t.deaths[task] >= maxDeaths
}

func (t *deathLog) begins(rank int, a attempt) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.unfinished[rank] = a
}

func (t *deathLog) ends(rank int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.unfinished, rank)
}

// beginRound follows an agreement, so the deaths that ended the last round are known by now.
func (t *deathLog) beginRound(c *comm.Comm) {
	t.mu.Lock()
	last, unfinished := t.round, t.unfinished
	t.round, t.unfinished = c, map[int]attempt{}
	t.mu.Unlock()
	if last == nil {
		return
	}
	died := func(rank int) (dead bool) {
		locked(last, func() { dead = rank < last.Size() && last.Failed(rank) })
		return dead
	}
	for rank, a := range unfinished {
		if died(rank) {
			t.raise(a.task, a.deaths+1)
		}
	}
	if died(dispatcherRank) && died(backupRank) {
		t.exemptBackup()
	}
}

func (t *deathLog) exemptBackup() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.backupExempt = true
}

// backupIsExempt reports that the backup must run no task. Two deadly tasks could otherwise take it together with
// the dispatcher in every round, and never be counted.
func (t *deathLog) backupIsExempt() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.backupExempt
}

// deathLogs carries a deathLog from epoch to epoch, because in a Run every death ends Map and the body begins it afresh.
// A Map is taken to be the same as before if it has as many tasks, and as many Maps lie between it and the last Save.
type deathLogs struct {
	mu      sync.Mutex
	work    *ft.Comm // the epoch's
	step    int      // of the last Save
	started int
	kept    map[int]*deathLog // by order
}

type deathLogsKey struct{}

func (ts *deathLogs) beginEpoch(ctx context.Context, work *ft.Comm) context.Context {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	ts.work, ts.started = work, 0
	return context.WithValue(ctx, deathLogsKey{}, ts)
}

// saved keeps the logs if the step is not new, since a body may begin by saving what it has loaded.
func (ts *deathLogs) saved(step int) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if step != ts.step {
		clear(ts.kept)
	}
	ts.step, ts.started = step, 0
}

// deathLogFor gives a Map its deathLog. The Map calls keep if it is cut short.
func deathLogFor(ctx context.Context, c *ft.Comm, tasks int) (t *deathLog, keep func()) {
	ts, inRun := ctx.Value(deathLogsKey{}).(*deathLogs)
	if !inRun {
		return newDeathLog(tasks), func() {}
	}
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if c != ts.work {
		return newDeathLog(tasks), func() {}
	}
	order := ts.started
	ts.started++
	if t = ts.kept[order]; t == nil || t.tasks != tasks {
		t = newDeathLog(tasks)
	}
	delete(ts.kept, order)
	return t, func() {
		ts.mu.Lock()
		defer ts.mu.Unlock()
		ts.kept[order] = t
	}
}
