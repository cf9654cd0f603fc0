package node

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/job/roster"
	"github.com/muster-ft/muster/internal/mpi/comm"
	"github.com/muster-ft/muster/internal/msg/mesh"
	"github.com/muster-ft/muster/pml"
)

// incarnation is what a node remembers of each process that the job has had.
type incarnation struct {
	mesh.Place
	startedAs int    // the rank that it was started with
	admitted  bool   // it began the job, or has been claimed and not returned
	spawned   bool   // it is kept out of the pool, for the call that had it started
	card      []byte // of a live spare
	spareProbe
}

// membership is the job's processes as this node knows them. Every node learns the same arrivals and
// claims in the same order.
type membership struct {
	members []incarnation
	waiting []int // the live spares that nobody has claimed, oldest first
	// launched counts the spares with a rank past the job's size, as a launcher's have.
	launched    int
	poolEvents  int
	returns     int // of this member
	probesEnded int // probes of spares that have ended
	changed     pml.Signal

	fakeHosts []int
	fakeCores int
}

func (m *membership) setMember(member, startedAs int, card []byte, admitted bool) {
	place, known := mesh.PlaceOf(card)
	if startedAs < len(m.fakeHosts) {
		place.Host = uint64(m.fakeHosts[startedAs])
	} else if !known {
		place.Host = uint64(member)
	}
	place.Cores = cmp.Or(m.fakeCores, place.Cores)
	if more := member + 1 - len(m.members); more > 0 {
		m.members = append(m.members, make([]incarnation, more)...)
	}
	m.members[member] = incarnation{Place: place, startedAs: startedAs, admitted: admitted}
}

func (m *membership) admitted() []int {
	var members []int
	for member, known := range m.members {
		if known.admitted {
			members = append(members, member)
		}
	}
	return members
}

// Replacement reports that this member was admitted after the job began. It needs no lock.
func (n *Node) Replacement() bool { return n.member >= n.size }

// InitialSize is the number of ranks that the job began with. It needs no lock.
func (n *Node) InitialSize() int { return n.size }

// StartedAs returns the rank that the process of a communicator's rank was started with.
func StartedAs(c *comm.Comm, rank int) int { return Of(c).members[c.Member(rank)].startedAs }

func (n commHost) Place(member int) mesh.Place { return n.members[member].Place }
func (n commHost) Knows(member int) bool       { return member < len(n.members) }
func (n commHost) Arrivals() *pml.Signal       { return &n.changed }

// successor returns the next live member round the ring, which may be this one.
func (n *Node) successor() int {
	for step := 1; step <= len(n.members); step++ {
		if next := (n.member + step) % len(n.members); n.members[next].admitted && !n.control.Failed(next) {
			return next
		}
	}
	return n.member
}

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
	n.setMember(s.Member, s.Asked, s.Card, false)
	if n.members[s.Member].spawned = s.Spawned; s.Asked >= n.size && !s.Spawned {
		n.launched++
	}
	if s.Card != nil && !n.control.Failed(s.Member) && n.Engine.Err() == nil {
		// A spare that no rail leads to finds that out itself, and leaves.
		if err := n.mesh.Introduce(s.Member, s.Card); err != nil {
			n.log.Warn("a spare is out of reach", zap.Int("peer", s.Member), zap.Error(err))
		}
		if n.members[s.Member].card = s.Card; !s.Spawned {
			n.waiting = append(n.waiting, s.Member)
		}
	}
	n.Engine.Fire(&n.changed)
}

func (n observer) Claimed(claim roster.Claim) {
	n.Engine.Lock()
	defer n.Engine.Unlock()
	n.poolEvents++
	n.Engine.Fire(&n.changed)
	if n.Engine.Err() != nil {
		return
	}
	for _, member := range slices.Concat(claim.Members, claim.Returned) {
		if member >= len(n.members) {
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
		n.members[member].admitted = true
	}
	n.waiting = slices.DeleteFunc(n.waiting, func(member int) bool { return n.members[member].admitted })
	n.comms.MembersChanged(n.admitted)
	if slices.Contains(claim.Spares, n.member) {
		n.takeOffer(claim)
	}
	n.watchSuccessor()
}

func (n *Node) returnToPool(member int) {
	if member == n.member {
		n.returns++
	}
	if n.members[member].admitted = false; !n.control.Failed(member) {
		n.waiting = append(n.waiting, member)
	}
	n.comms.MembersChanged(n.admitted)
	n.watchSuccessor()
}

func (n *Node) forget(member int) {
	n.waiting = slices.DeleteFunc(n.waiting, func(other int) bool { return other == member })
	n.mesh.Forget(member)
	if member < len(n.members) {
		n.members[member].card = nil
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
