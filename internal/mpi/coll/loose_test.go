package coll

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/msg/p2p"
)

// block is what one rank has for another.
func block(from, to, size int) []byte {
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(1 + 31*from + 7*to + i%251)
	}
	return data
}

// spread returns a layout that holds data.
func spread(data []byte) datatype.Buffer {
	b := datatype.Strided(make([]byte, 2*len(data)), len(data), 1, 2)
	b.Unpack(data, 0)
	return b
}

func packed(b datatype.Buffer) []byte {
	data := make([]byte, b.Size())
	b.Pack(data, 0)
	return data
}

// trial plays the calls that of returns, and compares each rank's Recv with what it also returns.
func trial(t *testing.T, ranks int, of func(rank int) (Call, []byte)) []*player {
	t.Helper()
	calls, wants := make([]Call, ranks), make([][]byte, ranks)
	players := play(t, Site{Hosts: make([]int, ranks)}, func(rank int) Call {
		calls[rank], wants[rank] = of(rank)
		calls[rank].Loose = true
		return calls[rank]
	})
	for rank, call := range calls {
		if got := packed(call.Recv); !bytes.Equal(got, wants[rank]) {
			t.Fatalf("kind %d on %d ranks, boundary %d, root %d: rank %d has %.40x, want %.40x",
				call.Kind, ranks, call.Boundary, call.Root, rank, got, wants[rank])
		}
	}
	return players
}

// blocksOf joins a block for each peer, and leaves slack after each.
func blocksOf(peers []int, slack int, of func(peer int) []byte) (data []byte, counts []int) {
	for _, peer := range peers {
		padded := append(of(peer), make([]byte, slack)...)
		data, counts = append(data, padded...), append(counts, len(padded))
	}
	return data, counts
}

func upTo(first, end int) (ranks []int) {
	for rank := first; rank < end; rank++ {
		ranks = append(ranks, rank)
	}
	return ranks
}

// moving returns a rank's part in a collective that moves data between it and its peers.
func moving(kind Kind, rank, root, slack int, peers []int) (call Call, want []byte) {
	everyone := kind == Allgather || kind == Allgatherv
	between := func(from, to int) []byte {
		if everyone {
			to = 0
		}
		if kind.varies() {
			return block(from, to, (from+2*to)%3*5)
		}
		return block(from, to, 5)
	}
	sources, destinations := peers, peers
	switch gathers := kind == Gather || kind == Gatherv; {
	case everyone:
		destinations = []int{0}
	case !kind.rooted():
	case gathers:
		sources, destinations = peers[:len(peers)*bit(rank == root)], []int{root}
	default:
		sources, destinations = []int{root}, peers[:len(peers)*bit(rank == root)]
	}
	if kind.rooted() && !slices.Contains(peers, rank) && rank == root { // it has no block of its own
		sources, destinations = slices.DeleteFunc(slices.Clone(sources), func(r int) bool { return r == root }),
			slices.DeleteFunc(slices.Clone(destinations), func(r int) bool { return r == root })
	}
	sent, sendCounts := blocksOf(destinations, 0, func(to int) []byte { return between(rank, to) })
	want, recvCounts := blocksOf(sources, slack, func(from int) []byte { return between(from, rank) })
	return Call{Kind: kind, Root: root, Send: spread(sent), SendCounts: sendCounts, Recv: spread(make([]byte, len(want))), RecvCounts: recvCounts}, want
}

func bit(b bool) int {
	if b {
		return 1
	}
	return 0
}

var movingKinds = []Kind{Gather, Gatherv, Scatter, Scatterv, Allgather, Allgatherv, Alltoall, Alltoallv}

func TestLooseReceivesMayBeLongerThanTheirMessages(t *testing.T) {
	for _, ranks := range []int{1, 2, 5, 9} {
		for _, kind := range movingKinds {
			root := ranks / 2 * bit(kind.rooted())
			trial(t, ranks, func(rank int) (Call, []byte) { return moving(kind, rank, root, 3, upTo(0, ranks)) })
		}
		trial(t, ranks, func(rank int) (Call, []byte) {
			want := append(block(0, 0, 9), bytes.Repeat([]byte{byte(rank)}, rank*5%7)...)
			held := slices.Clone(want)
			clear(held[:9*bit(rank > 0)])
			return Call{Kind: Bcast, Recv: spread(held)}, want
		})
	}
}

func TestOwnBlockThatDoesNotFitIsTruncated(t *testing.T) {
	players := trial(t, 1, func(int) (Call, []byte) {
		return Call{Kind: Gatherv, Send: spread(block(0, 0, 4)), Recv: spread(make([]byte, 4)), RecvCounts: []int{3}}, append(block(0, 0, 3), 0)
	})
	p := plan{ranks: 1}
	refusal := p.check(&Call{Kind: Allgather, Loose: true, Send: spread(block(0, 0, 4)), Recv: spread(make([]byte, 3))})
	if !errors.Is(players[0].truncated, fault.ErrTruncated) || !errors.Is(refusal, fault.ErrTruncated) {
		t.Errorf("Gatherv gives %v, and Allgather %v", players[0].truncated, refusal)
	}
}

func TestAlltoallInPlaceCopiesFewBlocksAtOnce(t *testing.T) {
	for _, c := range []struct {
		kind        Kind
		ranks, size int
	}{{Alltoall, 1, 5}, {Alltoall, 4, 5}, {Alltoall, 9, 5}, {Alltoallv, 5, 5}, {Alltoallv, 37, 2}, {Alltoall, 5, 400 << 10}} {
		size := func(a, b int) int { return c.size * (1 + (a+b)%3*bit(c.kind.varies()) - bit(c.kind.varies())) }
		for _, p := range trial(t, c.ranks, func(rank int) (Call, []byte) {
			held, counts := blocksOf(upTo(0, c.ranks), 0, func(to int) []byte { return block(rank, to, size(rank, to)) })
			want, _ := blocksOf(upTo(0, c.ranks), 0, func(from int) []byte { return block(from, rank, size(rank, from)) })
			call := Call{Kind: c.kind, InPlace: true, Recv: datatype.Bytes(held), RecvCounts: counts}
			if c.size < 10 {
				call.Recv = spread(held)
			}
			return call, want
		}) {
			if p.needs > 1<<20 {
				t.Errorf("%+v takes %d bytes", c, p.needs)
			}
		}
	}
}

func TestMovingALayoutTakesNoCopyOfIt(t *testing.T) {
	for _, kind := range movingKinds {
		for _, p := range trial(t, 3, func(rank int) (Call, []byte) { return moving(kind, rank, 0, 0, upTo(0, 3)) }) {
			if p.needs > 0 {
				t.Errorf("kind %d takes %d bytes at rank %d", kind, p.needs, p.rank)
			}
		}
	}
}

func TestRepeatedNeighborsMatchInOrder(t *testing.T) {
	trial(t, 2, func(rank int) (Call, []byte) {
		other := 1 - rank
		return Call{
			Kind: Neighbors, Destinations: []int{other, rank, p2p.ProcNull, other, rank}, Sources: []int{rank, rank, other, other, p2p.ProcNull},
			Send: spread(block(rank, 0, 5)), SendCounts: []int{1, 1, 1, 1, 1}, Recv: spread(make([]byte, 5)), RecvCounts: []int{1, 1, 1, 1, 1},
		}, []byte{block(rank, 0, 5)[1], block(rank, 0, 5)[4], block(other, 0, 5)[0], block(other, 0, 5)[3], 0}
	})
}

// fold is a reduction of the blocks of some ranks that shows their order: an element is a map x -> a*x + b.
func fold(ranks []int, size int) []byte {
	total := operand(ranks[0], size)
	for _, rank := range ranks[1:] {
		next := operand(rank, size)
		compose(total, next)
		total = next
	}
	return total
}

func operand(rank, size int) []byte {
	data := block(rank, 0, size)
	for i := 0; i < size; i += 2 {
		data[i] |= 1
	}
	return data
}

func compose(in, inout []byte) {
	for i := 0; i < len(in); i += 2 {
		inout[i], inout[i+1] = in[i]*inout[i], in[i+1]*inout[i]+inout[i+1]
	}
}

// acrossCall returns a rank's part in a collective between its group and another.
func acrossCall(kind Kind, rank, root int, local, remote []int) (call Call, want []byte) {
	size := 2 * len(local) * len(remote)
	switch {
	case kind.rooted() && rank != root && slices.Contains(local, root):
		return Call{Kind: kind, Root: p2p.ProcNull}, nil
	case kind == Bcast && rank == root:
		return Call{Kind: kind, Root: root, Recv: spread(block(root, 0, size))}, block(root, 0, size)
	case kind == Bcast:
		return Call{Kind: kind, Root: root, Recv: spread(make([]byte, size))}, block(root, 0, size)
	case !kind.reduces():
		return moving(kind, rank, root, 0, remote)
	}
	call = Call{Kind: kind, Root: root, Send: spread(operand(rank, size)), Op: datatype.NewBytesOperator(compose, 1, 2, false)}
	if want = fold(remote, size); kind == Reduce && rank != root {
		want = nil
	} else if each := size / len(local); kind == ReduceScatter {
		want, call.SendCounts = want[(rank-local[0])*each:][:each], slices.Repeat([]int{each}, len(local))
	}
	call.Recv = spread(make([]byte, len(want)))
	return call, want
}

func TestEachGroupGetsTheDataOfTheOther(t *testing.T) {
	for _, sizes := range [][2]int{{1, 1}, {1, 4}, {3, 1}, {2, 5}, {6, 6}} {
		boundary, ranks := sizes[0], sizes[0]+sizes[1]
		for _, kind := range append([]Kind{Bcast, Reduce, Allreduce, ReduceScatter}, movingKinds...) {
			for root := 0; root == 0 || kind.rooted() && root < ranks; root++ {
				trial(t, ranks, func(rank int) (Call, []byte) {
					local, remote := upTo(0, boundary), upTo(boundary, ranks)
					if rank >= boundary {
						local, remote = remote, local
					}
					call, want := acrossCall(kind, rank, root, local, remote)
					call.Boundary = boundary
					return call, want
				})
			}
		}
	}
}

func TestKernelIsGivenWholeElementsOfAnySize(t *testing.T) {
	const element, count = 6, 100_000 // more than one piece
	xor := datatype.NewKernelOperator(func(out, low, high []byte) {
		if len(out)%element != 0 {
			t.Errorf("the kernel is given %d bytes", len(out))
		}
		for i := range out {
			out[i] = low[i] ^ high[i]
		}
	}, element, 1)
	trial(t, 2, func(rank int) (Call, []byte) {
		want := block(0, 0, element*count)
		for i, x := range block(1, 0, element*count*rank) {
			want[i] ^= x
		}
		return Call{Kind: Scan, InPlace: true, Recv: datatype.Bytes(block(rank, 0, element*count)), Op: xor}, want
	})
}
