package random

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/muster-ft/muster/internal/testing/ranktest"
)

var programs = flag.Int("programs", 2, "random programs to run on each transport")

func TestRandomPrograms(t *testing.T) {
	for _, transport := range []string{"shm", "tcp"} {
		t.Run(transport, func(t *testing.T) {
			ranktest.Repeat(t, *programs, func(t *testing.T, random *rand.Rand) {
				if !ranktest.InRank() {
					t.Parallel()
				}
				p := drawProgram(random, transport)
				spec := ranktest.Spec{Ranks: p.ranks, Transport: transport, Lost: p.lost, Timeout: 2 * time.Minute}
				result := ranktest.Run(t, spec, func(r *ranktest.Rank) { newProcess(r, p).run() })
				p.compareHistories(t, result)
			})
		})
	}
}

// A program is what the test and every rank draw alike.
type program struct {
	seed          uint64
	transport     string
	ranks, rounds int
	// nemesis is the rank that sends the signals.
	nemesis int
	faults  []fault
	lost    []int
}

type faultKind int

const (
	pause faultKind = iota
	kill
	// freeze stops a rank until it has been convicted, and then wakes it in the middle of its work.
	freeze
)

type fault struct {
	kind          faultKind
	victim, round int
	delay, length time.Duration
}

// longPause is well above what a call may overrun its context by, and well below the lease.
const longPause = 800 * time.Millisecond

func drawProgram(random *rand.Rand, transport string) *program {
	p := &program{seed: random.Uint64(), transport: transport, ranks: 3 + random.IntN(4), rounds: 4 + random.IntN(4)}
	order := random.Perm(p.ranks)
	p.nemesis, p.lost = order[0], order[1:][:random.IntN(p.ranks-1)]
	add := func(kind faultKind, victim int, length time.Duration) {
		p.faults = append(p.faults, fault{kind, victim, random.IntN(p.rounds), moment(random, 10*time.Millisecond), length})
	}
	for _, victim := range p.lost {
		if random.IntN(10) == 0 {
			add(freeze, victim, 0)
		} else {
			add(kill, victim, 0)
		}
	}
	for range 1 + random.IntN(3) {
		length := moment(random, 20*time.Millisecond)
		if random.IntN(5) == 0 {
			length = longPause
		}
		add(pause, order[1+random.IntN(p.ranks-1)], length)
	}
	slices.SortStableFunc(p.faults, func(a, b fault) int { return a.round - b.round })
	return p
}

func moment(random *rand.Rand, mean time.Duration) time.Duration {
	return time.Duration(random.ExpFloat64() * float64(mean))
}

// inflict causes the faults in turn, each a moment after this rank has begun its round.
func (p *program) inflict(r *ranktest.Rank, round *atomic.Int64) {
	processes := make([]*os.Process, p.ranks)
	for rank := range processes {
		var err error
		processes[rank], err = os.FindProcess(r.PID(rank))
		r.Must(err)
		defer func() { _ = processes[rank].Release() }()
	}
	for _, f := range p.faults {
		r.Eventually("a fault's round", func() bool { return round.Load() >= int64(f.round) })
		time.Sleep(f.delay)
		// An earlier fault may have ended the victim. Whether those that should die did is judged by the histories.
		signal := func(s syscall.Signal) { _ = processes[f.victim].Signal(s) }
		switch f.kind {
		case kill:
			signal(syscall.SIGKILL)
		case pause:
			signal(syscall.SIGSTOP)
			time.Sleep(f.length)
			signal(syscall.SIGCONT)
		case freeze:
			signal(syscall.SIGSTOP)
			r.AwaitFailed(f.victim)
			signal(syscall.SIGCONT)
		}
	}
}

// compareHistories requires the survivors to agree on every event that they have in common. Each line of a
// history is an event's name and its outcome.
func (p *program) compareHistories(t *testing.T, result ranktest.Result) {
	var survivors []int
	for rank := range p.ranks {
		if !slices.Contains(p.lost, rank) {
			survivors = append(survivors, rank)
		}
	}
	outcomes := map[string]string{"end": fmt.Sprint(survivors)}
	for rank := range p.ranks {
		history := result.Note(fmt.Sprint("history-", rank))
		if finished := strings.Contains(history, "end: "); finished != slices.Contains(survivors, rank) {
			t.Errorf("rank %d finished: %v, but the survivors are %v", rank, finished, survivors)
		}
		for line := range strings.Lines(history) {
			event, outcome, _ := strings.Cut(strings.TrimSpace(line), ": ")
			if other, seen := outcomes[event]; seen && other != outcome {
				t.Errorf("%s: rank %d has %s, against %s", event, rank, outcome, other)
			}
			outcomes[event] = outcome
		}
	}
	if t.Failed() {
		t.Logf("replay with MUSTER_TEST_SEED=%d\n%s", ranktest.Seed, result.Output)
	}
}
