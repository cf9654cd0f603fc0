package osc

import (
	"cmp"
	"context"
	"errors"

	"github.com/muster-ft/muster/internal/base/fault"
)

// widestWave is the most targets that LockAll asks at once.
const widestWave = 64

// LockAll takes a shared lock on every live rank. It tries many at once, but queues for one only while it holds
// none on a higher rank. So it cannot deadlock with others that lock in rank order.
func (w *Window) LockAll(ctx context.Context) error {
	if err := cmp.Or(w.beginErr(), w.syncErr(), w.leaveFence()); err != nil {
		return err
	}
	ids := map[int]uint64{}
	if err := w.lockInWaves(ctx, ids); err != nil {
		for rank, id := range ids {
			w.withdraw(w.peer(rank), id)
		}
		return err
	}
	w.openLockAll(ids)
	return nil
}

func (w *Window) openLockAll(ids map[int]uint64) {
	if len(w.lockedAll) == 0 {
		w.lockedAllSince = w.nextID
	}
	w.lockedAll = append(w.lockedAll, ids)
}

// lockInWaves adds each lock that it gets to ids.
func (w *Window) lockInWaves(ctx context.Context, ids map[int]uint64) error {
	for next, width := 0, widestWave; next < len(w.extents); {
		end := min(next+width, len(w.extents))
		busy, err := w.tryLocks(ctx, next, end, ids)
		if err != nil {
			return err
		}
		if busy == end {
			next, width = end, min(2*width, widestWave)
			continue
		}
		if id, err := w.acquire(ctx, w.peer(busy), Shared); err == nil {
			ids[busy] = id
		} else if !w.isDeathOf(busy, err) {
			return err
		}
		// Where locks are contended, most of a wide wave would only be taken back.
		next, width = busy+1, 1
	}
	return nil
}

// tryLocks asks the ranks from first up to end at once. It keeps the locks before the first rank that has
// refused, and returns that rank, or end.
func (w *Window) tryLocks(ctx context.Context, first, end int, ids map[int]uint64) (busy int, err error) {
	wave := make([]*lockRequest, end-first)
	for i := range wave {
		wave[i] = w.askForLock(w.peer(first+i), tryLock, Shared)
	}
	for i, c := range wave {
		switch err := w.awaitLock(ctx, c); {
		case err == nil && c.code == 0:
			ids[first+i] = c.id
		case !w.isDeathOf(first+i, err):
			for _, later := range wave[i+1:] {
				w.abandonLock(later)
			}
			return first + i, err
		}
	}
	return end, nil
}

func (w *Window) isDeathOf(rank int, err error) bool {
	return errors.Is(err, fault.ErrProcFailed) && w.context.Failed(rank)
}

// UnlockAll undoes a LockAll. A dead rank is an error only if an operation on it was lost.
func (w *Window) UnlockAll(ctx context.Context) error {
	if len(w.lockedAll) == 0 {
		return w.misuse(-1, epochErr("this rank has not called LockAll"))
	}
	ids := w.lockedAll[0]
	w.lockedAll = w.lockedAll[1:]
	w.unsettleAll()
	return w.flushTargets(ctx, w.ranks(func(p *peer) bool {
		return p.issued > max(p.flushed, w.lockedAllSince) || ids[p.rank] != 0 && !w.context.Failed(p.rank)
	}), func(p *peer) message {
		p.flushesOften = false
		return message{kind: unlock, code: ids[p.rank]}
	})
}
