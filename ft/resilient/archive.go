package resilient

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/checkpoint/storage"
	"github.com/muster-ft/muster/internal/host/sys"
)

// An archive is one rank's use of a Config.Dir, from epoch to epoch. It is nil if there is none.
type archive struct {
	root, place *storage.Store
	every       time.Duration
	log         *zap.Logger
	tenancy
	holder   *storage.Holder
	flushers sync.WaitGroup
	priority priority

	mu        sync.Mutex // flushers share the rest
	lastWrite time.Time
	// The leader alone has these.
	damaged   []storage.ID
	constants [2]storedConstants // of the last two versions that it has committed, the older first
}

// A tenancy is a Run's hold on its place.
type tenancy struct {
	token      string // no other Run has it
	sub        string // the folder of Dir that this Run uses, if any
	generation int    // zero until the place has been claimed
}

func newArchive(dir, sub string, every time.Duration, log *zap.Logger) (*archive, error) {
	root, err := storage.Open(dir)
	if err != nil {
		return nil, refusal(err)
	}
	a := &archive{root: root, place: root, every: every, log: log, tenancy: tenancy{token: rand.Text(), sub: sub}}
	root.Pause = a.priority.pause
	return a, nil
}

func refusal(err error) error {
	if errors.Is(err, ft.ErrInvalid) {
		return err
	}
	return fault.Invalid("%v", err)
}

// classify gives an error of storage the class that users know it by.
func classify(err error) error {
	if errors.Is(err, storage.ErrBusy) || errors.Is(err, storage.ErrLaterFormat) {
		return refusal(err)
	}
	return err
}

func (a *archive) introduce() (tenancy, sys.Process) {
	if a == nil {
		return tenancy{}, sys.Process{}
	}
	return a.tenancy, sys.Identify(os.Getpid())
}

// adopt takes the tenancy of a rank that has the claim, or else of the first that is no replacement. All have done
// so before the leader makes a claim, so one whose maker dies is still the job's.
func (a *archive) adopt(s survey) {
	i := slices.IndexFunc(s, func(r *report) bool { return r.tenancy.generation > 0 })
	if i < 0 {
		i = max(0, slices.IndexFunc(s, func(r *report) bool { return !r.fresh }))
	}
	if a == nil || a.generation > 0 || s[i].tenancy.token == "" {
		return
	}
	a.tenancy, a.place = s[i].tenancy, a.root
	if a.sub != "" {
		a.place = a.root.Sub(a.sub)
	}
}

// openArchive follows an epoch's first good survey. It claims the place if the job has yet to, and starts the flusher.
func (e *Epoch) openArchive(ctx context.Context, s survey) error {
	a := e.archive
	if a == nil || e.flusher != nil {
		return nil
	}
	// This waits for every rank, so all have adopted the tenancy.
	c, err := e.private.Dup(ctx)
	if err != nil {
		return e.interrupt(err)
	}
	processes := s.localProcesses()
	if a.generation == 0 {
		if err := e.claim(ctx, processes); err != nil {
			return errors.Join(err, c.Free())
		}
		if c.Rank() == leader && s[leader].call == saving {
			a.reportUnread(ctx)
		}
	}
	// Two ranks hold the claim, so that it outlasts one that is frozen.
	last := a.holder
	a.holder = nil
	if slot := slices.Index([]int{leader, c.Size() - 1}, c.Rank()); slot >= 0 {
		a.holder = a.place.Hold(a.generation, e.number, slot, a.token, processes)
	}
	if last != nil {
		last.Stop()
	}
	e.flusher = startFlusher(e.lifetime, a, &e.store.pool, c, e.number)
	return nil
}

func (e *Epoch) claim(ctx context.Context, processes []sys.Process) error {
	a, leads := e.archive, e.work.Rank() == leader
	var generation int
	var own error
	if leads {
		generation, own = a.place.Claim(ctx, a.token, processes)
	}
	if err := e.together(ctx, classify(own)); err != nil {
		return err
	}
	if err := e.private.Bcast(ctx, ft.Value(&generation), leader); err != nil {
		return e.interrupt(err)
	}
	if !leads {
		own = a.place.Check(ctx, generation, a.token)
	}
	err := e.together(ctx, own)
	if err == nil {
		a.generation = generation
	} else if leads && !ft.Recoverable(err) && ctx.Err() == nil {
		_ = a.place.Release(ctx, generation) // or else the next job waits a little
	}
	return err
}

// reportUnread is for a job that begins with a Save, as one does that loads only after a failure.
func (a *archive) reportUnread(ctx context.Context) {
	if ids, err := a.place.Versions(ctx); err == nil && len(ids) > 0 {
		a.log.Error("replacing an earlier job's checkpoint that was never loaded: to resume, call Load before the first Save",
			zap.Stringer("place", a.place), zap.Stringer("version", ids[0]))
	}
}

// localProcesses lists the job's if they share a kernel, which can then tell a later job that this one is over.
func (s survey) localProcesses() (processes []sys.Process) {
	for _, r := range s {
		if r.process.Space == "" || r.process.Space != s[0].process.Space {
			return nil
		}
		processes = append(processes, r.process)
	}
	return processes
}

// close ends this rank's use of storage, and gives up the claim if told to. It does not wait long for a store that hangs.
func (a *archive) close(release bool) {
	if a == nil {
		return
	}
	const patience = 2 * time.Second
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if a.holder != nil {
		a.holder.Stop()
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		a.flushers.Wait()
		if release && a.generation > 0 {
			_ = a.place.Release(ctx, a.generation) // or else the next job waits a little
		}
	}()
	select {
	case <-done:
	case <-ctx.Done():
	}
}

func (e *Epoch) settings() string {
	dir := "no Dir"
	if e.archive != nil {
		dir = "a Dir"
	}
	c := &e.config
	return fmt.Sprintf("Copies %d, Parity %d, MaxRanks %d, MaxEpochs %d and %s", c.Copies, c.Parity, c.MaxRanks, c.MaxEpochs, dir)
}
