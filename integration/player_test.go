package integration

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// A player is a rank in a test of the API's semantics. Where the order of events matters, players
// settle it with notes, which do not go through the job.
type player struct {
	*ranktest.Rank
	me int
	w  *ft.Comm
}

func newPlayer(r *ranktest.Rank) *player { return &player{Rank: r, me: r.Rank, w: r.World} }

// A role is what one rank does between Init and Close.
type role = func(p *player)

// play runs a job on each transport. Rank i has roles[i], and the last role goes to any further ranks.
func play(t *testing.T, spec ranktest.Spec, roles ...role) {
	t.Helper()
	if !ranktest.InRank() {
		t.Parallel()
	}
	for _, transport := range transports {
		t.Run(transport, func(t *testing.T) { playOn(t, transport, spec, roles) })
	}
}

var transports = []string{"shm", "tcp"}

// playMeanwhile is play for a job whose length is set by a clock.
func playMeanwhile(t *testing.T, spec ranktest.Spec, roles ...role) {
	ranktest.Meanwhile(t, transports, func(t *testing.T, transport string) { playOn(t, transport, spec, roles) })
}

func playOn(t *testing.T, transport string, spec ranktest.Spec, roles []role) {
	t.Helper()
	// Roles depend on who waits for whom. These give few ranks the shapes of many, on any machine.
	spec.Cores, spec.Fanout = math.MaxInt, 2
	spec.Ranks, spec.Transport = max(spec.Ranks, len(roles)), transport
	ranktest.Run(t, spec, func(r *ranktest.Rank) { roles[min(r.Rank, len(roles)-1)](newPlayer(r)) })
}

// cast describes a job of n ranks, of which some will be lost.
func cast(n int, lost ...int) ranktest.Spec { return ranktest.Spec{Ranks: n, Lost: lost} }

func bystander(*player) {}

func diesAtOnce(p *player) { p.Die() }

func diesOn(note string) role {
	return func(p *player) {
		p.hear(note)
		p.Die()
	}
}

// Messages of so many ints go eagerly, and by rendezvous.
const eagerInts, bulkInts = 4, 1 << 17

// ramp returns n numbers that count up from first.
func ramp(first, n int) []int {
	s := make([]int, n)
	for i := range s {
		s[i] = first + i
	}
	return s
}

// guard fills a buffer that nothing may write to.
const guard = -77

func guarded(n int) []int { return slices.Repeat([]int{guard}, n) }

func errorOf[T any](_ T, err error) error { return err }

func (p *player) say(note string) { p.Note(note, "") }

func (p *player) hear(note string) {
	p.Helper()
	p.AwaitNote(note)
}

// meet waits until these ranks, or else all, have come to the same point.
func (p *player) meet(point string, ranks ...int) {
	p.Helper()
	if ranks == nil {
		ranks = ramp(0, p.w.Size())
	}
	p.say(fmt.Sprint(point, "-", p.me))
	for _, rank := range ranks {
		p.hear(fmt.Sprint(point, "-", rank))
	}
}

// lose kills the victim once every rank is here, and waits for the news.
func (p *player) lose(victim int) {
	p.Helper()
	if p.meet("losing"); p.me == victim {
		p.Die()
	}
	p.AwaitFailed(victim)
}

// freeze stops a rank, and waits until all its threads have stopped.
func (p *player) freeze(rank int) {
	p.Helper()
	p.Signal(rank, syscall.SIGSTOP)
	p.Eventually("the rank to stop", func() bool {
		threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", p.PID(rank)))
		p.Must(err)
		return !slices.ContainsFunc(threads, func(path string) bool {
			stat, err := os.ReadFile(path)
			return err != nil || !strings.Contains(string(stat), ") T ")
		})
	})
}

func (p *player) equal(what string, got, want any) {
	p.Helper()
	if !reflect.DeepEqual(got, want) {
		p.Fatalf("%s: got %.200s, want %.200s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func (p *player) sameInts(what string, got, want []int) {
	p.Helper()
	if !slices.Equal(got, want) {
		p.equal(what, got, want)
	}
}

// fails checks that err is of just one of ULFM's classes, and that it blames these ranks.
func (p *player) fails(err, class error, blamed ...int) {
	p.Helper()
	for _, other := range []error{ft.ErrProcFailed, ft.ErrProcFailedPending, ft.ErrRevoked} {
		if errors.Is(err, other) != errors.Is(class, other) || !ft.Recoverable(err) {
			p.Fatalf("got error %v, want %v", err, class)
		}
	}
	e, ok := errors.AsType[*ft.Error](err)
	if !ok || e.Op == "" || !slices.Equal(slices.Sorted(slices.Values(e.Failed)), blamed) {
		p.Fatalf("%v is not an *ft.Error that names its call and ranks %v", err, blamed)
	}
}

// mayFail is for an outcome that the rules leave open. It reports success.
func (p *player) mayFail(err error) bool {
	p.Helper()
	if err != nil {
		p.Want(err, ft.ErrProcFailed)
	}
	return err == nil
}

// briefly returns a context that a call which blocks will outlast.
func (p *player) briefly() context.Context {
	ctx, cancel := context.WithTimeout(p.Ctx, 20*time.Millisecond)
	p.Cleanup(cancel)
	return ctx
}

func (p *player) ended() context.Context {
	ctx, cancel := context.WithCancel(p.Ctx)
	cancel()
	return ctx
}

func (p *player) put(c *ft.Comm, v, dst, tag int) {
	p.Helper()
	p.Must(c.Send(p.Ctx, ft.Value(&v), dst, tag))
}

func (p *player) get(c *ft.Comm, want, src, tag int) ft.Status {
	p.Helper()
	var v int
	status, err := c.Recv(p.Ctx, ft.Value(&v), src, tag)
	p.Must(err)
	p.equal("the message", v, want)
	return status
}

// tryGet returns the error of a receive of one int.
func (p *player) tryGet(c *ft.Comm, src, tag int) error {
	return errorOf(c.Recv(p.Ctx, ft.Value(new(int)), src, tag))
}

func (p *player) wait(r ft.Request) error { return errorOf(r.Wait(p.Ctx)) }

// active checks that a request has no result yet.
func (p *player) active(r ft.Request) {
	p.Helper()
	if _, final, err := r.Test(); final || err != nil {
		p.Fatalf("Test of a request that cannot be over: %v, %v", final, err)
	}
}

func (p *player) spent(r ft.Request) {
	p.Helper()
	p.Want(p.wait(r), ft.ErrInvalid)
}

// testUntilOver calls only Test, until Wait would not block.
func (p *player) testUntilOver(r ft.Request) (final bool, err error) {
	p.Helper()
	p.Eventually("a request's result", func() bool {
		_, final, err = r.Test()
		return final || err != nil
	})
	return final, err
}

// probeUntilOver calls only Iprobe, until it finds a message or fails.
func (p *player) probeUntilOver(c *ft.Comm, src, tag int) (status ft.Status, err error) {
	p.Helper()
	p.Eventually("a probe's result", func() (found bool) {
		status, found, err = c.Iprobe(src, tag)
		return found || err != nil
	})
	return status, err
}

func (p *player) await(done <-chan struct{}) {
	p.Helper()
	select {
	case <-done:
	case <-p.Ctx.Done():
		p.Fatal("the channel was never closed")
	}
}

func (p *player) open(done <-chan struct{}) {
	p.Helper()
	select {
	case <-done:
		p.Fatal("the channel was closed too soon")
	default:
	}
}

// aside makes a call on another goroutine, and returns the way to wait for its error.
func (p *player) aside(call func() error) func() error {
	result := make(chan error, 1)
	go func() { result <- call() }()
	return func() error { return <-result }
}

// awaitQueue waits until the posted or the unexpected queue holds n entries.
func (p *player) awaitQueue(queue string, n int) {
	p.Helper()
	p.Eventually(fmt.Sprint(n, " ", queue), func() bool { return int(p.Metric("muster_queue_length", "queue", queue)) == n })
}

func (p *player) made(c *ft.Comm, err error) *ft.Comm {
	p.Helper()
	p.Must(err)
	return c
}

func (p *player) dup() *ft.Comm {
	p.Helper()
	return p.made(p.w.Dup(p.Ctx))
}

func (p *player) shrink(c *ft.Comm) *ft.Comm {
	p.Helper()
	return p.made(c.Shrink(p.Ctx))
}

// members returns the world ranks of a communicator, in its order.
func (p *player) members(c *ft.Comm) []int {
	members := make([]int, c.Size())
	for rank := range members {
		members[rank], _ = c.Translate(rank, p.w)
	}
	return members
}

// works checks that a communicator has these world ranks, and that they can all talk on it.
func (p *player) works(c *ft.Comm, members ...int) {
	p.Helper()
	p.sameInts("the members", p.members(c), members)
	p.equal("this rank", c.Rank(), slices.Index(members, p.me))
	got := make([]int, c.Size())
	p.Must(c.Allgather(p.Ctx, ft.Value(&p.me), ft.Slice(got)))
	p.sameInts("who took part", got, members)
}

// linkAll gives every pair of ranks its link, which a rank that is to be frozen could not finish making.
func (p *player) linkAll() {
	p.Helper()
	for size, step := p.w.Size(), 1; step < size; step++ {
		p.Must(errorOf(p.w.Sendrecv(p.Ctx, ft.Buffer{}, (p.me+step)%size, 0, ft.Buffer{}, (p.me+size-step)%size, 0)))
	}
}

// unanimous checks that these ranks all pass the same text.
func (p *player) unanimous(what, text string, ranks ...int) {
	p.Helper()
	p.Note(fmt.Sprint(what, "-", p.me), text)
	for _, rank := range ranks {
		p.equal(fmt.Sprint(what, " at rank ", rank), p.AwaitNote(fmt.Sprint(what, "-", rank)), text)
	}
}

// dieIn has this rank killed after a delay, whatever it is doing then.
func (p *player) dieIn(delay time.Duration) { time.AfterFunc(delay, killSelf) }

func killSelf() {
	_ = syscall.Kill(os.Getpid(), syscall.SIGKILL) // cannot fail for oneself
}
