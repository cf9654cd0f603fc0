package detector

import (
	"context"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/host/sys"
	"github.com/muster-ft/muster/internal/job/roster"
)

// How long a process that is no restart waits for the job in its way to end, or its rank's holder to fail.
const (
	conflictPatience = 5 * time.Second
	// overlapPatience is for the same command elsewhere: Kubernetes may start a pod while the old one has 30 s to go.
	overlapPatience = 45 * time.Second
)

// rankConflict says why a process whose rank is taken is no restart of it.
type rankConflict struct {
	why      string
	patience time.Duration
}

func (c *rankConflict) Error() string {
	return fmt.Sprintf("%v: %s. Another job needs a MUSTER_JOB or a launcher of its own, and a spare MUSTER_SPARE=1", fault.ErrInvalid, c.why)
}

func (c *rankConflict) Unwrap() error { return fault.ErrInvalid }

// ownCommand is a digest, since arguments can be long or secret.
func ownCommand() roster.Command {
	if len(os.Args) == 0 {
		return roster.Command{}
	}
	return roster.Command{
		Program:   crc32.ChecksumIEEE([]byte(filepath.Base(os.Args[0]))),
		Arguments: crc32.ChecksumIEEE([]byte(strings.Join(os.Args[1:], "\x00"))),
	}
}

// checkRestart returns nil if this process, whose rank is taken, may be a restart of it.
func (a *joiner) checkRestart(ctx context.Context, run *runState) error {
	own, first := a.applicant.Slot, run.slots[a.Rank]
	c := &rankConflict{patience: conflictPatience}
	switch holder, live := a.liveHolder(ctx, run); {
	case live && isAncestor(holder.Process):
		return inherited(holder)
	case live:
		c.why = fmt.Sprintf("a job of this name is running, and process %d on %s is alive as this rank", holder.Process.PID, holder.Host)
		if !holder.Process.Local() && holder.Command == own.Command {
			c.patience = overlapPatience
		}
	case first.Command == roster.Command{}:
		return nil
	case first.Command.Program != own.Command.Program,
		// A crashed program may be given other arguments to resume with.
		first.Command != own.Command && run.verdicts[a.Rank] == fault.Left:
		c.why = "a job of this name is running, in which another command has been this rank"
	default:
		return nil
	}
	if run.roster.Owned {
		c.patience = 0 // a launcher's job never makes way
	}
	return c
}

// liveHolder finds the rank's first process, or an earlier restart, if that still answers. A process that
// joins twice is taken to mean it.
func (a *joiner) liveHolder(ctx context.Context, run *runState) (holder roster.Slot, live bool) {
	holders := map[int]roster.Slot{a.Rank: run.slots[a.Rank]}
	for member, slot := range run.spares {
		if slot.Restart && slot.Asked == a.Rank {
			holders[member] = slot
		}
	}
	for member, slot := range holders {
		if run.verdicts[member].Valid() || slot.Process == a.applicant.Slot.Process && slot.Process.Local() || slot.Process.Gone() {
			continue
		}
		if isAncestor(slot.Process) || answers(ctx, a.Probe, run.roster, member, slot) {
			return slot, true
		}
	}
	return roster.Slot{}, false
}

// checkSpare keeps out the child of a spare, which has the variables of one too. Any number of spares may
// ask for one rank, except that a launcher gives each of its own a different one.
func (a *joiner) checkSpare(run *runState) error {
	launched := a.Rank >= a.Size && a.Rank < a.Size+run.roster.Spares+run.roster.Respawns
	for member, slot := range run.spares {
		if slot.Asked != a.Rank || slot.Restart || run.verdicts[member].Valid() || slot.Process == a.applicant.Slot.Process {
			continue
		}
		if isAncestor(slot.Process) || launched && slot.Process.Local() && !slot.Process.Gone() {
			return inherited(slot)
		}
	}
	return nil
}

func inherited(from roster.Slot) error {
	return fault.Invalid("this process has inherited its place in the job from process %d, which still holds it. "+
		"Start it with a MUSTER_JOB, MUSTER_RANK and MUSTER_SIZE of its own, or with no variable that gives a rank", from.Process.PID)
}

func isAncestor(p sys.Process) bool {
	return p.Local() && sys.DescendsFrom(p.PID) && sys.Identify(p.PID) == p
}

// afterEnd answers a process that finds its launcher's job ended. Only one that the job could have taken,
// and did not need, has nothing to do.
func (a *joiner) afterEnd(ctx context.Context, run *runState) error {
	if run.end.Aborted {
		return causeOf(*run.end)
	}
	for member, slot := range run.slots {
		held := member == a.Rank && member < a.Size && !a.Spare || member >= a.Size && slot.Asked == a.Rank
		if held && !run.verdicts[member].Valid() {
			return errOnlyOnce
		}
	}
	if a.Rank < a.Size && !a.Spare && a.checkRestart(ctx, run) != nil {
		return errOnlyOnce
	}
	return fmt.Errorf("%w: it has already finished", fault.ErrJobDone)
}

var errOnlyOnce = fault.Invalid("the job has already finished, and a launcher runs it only once: give each Muster program its own `muster run`")
