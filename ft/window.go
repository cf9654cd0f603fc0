package ft

import (
	"context"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/mpi/comm"
	"github.com/muster-ft/muster/internal/mpi/osc"
)

// A Window lets ranks read and write each other's memory while its owner does something else.
//
// Operations only begin; they need an epoch, opened by Fence, Start, Lock or LockAll, and are complete
// once it ends or is flushed. That call also reports failures and revokes, and an operation owns its
// buffers until it returns, even with an error. If its context ends while an operation still has one,
// it revokes the window to get the buffer back. An origin that runs ahead of its target is held back,
// for at most 50 ms in one operation.
//
// Offsets are in the target's elements, and buffers hold the target's element type. One rank's
// operations on a target take effect in order. When a rank dies, only the ranges that it was writing
// are undefined.
type Window struct {
	w *comm.Window
	c *Comm
}

// A LockMode is Shared or Exclusive.
type LockMode int

// The lock modes.
const (
	Shared LockMode = iota
	Exclusive
)

// NewWindow is a collective that exposes each rank's memory, which is contiguous and may be empty,
// until Free. Memory from [Alloc] is read, written and updated directly by the ranks of its host.
func (c *Comm) NewWindow(ctx context.Context, memory Buffer) (*Window, error) {
	if err := c.enterCollective(ctx, "NewWindow"); err != nil {
		return nil, err
	}
	w, err := c.c.NewWindow(ctx, memory.b)
	if err != nil {
		return nil, c.leave("NewWindow", err)
	}
	return &Window{w: w, c: newComm(w.Comm)}, c.leave("NewWindow", nil)
}

func (w *Window) valid() bool { return w != nil && w.w != nil }

// do runs a call with the lock held.
func (w *Window) do(ctx context.Context, op string, call func() error) error {
	if !w.valid() {
		return newError(op, noRank, fault.Invalid("the window is nil"))
	}
	if err := w.c.enter(ctx, op); err != nil {
		return err
	}
	return w.c.leave(op, call())
}

func (w *Window) begin(op string, call func() error) error {
	return w.do(context.Background(), op, call)
}

// Put writes b to the target's memory.
func (w *Window) Put(b Buffer, target, offset int) error {
	if w.valid() && w.w.PutExpress(b.b, target, offset) {
		return nil
	}
	return w.begin("Put", func() error { return w.w.Put(b.b, target, offset) })
}

// Get reads the target's memory into b.
func (w *Window) Get(b Buffer, target, offset int) error {
	if w.valid() && w.w.GetExpress(b.b, target, offset) {
		return nil
	}
	return w.begin("Get", func() error { return w.w.Get(b.b, target, offset) })
}

// Accumulate combines b into the target's memory with a built-in operator. It happens once, and
// atomically with respect to other calls of Accumulate, FetchAndOp and CompareAndSwap.
func (w *Window) Accumulate(b Buffer, target, offset int, op Op) error {
	if w.valid() && w.w.AccumulateExpress(b.b, target, offset, op.op.Builtin) {
		return nil
	}
	return w.begin("Accumulate", func() error { return w.w.Accumulate(b.b, target, offset, op.op) })
}

// FetchAndOp is an Accumulate of at most 1 MiB that also puts what was there before in result.
func (w *Window) FetchAndOp(b, result Buffer, target, offset int, op Op) error {
	if w.valid() && w.w.FetchAndOpExpress(b.b, result.b, target, offset, op.op.Builtin) {
		return nil
	}
	return w.begin("FetchAndOp", func() error { return w.w.FetchAndOp(b.b, result.b, target, offset, op.op) })
}

// CompareAndSwap atomically puts the target's memory in result and, if that equals compare bit for
// bit, writes b there. The three buffers have one size, of at most 1 MiB.
func (w *Window) CompareAndSwap(b, compare, result Buffer, target, offset int) error {
	if w.valid() && w.w.CompareAndSwapExpress(b.b, compare.b, result.b, target, offset) {
		return nil
	}
	return w.begin("CompareAndSwap", func() error { return w.w.CompareAndSwap(b.b, compare.b, result.b, target, offset) })
}

// Fence is a collective that completes every rank's operations, and opens an epoch on all targets.
func (w *Window) Fence(ctx context.Context) error {
	return w.do(ctx, "Fence", func() error { return w.w.Fence(ctx) })
}

// Post lets these origins begin an epoch on this rank. Wait or Test ends it.
func (w *Window) Post(origins []int) error {
	return w.begin("Post", func() error { return w.w.Post(origins) })
}

// Start opens an epoch on these targets, once each has called Post. Like Post, Wait and Fence, it
// fails once any rank of the window is known to have failed.
func (w *Window) Start(ctx context.Context, targets []int) error {
	return w.do(ctx, "Start", func() error { return w.w.Start(ctx, targets) })
}

// Complete ends the epoch of Start.
func (w *Window) Complete(ctx context.Context) error {
	return w.do(ctx, "Complete", func() error { return w.w.Complete(ctx) })
}

// Wait returns once every origin given to Post has called Complete. After the context's error it may
// be called again.
func (w *Window) Wait(ctx context.Context) error {
	return w.do(ctx, "Window.Wait", func() error { return w.w.Wait(ctx) })
}

// Test is a Wait that reports false instead of blocking.
func (w *Window) Test() (done bool, err error) {
	err = w.begin("Window.Test", func() (err error) {
		done, err = w.w.Test()
		return err
	})
	return done, err
}

// Lock opens an epoch on one target. Locks are granted in the order asked for, and goroutines of one
// rank contend as ranks do. Once a rank has died with the exclusive lock, Lock fails with
// [ErrOwnerDied] until one has called Repair and then Unlock. Other deaths do not disturb live pairs.
func (w *Window) Lock(ctx context.Context, target int, mode LockMode) error {
	return w.do(ctx, "Lock", func() error {
		switch mode {
		case Shared:
			return w.w.Lock(ctx, target, osc.Shared)
		case Exclusive:
			return w.w.Lock(ctx, target, osc.Exclusive)
		}
		return fault.Invalid("lock mode %d is neither Shared nor Exclusive", mode)
	})
}

// Repair takes the exclusive lock even if its holder has died, so that the caller can put the memory
// in order. Several ranks may call it; each gets the lock in turn.
func (w *Window) Repair(ctx context.Context, target int) error {
	return w.do(ctx, "Repair", func() error { return w.w.Lock(ctx, target, osc.Repair) })
}

// Unlock completes this rank's operations on the target and gives up a lock, whatever it returns.
func (w *Window) Unlock(ctx context.Context, target int) error {
	return w.do(ctx, "Unlock", func() error { return w.w.Unlock(ctx, target) })
}

// LockAll takes a shared lock on every live rank, or on none.
func (w *Window) LockAll(ctx context.Context) error {
	return w.do(ctx, "LockAll", func() error { return w.w.LockAll(ctx) })
}

// UnlockAll ends the epoch of LockAll. A rank that has died is an error only if an operation on it was lost.
func (w *Window) UnlockAll(ctx context.Context) error {
	return w.do(ctx, "UnlockAll", func() error { return w.w.UnlockAll(ctx) })
}

// Flush completes this rank's operations on the target, and keeps the epoch open. It fails with
// [ErrProcFailed] if the target has died.
func (w *Window) Flush(ctx context.Context, target int) error {
	if w.valid() && ctx != nil && w.w.IsSettled(target) {
		return nil
	}
	return w.do(ctx, "Flush", func() error { return w.w.Flush(ctx, target) })
}

// Revoke ends every epoch at every rank: operations do nothing, and the other calls fail with
// [ErrRevoked]. The communicator that the window was made on is not affected, nor the reverse.
func (w *Window) Revoke() error {
	return w.begin("Window.Revoke", func() error {
		err := w.w.Usable()
		if err == nil {
			w.w.Comm.Revoke()
		}
		return err
	})
}

// Failed returns the ranks that this one knows to have failed, as [Comm.Failed] does.
func (w *Window) Failed() []int {
	if w == nil {
		return nil
	}
	return w.c.Failed()
}

// Free is a collective that ends the window. Whatever it returns, the window is gone and nothing
// touches its memory again. If it fails, it revokes the window for the ranks that still use it.
func (w *Window) Free(ctx context.Context) error {
	return w.do(ctx, "Window.Free", func() error { return w.w.Free(ctx) })
}
