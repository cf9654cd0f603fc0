package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/resilient"
)

// elasticity is what it takes to retire on SIGTERM, to grow back, and to go on from an earlier job.
type elasticity struct {
	maxRanks, retiredStatus int
	retire                  <-chan struct{}
	underWay                bool // a checkpoint may be this job's own
}

// prepare comes before Init, which can take long, so that SIGTERM never finds the process unready.
func (el *elasticity) prepare() {
	flag.IntVar(&el.maxRanks, "max-ranks", 0, "grow into waiting spares up to this size (default the size at the start)")
	flag.IntVar(&el.retiredStatus, "retired-status", 0, "exit status of a process that retires while others go on")
	warned, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM) // for the life of the process
	el.retire = warned.Done()
}

func (el *elasticity) configure(cfg *resilient.Config, job *ft.Job) {
	if cfg.Retire, cfg.MaxRanks = el.retire, el.maxRanks; cfg.MaxRanks == 0 {
		cfg.MaxRanks = job.InitialSize()
	}
	el.underWay = job.Replacement()
}

// resume follows each Load.
func (el *elasticity) resume(e *resilient.Epoch, done, steps int) error {
	if done > steps {
		return fmt.Errorf("the checkpoint is of step %d, which is past -steps %d", done, steps)
	}
	c := e.Comm()
	logIf(c.Rank() == 0 && !el.underWay && done > 0, "resuming from step %d of an earlier job", done)
	logIf(c.Rank() == 0 && el.underWay && len(e.Lost()) == 0, "regrouped after step %d: %d ranks go on", done, c.Size())
	el.underWay = true
	return nil
}

func (el *elasticity) exitIfRetired(err error) {
	switch {
	case errors.Is(err, resilient.ErrAllRetired):
		log.Print(err)
		os.Exit(128 + int(syscall.SIGTERM)) // 0 would say that the work was done
	case errors.Is(err, resilient.ErrRetired), errors.Is(err, ft.ErrJobDone) && el.warned():
		os.Exit(el.retiredStatus)
	}
}

func (el *elasticity) warned() bool {
	select {
	case <-el.retire:
		return true
	default:
		return false
	}
}
