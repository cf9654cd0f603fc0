// Package detector keeps a job's membership in etcd and decides which members have failed.
//
// A process calls [Join], [Detector.Form] and [Detector.Observe], in that order, and ends with
// [Detector.Finish], [Detector.Leave], [Detector.Abort] or [Detector.Stop]. Verdicts are final, and
// every survivor learns all of them. Programs use package ft, which makes these calls for them.
package detector

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/muster-ft/muster/detector/internal/rules"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/host/shortage"
	"github.com/muster-ft/muster/internal/host/sys"
	"github.com/muster-ft/muster/internal/job/directory"
	"github.com/muster-ft/muster/internal/job/roster"
)

var errRecordLost = fmt.Errorf("%w: %s: it was deleted, or etcd was emptied or restored from a backup older than the job",
	fault.ErrAborted, roster.ErrGone.Error())

// Config describes a process that wants to join a job.
type Config struct {
	Job        string
	Rank, Size int
	// Spare asks to be one even if the rank is free. A rank that is taken or past the size always is.
	Spare bool
	// Spawned keeps a spare for the call that had it started.
	Spawned bool
	Etcd    clientv3.Config
	// LeaseTTL is rounded up to whole seconds, and to etcd's minimum. Zero means 3 s.
	LeaseTTL time.Duration
	// Logger may be nil.
	Logger *zap.Logger
	// Card tells other members how to reach this one. The detector does not look inside.
	Card []byte
	// Exchange, if set, is where Form leaves the ranks' cards, and through which it fetches them from peers in a large job.
	Exchange *directory.Exchange
	// Probe returns nil if that very incarnation answered. It must return when ctx ends. It is called
	// concurrently, and as early as during Join, for the members of an earlier run. Its error wraps
	// fault.ErrSlow if a connection was made.
	Probe func(ctx context.Context, t roster.Target) error
	// Accused, if set, hears that a member cannot reach this one. Dialing it may work where it failed.
	Accused func(by int)
	// Hailed, if set, hears that a process on another host wants to probe or dial this one. It must not block, and is called as early as during Join.
	Hailed func()
	// Describe, if set, gives the reply to `muster status`. It is called concurrently, and as early as during Join.
	Describe func() []byte
}

// Detector is one member's view of its job. It is safe for concurrent use.
type Detector struct {
	self          int
	ttl           time.Duration
	departTimeout time.Duration // defaultDepartTimeout, except in tests
	probe         func(context.Context, roster.Target) error
	accused       func(int)
	hailed        func()
	describe      func() []byte
	log           *zap.Logger
	client        *clientv3.Client
	roster        *roster.Roster
	feed          *roster.Feed

	// background ends when the job has ended for this member, or the detector stops.
	background context.Context
	halt       context.CancelFunc
	workers    sync.WaitGroup
	stopOnce   sync.Once
	// withdrawNotice takes back the notice that the kernel would give of this process's death.
	withdrawNotice func()
	withdrawOnce   sync.Once
	lease          clientv3.LeaseID // belongs to the renewal loop until the workers have ended

	formed                           chan struct{}
	wakeRules, wakeRenewer, wakeNews signal
	reports, convictions             batcher

	mu        sync.Mutex
	rules     *rules.Machine
	processes map[int]sys.Process     // those that can be watched from here
	cards     map[int][]byte          // of the spares
	news      []func(roster.Observer) // what the observer has yet to hear
	cause     error                   // why the job ended for this member
	health    health
	replying  int // status requests that are being answered
	lifelines lifelines
	neighbours
	addresses

	forgetting
	poolEvents   int
	poolRevision int64
}

// signal wakes one goroutine without ever blocking the sender.
type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// start runs the detector of a member that has registered. history precedes the feed.
func start(a *joiner, history []roster.Event) *Detector {
	d := &Detector{
		self: a.applicant.Member, ttl: a.applicant.Slot.TTL, probe: a.Probe, accused: a.Accused, describe: a.Describe, log: a.Logger,
		client: a.client, roster: a.roster, lease: a.applicant.Lease, departTimeout: defaultDepartTimeout, hailed: a.Hailed,
		formed: make(chan struct{}), feed: a.feed, addresses: addresses{exchange: a.Exchange, packed: make(chan struct{}), verdictCame: make(signal, 1)},
		wakeRules: make(signal, 1), wakeRenewer: make(signal, 1), wakeNews: make(signal, 1),
		cards: make(map[int][]byte), processes: make(map[int]sys.Process),
		withdrawNotice: a.withdrawNotice, neighbours: neighbours{notices: make(map[int]string), deaths: openDeaths(runOf(a.roster))},
	}
	if d.self != a.Rank {
		d.log = d.log.With(zap.Int("member", d.self))
	}
	d.rules = rules.New(d.self, a.Size, d.ttl, time.Now())
	d.background, d.halt = context.WithCancel(context.Background())
	d.health.shortages, _ = shortage.Noted()
	d.roster.OnRefusal(d.writeRefused)
	for _, event := range roster.SincePast(history, d.self) {
		d.learn(event)
	}
	d.workers.Go(func() { a.feed.Run(d.background, d.learn) })
	d.workers.Go(func() { d.roster.KeepAlive(d.background) })
	d.workers.Go(d.renewLease)
	d.workers.Go(d.serveRules)
	return d
}

// Run identifies the run that this member belongs to.
func (d *Detector) Run() roster.Run { return runOf(d.roster) }

// Names returns the services that the run's members have published.
func (d *Detector) Names() roster.Names { return d.roster.Names() }

// Member returns this process's number in the run: its rank or, for a spare, one past the job's size.
func (d *Detector) Member() int { return d.self }

func runOf(r *roster.Roster) roster.Run {
	run := roster.Run{ID: [16]byte(r.Run), Secret: [32]byte(r.Secret), Supervised: r.Owned, Spares: r.Spares, Respawns: r.Respawns}
	if r.Launcher.Local() {
		run.Spawner, run.Deaths, run.Launcher = r.Spawner, r.Deaths, r.Launcher.PID
	}
	return run
}

// Observe tells o all that is known before it returns, and the rest as it is learnt. Call it once.
func (d *Detector) Observe(o roster.Observer) {
	if b, ok := o.(roster.Borrower); ok {
		b.Borrow(d.roster)
	}
	ended := d.notify(o)
	if ended {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.background.Err() != nil && d.cause == nil {
		return
	}
	d.observed = true
	d.watchNeighbour()
	d.tendLifelines()
	d.workers.Go(func() {
		for halted := false; !ended && !halted; {
			select {
			case <-d.wakeNews:
			case <-d.background.Done():
				halted = true
			}
			ended = d.notify(o)
		}
	})
}

func (d *Detector) announce(news func(roster.Observer)) {
	d.news = append(d.news, news)
	d.wakeNews.raise()
}

// notify gives o the news, and then the end, if any.
func (d *Detector) notify(o roster.Observer) (ended bool) {
	d.mu.Lock()
	news, cause := d.news, d.cause
	d.news = nil
	d.mu.Unlock()
	for _, notify := range news {
		notify(o)
	}
	if cause != nil {
		o.Ended(cause)
	}
	return cause != nil
}

// Report has a verdict written to etcd, however long that takes. It never blocks. A firsthand
// verdict rests on proof that the caller has seen. Any other was relayed by a peer, and is written
// only if it has not appeared after a short wait, which is longer for those far from the convict in
// the ring. A death that a launcher should have seen has the short wait too.
func (d *Detector) Report(v fault.Verdict, firsthand bool) {
	if v.Member < 0 || !v.Cause.Valid() {
		return
	}
	var wait time.Duration
	if !firsthand || v.Cause == fault.Exited && d.roster.Owned {
		wait = rules.RelayWait + rand.N(rules.RelayWait)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if firsthand {
		d.rules.Reported(v, time.Now().Add(wait))
	} else {
		d.rules.Relayed(v, time.Now().Add(wait))
	}
	time.AfterFunc(wait, d.wakeRules.raise) // no sooner, since the recovery needs the cores
}

// learn applies one fact from etcd.
func (d *Detector) learn(e roster.Event) {
	if e.Kind == roster.Claimed {
		d.completeOffer(&e)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.background.Err() != nil {
		return
	}
	defer d.wakeRules.raise()
	d.rules.Learn(time.Now(), e)
	switch e.Kind {
	case roster.Formed:
		if !isClosed(d.formed) {
			close(d.formed)
		}
		if d.roster.Large() {
			d.rules.WatchFew()
		}
	case roster.Packed:
		d.learnPacking(e.Packing)
	case roster.Expired:
		if e.Member == d.self {
			d.wakeRenewer.raise()
		}
	case roster.Convicted:
		d.learnVerdict(fault.Verdict{Member: e.Member, Cause: e.Cause})
	case roster.Arrived, roster.Claimed, roster.Forgot:
		d.learnOfPool(e)
	case roster.StatusRequested:
		d.replyWithStatus(e.StatusRequest)
	case roster.Hailed:
		if d.hailed != nil {
			d.hailed()
		}
	case roster.Ended:
		d.end(causeOf(e.End))
	case roster.Lost:
		d.end(errRecordLost)
	}
}

func (d *Detector) remember(member int, slot *roster.Slot) {
	d.cards[member] = append([]byte{}, slot.Card...)
	d.rememberProcess(member, slot)
}

func (d *Detector) rememberProcess(member int, slot *roster.Slot) {
	if slot.Process.Local() {
		d.processes[member] = slot.Process
		d.addNeighbour(member, slot)
	}
}

func (d *Detector) learnVerdict(v fault.Verdict) {
	switch {
	case v.Member == d.self:
		d.end(fault.Fenced{Cause: v.Cause})
	case d.rules.Convicted(v.Member):
		d.log.Debug("verdict recorded", zap.Int("peer", v.Member), zap.Stringer("cause", v.Cause))
		d.dropNeighbour(v.Member)
		d.noteSpare(v.Member, true)
		d.verdictCame.raise()
		if v.Member >= d.roster.Size {
			delete(d.cards, v.Member)
			delete(d.processes, v.Member)
		}
		d.announce(func(o roster.Observer) { o.Convicted(v) })
	}
}

func (d *Detector) end(cause error) {
	d.log.Info("membership ended", zap.Error(cause))
	d.cause = cause
	d.halt()
}

func causeOf(end roster.End) error {
	if end.Aborted {
		return fmt.Errorf("%w by %s: %s", fault.ErrAborted, end.Author(), end.Reason)
	}
	return roster.ErrFinished
}
