package coll

import (
	"fmt"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/msg/p2p"
)

// signature sums up what every rank must agree on.
type signature uint64

func (s *signature) add(numbers ...int) {
	for _, n := range numbers {
		*s = (*s ^ *s>>32 ^ signature(n)) * 0x9e3779b97f4a7c15
	}
}

// meta is what a collective's messages carry. The size is added last, unmixed, so that a rank that
// differs in nothing else can tell by how much.
func (s signature) meta(size int) uint32 {
	s.add(size >> 32)
	return uint32(s>>32) + uint32(size)
}

const notTheSame = "the ranks are not in the same collective: "

var errMismatch = fault.Invalid(notTheSame + "its kind, root, size, type or operator differs")

// Any difference but that of size gives a random excess, which is this small once in 2,000 times.
const plausible = 1 << 20

// mismatch says how a rank differs, given its meta and, unless they are zero, the sizes of a message from it.
func (p *plan) mismatch(rank int, meta uint32, message p2p.Foreign) error {
	if p.loose {
		excess := int(int32(meta - p.meta))
		switch {
		case message.Sent > message.Expected && (excess == 0 || p.kind == Bcast):
			return truncation(rank, message.Sent, message.Expected)
		case !p.unsized && excess > 0 && (excess <= plausible || p.size+excess == message.Sent):
			return truncation(rank, p.size+excess, p.size)
		}
	}
	return p.describeMismatch(rank, meta, message)
}

func (p *plan) describeMismatch(rank int, meta uint32, message p2p.Foreign) error {
	buffer := p.target
	if buffer.Size() == 0 && p.source.Size() > 0 {
		buffer = p.source
	}
	element := buffer.ElementSize()
	sizes := fmt.Sprintf("sends %d elements of %v, where this rank expects %d", message.Sent/element, buffer.Type(), message.Expected/element)
	if message.Sent%element != 0 || message.Expected%element != 0 {
		sizes = fmt.Sprintf("sends %d bytes, where this rank expects %d", message.Sent, message.Expected)
	}
	excess := int(int32(meta - p.meta))
	theirs, seen := p.size+excess, message.Sent != message.Expected
	switch {
	case excess == 0 && seen:
		return fault.Invalid(notTheSame+"rank %d %s", rank, sizes)
	case !p.unsized && excess != 0 && excess%element == 0 && theirs >= 0 &&
		(max(excess, -excess)/element <= plausible || seen && theirs == message.Sent):
		return fault.Invalid(notTheSame+"the count is %d elements of %v at rank %d, and %d at this rank",
			theirs/element, buffer.Type(), rank, p.size/element)
	}
	text := fmt.Sprintf("rank %d has another kind, root, count, type or operator", rank)
	if seen {
		text += ", and " + sizes
	}
	switch {
	case p.boundary > 0:
	case p.kind == Allgatherv:
		text += describeCounts(p.to, element)
	case p.kind == ReduceScatter:
		text += describeCounts(p.from, element)
	}
	return fault.Invalid(notTheSame+"%s", text)
}

// describeCounts is for counts that all ranks must share, any of which may be the one that differs.
func describeCounts(all blocks, element int) string {
	const most = 32
	ranks := len(all.offsets) - 1
	counts := make([]int, min(ranks, most))
	for rank := range counts {
		counts[rank] = all.of(rank).size() / element
	}
	if ranks > most {
		return fmt.Sprintf("; this rank's counts begin %v and add up to %d", counts, all.offsets[ranks]/element)
	}
	return fmt.Sprintf("; this rank's counts are %v", counts)
}
