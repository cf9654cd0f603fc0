package windows

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/chaos/btl"
	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

type action int

// The first four are atomics on one cell. The rest use a second cell, under the lock.
const (
	add action = iota
	fetchAdd
	swap
	compareAndSwap
	lockedIncrement
	lockedRead
	actions
)

// event is one operation in a history, timed by the clock that all of a host's processes share.
type event struct {
	Action                action
	Operand, Compare, Old int64
	Begin, End            int64
}

func monotonic() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // cannot fail for this clock
	return now.Nano()
}

var cell = porcupine.Model{
	Init: func() any { return int64(0) },
	Step: func(state, input, _ any) (bool, any) {
		value, e := state.(int64), input.(event)
		right := e.Action == add || e.Old == value
		switch {
		case e.Action == swap, e.Action == compareAndSwap && e.Compare == value:
			value = e.Operand
		case e.Action != compareAndSwap && e.Action != lockedRead:
			value += e.Operand
		}
		return right, value
	},
}

func linearizable(history []event) porcupine.CheckResult {
	cells := map[bool][]porcupine.Operation{}
	for _, e := range history {
		locked := e.Action >= lockedIncrement
		cells[locked] = append(cells[locked], porcupine.Operation{Input: e, Call: e.Begin, Return: e.End})
	}
	for _, operations := range cells {
		if result := porcupine.CheckOperationsTimeout(cell, operations, time.Minute); result != porcupine.Ok {
			return result
		}
	}
	return porcupine.Ok
}

// perform does one operation. Atomics have a window of their own, which stays locked throughout.
func (e *event) perform(r *ranktest.Rank, atomics, guarded exposed) error {
	operand, old := ft.Value(&e.Operand), ft.Value(&e.Old)
	var err error
	switch e.Action {
	case add:
		err = atomics.Accumulate(operand, 0, 0, ft.Sum)
	case fetchAdd:
		err = atomics.FetchAndOp(operand, old, 0, 0, ft.Sum)
	case swap:
		err = atomics.FetchAndOp(operand, old, 0, 0, ft.Overwrite)
	case compareAndSwap:
		err = atomics.CompareAndSwap(operand, ft.Value(&e.Compare), old, 0, 0)
	default:
		mode := map[action]ft.LockMode{lockedIncrement: ft.Exclusive, lockedRead: ft.Shared}[e.Action]
		return inTurn(func() error { return guarded.Lock(r.Ctx, 0, mode) }, func() error { return guarded.Get(old, 0, 0) },
			func() error { return guarded.Flush(r.Ctx, 0) },
			func() error {
				if mode == ft.Shared {
					return nil
				}
				return guarded.Put(ft.Slice([]int64{e.Old + e.Operand}), 0, 0)
			}, func() error { return guarded.Unlock(r.Ctx, 0) })
	}
	return inTurn(func() error { return err }, func() error { return atomics.Flush(r.Ctx, 0) })
}

func record(t *testing.T, spec ranktest.Spec, disturb func(r *ranktest.Rank, random *rand.Rand), finally func(r *ranktest.Rank)) {
	const goroutines, operations = 2, 250
	result := ranktest.Run(t, spec, func(r *ranktest.Rank) {
		atomics, guarded := expose(r, 1, false), expose(r, 1, true)
		r.Must(atomics.Lock(r.Ctx, 0, ft.Shared))
		history := make([]event, goroutines*operations)
		var clients sync.WaitGroup
		for client := range goroutines {
			clients.Go(func() {
				random := rand.New(rand.NewPCG(ranktest.Seed, uint64(r.Rank*goroutines+client)))
				var seen int64
				for i := range operations {
					e := &history[client*operations+i]
					*e = event{Action: action(random.IntN(int(actions))), Operand: 1 + random.Int64N(1<<30), Compare: seen, Begin: monotonic()}
					disturb(r, random)
					if err := e.perform(r, atomics, guarded); err != nil {
						r.Error(err)
						return
					}
					if e.End = monotonic(); e.Action == swap {
						seen = e.Operand
					}
				}
			})
		}
		clients.Wait()
		r.Must(atomics.Unlock(r.Ctx, 0))
		finally(r)
		atomics.close(r)
		guarded.close(r)
		encoded, err := json.Marshal(history)
		r.Must(err)
		r.Note(fmt.Sprint("history-", r.Rank), string(encoded))
	})

	var history []event
	for rank := range spec.Ranks {
		var own []event
		if err := json.Unmarshal([]byte(result.Note(fmt.Sprint("history-", rank))), &own); err != nil {
			t.Fatal(err)
		}
		history = append(history, own...)
	}
	if verdict := linearizable(history); verdict != porcupine.Ok {
		t.Errorf("the history of %d operations is %v; replay with MUSTER_TEST_SEED=%d", len(history), verdict, ranktest.Seed)
	}
}

func TestAtomicsAndLocksAreLinearizable(t *testing.T) {
	for _, transport := range []string{"shm", "tcp"} {
		t.Run(transport, func(t *testing.T) {
			record(t, ranktest.Spec{Ranks: 3, Transport: transport}, func(*ranktest.Rank, *rand.Rand) {}, func(*ranktest.Rank) {})
		})
	}
}

var rails = []string{"127.0.0.2", "127.0.0.3"}

func twoRails(ranks int, faults *btl.Faults) ranktest.Spec {
	return ranktest.Spec{Ranks: ranks, Transport: "tcp", Options: func(int) []ft.Option {
		return []ft.Option{faults.Option(), ft.WithInterfaces(rails...)}
	}}
}

func requireFailovers(r *ranktest.Rank) {
	if r.Rank > 0 && r.Metric("muster_failovers_total") == 0 {
		r.Fatal("no rail failed")
	}
}

// A reset has everything that is unacknowledged sent again, accumulates that were applied included.
func TestAtomicsAndLocksAreLinearizableWhileRailsFail(t *testing.T) {
	var faults btl.Faults
	record(t, twoRails(3, &faults), func(_ *ranktest.Rank, random *rand.Rand) {
		if random.IntN(25) == 0 {
			faults.Reset(rails[random.IntN(len(rails))])
		}
	}, requireFailovers)
}

func TestCheckerRejectsAnAccumulateThatIsAppliedTwice(t *testing.T) {
	history := []event{{Action: add, Operand: 5, Begin: 1, End: 2}, {Action: fetchAdd, Operand: 1, Old: 10, Begin: 3, End: 4}}
	if linearizable(history) != porcupine.Illegal {
		t.Error("it was accepted")
	}
}
