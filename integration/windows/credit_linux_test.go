package windows

import (
	"errors"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// The first operations are sent, the next wait with a copy of their operands, and the last without one.
func TestOperationsThatWaitForCreditKeepTheirOrder(t *testing.T) {
	const n, operations = 2000, 6000
	t.Parallel()
	ranktest.OnEachTransport(t, unconvicted, func(r *ranktest.Rank) {
		x, model := expose(r, n, false), make([]int64, n)
		r.Must(errors.Join(x.Fence(r.Ctx), r.World.Barrier(r.Ctx)))
		if r.Rank == 1 {
			x.close(r)
			return
		}
		var got, want [][]int64
		random, thaw := rand.New(rand.NewPCG(ranktest.Seed, 0)), r.Freeze(1)
		for i := range operations {
			length := 1 + random.IntN(1200)
			offset := random.IntN(n - length)
			at, spread := model[offset:][:length], pattern(i, 2*length)
			operand, values := ft.Slice(spread[:length]), spread[:length]
			if i%2 == 0 {
				operand, values = ft.Strided(spread, length, 1, 2), make([]int64, length)
				for j := range values {
					values[j] = spread[2*j]
				}
			}
			result := func() ft.Buffer {
				got, want = append(got, make([]int64, length)), append(want, slices.Clone(at))
				return ft.Slice(got[len(got)-1])
			}
			switch random.IntN(5) {
			case 0:
				r.Must(x.Get(result(), 1, offset))
				continue
			case 1:
				r.Must(x.Put(operand, 1, offset))
			case 2:
				r.Must(x.Accumulate(operand, 1, offset, ft.Overwrite))
			case 3:
				r.Must(x.FetchAndOp(operand, result(), 1, offset, ft.Overwrite))
			case 4:
				r.Must(x.CompareAndSwap(operand, ft.Slice(slices.Clone(at)), result(), 1, offset))
			}
			copy(at, values)
		}
		thaw()
		x.close(r)
		for i := range got {
			if !slices.Equal(got[i], want[i]) {
				r.Fatalf("result %d is wrong", i)
			}
		}
	})
}

func TestTargetDiesWhileOperationsWaitForCredit(t *testing.T) {
	const n, operations = 1 << 10, 2000
	t.Parallel()
	ranktest.OnEachTransport(t, ranktest.Spec{Ranks: 3, Lost: []int{2}}, func(r *ranktest.Rank) {
		x := expose(r, n, false)
		switch r.Rank {
		case 0:
			ones, err := ft.Alloc[int64](r.Job, n)
			r.Must(errors.Join(err, x.LockAll(r.Ctx)))
			copy(ones, slices.Repeat([]int64{1}, n))
			r.Freeze(2)
			for range operations {
				r.Must(x.Accumulate(ft.Slice(ones), 2, 0, ft.Sum))
			}
			r.Want(ft.Free(r.Job, ones), ft.ErrInvalid)
			r.Signal(2, syscall.SIGKILL)
			for range operations {
				r.Must(errors.Join(x.Accumulate(ft.Slice(ones), 2, 0, ft.Sum), x.Accumulate(ft.Slice(ones), 1, 0, ft.Sum)))
			}
			r.Want(x.UnlockAll(r.Ctx), ft.ErrProcFailed)
			r.Must(ft.Free(r.Job, ones))
			r.Note("unlocked", "")
		case 1:
			r.AwaitNote("unlocked")
			r.Must(x.Lock(r.Ctx, 1, ft.Exclusive))
			if x.memory[0] != operations {
				r.Fatalf("the live target got %d operations", x.memory[0])
			}
			r.Must(x.Unlock(r.Ctx, 1))
		case 2:
			<-r.Ctx.Done()
		}
	})
}
