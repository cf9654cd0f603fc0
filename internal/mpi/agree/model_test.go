package agree_test

// These tests drive machines alone, under the contract in the package's comment, so they can afford thousands
// of ranks and long runs of deaths. The whole-node simulator tests that communicators keep that contract.

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/muster-ft/muster/internal/mpi/agree"
	"github.com/muster-ft/muster/internal/testing/agenda"
)

// Death convicts a rank once it has sent so many messages.
type Death struct {
	Rank, After int
	// Lingers keeps it running until it hears of its own verdict, as a rank that was only frozen does.
	Lingers bool
}

// Scenario describes a run.
type Scenario struct {
	Ranks, Agreements int
	// Absent ranks have no such communicator, and say so to whoever speaks to them.
	Absent []int
	Deaths []Death
	Seed   uint64
	// Lockstep makes every message and verdict take one step, and every rank start at once.
	Lockstep bool
}

// fanout is a job's in a third of the runs. The rest have narrow trees, in which few ranks make many levels.
func (s Scenario) fanout() int {
	if s.Lockstep || s.Seed%3 == 0 {
		return agree.Fanout
	}
	return 2
}

// Result describes a run that kept every promise.
type Result struct {
	// Steps is when the last survivor decided.
	Steps int64
	// Sent counts each rank's messages, and Dead lists those that were convicted.
	Sent, Dead []int
}

type world struct {
	Scenario
	Result
	agenda agenda.Agenda
	random *rand.Rand
	ranks  []*rank
	// busyUntil keeps each pair's messages in order.
	busyUntil map[[2]int]int64
	// Some runs have quick verdicts and slow messages, and others the opposite.
	messagePace, verdictPace float64
	err                      error
}

type rank struct {
	w      *world
	number int
	death  *Death

	convicted, stopped bool
	lostFrom           int // the first of its messages that a death took with it
	known, absent      []int

	machine *agree.Machine
	calls   []call
}

// call is one rank's view of one agreement.
type call struct {
	known, acked []int // at its start
	decided      bool
	value        agree.Value
}

// Run plays a scenario to its end, and reports the first promise that was broken.
func Run(s Scenario) (Result, error) {
	w := &world{Scenario: s, random: rand.New(rand.NewPCG(s.Seed, 0)), busyUntil: map[[2]int]int64{}}
	w.messagePace, w.verdictPace = math.Pow(30, w.random.Float64()), math.Pow(300, w.random.Float64())
	w.Sent = make([]int, s.Ranks)
	for number := range s.Ranks {
		r := &rank{w: w, number: number, lostFrom: math.MaxInt}
		r.machine = agree.New(r, number, s.Ranks, s.fanout(), 0)
		w.ranks = append(w.ranks, r)
		if !r.isAbsent() {
			r.soon(r.startAgreement)
		}
	}
	for _, d := range s.Deaths {
		w.ranks[d.Rank].death = &d
		w.ranks[d.Rank].dieIfDue()
	}
	const endOfTime = 1 << 24
	if !w.agenda.RunUntil(endOfTime) {
		w.fail("messages never stop")
	}
	w.check()
	return w.Result, w.err
}

func (w *world) fail(format string, args ...any) {
	if w.err == nil {
		w.err = fmt.Errorf(format, args...)
	}
}

// delay has a long tail, because the rare races are between one late event and many prompt ones.
func (w *world) delay(pace float64) int64 {
	if w.Lockstep {
		return 1
	}
	return 1 + int64(pace*math.Pow(w.random.ExpFloat64(), 3))
}

func (r *rank) after(delay int64, act func()) {
	r.w.agenda.After(delay, func() {
		if !r.stopped {
			act()
		}
	})
}

func (r *rank) soon(act func()) { r.after(r.w.delay(r.w.messagePace)-1, act) }

func (r *rank) dieIfDue() {
	w, sent := r.w, r.w.Sent[r.number]
	if r.death == nil || r.convicted || sent < r.death.After {
		return
	}
	r.convicted, r.stopped = true, !r.death.Lingers
	if r.stopped && !w.Lockstep && w.random.IntN(2) == 0 {
		r.lostFrom = sent - w.random.IntN(3)
	}
	w.Dead = append(w.Dead, r.number)
	for _, other := range w.ranks {
		other.after(w.delay(w.verdictPace), func() { other.learn(r.number) })
	}
}

func (r *rank) knowsDead(other int) bool { return slices.Contains(r.known, other) }

func (r *rank) learn(dead int) {
	if r.stopped = r.stopped || dead == r.number; r.stopped || r.knowsDead(dead) {
		return
	}
	r.known = append(r.known, dead)
	r.machine.Failed(dead)
}

func (r *rank) isAbsent() bool { return slices.Contains(r.w.Absent, r.number) }

func (r *rank) learnAbsent(other int) {
	if !slices.Contains(r.absent, other) {
		r.absent = append(r.absent, other)
		r.machine.Absent(other)
	}
}

// transmit keeps the contract: order, verdicts first, and nothing from the convicted.
func (r *rank) transmit(to int, deliver func(*rank)) {
	if r.stopped {
		return
	}
	w, receiver, verdicts, absent, number := r.w, r.w.ranks[to], r.known, r.absent, r.w.Sent[r.number]
	pair := [2]int{r.number, to}
	w.busyUntil[pair] = max(w.busyUntil[pair], w.agenda.Now+w.delay(w.messagePace))
	receiver.after(w.busyUntil[pair]-w.agenda.Now, func() {
		if number >= r.lostFrom || receiver.knowsDead(r.number) {
			return
		}
		for _, dead := range verdicts {
			receiver.learn(dead)
		}
		if receiver.isAbsent() {
			receiver.transmit(r.number, func(sender *rank) { sender.learnAbsent(to) })
			return
		}
		for _, other := range absent {
			receiver.learnAbsent(other)
		}
		if !receiver.stopped {
			deliver(receiver)
		}
	})
	w.Sent[r.number]++
	r.dieIfDue()
}

func flagOf(rank int) uint64 { return 1 << (rank % 64) }

// purposeAfter makes a call depend on the decision before it, as a program shrinks only after a failure.
func purposeAfter(v *agree.Value) uint64 { return flagOf(len(v.Dead)) }

// startAgreement sometimes starts the next one too without waiting, as Iagree can.
func (r *rank) startAgreement() {
	w := r.w
	if len(r.calls) == w.Agreements {
		return
	}
	acked := r.known[:w.random.IntN(len(r.known)+1)]
	own := agree.Value{Flags: ^flagOf(r.number), Acked: acked}
	if n := len(r.calls); n > 0 && r.calls[n-1].decided {
		own.Purposes = purposeAfter(&r.calls[n-1].value)
	}
	r.calls = append(r.calls, call{known: r.known, acked: acked})
	r.machine.Start(own)
	if !w.Lockstep && w.random.IntN(4) == 0 {
		r.soon(r.startAgreement)
	}
}

// Send implements agree.Host.
func (r *rank) Send(to int, m agree.Message) {
	encoded := m.Append(nil)
	r.transmit(to, func(receiver *rank) {
		var decoded agree.Message
		if err := decoded.Decode(encoded, r.w.Ranks); err != nil {
			r.w.fail("rank %d: %v", to, err)
		}
		receiver.machine.Receive(r.number, &decoded)
	})
}

// Decided implements agree.Host.
func (r *rank) Decided(instance uint64, v agree.Value) {
	c := &r.calls[instance]
	if c.decided {
		r.w.fail("rank %d decided agreement %d twice", r.number, instance)
	}
	if !r.convicted && !subset(v.Dead, r.known) {
		r.w.fail("rank %d decided that %v are dead, and knows only of %v", r.number, v.Dead, r.known)
	}
	c.decided, c.value = true, v
	r.w.Steps = r.w.agenda.Now
	r.soon(r.startAgreement)
}
