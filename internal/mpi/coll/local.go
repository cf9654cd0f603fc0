package coll

import (
	"slices"

	"github.com/muster-ft/muster/internal/msg/cost"
)

// The algorithms here are for a few ranks on one host, where any two are linked cheaply.

// Site is where a communicator's ranks run. All of them have the same.
type Site struct {
	// Hosts has, for each rank, the lowest rank on its host.
	Hosts []int
	// Oversubscribed says that they are all on one machine, and outnumber its cores.
	Oversubscribed bool
	// SharesMemory says that they all have that transport.
	SharesMemory bool
	// Mixed says that some make Loose calls and some do not, as ranks in C and in Go do.
	Mixed bool

	// local are the ranks on one rank's host, and leaders the lowest on each. Both are nil where hosts make no difference.
	local, leaders []int
}

const localRanks = 16

func (s Site) isLocal() bool {
	return len(s.Hosts) <= localRanks && !slices.ContainsFunc(s.Hosts, func(host int) bool { return host != s.Hosts[0] })
}

// isCrowded reports a few oversubscribed ranks, with no hierarchy of hosts. A round then costs a turn of every
// rank, which is far more than a message.
func (s Site) isCrowded() bool {
	return s.Oversubscribed && len(s.Hosts) > 2 && len(s.Hosts) <= localRanks &&
		(s.isLocal() || len(slices.Compact(slices.Sorted(slices.Values(s.Hosts)))) == len(s.Hosts))
}

// byStar reports whether a small collective should pass through rank 0, which takes the fewest rounds.
func (b *builder) byStar(site Site) bool {
	// The result of a reduction is no larger than a rank's own data.
	const small, smallReduction = 1 << 10, 64 << 10
	return (b.size <= small || b.kind == Allreduce && b.size <= smallReduction) && site.isCrowded()
}

// star has rank 0 receive every rank's own data at the place that of gives, finish, and send out the result.
func (b *builder) star(own, result place, of func(rank int) place, finish func()) {
	if b.rank != 0 {
		b.send(own, 0)
		if b.aliases(own, result) {
			b.wait()
		}
		b.receive(result, 0)
		return
	}
	for rank := 1; rank < b.ranks; rank++ {
		b.receive(of(rank), rank)
	}
	b.wait()
	finish()
	for rank := 1; rank < b.ranks; rank++ {
		b.send(result, rank)
	}
}

func (b *builder) barrierByStar() {
	b.star(place{}, place{}, func(int) place { return place{} }, func() {})
}

func (b *builder) allgatherByStar(all blocks) {
	own := place{input, 0, b.size}
	b.star(own, all.span(0, b.ranks), all.of, func() { b.keepOwn(all.of(0), own) })
}

// allreduceByStar groups the operands as the butterfly does, so that the bits do not depend on the cores.
func (b *builder) allreduceByStar() {
	own, total := place{input, 0, b.size}, place{output, 0, b.size}
	operands := []place{own}
	b.star(own, total, func(int) place {
		operands = append(operands, b.temporary(b.size))
		return operands[len(operands)-1]
	}, func() {
		for pairs := b.ranks - powerOfTwo(b.ranks); len(operands) > 1; pairs = len(operands) / 2 {
			var next []place
			for i := range pairs {
				into := operands[2*i+1]
				if len(operands) == 2 {
					into = total
				}
				b.combine(into, operands[2*i], operands[2*i+1], false)
				next = append(next, into)
			}
			operands = append(next, operands[2*pairs:]...)
		}
	})
}

// allreduceDirectly has each rank reduce one piece, reading the operands from their owners, and write the
// result to all. Only the operands and the results pass through main memory. It goes slab by slab, so
// that a piece stays in the cache meanwhile.
func (b *builder) allreduceDirectly() {
	const piece, maxSlabs = 512 << 10, 64
	slabs := min(maxSlabs, (b.size+b.ranks*piece-1)/(b.ranks*piece))
	whole := divide(place{input, 0, b.size}, b.element, slabs)
	for slab := range slabs {
		pieces := divide(whole.of(slab), b.element, b.ranks)
		partial, total := pieces.of(b.rank), pieces.of(b.rank).in(output)
		var offers []int
		for distance := 1; distance < b.ranks; distance++ {
			// An operand that is offered only when its turn comes need not wait in its receiver's memory.
			b.send(pieces.of(b.ahead(b.rank, distance)), b.ahead(b.rank, distance))
			offers = append(offers, b.endRound())
			theirs := b.operand(total.size())
			b.receiveBy(cost.Get, theirs, b.ahead(b.rank, -distance))
			b.wait()
			b.combine(total, partial, theirs, false)
			partial = total
		}
		for distance := 1; distance < b.ranks; distance++ {
			b.send(total, b.ahead(b.rank, distance))
		}
		b.endRound()
		if b.inPlace {
			for _, round := range offers {
				b.waitFor(round)
			}
		}
		for distance := 1; distance < b.ranks; distance++ {
			rank := b.ahead(b.rank, -distance)
			b.receiveBy(cost.Put, pieces.of(rank).in(output), rank)
		}
		b.endRound()
	}
}

// bcastDirectly has every rank read the root's memory. On oversubscribed cores a rank that passed the data on would
// add a round, and no core to copy with.
func (b *builder) bcastDirectly(data place) {
	if b.rank != b.root {
		b.receiveBy(cost.Get, data, b.root)
		return
	}
	for distance := 1; distance < b.ranks; distance++ {
		b.send(data, b.ahead(b.rank, distance))
	}
}
