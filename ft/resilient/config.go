package resilient

import (
	"cmp"
	"time"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/job/settings"
	"github.com/muster-ft/muster/internal/mpi/node"
)

// Config configures [Run]. Apart from Retire it is the same at all ranks, and a zero field has its default.
type Config struct {
	// Copies is how many ranks hold each part of a checkpoint, on different machines where there are several,
	// and in different MUSTER_FAILURE_DOMAINs. The default is 2.
	// A checkpoint outlives any Copies-1 deaths between two Loads.
	Copies int
	// MinRanks is the fewest ranks that are worth going on with. The default is 1.
	MinRanks int
	// ReplaceWait is how long to wait for a spare that is still starting. The default is 5 s, and a
	// negative one is no wait. Under `muster run` there is none once it has started all its spares.
	ReplaceWait time.Duration

	// Dir keeps checkpoints beyond the job, and a later job resumes from there. It is a directory that all ranks
	// share, or s3://bucket/prefix if the program imports ft/resilient/s3. The default is MUSTER_CHECKPOINTS.
	Dir string
	// FlushEvery is the least time between two writes to Dir. The default is MUSTER_CHECKPOINT_EVERY, or else none.
	FlushEvery time.Duration
	// Parity is how many lost failure domains a checkpoint outlives by erasure coding, in place of Copies. With too few
	// domains for a code to save memory, Parity+1 copies are kept.
	Parity int
	// MaxRanks has a Save admit waiting spares up to this size, though nobody has failed.
	MaxRanks int
	// MaxEpochs ends Run with [ErrNoProgress] once so many epochs in a row have failed without saving a new step.
	MaxEpochs int
	// Retire, once closed, makes this rank leave at the next Save. Run then returns [ErrRetired] here.
	Retire <-chan struct{}
}

// configure fills in the defaults, and makes the archive if there is a Dir.
func (l *loop) configure() error {
	switch {
	case l.Copies < 0 || l.MinRanks < 0:
		return fault.Invalid("Copies is %d and MinRanks is %d; neither may be negative", l.Copies, l.MinRanks)
	case l.Parity < 0 || l.MaxRanks < 0 || l.MaxEpochs < 0 || l.FlushEvery < 0:
		return fault.Invalid("Parity is %d, MaxRanks %d, MaxEpochs %d and FlushEvery %v; none may be negative",
			l.Parity, l.MaxRanks, l.MaxEpochs, l.FlushEvery)
	case l.body == nil:
		return fault.Invalid("the body is nil")
	}
	l.Copies = cmp.Or(l.Copies, 2)
	dir, every, err := settings.Checkpoints()
	if l.Dir == "" && dir == "" {
		return nil
	} else if err != nil && l.FlushEvery == 0 {
		return err
	}
	var sub string
	if l.Dir == "" {
		// The variable serves all of a program's Runs, and each needs a place of its own.
		locked(l.comm, func() { sub = node.NameRun(l.comm) })
	}
	l.archive, err = newArchive(cmp.Or(l.Dir, dir), sub, cmp.Or(l.FlushEvery, every), node.Of(l.comm).Log())
	return err
}
