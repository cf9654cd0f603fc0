package random

import (
	"context"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

var usersSum = ft.NewOp(func(in, inout []uint64) {
	for i := range in {
		inout[i] += in[i]
	}
}, false)

// sumOf gives the words of the sum of the first ranks' messages.
func (s *step) sumOf(ranks int) func(int) uint64 {
	return func(i int) (sum uint64) {
		for rank := range ranks {
			sum += ranktest.Word(s.saltOf(rank, 0), i)
		}
		return sum
	}
}

func (s *step) collective() error {
	c, size, words, root := s.c, s.c.Size(), s.words(), s.IntN(s.c.Size())
	op, sendStride, receiveStride := []ft.Op{ft.Sum, usersSum}[s.IntN(2)], s.stride(), s.stride()
	share := words/size + 1
	send, receive := newBuffer(words, sendStride), newBuffer(words, receiveStride)
	var name string
	var call func(context.Context) error
	var want func(int) uint64
	switch s.IntN(7) {
	case 0:
		name, want = "Allreduce", s.sumOf(size)
		call = func(ctx context.Context) error { return c.Allreduce(ctx, send.ft(), receive.ft(), op) }
	case 1:
		name, want = "Iallreduce", s.sumOf(size)
		call = func(ctx context.Context) error {
			return ft.WaitAll(ctx, c.Iallreduce(send.ft(), receive.ft(), op), c.Ibarrier())
		}
	case 2:
		name, want = "Scan", s.sumOf(c.Rank()+1)
		call = func(ctx context.Context) error { return c.Scan(ctx, send.ft(), receive.ft(), op) }
	case 3:
		if name, want = "Reduce", s.sumOf(size); c.Rank() != root {
			want = func(int) uint64 { return poison }
		}
		call = func(ctx context.Context) error { return c.Reduce(ctx, send.ft(), receive.ft(), op, root) }
	case 4:
		if name, want = "Bcast", message(s.saltOf(root, 0)); c.Rank() == root {
			receive.fill(want)
		}
		call = func(ctx context.Context) error { return c.Bcast(ctx, receive.ft(), root) }
	case 5:
		send, receive = newBuffer(share, sendStride), newBuffer(share*size, receiveStride)
		name, want = "Allgather", func(i int) uint64 { return ranktest.Word(s.saltOf(i/share, 0), i%share) }
		call = func(ctx context.Context) error { return c.Allgather(ctx, send.ft(), receive.ft()) }
	default:
		send, receive = newBuffer(share*size, sendStride), newBuffer(share*size, receiveStride)
		name, want = "Alltoall", func(i int) uint64 { return ranktest.Word(s.saltOf(i/share, 0), c.Rank()*share+i%share) }
		call = func(ctx context.Context) error { return c.Alltoall(ctx, send.ft(), receive.ft()) }
	}
	own := message(s.saltOf(c.Rank(), 0))
	send.fill(own)
	err := s.perhapsCut(receive.len(), call)
	if s.verify("what was sent in "+name, send, own); err == nil {
		s.verify(name, receive, want)
	}
	s.retire(name, send, receive)
	return err
}
