package random

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// poison fills the gaps of a layout, and memory whose operation has ended.
const poison = 0xdead_dead_dead_dead

// A buffer is every stride-th word of its memory.
type buffer struct {
	memory []uint64
	stride int
}

func (s *step) stride() int { return []int{1, 1, 1, 2}[s.IntN(4)] }

func newBuffer(words, stride int) buffer {
	return buffer{slices.Repeat([]uint64{poison}, words*stride), stride}
}

func (b buffer) len() int { return len(b.memory) / b.stride }

func (b buffer) slice(from, words int) buffer {
	return buffer{b.memory[from*b.stride:][:words*b.stride], b.stride}
}

func (b buffer) ft() ft.Buffer {
	if b.stride == 1 {
		return ft.Slice(b.memory)
	}
	return ft.Strided(b.memory, b.len(), 1, b.stride)
}

func message(salt int) func(int) uint64 { return func(i int) uint64 { return ranktest.Word(salt, i) } }

func (b buffer) fill(word func(int) uint64) buffer {
	for i := range b.len() {
		b.memory[i*b.stride] = word(i)
	}
	return b
}

// verify requires the right words, and untouched gaps.
func (s *step) verify(what string, b buffer, word func(int) uint64) {
	for at, got := range b.memory {
		want := uint64(poison)
		if at%b.stride == 0 {
			want = word(at / b.stride)
		}
		if got != want {
			s.Errorf("round %d, %s: word %d of %d, at stride %d, is %#x and not %#x", s.round.round.Load(), what, at, len(b.memory), b.stride, got, want)
			return
		}
	}
}

// quarantine keeps memory that the library has given back. It is poisoned at once, so that a late read shows as wrong
// data at a peer, and a late write when it is released.
type quarantine struct {
	mu      sync.Mutex
	current []retired
	past    [][]retired // by round
}

type retired struct {
	what   string
	memory []uint64
	free   func() error
}

func (q *quarantine) retire(what string, buffers ...buffer) {
	for _, b := range buffers {
		q.keep(retired{what: what, memory: b.memory})
	}
}

func (q *quarantine) keep(r retired) {
	for i := range r.memory {
		r.memory[i] = poison
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.current = append(q.current, r)
}

// release ends a round, and checks the memory of all but so many of the latest.
func (q *quarantine) release(r *ranktest.Rank, kept int) {
	for q.past, q.current = append(q.past, q.current), nil; len(q.past) > kept; q.past = q.past[1:] {
		for _, old := range q.past[0] {
			if at := slices.IndexFunc(old.memory, func(word uint64) bool { return word != poison }); at >= 0 {
				r.Errorf("%s: word %d of %d was written after the operation had ended", old.what, at, len(old.memory))
			}
			if old.free != nil {
				r.Must(old.free())
			}
		}
	}
}

// stalls adds up the time in which this process did not run, being paused or starved.
type stalls struct{ total, ticks atomic.Int64 }

const tick = 2 * time.Millisecond

func (s *stalls) watch() (stop func()) {
	var stopped atomic.Bool
	var watching sync.WaitGroup
	watching.Go(func() {
		for last := time.Now(); !stopped.Load(); {
			time.Sleep(tick)
			now := time.Now()
			s.total.Add(int64(now.Sub(last) - tick))
			s.ticks.Add(1)
			last = now
		}
	})
	return func() {
		stopped.Store(true)
		watching.Wait()
	}
}

// within gives a call a context that soon ends. It must then return without waiting for a paused peer, unless that
// one may be writing straight into the call's buffer, of so many words.
func (s *step) within(limit time.Duration, received int, call func(context.Context) error) error {
	const leastDirect = 1 << 10
	ctx, cancel := context.WithTimeout(s.Ctx, limit)
	defer cancel()
	stalled, start := s.stalls.total.Load(), time.Now()
	err := call(ctx)
	overrun := time.Since(start) - limit
	if overrun < longPause/2 || s.transport == "shm" && received >= leastDirect {
		return err
	}
	for counted := s.stalls.ticks.Load() + 2; s.stalls.ticks.Load() < counted; {
		time.Sleep(tick)
	}
	if overrun -= time.Duration(s.stalls.total.Load() - stalled); overrun >= longPause/2 {
		s.Errorf("a call outlasted its context by %v, and gave %v", overrun, err)
	}
	return err
}

// perhapsCut makes a call that, in a rough round, one rank may give up on.
func (s *step) perhapsCut(received int, call func(context.Context) error) error {
	quitter, limit := s.IntN(4*s.c.Size()), moment(s.Rand, time.Millisecond)
	if s.rough && quitter == s.c.Rank() {
		return s.within(limit, received, call)
	}
	return call(s.Ctx)
}
