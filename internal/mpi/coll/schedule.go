// Package coll runs collectives. An algorithm only writes a schedule, a list of sends, receives,
// waits and reductions; the progress engine then carries it out, with or without the caller.
package coll

import "github.com/muster-ft/muster/internal/msg/cost"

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

// part returns a range of p, counted from its start.
func (p place) part(start, end int) place { return place{p.area, p.start + start, p.start + end} }

type action uint8

const (
	send    action = iota // at, to peer
	receive               // at, from peer
	wait                  // for the sends and receives of the round
	combine               // at = low op high
	move                  // at = low

	// A run adds these to its schedule. at is a whole area.
	allocate
	pack   // the source
	unpack // into the target
	reside // finds the areas on a device
)

type step struct {
	action        action
	prefer        cost.Protocol // of a receive
	peer, round   int
	at, low, high place
}

// schedule is one rank's part in one collective. It holds no address, so it serves any number of
// calls of the same shape. Between two ranks, messages match in order.
type schedule struct {
	steps       []step
	rounds      int
	scratchSize int
}

// view is the ranks that an algorithm runs among, numbered from zero.
type view struct {
	rank, ranks int
	members     []int // their ranks in the communicator, or nil for all of it
	// relief takes the place of one of those members.
	relieved, relief int
}

// ahead returns the rank at a distance round the ring, which may be negative.
func (v *view) ahead(rank, distance int) int { return (rank + distance + v.ranks) % v.ranks }

// builder writes a schedule.
type builder struct {
	schedule
	view
	shape
	open   bool  // the present round has a message
	shared place // the scratch that large operands take turns in
}

func (b *builder) transfer(a action, at place, peer int) {
	if b.members != nil {
		peer = b.members[peer]
		if peer == b.relieved {
			peer = b.relief
		}
	}
	b.steps, b.open = append(b.steps, step{action: a, peer: peer, round: b.rounds, at: at}), true
}

func (b *builder) send(from place, peer int)  { b.transfer(send, from, peer) }
func (b *builder) receive(to place, peer int) { b.transfer(receive, to, peer) }

// receiveBy is receive for data that one end had better copy alone: the one whose cache should hold it.
func (b *builder) receiveBy(prefer cost.Protocol, to place, peer int) {
	b.receive(to, peer)
	b.steps[len(b.steps)-1].prefer = prefer
}

func (b *builder) wait() {
	if b.open {
		b.waitFor(b.endRound())
	}
}

// endRound ends a round without waiting for it, and returns its number.
func (b *builder) endRound() int {
	b.open = false
	b.rounds++
	return b.rounds - 1
}

func (b *builder) waitFor(round int) { b.steps = append(b.steps, step{action: wait, round: round}) }

// shift sends to the rank at a distance ahead, and receives from the one as far behind.
func (b *builder) shift(from, to place, distance int) {
	b.receive(to, b.ahead(b.rank, -distance))
	b.send(from, b.ahead(b.rank, distance))
}

func (b *builder) exchange(from, to place, peer int) {
	b.receive(to, peer)
	b.send(from, peer)
	b.wait()
}

// combine puts the operand of the lower ranks first. So an operator need not commute, and every
// rank computes the same bits.
func (b *builder) combine(to, mine, theirs place, theirsIsLower bool) {
	if theirsIsLower {
		mine, theirs = theirs, mine
	}
	b.steps = append(b.steps, step{action: combine, at: to, low: mine, high: theirs})
}

// move copies as much as both places hold.
func (b *builder) move(to, from place) {
	if n := min(to.size(), from.size()); to != from {
		b.steps = append(b.steps, step{action: move, at: to.part(0, n), low: from.part(0, n)})
	}
}

// keepOwn copies this rank's own share from the input to the output, unless it is there already.
func (b *builder) keepOwn(to, from place) {
	if !b.inPlace {
		b.move(to, from)
	}
}

// temporary returns scratch of its own.
func (b *builder) temporary(size int) place {
	const align = 64
	start := (b.scratchSize + align - 1) &^ (align - 1)
	b.scratchSize = start + size
	return place{scratch, start, b.scratchSize}
}

// operand returns scratch for a message that is done with before the next round. Small ones each get
// their own, so that their receives can be posted ahead.
func (b *builder) operand(size int) place {
	const small = 4 << 10
	if size <= small {
		return b.temporary(size)
	}
	if size > b.shared.size() {
		b.shared = b.temporary(size)
	}
	return b.shared.part(0, size)
}

// receivePlace returns where to receive an operand that will be combined with mine into total.
func (b *builder) receivePlace(mine, total place) place {
	if !b.aliases(mine, total) {
		return total
	}
	return b.operand(mine.size())
}

// aliases reports whether two places may share memory.
func (b *builder) aliases(p, q place) bool {
	if p.size() == 0 || q.size() == 0 {
		return false
	}
	if p.area != q.area {
		return b.inPlace && p.area != scratch && q.area != scratch
	}
	return p.start < q.end && q.start < p.end
}

// postAhead moves each receive forward, up to the last use of its memory. Its message then lands in
// place instead of waiting as an unexpected one, and its sender need not wait for this rank's round.
func (b *builder) postAhead() {
	// The search is quadratic, and a long schedule has posted enough at once anyway.
	const longest = 256
	for i := 0; i < len(b.steps) && len(b.steps) <= longest; i++ {
		moved := b.steps[i]
		if moved.action != receive {
			continue
		}
		to := 0
		busyThrough := -1 // the last round with a message in that memory
		for j, s := range b.steps[:i] {
			inUse := b.aliases(s.at, moved.at) || b.aliases(s.low, moved.at) || b.aliases(s.high, moved.at)
			if inUse && s.action <= receive {
				busyThrough = max(busyThrough, s.round)
			}
			if inUse || s.action == receive && s.peer == moved.peer || s.action == wait && s.round <= busyThrough {
				to = j + 1
			}
		}
		copy(b.steps[to+1:i+1], b.steps[to:i])
		b.steps[to] = moved
	}
}
