package scenario

import (
	"bytes"
	"errors"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/simulator/sched"
)

// window is a turn's window of bytes. It has counters, a part that is only read, and a part that the previous rank writes.
type window struct {
	*turn
	w              *ft.Window
	memory         []byte
	part           int
	next, previous int
	lent           [][]byte // to operations
}

// The counters are two bytes, and further on a word that is aligned, as memory of more than 16 bytes is.
const wordAt, counters = 8, 16

func (t *turn) window() error {
	w := &window{turn: t, part: 1 + t.messageSize()/4, next: (t.me + 1) % t.size, previous: (t.me + t.size - 1) % t.size}
	w.memory = make([]byte, counters+2*w.part)
	copy(w.memory[counters:], w.readable(t.me))
	epoch := []func() error{w.locks, w.locks, w.lockAll, w.fences, w.postAndStart, w.atomics}[t.dice.IntN(6)]
	var err error
	t.doing = "NewWindow"
	w.w, err = t.c.NewWindow(t.ctx, ft.Slice(w.memory))
	if err != nil {
		_ = t.c.Revoke() // fails only once the job has ended
	}
	if err = w.allSucceeded(err); err == nil {
		err = epoch()
	}
	if w.w != nil {
		if err != nil {
			_ = w.w.Revoke() // as above
		}
		t.doing = "Window.Free"
		err = worse(err, w.w.Free(t.ctx))
	}
	t.giveBack(append(w.lent, w.memory)...)
	return err
}

// allSucceeded returns nil if no rank has an error, and none has failed.
func (w *window) allSucceeded(own error) error {
	flags := uint64(1)
	if own != nil {
		flags = 0
	}
	w.doing = "Agree"
	flags, err := w.c.Agree(w.ctx, flags)
	if err == nil && flags == 0 {
		err = ft.ErrRevoked
	}
	return worse(own, err)
}

func (w *window) readable(rank int) []byte { return pattern(w.part, w.number, rank, 0) }
func (w *window) written(rank int) []byte  { return pattern(w.part, w.number, rank, 1) }

func (w *window) lend(content []byte) []byte {
	w.lent = append(w.lent, bytes.Clone(content))
	return w.lent[len(w.lent)-1]
}

// steps stops at the first error.
func steps(calls ...func() error) error {
	for _, call := range calls {
		if err := call(); err != nil {
			return err
		}
	}
	return nil
}

// locks has every rank count at one target: by a get and a put under the lock, and by an atomic operation.
// Nobody revokes meanwhile, so those who wait for a dead rank's lock must be told.
func (w *window) locks() error {
	target, times := w.dice.IntN(w.size), 1+w.dice.IntN(3)
	var err error
	for i := 0; i < times && err == nil; i++ {
		w.doing = "Lock"
		if err = w.w.Lock(w.ctx, target, ft.Exclusive); errors.Is(err, ft.ErrOwnerDied) {
			err = w.w.Repair(w.ctx, target)
		}
		if err == nil {
			w.doing = "an epoch under Lock"
			err = worse(w.count(target), w.w.Unlock(w.ctx, target))
		}
	}
	if err = w.allSucceeded(err); err == nil && w.me == target {
		w.expect(w.memory[:2], bytes.Repeat([]byte{byte(times * w.size)}, 2), "counting under a lock")
	}
	return err
}

func (w *window) count(target int) error {
	value := w.lend([]byte{0})
	return steps(
		func() error { return w.w.Get(ft.Slice(value), target, 0) },
		func() error { return w.w.Flush(w.ctx, target) },
		func() error { return w.w.Put(ft.Slice(w.lend([]byte{value[0] + 1})), target, 0) },
		func() error {
			return w.w.FetchAndOp(ft.Slice(w.lend([]byte{1})), ft.Slice(w.lend(value)), target, 1, ft.Sum)
		},
	)
}

// atomics has every rank count in one target's word: mostly in all of it, which an origin that maps it does by
// itself, and sometimes in a part, which the target does.
func (w *window) atomics() error {
	const part = 3
	target, times, partial := w.dice.IntN(w.size), 1+w.dice.IntN(24), 1+w.dice.IntN(24)
	w.doing = "an epoch under LockAll"
	err := w.w.LockAll(w.ctx)
	if err == nil {
		for i := 1; i <= times && err == nil; i++ {
			ones := bytes.Repeat([]byte{1}, counters-wordAt)
			if i%partial == 0 {
				ones = ones[:part]
			}
			err = steps(
				func() error {
					if len(ones) == part && sched.N(2) == 0 {
						// These blocks span the word, and are not one.
						ends := ft.IndexedLayout([]int{counters - wordAt - 1, 0}, []int{1, part})
						return w.w.AccumulateLayout(ft.Slice(w.lend(append([]byte{0}, ones...))), target, wordAt, ends, ft.Sum)
					}
					return w.w.FetchAndOp(ft.Slice(w.lend(ones)), ft.Slice(w.lend(ones)), target, wordAt, ft.Sum)
				},
				func() error { return w.w.Flush(w.ctx, target) },
			)
		}
		err = worse(err, w.w.UnlockAll(w.ctx))
	}
	if err = w.allSucceeded(err); err == nil && w.me == target {
		want := bytes.Repeat([]byte{byte((times - times/partial) * w.size)}, counters-wordAt)
		copy(want, bytes.Repeat([]byte{byte(times * w.size)}, part))
		w.expect(w.memory[wordAt:counters], want, "counting by atomics")
	}
	return err
}

// access reads and writes at the next rank, and has end complete that.
func (w *window) access(end func() error) error {
	in, out := w.lend(make([]byte, w.part)), w.lend(w.written(w.me))
	from, err := 0, error(nil)
	if sched.N(2) == 0 {
		from, err = w.byLayouts(in, out)
	}
	if err = worse(err, w.inPieces(in, out, from)); err != nil {
		return err
	}
	if err = end(); err == nil {
		w.expect(in, w.readable(w.next), "Get")
	}
	w.giveBack(in, out)
	return err
}

// inPieces moves the buffers from an offset on, in one operation each or in many.
func (w *window) inPieces(in, out []byte, from int) error {
	for piece := 1 + w.part/sched.Pick(1, 1, 3, 20); from < w.part; from += piece {
		to := min(from+piece, w.part)
		if err := worse(w.w.Put(ft.Slice(out[from:to]), w.next, counters+w.part+from), w.w.Get(ft.Slice(in[from:to]), w.next, counters+from)); err != nil {
			return err
		}
	}
	return nil
}

// byLayouts moves the even blocks and then the odd ones, so that a write to a gap shows. The shortest blocks make
// lists that are too long for a request. The memory starts as zeros, so a sum that is applied twice shows too.
// It returns how far whole pairs of blocks reach.
func (w *window) byLayouts(in, out []byte) (end int, err error) {
	block := max(sched.Pick(1, 1, 3, 8, 100, 5000), w.part>>14)
	count := w.part / (2 * block)
	for at := 0; at <= block && count > 0 && err == nil; at += block {
		layout, buffer := alternateBlocks(count, block)
		write := w.w.PutLayout
		if sched.N(3) == 0 {
			write = func(b ft.Buffer, target, offset int, l ft.Layout) error {
				return w.w.AccumulateLayout(b, target, offset, l, ft.Sum)
			}
		}
		err = worse(write(buffer(out[at:]), w.next, counters+w.part+at, layout), w.w.GetLayout(buffer(in[at:]), w.next, counters+at, layout))
	}
	return 2 * count * block, err
}

// alternateBlocks describes every other block, of a window and of a buffer: by a stride, or listed from the last.
func alternateBlocks(count, block int) (ft.Layout, func([]byte) ft.Buffer) {
	if sched.N(2) == 0 {
		return ft.StridedLayout(count, block, 2*block), func(b []byte) ft.Buffer { return ft.Strided(b, count, block, 2*block) }
	}
	offsets, lengths := make([]int, count), make([]int, count)
	for i := range count {
		offsets[i], lengths[i] = (count-1-i)*2*block, block
	}
	return ft.IndexedLayout(offsets, lengths), func(b []byte) ft.Buffer { return ft.Indexed(b, offsets, lengths) }
}

func (w *window) checkWritten() error {
	w.expect(w.memory[counters+w.part:], w.written(w.previous), "Put")
	return nil
}

func (w *window) lockAll() error {
	w.doing = "an epoch under LockAll"
	err := w.w.LockAll(w.ctx)
	if err == nil {
		ctx, cancel := w.sometimesBrief()
		defer cancel()
		err = w.access(func() error { return gaveUp(w.w.UnlockAll(ctx)) })
	}
	return steps(func() error { return w.allSucceeded(err) }, w.checkWritten)
}

func (w *window) fences() error {
	w.doing = "an epoch between fences"
	ctx, cancel := w.sometimesBrief()
	defer cancel()
	fence := func() error { return gaveUp(w.w.Fence(ctx)) }
	return steps(fence, func() error { return w.access(fence) }, w.checkWritten)
}

func (w *window) postAndStart() error {
	w.doing = "an epoch from Start"
	return steps(
		func() error { return w.w.Post([]int{w.previous}) },
		func() error { return w.w.Start(w.ctx, []int{w.next}) },
		func() error { return w.access(func() error { return w.w.Complete(w.ctx) }) },
		func() error { return w.w.Wait(w.ctx) },
		w.checkWritten,
	)
}
