package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"slices"

	"github.com/muster-ft/muster/ft"
)

var errUnreadable = errors.New("not everything could be read")

// A manager tracks tasks, which are indexes into paths. Each is queued, with one worker, or answered.
type manager struct {
	comm   *ft.Comm
	output io.Writer
	paths  []string

	queued  []int
	busy    map[int]int    // worker to task
	answers map[int]answer // by task, until those before it are printed
	idle    []int          // workers

	printed    int
	deaths     int // acknowledged so far
	unreadable bool
}

func manage(ctx context.Context, c *ft.Comm, dir string, output io.Writer) error {
	m := &manager{comm: c, output: output, busy: map[int]int{}, answers: map[int]answer{}}
	m.paths = findFiles(dir, func(err error) { m.complain(err.Error()) })
	for task := range m.paths {
		m.queued = append(m.queued, task)
	}
	for worker := managerRank + 1; worker < c.Size(); worker++ {
		m.idle = append(m.idle, worker)
	}

	for m.printed < len(m.paths) {
		if err := m.step(ctx); errors.Is(err, ft.ErrProcFailed) {
			m.writeOffDead()
		} else if err != nil {
			return err
		}
		if err := m.printReady(); err != nil {
			return err
		}
	}

	// Ssend waits for the worker, so it finds one that has died since its last answer.
	for len(m.idle) > 0 {
		if err := c.Ssend(ctx, ft.Buffer{}, pop(&m.idle), tagStop); errors.Is(err, ft.ErrProcFailed) {
			m.writeOffDead()
		} else if err != nil {
			return err
		}
	}
	if m.unreadable {
		return errUnreadable
	}
	return nil
}

// step hands out a task, collects an answer or, with no worker left, performs a task.
func (m *manager) step(ctx context.Context) error {
	switch {
	case len(m.queued) > 0 && len(m.idle) > 0:
		worker, task := pop(&m.idle), pop(&m.queued)
		m.busy[worker] = task
		return m.comm.Send(ctx, ft.Slice([]byte(m.paths[task])), worker, tagTask)

	case len(m.busy) > 0:
		// A wildcard fails while any death is unacknowledged, so this cannot wait for a dead worker.
		status, body, err := receive(ctx, m.comm, ft.AnySource)
		if err != nil {
			return err
		}
		// A worker's last answer can turn up after it was written off and its task given away.
		if task, ok := m.busy[status.Source]; ok {
			m.answers[task] = answer{status.Tag, body}
			delete(m.busy, status.Source)
			m.idle = append(m.idle, status.Source)
		}

	default:
		task := pop(&m.queued)
		m.answers[task] = perform(m.paths[task])
	}
	return nil
}

// writeOffDead acknowledges the known deaths, so that wildcards work again, and takes back their tasks.
func (m *manager) writeOffDead() {
	acknowledged := m.comm.AckFailed(m.comm.Size())
	// Failed only grows at its end. A death beyond those acknowledged will fail the next wildcard.
	for _, worker := range m.comm.Failed()[m.deaths:acknowledged] {
		if task, ok := m.busy[worker]; ok {
			m.queued = slices.Insert(m.queued, 0, task)
			delete(m.busy, worker)
		}
		m.idle = slices.DeleteFunc(m.idle, func(w int) bool { return w == worker })
		log.Printf("worker %d died; carrying on without it", worker)
	}
	m.deaths = acknowledged
}

// printReady prints in path order, so that the output does not depend on who was fast or who died.
func (m *manager) printReady() error {
	for {
		next, ok := m.answers[m.printed]
		if !ok {
			return nil
		}
		if next.tag == tagUnreadable {
			m.complain(string(next.body))
		} else if _, err := fmt.Fprintln(m.output, checksumLine(next.body, m.paths[m.printed])); err != nil {
			return err
		}
		delete(m.answers, m.printed)
		m.printed++
	}
}

func (m *manager) complain(problem string) {
	log.Print(nameEscaper.Replace(problem))
	m.unreadable = true
}

func pop(queue *[]int) int {
	head := (*queue)[0]
	*queue = (*queue)[1:]
	return head
}
