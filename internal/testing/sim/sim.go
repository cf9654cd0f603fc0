// Package sim runs the production state machines of agreement and revoke on a simulated network, in
// simulated time. A Scenario decides everything, so the same one always gives the same run.
package sim

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/muster-ft/muster/internal/mpi/agree"
	"github.com/muster-ft/muster/revoke"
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
	// Revokers start a revoke.
	Revokers []int
	// Absent ranks have no such communicator, and say so to whoever speaks to them.
	Absent []int
	Deaths []Death
	Seed   uint64
	// Lockstep makes every message and verdict take one step, and every rank start at once.
	Lockstep bool
	// DropVerdicts is a fault to plant: messages do not carry their sender's verdicts.
	DropVerdicts bool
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
	// AgreeSteps and RevokeSteps are when the last survivor decided, and learnt of the revoke.
	AgreeSteps, RevokeSteps int64
	Messages                int
	// Sent counts each rank's messages, and Dead lists those that were convicted.
	Sent, Dead []int
}

type world struct {
	Scenario
	Result
	agenda Agenda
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

	machine   *agree.Machine
	calls     []call
	broadcast revoke.Broadcast
	revoked   bool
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
		if r.isAbsent() {
			continue
		}
		if r.soon(r.startAgreement); slices.Contains(s.Revokers, number) {
			r.soon(r.revoke)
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
	if r.revoked {
		r.spread()
	}
}

func (r *rank) isAbsent() bool { return slices.Contains(r.w.Absent, r.number) }

func (r *rank) learnAbsent(other int) {
	if !slices.Contains(r.absent, other) {
		r.absent = append(r.absent, other)
		r.machine.Absent(other)
		r.revoked = true
		r.spread()
	}
}

// transmit does what the layers below promise: order, verdicts first, and nothing from the convicted.
func (r *rank) transmit(to int, deliver func(*rank)) {
	if r.stopped {
		return
	}
	w, receiver, verdicts, absent, number := r.w, r.w.ranks[to], r.known, r.absent, r.w.Sent[r.number]
	if w.DropVerdicts {
		verdicts = nil
	}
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
	w.Messages++
	w.Sent[r.number]++
	r.dieIfDue()
}

func flagOf(rank int) uint64 { return 1 << (rank % 64) }

// startAgreement sometimes starts the next one too without waiting, as Iagree can.
func (r *rank) startAgreement() {
	w := r.w
	if len(r.calls) == w.Agreements {
		return
	}
	acked := r.known[:w.random.IntN(len(r.known)+1)]
	r.calls = append(r.calls, call{known: r.known, acked: acked})
	r.machine.Start(agree.Value{Flags: ^flagOf(r.number), Purposes: 1, Acked: acked})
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
	r.w.AgreeSteps = r.w.agenda.Now
	r.soon(r.startAgreement)
}

func (r *rank) revoke() {
	if !r.revoked {
		r.revoked, r.w.RevokeSteps = true, r.w.agenda.Now
		r.spread()
	}
}

func (r *rank) spread() {
	for _, to := range r.broadcast.Spread(r.number, r.w.Ranks, func(other int) bool { return r.knowsDead(other) || slices.Contains(r.absent, other) }) {
		r.transmit(to, func(receiver *rank) {
			receiver.broadcast.Heard(r.number)
			receiver.revoke()
		})
	}
}
