package resilient

import (
	"context"
	"encoding/binary"
	"slices"
	"sync"

	"github.com/muster-ft/muster/ft"
)

// In a round of Map the first rank hands out the tasks, beside working on them. Each request to it brings
// the last result, and its own results go to the second rank, so that a finished task outlives its rank.
const (
	dispatcherRank, deputyRank = 0, 1

	onRequest, onBackup = 0, 1 // handlers
	taskTag, keptTag    = 0, 1

	noTask = -1
)

// requestTask hands in a result, unless done is noTask, and returns the next task.
func requestTask(ctx context.Context, c *ft.Comm, done int, result []byte) (next int, err error) {
	header := binary.LittleEndian.AppendUint64(nil, uint64(done))
	if c.Rank() == dispatcherRank && c.Size() > deputyRank && done != noTask {
		if c.SendActive(ctx, deputyRank, onBackup, header, ft.Slice(result)) == nil {
			_, _ = c.Recv(ctx, ft.Buffer{}, deputyRank, keptTag) // the deputy may be dead
		}
	}
	if err = c.SendActive(ctx, dispatcherRank, onRequest, header, ft.Slice(result)); err == nil {
		_, err = c.Recv(ctx, ft.Value(&next), dispatcherRank, taskTag)
	}
	return next, err
}

// serve starts this rank's duties to the others. They need nothing more once its own work has ended,
// since it is told that there is no task only when all are finished.
func (m *mapping) serve(ctx context.Context, c *ft.Comm, tasks []int) (stop func()) {
	keep := func(_ int, header, result []byte) {
		if task := int(binary.LittleEndian.Uint64(header)); task != noTask {
			m.record(task, slices.Clone(result))
		}
	}
	// Handle fails only once the job has ended, which the first request reports.
	if c.Rank() == deputyRank {
		_ = c.Handle(onBackup, func(rank int, header, result []byte) {
			keep(rank, header, result)
			_ = c.Send(context.Background(), ft.Buffer{}, rank, keptTag) // the dispatcher may be dead
		})
	}
	if c.Rank() != dispatcherRank {
		return func() {}
	}
	d := &dispatcher{comm: c, queue: tasks, running: map[int]int{}, dead: map[int]bool{}}
	_ = c.Handle(onRequest, func(rank int, header, result []byte) {
		keep(rank, header, result)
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
	}
}

type dispatcher struct {
	comm *ft.Comm

	mu      sync.Mutex
	queue   []int
	running map[int]int // tasks, by rank
	idle    []int
	dead    map[int]bool
}

func (d *dispatcher) freed(rank int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if delete(d.running, rank); !d.dead[rank] {
		d.idle = append(d.idle, rank)
	}
	d.assign()
}

func (d *dispatcher) lost(rank int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if task, ok := d.running[rank]; ok {
		d.queue = append(d.queue, task)
	}
	d.dead[rank] = true
	delete(d.running, rank)
	d.idle = slices.DeleteFunc(d.idle, func(other int) bool { return other == rank })
	d.assign()
}

// assign keeps ranks waiting while any task runs, since that one may have to run again.
func (d *dispatcher) assign() {
	for ; len(d.idle) > 0 && (len(d.queue) > 0 || len(d.running) == 0); d.idle = d.idle[1:] {
		rank, task := d.idle[0], noTask
		if len(d.queue) > 0 {
			task, d.queue = d.queue[0], d.queue[1:]
			d.running[rank] = task
		}
		// Send returns at once: the rank has no other message from this one. If it is dead, lost follows.
		_ = d.comm.Send(context.Background(), ft.Value(&task), rank, taskTag)
	}
}
