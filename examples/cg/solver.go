package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"math"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/grid"
	"github.com/muster-ft/muster/ft/resilient"
)

// A solver is what one process keeps from epoch to epoch.
type solver struct {
	problem
	interval int
	output   io.Writer
}

func (s *solver) run(ctx context.Context, job *ft.Job, cfg resilient.Config) error {
	defer job.Leave(ctx)
	if _, err := resilient.Run(ctx, job.World(), cfg, s.solve); err != nil {
		return err
	}
	return job.Close(ctx)
}

func (s *solver) solve(ctx context.Context, e *resilient.Epoch) error {
	c := e.Comm()
	b, err := newBlock(ctx, c, s.Shape)
	if err != nil {
		return err
	}
	step, err := s.resume(ctx, e, b)
	if err != nil {
		return err
	}
	rr, err := b.dot(ctx, b.r, b.r)
	if err != nil {
		return err
	}
	for step < s.Steps && s.residual(rr) > s.Tolerance {
		if rr, err = b.iterate(ctx, rr); err != nil {
			return err
		}
		if step++; step%s.interval == 0 {
			report(c, "iteration %d on %d ranks: residual %.2e", step, c.Size(), s.residual(rr))
			if err := e.Save(ctx, step, s.pieces(b, &s.problem)...); err != nil {
				return err
			}
		}
	}

	all, err := ft.AllreduceValue(ctx, c, s.summarize(b), summary.merge)
	if err != nil || c.Rank() != 0 {
		return err
	}
	log.Printf("%d iterations, residual %.2e; the hottest cell is %v, at %.4g", step, s.residual(rr), all.Hottest, all.Peak)
	_, err = fmt.Fprintf(s.output, "checksum %016x\n", all.Checksum)
	s.output = io.Discard // another rank's death may yet bring this one here again
	return err
}

// residual is relative to the right-hand side, which is 1 in every cell.
func (p problem) residual(rr float64) float64 {
	return math.Sqrt(rr / float64(p.Shape[0]*p.Shape[1]*p.Shape[2]))
}

// pieces is the checkpoint. It names places in the brick and no ranks, so it fits any grid.
func (s *solver) pieces(b *block, p *problem) []resilient.Piece {
	vector := func(name string, v []float64) resilient.Piece {
		return resilient.Block(name, s.Shape[:], b.start, b.size, grid.Interior(b.grid, v))
	}
	return []resilient.Piece{
		resilient.Constant(resilient.Value("problem", p)), resilient.Constant(vector("conductivity", b.k)),
		vector("solution", b.u), vector("residual", b.r), vector("direction", b.p),
	}
}

// resume fills the block from the checkpoint, or else for the first iteration.
func (s *solver) resume(ctx context.Context, e *resilient.Epoch, b *block) (step int, err error) {
	var saved problem
	step, found, err := e.Load(ctx, s.pieces(b, &saved)...)
	switch {
	case err != nil:
		return 0, err
	case found && saved != s.problem:
		return 0, fmt.Errorf("the checkpoint is of another problem: %+v, not %+v", saved, s.problem)
	case !found:
		for i, cell := range b.cells() {
			b.k[i], b.r[i], b.p[i] = s.conductivity(cell), 1, 1
		}
	}
	if found && e.Number() == 0 {
		report(b.comm, "resuming from iteration %d of an earlier job", step)
	}
	if lost := e.Lost(); len(lost) > 0 {
		report(b.comm, "lost ranks %v", lost)
	}
	report(b.comm, "starting from iteration %d with %d ranks, in a grid of %v", step, b.comm.Size(), b.grid.Dims())
	return step, grid.Exchange(ctx, b.grid, b.k)
}

func report(c *ft.Comm, format string, args ...any) {
	if c.Rank() == 0 {
		log.Printf(format, args...)
	}
}
