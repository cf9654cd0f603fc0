package workload

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/tool/campaign/history"
)

// A message is its number, a byte that is 1 in the last one, and filler. It travels on World, which
// is never revoked, so that nothing excuses its loss. Its tag is its sender.
const (
	headerSize = 9
	maxSize    = 512 << 10
)

// compose writes a message into buf. Most are small; some are large enough to be striped over the rails.
func compose(buf []byte, seed uint64, from, to, seq int, last bool) []byte {
	random := rand.New(rand.NewPCG(seed, uint64(from)<<56|uint64(to)<<48|uint64(seq)))
	limit := 256
	switch n := random.IntN(40); {
	case n == 0:
		limit = maxSize - headerSize
	case n < 8:
		limit = 32 << 10
	}
	m := buf[:headerSize+random.IntN(limit)]
	binary.LittleEndian.PutUint64(m, uint64(seq))
	if m[headerSize-1] = 0; last {
		m[headerSize-1] = 1
	}
	// Repeating a block of prime length is cheap, and still shows a fragment that is out of place.
	const block = 251
	filler := m[headerSize:]
	for i := range min(block, len(filler)) {
		filler[i] = byte(random.Uint32())
	}
	for done := block; done < len(filler); done *= 2 {
		copy(filler[done:], filler[:done])
	}
	return m
}

func (r *rank) send(ctx context.Context, peer int) error {
	buf, me := make([]byte, maxSize), r.world.Rank()
	for seq := 1; ; seq++ {
		last := closed(r.finished)
		r.record(history.Event{Kind: history.Sending, Peer: peer, Seq: seq})
		err := r.world.Send(ctx, ft.Slice(compose(buf, r.Seed, me, peer, seq, last)), peer, me)
		if errors.Is(err, ft.ErrProcFailed) {
			return nil
		}
		if err != nil || last {
			return err
		}
		if err := pace(ctx); err != nil {
			return err
		}
	}
}

// inbox takes the messages from one peer.
type inbox struct {
	*rank
	peer          int
	buf, expected []byte
}

func (r *rank) inbox(peer int) *inbox {
	return &inbox{rank: r, peer: peer, buf: make([]byte, maxSize), expected: make([]byte, maxSize)}
}

func (r *rank) receive(ctx context.Context, peer int) error {
	in := r.inbox(peer)
	for {
		last, err := in.take(ctx, peer)
		if errors.Is(err, ft.ErrProcFailed) {
			r.record(history.Event{Kind: history.Broken, Peer: peer})
			return in.eavesdrop(ctx)
		}
		if err != nil || last {
			return err
		}
	}
}

func (in *inbox) take(ctx context.Context, source int) (last bool, err error) {
	status, err := in.world.Recv(ctx, ft.Slice(in.buf), source, in.peer)
	if err != nil {
		return false, err
	}
	e := history.Event{Kind: history.Received, Peer: in.peer, Seq: int(binary.LittleEndian.Uint64(in.buf))}
	last = in.buf[headerSize-1] == 1
	if want := compose(in.expected, in.Seed, in.peer, in.world.Rank(), e.Seq, last); !bytes.Equal(in.buf[:status.Bytes], want) {
		e.Text = fmt.Sprintf("its %d bytes are not the %d that were sent", status.Bytes, len(want))
	}
	in.record(e)
	return last, nil
}

// eavesdrop looks out for a failed peer's messages, which must never come. It uses a wildcard, because
// a receive that names the peer would fail without looking.
func (in *inbox) eavesdrop(ctx context.Context) error {
	for !closed(in.finished) {
		in.world.AckFailed(in.world.Size())
		_, found, err := in.world.Iprobe(ft.AnySource, in.peer)
		if found {
			_, err = in.take(ctx, ft.AnySource)
		}
		if err != nil && !ft.Recoverable(err) {
			return err
		}
		if err := pace(ctx); err != nil {
			return err
		}
	}
	return nil
}
