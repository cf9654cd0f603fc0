package windows

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// A counter has the count of atomics on one word in its low half, and that of wider ones in its high half.
const wideUnit = 1 << 32

// addAndRead adds to n words of rank 0's, and returns what they were.
func addAndRead(ctx context.Context, w *ft.Window, offset, n int, amount int64) ([]int64, error) {
	old := make([]int64, n)
	return old, errors.Join(w.FetchAndOp(ft.Slice(slices.Repeat([]int64{amount}, n)), ft.Slice(old), 0, offset, ft.Sum), w.Flush(ctx, 0))
}

func directWrites(r *ranktest.Rank) float64 {
	return r.Metric("muster_messages_total", "protocol", "put", "direction", "sent")
}

// countUntil adds one to rank 0's first word, and then reads the last, until there is a note. A wide atomic that
// shows in the first must show in the last.
func countUntil(r *ranktest.Rank, x exposed, note string) (count int64) {
	for ; count%64 != 0 || !r.HasNote(note); count++ {
		first, err := addAndRead(r.Ctx, x.Window, 0, 1, 1)
		r.Must(err)
		last, err := addAndRead(r.Ctx, x.Window, len(x.memory)-1, 1, 0)
		if r.Must(err); last[0]/wideUnit < first[0]/wideUnit {
			r.Fatalf("read %#x and then %#x, in the middle of an accumulate", first[0], last[0])
		}
	}
	return count
}

func total(r *ranktest.Rank, own int64) (sum int64) {
	r.Must(r.World.Allreduce(r.Ctx, ft.Value(&own), ft.Value(&sum), ft.Sum))
	return sum
}

// awaitAdmission adds nothing to rank 0's first word until that takes no message.
func awaitAdmission(r *ranktest.Rank, w *ft.Window) {
	for before := directWrites(r); directWrites(r) == before; {
		_, err := addAndRead(r.Ctx, w, 0, 1, 0)
		r.Must(errors.Join(err, r.Ctx.Err()))
	}
}

// Ranks 1 and 2 map the memory. Rank 0 reaches it through its own engine, and rank 3 over TCP.
func TestAtomicsOfMappedAndRemoteOriginsAreAtomicTogether(t *testing.T) {
	spec := ranktest.Spec{Ranks: 4, Options: func(rank int) []ft.Option {
		if rank == 3 {
			return []ft.Option{ft.WithTransports("tcp")}
		}
		return nil
	}}
	// These are inline, staged, and staged in pieces.
	for n, rounds := range map[int]int64{1000: 60, 5000: 30, 1 << 18: 8} {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			ranktest.Run(t, spec, func(r *ranktest.Rank) {
				x, count := expose(r, n, true), int64(0)
				if r.Must(x.LockAll(r.Ctx)); r.Rank == 1 || r.Rank == 2 {
					awaitAdmission(r, x.Window)
				}
				r.Must(r.World.Barrier(r.Ctx))
				if r.Rank == 3 {
					units := ft.Slice(slices.Repeat([]int64{wideUnit}, n))
					for round := range rounds {
						// These are enough to have the others admitted again.
						for range 40 {
							_, err := addAndRead(r.Ctx, x.Window, 0, 1, 1)
							r.Must(err)
							count++
						}
						r.Must(x.Accumulate(units, 0, 0, ft.Sum))
						if old, err := addAndRead(r.Ctx, x.Window, 0, 2, 0); err != nil || old[0]/wideUnit != round+1 || old[1] != (round+1)*wideUnit {
							r.Fatalf("round %d read %#x, %v", round, old, err)
						}
					}
					r.Note("done", "")
				} else {
					count = countUntil(r, x, "done")
				}
				r.Must(x.UnlockAll(r.Ctx))
				if want := rounds*wideUnit + total(r, count); r.Rank == 0 && x.memory[0] != want {
					r.Fatalf("the counter is %#x, want %#x", x.memory[0], want)
				}
				x.close(r)
			})
		})
	}
}

func TestAtomicsThroughOverlappingWindowsLoseNothing(t *testing.T) {
	const n, rounds = 1000, 200
	ranktest.Run(t, ranktest.Spec{Ranks: 2, Transport: "shm"}, func(r *ranktest.Rank) {
		x, count := expose(r, n, true), int64(0)
		other, err := r.World.NewWindow(r.Ctx, ft.Slice(x.memory))
		if r.Must(errors.Join(err, x.LockAll(r.Ctx), other.LockAll(r.Ctx))); r.Rank == 1 {
			awaitAdmission(r, x.Window)
			r.Note("admitted", "")
			count = countUntil(r, x, "done")
		} else {
			r.AwaitNote("admitted")
			for range rounds {
				// Rank 1 has been admitted again once it has counted so far.
				for from := int64(-1); ; {
					old, err := addAndRead(r.Ctx, other, 0, 1, 0)
					if r.Must(err); from < 0 {
						from = old[0]
					} else if old[0] > from+20 {
						break
					}
				}
				_, err := addAndRead(r.Ctx, other, 0, n, wideUnit)
				r.Must(err)
			}
			r.Note("done", "")
		}
		r.Must(errors.Join(x.UnlockAll(r.Ctx), other.UnlockAll(r.Ctx), other.Free(r.Ctx)))
		if want := rounds*wideUnit + total(r, count); r.Rank == 0 && x.memory[0] != want {
			r.Fatalf("the counter is %#x, want %#x", x.memory[0], want)
		}
		x.close(r)
	})
}

// hammer adds one to rank 0's first word as fast as it can, until that fails or there is a note.
func hammer(r *ranktest.Rank, x exposed) (count int64, err error) {
	const batch = 1 << 16
	one := ft.Slice([]int64{1})
	r.Must(x.Lock(r.Ctx, 0, ft.Shared))
	awaitAdmission(r, x.Window)
	r.Note("hammering", "")
	for ; err == nil && (count%batch != 0 || !r.HasNote("stop")); count++ {
		if err = x.Accumulate(one, 0, 0, ft.Sum); err == nil {
			err = x.Flush(r.Ctx, 0)
		}
	}
	return count, err
}

// freezeInAnUpdate stops rank 1 again and again, until that holds up a wide atomic of rank 0's on itself. It
// returns how many it has begun.
func freezeInAnUpdate(r *ranktest.Rank, x exposed) (begun int64, thaw func()) {
	return freezeBefore(r, x, func(units ft.Buffer) error { return x.Accumulate(units, 0, 0, ft.Sum) })
}

// freezeBefore is freezeInAnUpdate with any wide atomic that adds two numbers.
func freezeBefore(r *ranktest.Rank, x exposed, add func(units ft.Buffer) error) (begun int64, thaw func()) {
	r.AwaitNote("hammering")
	r.Must(x.Lock(r.Ctx, 0, ft.Shared))
	for units := ft.Slice([]int64{wideUnit, wideUnit}); ; thaw() {
		for from, now := int64(-1), int64(-1); from < 0 || now < from+1000; {
			old, err := addAndRead(r.Ctx, x.Window, 0, 1, 0)
			if r.Must(errors.Join(err, r.Ctx.Err())); from < 0 {
				from = old[0]
			}
			now = old[0]
		}
		thaw = r.Freeze(1)
		r.Must(add(units))
		begun++
		if err := x.Flush(briefly(r), 0); err != nil {
			r.Want(err, context.DeadlineExceeded)
			return begun, thaw
		}
	}
}

func TestWideAtomicWaitsForAnOriginThatFrozeInAnUpdate(t *testing.T) {
	spec := unconvicted
	spec.Transport = "shm"
	ranktest.Run(t, spec, func(r *ranktest.Rank) {
		x := expose(r, 2, true)
		var added int64
		if r.Rank == 1 {
			var err error
			added, err = hammer(r, x)
			r.Must(err)
		} else {
			begun, thaw := freezeInAnUpdate(r, x)
			thaw()
			r.Must(x.Flush(r.Ctx, 0))
			r.Note("stop", "")
			added = begun * wideUnit
		}
		r.Must(x.Unlock(r.Ctx, 0))
		if want := total(r, added); r.Rank == 0 && (x.memory[0] != want || x.memory[1] != added) {
			r.Fatalf("the counters are %#x, want %#x and %#x", x.memory, want, added)
		}
		x.close(r)
	})
}

func TestOriginThatIsLostInAnUpdateHoldsNothingUpAndWritesNoMore(t *testing.T) {
	ranktest.Meanwhile(t, []string{"killed", "convicted"}, func(t *testing.T, fate string) {
		ranktest.Run(t, ranktest.Spec{Ranks: 2, Transport: "shm", Lost: []int{1}, LeaseTTL: 2 * time.Second}, func(r *ranktest.Rank) {
			x := expose(r, 2, true)
			if r.Rank == 1 {
				_, err := hammer(r, x)
				r.Want(err, ft.ErrFenced)
				r.Want(x.Free(r.Ctx), ft.ErrFenced)
				x.free()
				return
			}
			origin := r.PID(1)
			begun, _ := freezeInAnUpdate(r, x)
			if fate == "killed" {
				r.Signal(1, syscall.SIGKILL)
			}
			if r.Must(x.Unlock(r.Ctx, 0)); x.memory[0]/wideUnit != begun || x.memory[1] != begun*wideUnit {
				r.Fatalf("the counters are %#x after %d wide atomics", x.memory, begun)
			}
			r.Want(x.Free(r.Ctx), ft.ErrProcFailed)
			clear(x.memory)
			r.Eventually("the origin to end", func() bool { return syscall.Kill(origin, syscall.SIGCONT) != nil })
			if x.memory[0] != 0 {
				r.Fatal("the memory changed after Free")
			}
			x.free()
		})
	})
}

func TestFreeEndsTheUpdatesOfARunningOrigin(t *testing.T) {
	ranktest.Run(t, ranktest.Spec{Ranks: 2, Transport: "shm"}, func(r *ranktest.Rank) {
		x := expose(r, 1, true)
		if r.Rank == 1 {
			_, err := hammer(r, x)
			r.Want(err, ft.ErrRevoked)
			r.Note("stopped", "")
		} else {
			r.AwaitNote("hammering")
			r.Must(x.Revoke())
		}
		r.Want(x.Free(r.Ctx), ft.ErrRevoked)
		clear(x.memory)
		if r.AwaitNote("stopped"); x.memory[0] != 0 {
			r.Fatal("the memory changed after Free")
		}
		x.free()
	})
}
