package scenario

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/muster-ft/muster/internal/checkpoint/storage"
	"github.com/muster-ft/muster/internal/testing/memstore"
	"github.com/muster-ft/muster/internal/testing/simulator/sched"
)

const storeScheme, storeLocation = "simulated", storeScheme + "://place"

var (
	errStore = errors.New("simulated trouble")
	errFull  = fmt.Errorf("%w: %w", errStore, syscall.ENOSPC)
)

// store is the jobs' Config.Dir, with its faults. It is nil if they have none.
type store struct {
	files *memstore.Backend
	storePlan
	stalled, failing, full map[int]int // how many such faults each host has
	stalledUntil           time.Duration
	erred                  bool // in this job
	refused                bool // the leader has logged a write that failed
	verdict
}

type storePlan struct {
	Slowest   time.Duration // of the phases of an operation
	Flakiness float64       // the chance that one fails
	Deaf      bool          // to contexts, as a file system is
}

func newStore(of *state) *store {
	return &store{files: memstore.New(), verdict: verdict{state: of}, storePlan: storePlan{
		Slowest: sched.Between(20*time.Microsecond, 50*time.Millisecond), Flakiness: sched.Pick(0, 0, 0, 0.03), Deaf: sched.OneIn(2),
	}}
}

// serve begins a job, to which no fault carries over.
func (s *store) serve() {
	s.stalled, s.failing, s.full, s.erred, s.refused = map[int]int{}, map[int]int{}, map[int]int{}, false, false
}

func (k *rank) mountStore() {
	storage.Register(storeScheme, func(string) (storage.Backend, error) { return k.store.files.With(k.access), nil })
}

// access is a point in an operation on the store. A process that stops or fails in the middle leaves a torn file.
func (k *rank) access(ctx context.Context, op memstore.Op) error {
	s := k.store
	ofVersion := strings.HasSuffix(op.Name, ".part") || strings.HasSuffix(op.Name, ".manifest")
	if ofVersion && op.Phase == memstore.After {
		k.logf("%v: %s %s", k, op.Kind, op.Name)
		s.changed(op.Name)
	}
	// Heartbeats, and the watch on those of the last job, would draw most of the faults.
	if ofVersion || op.Kind == memstore.List && k.step > 0 {
		k.countAccess(k)
	}
	ended := func() bool { return !s.Deaf && ctx.Err() != nil }
	if sched.Preempt(); op.Phase == memstore.Before || sched.OneIn(4) {
		time.Sleep(sched.Between(10*time.Microsecond, s.Slowest))
	}
	sched.Block(func() bool { return s.stalled[k.host] == 0 || ended() })
	var err error
	switch {
	case ended():
		return ctx.Err()
	case s.full[k.host] > 0 && op.Kind == memstore.Put && op.Phase == memstore.During && op.Size > 0:
		err = errFull
	case s.failing[k.host] > 0 && sched.OneIn(2), sched.Float64() < s.Flakiness:
		err = errStore
	default:
		return nil
	}
	k.logf("%v: %v fails: %v", k, op, err)
	s.erred = true
	return err
}

// caused goes by the text, which is all that reaches the other ranks.
func (s *store) caused(err error) bool {
	return s != nil && strings.Contains(err.Error(), errStore.Error())
}

// storeExplains reports that there is a reason in the store for an error in the rank's log.
func (k *rank) storeExplains(message string, fields map[string]any) bool {
	s, cause := k.store, fmt.Errorf("%v", fields["error"])
	if s == nil {
		return false
	}
	switch message {
	case "could not write a checkpoint":
		if k.convicted[k] && strings.Contains(cause.Error(), ".part is damaged: file does not exist") {
			return true // it has yet to learn that it is fenced, and the others have pruned what it meant to commit
		}
		s.refused = true
		return s.caused(cause)
	case "could not remove old checkpoints":
		return s.caused(cause)
	case "skipping a damaged checkpoint":
		return strings.Contains(cause.Error(), fmt.Sprintf("version %v:", s.damaged))
	}
	return false
}

// storeFaults strike only jobs that have a store.
var storeFaults = []fault{
	{"stall store", 4, 1, (*run).stallStore},
	{"fail store", 5, 1, func(r *run, victim *rank) (time.Duration, func()) { return r.afflict(r.store.failing, victim) }},
	{"fill disk", 4, 1, func(r *run, victim *rank) (time.Duration, func()) { return r.afflict(r.store.full, victim) }},
	{"kill job", 5, 1, (*run).killJob},
}

// afflict strikes the victim's host, or all.
func (r *run) afflict(counts map[int]int, victim *rank) (time.Duration, func()) {
	hosts := sched.Pick([]int{victim.host}, sched.Perm(r.hosts()))
	add := func(n int) {
		for _, host := range hosts {
			counts[host] += n
		}
		for _, k := range r.ranks {
			k.process.Stir()
		}
	}
	add(1)
	return sched.Pick(blip(), outage()), func() { add(-1) }
}

func (r *run) stallStore(victim *rank) (time.Duration, func()) {
	lasts, heal := r.afflict(r.store.stalled, victim)
	r.store.stalledUntil = max(r.store.stalledUntil, sched.Elapsed()+lasts)
	return lasts, heal
}

func (r *run) killJob(*rank) (time.Duration, func()) {
	r.over = true
	for _, k := range r.ranks {
		k.process.Kill()
	}
	return 0, nil
}
