package node

import (
	"cmp"
	"slices"

	"github.com/muster-ft/muster/internal/mpi/comm"
	"github.com/muster-ft/muster/internal/msg/mesh"
)

// incarnation is what a node knows of one of the job's processes.
type incarnation struct {
	member    int
	place     mesh.Place // of a spare
	startedAs int        // the rank that it was started with
	admitted  bool       // it began the job, or has been claimed and neither returned nor forgotten
	spawned   bool       // it is kept out of the pool, for the call that had it started
	card      []byte     // of a live spare
	spareProbe
}

// incarnations has those of the spares. The ranks that began the job differ only in their places.
type incarnations struct {
	places *mesh.Places // nil until the job has formed
	// spares are in the order of their numbers. One that is forgotten goes once no communicator has it.
	spares     []*incarnation
	lastNumber int // that a spare is known to have been given

	fakeHosts []int
	fakeCores int
}

// numbered returns how many member numbers are known to have been given out.
func (n *Node) numbered() int { return max(n.size, n.lastNumber+1) }

// sparesFrom returns the spares whose numbers are no lower than member.
func (m *incarnations) sparesFrom(member int) []*incarnation {
	i, _ := slices.BinarySearchFunc(m.spares, member, func(s *incarnation, member int) int { return cmp.Compare(s.member, member) })
	return m.spares[i:]
}

// spare returns nil for a member that began the job, or of which nothing is known.
func (m *incarnations) spare(member int) *incarnation {
	if later := m.sparesFrom(member); len(later) > 0 && later[0].member == member {
		return later[0]
	}
	return nil
}

// at returns what is known of any member.
func (n *Node) at(member int) incarnation {
	if member >= n.size {
		if s := n.spare(member); s != nil {
			return *s
		}
	}
	return incarnation{member: member, place: mesh.Place{Host: uint64(member)}, startedAs: member, admitted: member < n.size}
}

// placeOf completes what a card says, if there is one.
func (m *incarnations) placeOf(member, startedAs int, place mesh.Place, known bool) mesh.Place {
	if startedAs < len(m.fakeHosts) {
		place.Host = uint64(m.fakeHosts[startedAs])
	} else if !known {
		place.Host = uint64(member)
	}
	place.Cores = cmp.Or(m.fakeCores, place.Cores)
	return place
}

func (m *incarnations) addSpare(member, startedAs int, card []byte) *incarnation {
	place, known := mesh.PlaceOf(card)
	s := &incarnation{member: member, place: m.placeOf(member, startedAs, place, known), startedAs: startedAs}
	m.spares, m.lastNumber = slices.Insert(m.spares, len(m.spares)-len(m.sparesFrom(member)), s), max(m.lastNumber, member)
	return s
}

func (n *Node) admitted() []int {
	members := make([]int, n.size, n.size+len(n.spares))
	for rank := range members {
		members[rank] = rank
	}
	for _, s := range n.spares {
		if s.admitted {
			members = append(members, s.member)
		}
	}
	return members
}

// StartedAs returns the rank that the process of a communicator's rank was started with.
func StartedAs(c *comm.Comm, rank int) int { return Of(c).at(c.Member(rank)).startedAs }

func (n commHost) Place(member int) mesh.Place {
	if member < n.size {
		place, known := n.places.At(member)
		return n.placeOf(member, member, place, known)
	}
	return n.at(member).place
}

func (n commHost) Knows(member int) bool { return member < n.numbered() }

// successor returns the next live member round the ring, which may be this one.
func (n *Node) successor() int {
	if next, found := n.firstLive(n.member + 1); found {
		return next
	}
	if next, found := n.firstLive(0); found {
		return next
	}
	return n.member
}

// firstLive returns the lowest admitted member that has not failed, from a number on.
func (n *Node) firstLive(from int) (member int, found bool) {
	for rank := from; rank < n.size; rank++ {
		if !n.control.Failed(rank) {
			return rank, true
		}
	}
	for _, s := range n.sparesFrom(from) {
		if s.admitted && !n.control.Failed(s.member) {
			return s.member, true
		}
	}
	return 0, false
}
