package launch

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/job/roster"
	"github.com/muster-ft/muster/internal/tool/launch/sweep"
)

const (
	// fencedGrace lets a fenced rank wake, see its error and exit. lastGrace is what remains of that
	// once the others have all gone.
	fencedGrace = 10 * time.Second
	lastGrace   = time.Second
	// strayGrace lets what a rank started, such as a tee, finish writing after the rank has exited.
	strayGrace = 500 * time.Millisecond
)

// supervisor runs a prepared job. One goroutine owns its state; the others post to it.
type supervisor struct {
	*job
	ranks               []*rank       // and then the spares, by rising number, less some that are forgotten
	started             int           // processes
	spares              map[int]*rank // by member number
	stdout, stderr      *sink
	sinks               []*sink // those, and the ranks' files
	running             int
	lastClaim, lastPast int64 // their revisions
	witness             witness
	notices             *notices

	posted  chan func()
	over    context.Context
	workers sync.WaitGroup
	clock   clock

	falseStart *rank      // under MPI's rules, the one whose exit ended the job before it had formed
	conclusion roster.End // zero until the job has ended

	formed, ended bool
	aborted       bool
	graceOver     bool
	outlasted     int // how many ranks the end of a signal's grace killed
	losingOutput  bool
	unfired       []Fault
	interruption  syscall.Signal // what the whole job was sent, if anything
	interruptedAt time.Time
	terminated    bool  // every rank has had SIGTERM
	failure       error // why we ended the job
}

var errTimeout = errors.New("the job timed out")

func supervise(ctx context.Context, j *job) (exitCode int, err error) {
	over, finish := context.WithCancel(context.Background())
	s := &supervisor{job: j, spares: map[int]*rank{}, posted: make(chan func()), over: over, unfired: slices.Clone(j.Faults)}
	s.stdout, s.stderr = newSinks(j.Stdout, j.Stderr, s.sinkFailed)
	s.sinks, s.notices = []*sink{s.stdout, s.stderr}, startNotices(s.stderr)
	s.clock = clock{post: s.post, alarms: map[*alarm]bool{}}
	defer s.clock.stop()
	defer s.workers.Wait()
	defer finish()
	s.workers.Go(func() {
		select {
		case <-ctx.Done():
			s.post(func() { s.abandon(context.Cause(ctx)) })
		case <-over.Done():
		}
	})
	if j.server != nil {
		if err := s.startBesideEtcd(ctx); err != nil {
			return ExitFailed, err
		}
	}
	s.witness.roster, s.witness.deaths = j.roster, j.deaths
	var refused sync.Once
	j.roster.OnRefusal(func(err error) {
		refused.Do(func() { go s.post(func() { s.notices.printf("failures cannot be recorded: %v", err) }) })
	})
	for _, r := range s.ranks {
		s.adopt(r)
	}
	s.workers.Go(func() { j.roster.KeepAlive(over) })
	s.workers.Go(func() { j.feed.Run(over, func(e roster.Event) { s.post(func() { s.learn(e) }) }) })
	if j.Timeout > 0 {
		s.after(j.Timeout, func() { s.abandon(fmt.Errorf("%w after %v", errTimeout, j.Timeout)) })
	}
	for s.started < s.Ranks+s.Spares && s.failure == nil {
		if err := s.start(); err != nil {
			s.abandon(err)
		}
	}
	go s.serveSpawns()
	s.loop()

	s.catchUp()
	s.clearUp()
	s.sumUp()
	if !s.stderr.abandoned.Load() {
		s.deliver(s.notices.printed)
	}
	return s.outcome()
}

// startBesideEtcd boots the private etcd, and starts the first ranks meanwhile, two to a core.
// More than those would only keep etcd from its turn. After an error they are gone.
func (s *supervisor) startBesideEtcd(ctx context.Context) error {
	opened := make(chan error)
	go func() { opened <- s.openPrivateEtcd(context.WithoutCancel(ctx)) }()
	for s.started < min(s.Ranks, 2*runtime.NumCPU()) {
		if _, err := s.spawn(); err != nil {
			break // the next attempt reports it
		}
	}
	err := <-opened
	if err != nil {
		for _, r := range s.ranks {
			r.kill()
			<-r.exited
			r.done = true
		}
		s.clearUp()
	}
	return err
}

// clearUp ends what the ranks left running, and passes on the last of their output.
func (s *supervisor) clearUp() {
	sweep.KillMarked(s.janitor.mark)
	var drained []<-chan struct{}
	for _, r := range s.ranks {
		for _, relay := range r.relays {
			relay.drain()
			drained = append(drained, relay.done)
		}
	}
	s.deliver(drained...)
}

// start starts the next process, and watches it.
func (s *supervisor) start() error {
	r, err := s.spawn()
	if err == nil {
		s.adopt(r)
	}
	return err
}

func (s *supervisor) spawn() (*rank, error) {
	number := s.started
	r, err := s.startRank(number)
	if err != nil {
		return nil, fmt.Errorf("cannot start %s as rank %d: %w", s.appOf(number).Program, number, err)
	}
	s.ranks, s.started = append(s.ranks, r), number+1
	return r, nil
}

func (s *supervisor) adopt(r *rank) {
	s.running++
	s.witness.living.Add(1)
	s.workers.Go(func() { s.follow(r) })
}

func (s *supervisor) loop() {
	for s.running > 0 {
		select {
		case work := <-s.posted:
			work()
		case sig := <-s.Signals:
			s.signalled(numberOf(sig))
		}
	}
}

func (s *supervisor) post(work func()) {
	select {
	case s.posted <- work:
	case <-s.over.Done():
	}
}

func (s *supervisor) after(delay time.Duration, work func()) { s.clock.after(delay, work) }

// follow sees one rank to its end.
func (s *supervisor) follow(r *rank) {
	slot, cause, diedAt := s.witness.watch(s.over, r)
	s.awaitStrays(r)
	s.post(func() {
		_ = syscall.Kill(-r.pid, syscall.SIGKILL)
		s.janitor.forget(r.pid)
		r.done, r.diedAt, r.followed = true, diedAt, slot.Process.PID != 0 && s.deaths.Followed(slot.member)
		r.seat = slot.member
		s.running--
		s.registered(r, slot)
		s.convicted(r, cause)
		s.announceExit(r)
		s.endIfUnformed(r)
		s.respawn(r)
		r.relays = slices.DeleteFunc(r.relays, (*relay).finished)
		s.endStragglers()
	})
}

func (s *supervisor) learn(e roster.Event) {
	switch r := s.byMember(e.Member); e.Kind {
	case roster.Registered:
		if r != nil {
			s.registered(r, seat{e.Member, e.Slot})
		}
	case roster.Arrived:
		if spare := s.byNumber(e.Slot.Asked); spare != nil && spare.spare {
			s.registered(spare, seat{e.Member, e.Slot})
		}
	case roster.Forgot:
		s.forgot(e.Past, e.Revision)
	case roster.Claimed:
		s.claimed(&e.Claim, e.Revision)
	case roster.Convicted:
		if r != nil {
			r.convictedAt = e.Revision
			s.convicted(r, e.Cause)
		}
	case roster.Formed:
		s.scheduleFaults()
	case roster.Ended:
		if !s.ended && e.End.Aborted {
			s.notices.printf("%s aborted the job: %s", s.authorOf(e.End), oneLine(withoutPrefix(e.End.Reason)))
		}
		s.conclusion = e.End
		s.end(e.End.Aborted)
	case roster.Lost:
		if !s.ended && s.anyJoined() {
			s.notices.printf("the job's record in etcd was lost, which aborts it")
			s.end(true)
		}
	}
}

// end notes the job's end. After an abort, ranks that are busy elsewhere have the grace to notice.
func (s *supervisor) end(aborted bool) {
	if s.ended {
		return
	}
	s.ended, s.aborted = true, aborted
	s.witness.jobEnded.Store(true)
	if aborted {
		s.after(s.Grace, func() {
			for _, r := range s.ranks {
				s.endLingering(r)
			}
		})
	}
}

func (s *supervisor) registered(r *rank, slot seat) {
	if r.joined() || slot.Process.PID == 0 {
		return
	}
	if !s.anyJoined() {
		// Until now this might have been a program that never joins, whose ranks may exit as they like.
		for _, other := range s.ranks {
			if other != r && other.done && other.status == 0 {
				s.announceQuietExit(other)
			}
		}
	}
	if r.member = slot.Process; r.spare {
		s.spares[slot.member] = r
	}
	r.registered <- slot
	s.endIfDeserted()
}

func (s *supervisor) anyJoined() bool { return slices.ContainsFunc(s.ranks, (*rank).joined) }

func (s *supervisor) convicted(r *rank, cause fault.Cause) {
	if r.verdict.Valid() || !cause.Valid() {
		return
	}
	r.verdict = cause
	s.announceVerdict(r)
	s.respawn(r)
	if r.fenced() {
		s.after(fencedGrace, func() { s.endLingering(r) })
		s.endStragglers()
	}
}

// catchUp reads the verdicts and the end that the watch had not delivered when the last rank exited.
func (s *supervisor) catchUp() {
	if s.ended {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), etcdPatience)
	defer cancel()
	history, _ := s.roster.History(ctx)
	for _, event := range history {
		s.learn(event)
	}
}

func (s *supervisor) scheduleFaults() {
	if s.formed {
		return
	}
	s.formed = true
	for _, f := range s.Faults {
		s.after(f.Delay, func() { s.inject(f) })
	}
}

func (s *supervisor) inject(f Fault) {
	r := s.byNumber(f.Rank)
	if r == nil || r.done {
		return
	}
	s.unfired = slices.DeleteFunc(s.unfired, func(other Fault) bool { return other == f })
	switch f.Signal {
	case syscall.SIGSTOP:
		r.stop()
		s.notices.printf("stopped %v", r)
		s.endStragglers()
	case syscall.SIGTERM:
		r.terminate(f.Signal)
		s.after(s.Grace, func() { s.endLingering(r) })
	default:
		r.kill()
	}
}

// endStragglers ends the job when only stuck ranks remain. One that we stopped may have no verdict,
// if nobody was left to convict it.
func (s *supervisor) endStragglers() {
	useful := func(r *rank) bool { return !r.done && !r.fenced() && !r.stopped && !r.unused() }
	if s.running == 0 || slices.ContainsFunc(s.ranks, useful) {
		return
	}
	s.after(lastGrace, func() {
		if slices.ContainsFunc(s.ranks, func(r *rank) bool { return !r.done && !r.stuck() && !r.unused() }) {
			return
		}
		for _, r := range s.ranks {
			s.endLingering(r)
		}
	})
}

func (s *supervisor) endLingering(r *rank) {
	if !r.done && !r.killed.Load() {
		s.notices.printf("ending %v, which has not exited", r)
		r.kill()
	}
}
