package idle

import (
	"math/rand/v2"
	"time"
)

// The Go runtime now and then hands a goroutine to another thread, which may wake on a peer's core and leave its own
// idle. The two ranks then take turns, many times slower, so one of them should move.

const (
	// sharedYields in a row tell a rank that stays on the core from a thread that only passes.
	sharedYields = 3
	// Where moving does not help, as when ranks outnumber cores, the tries soon become this rare.
	firstMoveGap, lastMoveGap = 100 * time.Microsecond, 100 * time.Millisecond
	// After a calm this long, sharing is a new accident.
	calm = 5 * time.Millisecond
)

// sharing is what the yields have shown of the core.
type sharing struct {
	inARow          int
	lastAt          time.Duration
	moveAt, moveGap time.Duration
}

// ShouldMove follows each Yielded, and reports whether to look for another core.
func (p *Policy) ShouldMove(now time.Duration) bool {
	s := &p.sharing
	if !p.oversubscribed {
		s.inARow = 0
		return false
	}
	if now-s.lastAt > calm {
		*s = sharing{}
	}
	s.inARow, s.lastAt = s.inARow+1, now
	// Both ranks see the same, and must not both move.
	if s.inARow < sharedYields || now < s.moveAt || rand.N(4) != 0 {
		return false
	}
	s.moveGap = min(lastMoveGap, max(firstMoveGap, 2*s.moveGap))
	s.inARow, s.moveAt = 0, now+s.moveGap
	return true
}
