package accel_test

import (
	"bytes"
	"context"
	"math/rand/v2"
	"testing"

	"github.com/muster-ft/muster/internal/host/accel"
	"github.com/muster-ft/muster/internal/testing/fakedevice"
)

func TestWritesAndReadsFollowAModel(t *testing.T) {
	const size = (accel.Depth+1)*accel.PieceBytes + 13
	for name, pinError := range map[string]error{"pinned": nil, "nothing pinned": errInjected} {
		t.Run(name, func(t *testing.T) {
			seed := accel.Seed(t)
			fake, random := fakedevice.Open(seed), rand.New(rand.NewPCG(seed, 0))
			fake.Inject(fakedevice.Pin, pinError)
			r := rigOn(t, fake, accel.Config{})
			whole := r.alloc(size)
			model := r.fill(whole)
			for range 12 {
				first, block := random.IntN(size/4), 1+random.IntN(16<<random.IntN(18))
				stride := block + random.IntN(block+1)
				count := (size-first-block)/stride + 1
				x := whole.Part(first, size).Strided(count, block, stride)
				data := r.fill(x)
				for i := range count {
					copy(model[first+i*stride:][:block], data[i*block:])
				}
				start := random.IntN(len(data))
				r.holds(x.Part(start, len(data)), data[start:])
				r.holds(whole, model)
			}
		})
	}
}

func TestAWriteWhoseContextEndsWaitsForItsCopiesAndStartsNoMore(t *testing.T) {
	const started = accel.Depth * accel.PieceBytes
	r := newRig(t, accel.Config{})
	x := r.alloc(2 * started)
	resume := r.fake.Pause()
	ctx, cancel := context.WithCancel(t.Context())
	result := aside(func() error {
		err := x.Write(ctx, bytes.Repeat([]byte{1}, x.Size()))
		if r.fake.Pending() > 0 {
			t.Error("Write returned before its copies ended")
		}
		return err
	})
	r.eventually("the copies", func() bool { return r.fake.Pending() == accel.Depth })
	cancel()
	resume()
	r.want(r.await(result), context.Canceled)
	r.holds(x.Part(started, x.Size()), make([]byte, started))
}

func TestPiecesAreBoundedAndNobodyGoesWithout(t *testing.T) {
	r := newRig(t, accel.Config{})
	if _, ok := r.Piece(1, accel.Depth); ok {
		t.Fatal("a transfer got more than its share")
	}
	var pieces []accel.Piece
	for p, ok := r.Piece(1<<30, 1); ok; p, ok = r.Piece(1<<30, 1) {
		p.Bytes[0], p.Bytes[accel.PieceBytes-1] = byte(len(pieces)), byte(len(pieces))
		pieces = append(pieces, p)
	}
	first, ok := r.Piece(1<<30, 0)
	if !ok || len(first.Bytes) == 0 || len(first.Bytes) > accel.PieceBytes {
		t.Fatalf("a transfer that holds nothing got %d bytes", len(first.Bytes))
	}
	if r.Return(first); len(pieces) != 32 || r.PiecesInUse() != 32 {
		t.Fatalf("%d pieces were given out, and %d are in use", len(pieces), r.PiecesInUse())
	}
	for i, p := range pieces {
		if p.Bytes[0] != byte(i) || p.Bytes[accel.PieceBytes-1] != byte(i) {
			t.Fatalf("piece %d overlaps another", i)
		}
		r.Return(p)
	}
	for _, size := range []int{3, accel.PieceBytes} {
		p, _ := r.Piece(size, 0)
		if r.Return(p); len(p.Bytes) != size {
			t.Fatalf("a piece for %d bytes has %d", size, len(p.Bytes))
		}
	}
}

func TestMoreTransfersThanPiecesAllEnd(t *testing.T) {
	const transfers, size = 48, accel.PieceBytes/4 + 1
	r := newRig(t, accel.Config{})
	x, resume := r.alloc(transfers*size), r.fake.Pause()
	var results []<-chan error
	var want []byte
	for i := range transfers {
		data := bytes.Repeat([]byte{byte(i + 1)}, size)
		results = append(results, aside(func() error { return x.Part(i*size, (i+1)*size).Write(t.Context(), data) }))
		want = append(want, data...)
	}
	r.eventually("a copy of each", func() bool { return r.fake.Pending() == transfers })
	resume()
	for _, result := range results {
		r.must(r.await(result))
	}
	r.holds(x, want)
}
