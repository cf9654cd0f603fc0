// Package coll runs collectives. An algorithm only writes a schedule, a list of sends, receives,
// waits and reductions; the progress engine then carries it out, with or without the caller.
package coll

// area names the memory that a step refers to.
type area uint8

const (
	input area = iota
	output
	scratch

	areas
)

// place is a range of bytes in an area.
type place struct {
	area       area
	start, end int
}

func (p place) size() int { return p.end - p.start }

func (p place) in(a area) place { return place{a, p.start, p.end} }

type action uint8

const (
	send    action = iota // at, to peer
	receive               // at, from peer
	wait                  // for every send and receive so far
	combine               // at = low op high
	move                  // at = low
)

type step struct {
	action        action
	peer          int
	at, low, high place
}

// schedule is one rank's part in one collective. Between two ranks, messages match in order.
type schedule struct {
	rank, ranks int
	// inPlace says that the input is the output, or this rank's part of it.
	inPlace bool

	steps       []step
	scratchSize int
}

func (s *schedule) send(from place, peer int) {
	s.steps = append(s.steps, step{action: send, peer: peer, at: from})
}

func (s *schedule) receive(to place, peer int) {
	s.steps = append(s.steps, step{action: receive, peer: peer, at: to})
}

func (s *schedule) wait() { s.steps = append(s.steps, step{action: wait}) }

func (s *schedule) exchange(from, to place, peer int) {
	s.receive(to, peer)
	s.send(from, peer)
	s.wait()
}

// combine puts the operand of the lower rank first, so that every rank computes the same bits.
func (s *schedule) combine(to, mine, theirs place, peerIsLower bool) {
	if peerIsLower {
		mine, theirs = theirs, mine
	}
	s.steps = append(s.steps, step{action: combine, at: to, low: mine, high: theirs})
}

// keepOwn puts this rank's input at its place in the output.
func (s *schedule) keepOwn(to place) {
	if !s.inPlace {
		s.steps = append(s.steps, step{action: move, at: to, low: place{input, 0, to.size()}})
	}
}

// temporary returns size bytes of scratch from offset on.
func (s *schedule) temporary(offset, size int) place {
	s.scratchSize = max(s.scratchSize, offset+size)
	return place{scratch, offset, offset + size}
}

// landing returns where to receive an operand that will be combined with mine into the output.
func (s *schedule) landing(mine place) place {
	if mine.area == input && !s.inPlace {
		return mine.in(output)
	}
	return s.temporary(0, mine.size())
}

// ahead returns the rank at a distance round the ring, which may be negative.
func (s *schedule) ahead(rank, distance int) int { return (rank + distance + s.ranks) % s.ranks }
