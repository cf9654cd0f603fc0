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

// access reads and writes at the next rank, in one piece or in many, and has end complete that.
func (w *window) access(end func() error) error {
	in, out := w.lend(make([]byte, w.part)), w.lend(w.written(w.me))
	piece := 1 + w.part/sched.Pick(1, 1, 3, 20)
	for from := 0; from < w.part; from += piece {
		to := min(from+piece, w.part)
		if err := worse(w.w.Put(ft.Slice(out[from:to]), w.next, counters+w.part+from), w.w.Get(ft.Slice(in[from:to]), w.next, counters+from)); err != nil {
			return err
		}
	}
	err := end()
	if err == nil {
		w.expect(in, w.readable(w.next), "Get")
	}
	w.giveBack(in, out)
	return err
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
