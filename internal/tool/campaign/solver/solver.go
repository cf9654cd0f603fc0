// Package solver is the program with which recovery is tested on real processes and in containers.
// It runs under resilient.Run until it is told to stop. Unlike a physical problem it never settles:
// a cell that is lost or a step that is repeated changes every later checksum.
package solver

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/resilient"
)

const cellCount = 1 << 14

// Config configures a rank.
type Config struct {
	// Stop asks, when it is closed at any rank, that all of them finish.
	Stop <-chan struct{}
	// Pause comes after each step.
	Pause       time.Duration
	ReplaceWait time.Duration
	// Output takes a Report in each epoch and, at rank 0, the State at the end.
	Output io.Writer
}

// Run works until the ranks agree to stop, and closes the job. It keeps the default number of copies.
func Run(ctx context.Context, job *ft.Job, cfg Config) error {
	defer job.Leave(ctx)
	if _, err := resilient.Run(ctx, job.World(), resilient.Config{ReplaceWait: cfg.ReplaceWait}, cfg.epoch); err != nil {
		return err
	}
	return job.Close(ctx)
}

func (cfg Config) epoch(ctx context.Context, e *resilient.Epoch) error {
	c := e.Comm()
	first, end := c.Rank()*cellCount/c.Size(), (c.Rank()+1)*cellCount/c.Size()
	cells := make([]uint64, end-first)
	piece := resilient.Piece{Name: "cells", Offset: first, Data: ft.Slice(cells)}
	resumed, _, err := e.Load(ctx, piece)
	if err != nil {
		return err
	}
	report := Report{Epoch: e.Number(), Rank: c.Rank(), Size: c.Size(), PID: os.Getpid()}
	for step := resumed; ; step++ {
		sums := []uint64{sum(cells), cfg.votesToStop()}
		if err := c.Allreduce(ctx, ft.Slice(sums), ft.Slice(sums), ft.Sum); err != nil {
			return err
		}
		state, stopping := State{Step: step, Checksum: sums[0]}, sums[1] > 0
		if stopping {
			if c.Rank() == 0 {
				_, err = fmt.Fprint(cfg.Output, Finished, state, "\n")
			}
			return err
		}
		advance(cells, first, state.Checksum)
		if err := e.Save(ctx, step+1, piece); err != nil {
			return err
		}
		if step == resumed {
			report.Resumed = state
			if _, err := fmt.Fprintln(cfg.Output, report); err != nil {
				return err
			}
		}
		time.Sleep(cfg.Pause)
	}
}

func (cfg Config) votesToStop() uint64 {
	select {
	case <-cfg.Stop:
		return 1
	default:
		return 0
	}
}

// advance makes each cell depend on its place, its past and all the other cells.
func advance(cells []uint64, first int, total uint64) {
	const odd = 0x9e3779b97f4a7c15
	for i, cell := range cells {
		cell = (cell + total + uint64(first+i)) * odd
		cells[i] = cell ^ cell>>29
	}
}

func sum(cells []uint64) (total uint64) {
	for _, cell := range cells {
		total += cell
	}
	return total
}

// Serial returns the state after so many steps, computed in this process alone.
func Serial(steps int) State {
	cells := make([]uint64, cellCount)
	for range steps {
		advance(cells, 0, sum(cells))
	}
	return State{Step: steps, Checksum: sum(cells)}
}
