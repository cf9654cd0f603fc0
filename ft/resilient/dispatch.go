package resilient

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"sync"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/base/datatype"
)

// In a round of Map the first rank hands out the tasks, beside working on them. Each request to it brings
// the last result. Its own results go to its backup, the next live rank, so that a finished task outlives its rank.
// The backup also hears which task it begins, in case that kills it. Its first is the round's first.
const (
	dispatcherRank, backupRank = 0, 1

	onRequest, onBackup, onBegin = 0, 1, 2 // handlers
	taskTag, keptTag             = 0, 1

	noTask = -1
)

// nextTask hands in a result, unless done is noTask, and returns the next task.
func nextTask(ctx context.Context, c *ft.Comm, done int, result []byte) (task int, err error) {
	var next attempt
	finished, dispatching := attempt{task: done}, c.Rank() == dispatcherRank
	if dispatching {
		tellBackup(ctx, c, onBackup, finished, result)
	}
	if err = c.SendActive(ctx, dispatcherRank, onRequest, finished.header(), ft.Slice(result)); err == nil {
		_, err = c.Recv(ctx, ft.Value(&next), dispatcherRank, taskTag)
	}
	switch {
	case err != nil || next.task == noTask:
	case dispatching:
		tellBackup(ctx, c, onBegin, next, nil)
	case next.deaths > 0:
		err = tell(ctx, c, dispatcherRank, onBegin, next, nil)
	}
	return next.task, err
}

func (a attempt) header() []byte {
	return append(binary.LittleEndian.AppendUint64(nil, uint64(a.task)), byte(a.deaths))
}

// attemptOf takes a malformed header for no task. A result that is dropped with it is computed again.
func attemptOf(header []byte) attempt {
	if len(header) != 9 {
		return attempt{task: noTask}
	}
	return attempt{task: max(noTask, int(binary.LittleEndian.Uint64(header))), deaths: int(header[8])}
}

// tell returns once a rank's handler has dealt with the news.
func tell(ctx context.Context, c *ft.Comm, rank, handler int, a attempt, result []byte) error {
	err := c.SendActive(ctx, rank, handler, a.header(), ft.Slice(result))
	if err == nil {
		_, err = c.Recv(ctx, ft.Buffer{}, rank, keptTag)
	}
	return err
}

// tellBackup returns once a backup has the news, or there is none, or the round is over.
func tellBackup(ctx context.Context, c *ft.Comm, handler int, a attempt, result []byte) {
	for backup := backupRank; backup < c.Size(); backup++ {
		if !errors.Is(tell(ctx, c, backup, handler, a, result), ft.ErrProcFailed) {
			return
		}
	}
}

// listen answers tell.
func listen(c *ft.Comm, handler int, act func(rank int, a attempt, result []byte)) {
	// Handle fails only once the job has ended, which the first request reports.
	_ = c.Handle(handler, func(rank int, header, result []byte) {
		act(rank, attemptOf(header), result)
		_ = c.Send(context.Background(), ft.Buffer{}, rank, keptTag) // the rank may be dead
	})
}

// serve starts this rank's duties to the others. They need nothing more once its own work has ended,
// since it is told that there is no task only when all are finished.
func (m *mapping) serve(ctx context.Context, c *ft.Comm, tasks []int) (stop func()) {
	keep := func(_ int, a attempt, result []byte) {
		if a.task != noTask {
			m.record(a.task, datatype.Clone(result))
		}
	}
	if c.Rank() != dispatcherRank {
		listen(c, onBackup, func(rank int, a attempt, result []byte) {
			keep(rank, a, result)
			m.deathLog.ends(rank)
		})
		listen(c, onBegin, func(rank int, a attempt, _ []byte) { m.deathLog.begins(rank, a) })
		return func() {}
	}
	d := &dispatcher{comm: c, deathLog: m.deathLog, queue: tasks[1:], dead: map[int]bool{}}
	d.running = map[int]*assignment{dispatcherRank: {attempt: m.deathLog.attemptAt(tasks[0])}}
	listen(c, onBegin, func(rank int, _ attempt, _ []byte) { d.begun(rank) })
	_ = c.Handle(onRequest, func(rank int, header, result []byte) { // as in listen
		keep(rank, attemptOf(header), result)
		d.freed(rank)
	})
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		for failure := range c.Failures(ctx) {
			d.lost(failure.Rank)
		}
	})
	return func() {
		cancel()
		watching.Wait()
		d.stop()
	}
}

type dispatcher struct {
	comm     *ft.Comm
	deathLog *deathLog

	mu      sync.Mutex
	queue   []int
	running map[int]*assignment // by rank
	idle    []int
	dead    map[int]bool
}

// An assignment is an attempt that a rank has been sent. Ranks that die together are convicted one by one, and a
// task could be sent to each in turn. So after its first death it is blamed only for ranks that say they have begun.
type assignment struct {
	attempt
	begun bool
}

func (d *dispatcher) begun(rank int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if a := d.running[rank]; a != nil {
		a.begun = true
	}
}

func (d *dispatcher) freed(rank int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.running, rank)
	if !d.dead[rank] {
		d.idle = append(d.idle, rank)
	}
	d.assign()
}

func (d *dispatcher) lost(rank int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if a := d.running[rank]; a != nil {
		if a.begun && d.deathLog.raise(a.task, a.deaths+1) {
			_ = d.comm.Revoke() // the next pool says why; it fails only once the job has ended
			return
		}
		// It goes first, so that one deadly task is found before others have cost more ranks.
		d.queue = slices.Concat([]int{a.task}, d.queue)
	}
	d.dead[rank] = true
	delete(d.running, rank)
	d.idle = slices.DeleteFunc(d.idle, func(other int) bool { return other == rank })
	d.assign()
}

// stop hands the death log what is still running, since a revoke may have come ahead of the verdict that caused it.
func (d *dispatcher) stop() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for rank, a := range d.running {
		if a.begun {
			d.deathLog.begins(rank, a.attempt)
		}
	}
}

// assign keeps ranks waiting while any task runs, since that one may have to run again.
func (d *dispatcher) assign() {
	if len(d.queue) == 0 && len(d.running) > 0 {
		return // each of a round's last results would otherwise visit every idle rank
	}
	waiting := d.idle[:0]
	for _, rank := range d.idle {
		next := attempt{task: noTask}
		if len(d.queue) > 0 && (rank != backupRank || !d.deathLog.backupIsExempt()) {
			next, d.queue = d.deathLog.attemptAt(d.queue[0]), d.queue[1:]
			d.running[rank] = &assignment{attempt: next, begun: next.deaths == 0}
		} else if len(d.queue)+len(d.running) > 0 {
			waiting = append(waiting, rank)
			continue
		}
		// Send returns at once: the rank has no other message from this one. If it is dead, lost follows.
		_ = d.comm.Send(context.Background(), ft.Value(&next), rank, taskTag)
	}
	d.idle = waiting
}
