package detector

import (
	"context"
	"os"

	"github.com/muster-ft/muster/detector/internal/notice"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/host/sys"
	"github.com/muster-ft/muster/internal/job/deaths"
	"github.com/muster-ft/muster/internal/job/roster"
)

// neighbours are the live members in other processes on this host. Each member awaits the death notice of the
// next in a ring, so that a death costs one wake-up however many there are.
type neighbours struct {
	notices  map[int]string // their addresses
	deaths   deaths.Log
	observed bool // there is somebody to tell
	// watched is whose notice is awaited, if stopWatching is set.
	watched      int
	stopWatching context.CancelFunc
}

// addNeighbour takes a member that is in processes. The caller holds the lock, as for all that follows.
func (d *Detector) addNeighbour(member int, slot *roster.Slot) {
	if _, known := d.notices[member]; !known && slot.Notice != "" && slot.Process.PID != os.Getpid() && !d.rules.Lost(member) {
		d.notices[member] = slot.Notice
		d.watchNeighbour()
	}
}

func (d *Detector) dropNeighbour(member int) {
	delete(d.notices, member)
	if d.stopWatching != nil && d.watched == member {
		d.watchNeighbour()
	}
}

// watchNeighbour sees to it that the notice which is awaited is that of the next neighbour.
func (d *Detector) watchNeighbour() {
	if !d.observed {
		return
	}
	distance := func(member int) uint { return uint(member - d.self) } // the lower numbers come last
	next := d.self - 1
	for member := range d.notices {
		if _, found := d.notices[next]; !found || distance(member) < distance(next) {
			next = member
		}
	}
	address, found := d.notices[next]
	if d.stopWatching != nil {
		if found && d.watched == next {
			return
		}
		d.stopWatching()
		d.stopWatching = nil
	}
	if !found || d.background.Err() != nil {
		return
	}
	ctx, cancel := context.WithCancel(d.background)
	d.watched, d.stopWatching = next, cancel
	process := d.processes[next]
	d.workers.Go(func() {
		switch died, reached := notice.Await(ctx, process.PID, address); {
		case died && d.tellLauncher(next):
			d.witnessExit(next)
		case !reached && !d.roster.Owned:
			d.reportUnwatchedExit(ctx, next, process)
		}
	})
}

// reportUnwatchedExit is for a neighbour that may have died together with its watcher, and taken its notice along.
// It may also have withdrawn that at the job's end, so the verdict counts only once etcd has taken it.
func (d *Detector) reportUnwatchedExit(ctx context.Context, member int, process sys.Process) {
	ctx, cancel := context.WithTimeout(ctx, d.ttl)
	defer cancel()
	if process.AwaitExit(ctx) {
		d.Report(fault.Verdict{Member: member, Cause: fault.Exited}, true)
	}
}

// openDeaths opens the launcher's log, if there is one within reach.
func openDeaths(run roster.Run) deaths.Log {
	if run.Deaths == "" {
		return deaths.Log{}
	}
	return deaths.Open(run.Launcher, run.Deaths)
}

// tellLauncher reports whether a notice may be acted on: a launcher must know of a death before any that it
// leads to. It needs no lock.
func (d *Detector) tellLauncher(member int) bool {
	if d.roster.Deaths == "" {
		return true
	}
	_, logged := d.deaths.Note(member)
	return logged
}

// witnessExit acts on the kernel's word that a member has gone. It takes the lock.
func (d *Detector) witnessExit(member int) {
	v := fault.Verdict{Member: member, Cause: fault.Exited}
	d.Report(v, true)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.announce(func(o roster.Observer) { o.Convicted(v) })
}
