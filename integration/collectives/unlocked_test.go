package collectives

import (
	"bytes"
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// obstacle is user code that does not return until it is let go.
type obstacle struct {
	entered, gate  chan struct{}
	enter, release func()
}

func newObstacle() *obstacle {
	o := &obstacle{entered: make(chan struct{}), gate: make(chan struct{})}
	o.enter, o.release = sync.OnceFunc(func() { close(o.entered) }), sync.OnceFunc(func() { close(o.gate) })
	return o
}

func (o *obstacle) block() {
	o.enter()
	<-o.gate
}

func (o *obstacle) sum() ft.Op {
	return ft.NewOp(func(in, inout []int) {
		o.block()
		for i := range inout {
			inout[i] += in[i]
		}
	}, true)
}

func soon(r *ranktest.Rank) context.Context {
	ctx, cancel := context.WithTimeout(r.Ctx, 50*time.Millisecond)
	r.Cleanup(cancel)
	return ctx
}

func dup(r *ranktest.Rank) *ft.Comm {
	c, err := r.World.Dup(r.Ctx)
	r.Must(err)
	return c
}

// useLibrary makes calls that end with their contexts, and some that succeed, with both of two ranks.
func useLibrary(r *ranktest.Rank, c *ft.Comm) {
	var x int
	pending := c.Irecv(ft.Value(&x), 1-r.Rank, 1)
	_, err := pending.Wait(soon(r))
	r.Want(err, context.DeadlineExceeded)
	_, err = c.Recv(soon(r), ft.Value(new(int)), 1-r.Rank, 2)
	r.Want(err, context.DeadlineExceeded)
	r.Must(c.Barrier(r.Ctx))
	r.Must(c.Send(r.Ctx, ft.Value(new(7)), 1-r.Rank, 1))
	r.Must(ft.WaitAll(r.Ctx, pending))
	r.Must(c.Allreduce(r.Ctx, ft.Value(&x), ft.Value(&x), ft.NewOp(func(in, inout []int) { inout[0] += in[0] }, true)))
	if x != 14 {
		r.Fatalf("the sum is %d", x)
	}
}

var pair = ranktest.Spec{Ranks: 2}

func TestAnOperatorHoldsUpNoOtherCall(t *testing.T) {
	ranktest.OnEachTransport(t, pair, func(r *ranktest.Rank) {
		o, other, sum := newObstacle(), dup(r), r.Rank+1
		reduction := r.World.Iallreduce(ft.Value(&sum), ft.Value(&sum), o.sum())
		// Whoever waits drives the collective into its operator, and must not be the one to run it.
		for entered := false; !entered; {
			select {
			case <-o.entered:
				entered = true
			default:
			}
			_, err := reduction.Wait(soon(r))
			r.Want(err, context.DeadlineExceeded)
		}
		useLibrary(r, other)
		o.release()
		if r.Must(ft.WaitAll(r.Ctx, reduction)); sum != 3 {
			r.Errorf("the sum is %d", sum)
		}
	})
}

func TestACollectiveEndsInsideItsOperator(t *testing.T) {
	for _, ending := range []string{"context", "revoke", "death"} {
		spec, class := pair, map[string]error{"context": context.Canceled, "revoke": ft.ErrRevoked, "death": ft.ErrProcFailed}[ending]
		if ending == "death" {
			spec.Lost = []int{1}
		}
		t.Run(ending, func(t *testing.T) {
			ranktest.Run(t, spec, func(r *ranktest.Rank) {
				o, data := newObstacle(), slices.Repeat([]int{1}, 100)
				blocked := o.sum()
				if r.Rank == 1 {
					r.Must(r.World.Reduce(r.Ctx, ft.Slice(data), ft.Buffer{}, blocked, 0))
					switch r.AwaitNote("entered"); ending {
					case "revoke":
						r.Must(r.World.Revoke())
					case "death":
						r.Die()
					}
					return
				}
				ctx, cancel := context.WithCancel(r.Ctx)
				defer cancel()
				go func() {
					<-o.entered
					if r.Note("entered", ""); ending == "context" {
						cancel()
					}
				}()
				r.Want(r.World.Reduce(ctx, ft.Slice(data), ft.Slice(data), blocked, 0), class)
				clear(data)
				o.release()
				r.Eventually("the operator's goroutine to end", func() bool {
					stacks := make([]byte, 1<<20)
					return !bytes.Contains(stacks[:runtime.Stack(stacks, true)], []byte("internal/mpi/coll."))
				})
				if slices.Max(data) != 0 {
					r.Errorf("the buffer was written after the call: %v", data)
				}
			})
		})
	}
}

func TestAFunctionTakesOneCallAtATimeFromAllItsOperators(t *testing.T) {
	ranktest.Run(t, pair, func(r *ranktest.Rank) {
		var inside atomic.Int32
		add := func(in, inout []int) {
			if inside.Add(1) > 1 {
				r.Error("two calls overlap")
			}
			time.Sleep(time.Millisecond) // room for another
			inout[0] += in[0]
			inside.Add(-1)
		}
		ops := []ft.Op{ft.NewOp(add, true), ft.NewOp(add, true)}
		sums, requests := make([]int, 50), []ft.Request(nil)
		for i := range sums {
			sums[i] = i
			requests = append(requests, r.World.Iallreduce(ft.Value(&sums[i]), ft.Value(&sums[i]), ops[i%2]))
		}
		r.Must(ft.WaitAll(r.Ctx, requests...))
		for i, sum := range sums {
			if sum != 2*i {
				r.Fatalf("sum %d is %d", i, sum)
			}
		}
	})
}

func TestOnlyItsOwnCallerRunsABriefOperator(t *testing.T) {
	ranktest.Run(t, pair, func(r *ranktest.Rank) {
		var inCaller, slow atomic.Bool
		o, other := newObstacle(), dup(r)
		op := ft.NewOp(func(in, inout []int) {
			stack := make([]byte, 4096)
			if inCaller.Store(bytes.Contains(stack[:runtime.Stack(stack, false)], []byte("Comm).Allreduce"))); slow.Load() {
				o.block()
			}
			inout[0] += in[0]
		}, true)
		add := func(x int) int {
			if err := r.World.Allreduce(r.Ctx, ft.Value(&x), ft.Value(&x), op); err != nil {
				r.Error(err)
			}
			return x
		}
		for ranks := 0; ranks < 2 && !r.Failed(); {
			ranks = add(map[bool]int{true: 1}[inCaller.Load()])
		}
		slow.Store(true)
		sum := make(chan int)
		go func() { sum <- add(r.Rank + 1) }()
		<-o.entered
		useLibrary(r, other)
		if o.release(); <-sum != 3 || !inCaller.Load() {
			r.Error("the sum is wrong, or another goroutine made it")
		}
	})
}

// unpacked looks at every 64 Ki-th element of a buffer that is still being written.
//
//go:norace
func unpacked(memory []byte) (n int) {
	for i := 0; i < len(memory) && memory[i] != 0; i += 128 << 10 {
		n++
	}
	return n
}

// With one thread, a Wait that returns in the middle of the unpacking has got the lock between its pieces.
func TestWaitReturnsDuringAStridedBcast(t *testing.T) {
	const count, enough = 32 << 20, 3
	spec := pair
	spec.Env = []string{"GOMAXPROCS=1"}
	ranktest.Run(t, spec, func(r *ranktest.Rank) {
		if r.Rank == 0 {
			r.Must(r.World.Bcast(r.Ctx, ft.Strided(bytes.Repeat([]byte{1, 2}, count), count, 1, 2), 0))
			return
		}
		memory, never := make([]byte, 2*count), r.World.Irecv(ft.Buffer{}, r.Rank, 0)
		bcast := r.World.Ibcast(ft.Strided(memory, count, 1, 2), 0)
		stages := map[int]bool{}
		for n := 0; n < count>>16; n = unpacked(memory) {
			if r.Must(r.Ctx.Err()); n > 0 {
				stages[n] = true
			}
			ctx, cancel := context.WithTimeout(r.Ctx, time.Millisecond)
			_, err := never.Wait(ctx)
			cancel()
			r.Want(err, context.DeadlineExceeded)
		}
		if r.Must(ft.WaitAll(r.Ctx, bcast)); len(stages) < enough || !bytes.Equal(memory, bytes.Repeat([]byte{1, 0}, count)) {
			r.Errorf("the data is wrong, or Wait returned at too few stages of it: %d", len(stages))
		}
		never.Cancel()
		r.Want(ft.WaitAll(r.Ctx, never), ft.ErrCanceled)
	})
}
