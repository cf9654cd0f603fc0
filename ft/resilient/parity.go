package resilient

import (
	"context"
	"slices"

	"github.com/klauspost/reedsolomon"

	"github.com/muster-ft/muster/internal/base/datatype"
)

// A stripe has a rank in each of some failure domains. The first few hold its parity. Each of the others gives it a
// shard of its own part: the first shard if it is the first of them, and so on. Short shards count as padded with zeros.

// sliceBytes is how much of each shard is coded at a time, which bounds the memory in use.
const sliceBytes = 128 << 10

func (p *placement) dataShards() int { return len(p.groups[0]) - p.parity }

func (s *scheme) shardBytes(part int) int {
	return (s.sizes[part] + s.dataShards() - 1) / s.dataShards()
}

func (s *scheme) stripeBytes(stripe int) (size int) {
	for _, part := range s.groups[stripe][s.parity:] {
		size = max(size, s.shardBytes(part))
	}
	return size
}

// A window is a range of a segment.
type window struct{ number, start, end int }

func (w window) len() int { return w.end - w.start }

func (w window) of(data []byte) []byte {
	if data == nil {
		return nil
	}
	return data[w.start:w.end]
}

// slice returns the part of a stripe's shard that begins at some byte. It is empty past the shard's end.
func (s *scheme) slice(stripe, position, at int) window {
	number, start, end := len(s.parts)+stripe*s.parity+position, 0, s.stripeBytes(stripe)
	if shard := position - s.parity; shard >= 0 {
		number = s.groups[stripe][position]
		start = shard * s.shardBytes(number)
		end = min(start+s.shardBytes(number), s.sizes[number])
	}
	return window{number, min(start+at, end), min(start+at+sliceBytes, end)}
}

// A coder has room for a slice of each shard of a stripe.
type coder struct {
	code          reedsolomon.Encoder
	parity, width int
	room          [][]byte // by position
}

func (e *Epoch) coderFor(p *placement) (*coder, error) {
	width := len(p.groups[0])
	if c := e.coder; c == nil || c.parity != p.parity || c.width != width {
		code, err := reedsolomon.New(p.dataShards(), p.parity, reedsolomon.WithMaxGoroutines(1))
		if err != nil {
			return nil, err
		}
		e.coder = &coder{code, p.parity, width, make([][]byte, width)}
	}
	return e.coder, nil
}

// shards returns room for so many bytes at each position.
func (c *coder) shards(size int) [][]byte {
	for i := range c.room {
		c.room[i] = slices.Grow(c.room[i][:0], size)[:size]
	}
	return slices.Clone(c.room)
}

// dataFirst puts what is listed by position in the order that the code wants.
func dataFirst[T any](c *coder, list []T) []T { return slices.Concat(list[c.parity:], list[:c.parity]) }

// encode fills a layer's parity from its parts. In each round a rank takes a slice of its stripe's data, and passes
// on the parity of the slice before.
func (e *Epoch) encode(ctx context.Context, l *layer) error {
	c, err := e.coderFor(l.placement)
	if err != nil {
		return err
	}
	rank, longest := e.work.Rank(), 0
	for _, stripe := range l.memberOf {
		longest = max(longest, l.stripeBytes(stripe))
	}
	var shards [][]byte
	for at := 0; at < longest+sliceBytes; at += sliceBytes {
		x, coded, own := e.newExchange(), shards, l.slice(rank, 0, at)
		shards = c.shards(own.len())
		for _, stripe := range l.memberOf {
			for position, member := range l.groups[stripe] {
				switch {
				case stripe != rank && member != rank:
				case position >= l.parity:
					w := l.slice(stripe, position, at)
					x.moveBytes(member, w.of(l.dataOf(w.number)), stripe, padded(shards[position], w.len(), stripe == rank))
				case position > 0 && at > 0:
					w := l.slice(stripe, position, at-sliceBytes)
					x.moveBytes(stripe, coded[position], member, w.of(l.dataOf(w.number)))
				}
			}
		}
		if err := x.wait(ctx); err != nil {
			return err
		}
		if shards[0] = own.of(l.dataOf(own.number)); own.len() > 0 {
			if err := c.code.Encode(dataFirst(c, shards)); err != nil {
				return err
			}
		}
	}
	return nil
}

// padded zeroes room past its first n bytes, and returns those, if it is wanted at this rank.
func padded(room []byte, n int, wanted bool) []byte {
	if !wanted {
		return nil
	}
	clear(room[n:])
	return room[:n]
}

// A repair is how one shard of a lost part is worked out: from those at some other positions of its stripe.
type repair struct {
	stripe, position int
	from             []int
}

// repairs returns nil if too much is lost. holders has the live holders of each segment.
func (s *scheme) repairs(part int, holders [][]int) (all []repair) {
	for stripe := 0; stripe < len(s.groups) && s.parity > 0; stripe++ {
		r := repair{stripe: stripe, position: slices.Index(s.groups[stripe], part)}
		if r.position < s.parity {
			continue
		}
		for position := range s.groups[stripe] {
			if holders[s.slice(stripe, position, 0).number] != nil && len(r.from) < s.dataShards() {
				r.from = append(r.from, position)
			}
		}
		if len(r.from) < s.dataShards() {
			return nil
		}
		all = append(all, r)
	}
	return all
}

// rebuild gives a rank a part that nobody has.
func (e *Epoch) rebuild(ctx context.Context, l *layer, holders [][]int, part, target int) error {
	c, err := e.coderFor(l.placement)
	if err != nil {
		return err
	}
	mine, rebuilt := target == e.work.Rank(), &segment{}
	if mine {
		rebuilt.data = make([]byte, l.sizes[part])
	}
	for _, r := range l.repairs(part, holders) {
		for at := 0; l.slice(r.stripe, r.position, at).len() > 0; at += sliceBytes {
			x, room := e.newExchange(), c.shards(l.slice(r.stripe, 0, at).len())
			shards, wanted := make([][]byte, c.width), make([]bool, c.width)
			for _, position := range r.from {
				w := l.slice(r.stripe, position, at)
				x.moveBytes(x.source(holders[w.number], target), w.of(l.dataOf(w.number)), target, padded(room[position], w.len(), mine))
				shards[position] = room[position]
			}
			if err := x.wait(ctx); err != nil {
				return err
			}
			if !mine {
				continue
			}
			shards[r.position], wanted[r.position] = room[r.position][:0], true
			shards = dataFirst(c, shards)
			if err := c.code.ReconstructSome(shards, dataFirst(c, wanted)); err != nil {
				return err
			}
			datatype.Copy(l.slice(r.stripe, r.position, at).of(rebuilt.data), shards[r.position-c.parity])
		}
	}
	if mine {
		retain(rebuilt)
		l.segments[part] = rebuilt
	}
	return nil
}
