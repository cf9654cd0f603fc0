package node

import (
	"context"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/job/roster"
	"github.com/muster-ft/muster/pml"
)

// membership is the job's processes as this node knows them. Every node learns the same arrivals and
// claims in the same order.
type membership struct {
	incarnations
	forgotten *fault.Forgotten
	waiting   []int // the live spares that nobody has claimed, oldest first
	// launched counts the spares with a rank past the job's size, as a launcher's have.
	launched    int
	poolEvents  int
	returns     int // of this member
	probesEnded int // probes of spares that have ended
	changed     pml.Signal
}

// Replacement reports that this member was admitted after the job began. It needs no lock.
func (n *Node) Replacement() bool { return n.member >= n.size }

// InitialSize is the number of ranks that the job began with. It needs no lock.
func (n *Node) InitialSize() int { return n.size }

func (n commHost) Arrivals() *pml.Signal { return &n.changed }

// watchSuccessor links to the next member round the ring, unless a launcher watches the processes. Every member
// then has a link whose end, or whose pidfd, shows its death much sooner than its lease would.
func (n *Node) watchSuccessor() {
	if n.World != nil && !n.detector.Run().Supervised {
		n.control.ConnectLazy(n.successor())
	}
}

// sparesMayCome is false once a launcher has started all that it will. Of a scheduler nothing is known.
func (n *Node) sparesMayCome() bool {
	if n.detector == nil {
		return false
	}
	run := n.detector.Run()
	return !run.Supervised || n.launched < run.Spares+run.Respawns
}

func (n observer) Arrived(s roster.Spare) {
	n.Engine.Lock()
	defer n.Engine.Unlock()
	n.poolEvents++
	spare := n.addSpare(s.Member, s.Asked, s.Card)
	spare.spawned = s.Spawned
	if s.Asked >= n.size && !s.Spawned {
		n.launched++
	}
	if s.Card != nil && !n.control.Failed(s.Member) && n.Engine.Err() == nil {
		// A spare that no rail leads to finds that out itself, and leaves.
		if err := n.mesh.Introduce(s.Member, s.Card); err != nil {
			n.log.Warn("a spare is out of reach", zap.Int("peer", s.Member), zap.Error(err))
		}
		n.heartbeats.Joined(s.Member, s.Member+1)
		spare.card = s.Card
		if !s.Spawned {
			n.waiting = append(n.waiting, s.Member)
		}
	}
	n.Engine.Fire(&n.changed)
}

// poolChanged counts a claim or a roster.Past, and reports whether the job goes on.
func (n *Node) poolChanged() bool {
	n.poolEvents++
	n.Engine.Fire(&n.changed)
	return n.Engine.Err() == nil
}

func (n observer) Claimed(claim roster.Claim) {
	n.Engine.Lock()
	defer n.Engine.Unlock()
	if !n.poolChanged() {
		return
	}
	for _, member := range slices.Concat(claim.Members, claim.Spares, claim.Returned) {
		if member >= n.numbered() {
			n.Engine.End(fault.Invalid("the job's keys in etcd have been changed: a claim names member %d, which never joined", member))
			return
		}
	}
	if len(claim.Spares) > 0 {
		n.admit(&claim)
	}
	for _, member := range claim.Returned {
		n.returnToPool(member)
	}
	if r := n.recruiting[claim.Context]; r != nil {
		r.claimed(&claim)
	}
}

func (n *Node) admit(claim *roster.Claim) {
	for _, member := range claim.Spares {
		n.setAdmitted(member, true)
	}
	n.waiting = slices.DeleteFunc(n.waiting, func(member int) bool { return n.at(member).admitted })
	n.comms.MembersChanged(n.admitted)
	if slices.Contains(claim.Spares, n.member) && claim.Members != nil {
		n.takeOffer(claim)
	}
	n.watchSuccessor()
}

// setAdmitted passes over a forgotten spare, which a claim that was long in the making may name.
func (n *Node) setAdmitted(member int, admitted bool) {
	if spare := n.spare(member); spare != nil && !n.forgotten.Has(member) {
		spare.admitted = admitted
	}
}

// Forgot brings a member that has missed the claims before a Past to where the others are.
func (n observer) Forgot(past *roster.Past) {
	n.Engine.Lock()
	defer n.Engine.Unlock()
	if !n.poolChanged() {
		return
	}
	n.forgotten, n.lastNumber, n.launched = &past.Forgotten, max(n.lastNumber, past.To-1), past.Launched
	for _, spare := range n.spares {
		i, kept := slices.BinarySearch(past.Kept, spare.member)
		admitted := kept && past.Seats[i] != roster.Unclaimed
		if spare.admitted && kept && !admitted && !n.control.Failed(spare.member) {
			n.waiting = append(n.waiting, spare.member)
		}
		spare.admitted = admitted
	}
	n.waiting = slices.DeleteFunc(n.waiting, func(member int) bool { return n.at(member).admitted || past.Has(member) })
	n.comms.Forget(n.forgotten, past.Generation, n.admitted)
	n.spares = slices.DeleteFunc(n.spares, func(s *incarnation) bool { return past.Has(s.member) && !n.comms.Includes(s.member) })
	n.watchSuccessor()
}

func (n *Node) returnToPool(member int) {
	if member == n.member {
		n.returns++
	}
	n.setAdmitted(member, false)
	if !n.control.Failed(member) {
		n.waiting = append(n.waiting, member)
	}
	n.comms.MembersChanged(n.admitted)
	n.watchSuccessor()
}

// dropFailed takes a member that has a verdict out of the pool, and drops its card.
func (n *Node) dropFailed(member int) {
	n.waiting = slices.DeleteFunc(n.waiting, func(other int) bool { return other == member })
	n.mesh.Forget(member)
	if spare := n.spare(member); spare != nil {
		spare.card = nil
	}
	n.Engine.Fire(&n.changed)
}

// awaitSpares holds a spare until it is admitted. It gives a launcher's first spares a moment to
// arrive, so that a rank can count on them as soon as it has joined. The caller holds no lock.
func (n *Node) awaitSpares(ctx context.Context) error {
	const moment = time.Second
	n.Engine.Lock()
	defer n.Engine.Unlock()
	if n.Replacement() {
		if err := n.awaitAdmission(ctx); err != nil {
			return fmt.Errorf("waiting, as a spare, to be admitted: %w", err)
		}
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, moment)
	defer cancel()
	spares := n.detector.Run().Spares
	_ = n.Engine.Doze(ctx, func() bool { return n.launched >= spares || n.Engine.Err() != nil }, &n.changed) // they can come later
	return nil
}
