package resilient_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/muster-ft/muster/chaos"
	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/resilient"
	"github.com/muster-ft/muster/internal/checkpoint/storage"
	"github.com/muster-ft/muster/internal/testing/memstore"
)

// state has a piece of every kind, and each names the step.
type state struct {
	start, size []int
	field       []int // the rank's columns, and the next rank's first
	mesh        []int32
	meshOffset  int
	progress    map[string]int
	tokens      []token
}

type token struct {
	Name string
	Age  int
}

const tokenCount, meshLength = 7, 40

var fieldShape = []int{3, 11, 2}

func newState(c *ft.Comm) *state {
	share := func(n int) (first, end int) { return n * c.Rank() / c.Size(), n * (c.Rank() + 1) / c.Size() }
	first, end := share(fieldShape[1] - 1)
	s := &state{start: []int{0, first, 0}, size: []int{3, end + 1 - first, 2}}
	s.field = make([]int, 6*s.size[1])
	s.meshOffset, end = share(meshLength)
	s.mesh = make([]int32, end-s.meshOffset)
	for first, end = share(tokenCount); first < end; first++ {
		s.tokens = append(s.tokens, token{Name: strings.Repeat("x", first)})
	}
	return s
}

func (s *state) pieces() []resilient.Piece {
	return []resilient.Piece{
		resilient.Block("field", fieldShape, s.start, s.size, ft.Slice(s.field)),
		resilient.Constant(resilient.Piece{Name: "mesh", Offset: s.meshOffset, Data: ft.Slice(s.mesh)}),
		resilient.Value("progress", &s.progress),
		resilient.Own("tokens", &s.tokens),
	}
}

func (s *state) set(step int) {
	for i := range s.field {
		plane, column := i/2/s.size[1], s.start[1]+i/2%s.size[1]
		s.field[i] = 1000*step + (plane*fieldShape[1]+column)*2 + i%2
	}
	for i := range s.mesh {
		s.mesh[i] = int32(s.meshOffset + i + 1)
	}
	s.progress = map[string]int{"step": step, "twice": 2 * step}
	for i := range s.tokens {
		s.tokens[i].Age = step
	}
}

// load returns the step, or 0 if there is no checkpoint, and checks all that it gets.
func (s *state) load(ctx context.Context, e *resilient.Epoch) (int, error) {
	step, ok, err := e.Load(ctx, s.pieces()...)
	if err != nil || !ok {
		return 0, err
	}
	got, names := fmt.Sprint(s), make([]int, tokenCount)
	if s.set(step); got != fmt.Sprint(s) {
		return 0, fmt.Errorf("at step %d the state is %s, want %v", step, got, s)
	}
	for _, t := range s.tokens {
		names[len(t.Name)]++
	}
	if err := e.Comm().Allreduce(ctx, ft.Slice(names), ft.Slice(names), ft.Sum); err != nil {
		return 0, err
	}
	if slices.Min(names) != 1 || slices.Max(names) != 1 {
		return 0, fmt.Errorf("the tokens have come back %v times", names)
	}
	return step, nil
}

// A program saves a state at each step. It may be run again.
type program struct {
	resilient.Config
	steps int
	// retireAt gives, by the rank that a process began as, the step whose Save it retires at.
	retireAt map[int]int
	// afterLoad and afterSave, if set, are called at every rank.
	afterLoad, afterSave func(ctx context.Context, job *ft.Job, e *resilient.Epoch, step int) error
	// accept, if set, replaces what Run returns.
	accept func(error) error

	mu sync.Mutex
	// history has, for each step that was computed, the number of ranks. loaded has the steps that were loaded.
	history, loaded []int
	retired         []error
}

func (p *program) record(list *[]int, e *resilient.Epoch, n int) {
	if e.Comm().Rank() == 0 {
		p.mu.Lock()
		defer p.mu.Unlock()
		*list = append(*list, n)
	}
}

func (p *program) main(ctx context.Context, job *ft.Job) error {
	cfg, retire := p.Config, make(chan struct{})
	cfg.Retire = retire
	warn := sync.OnceFunc(func() { close(retire) })
	_, err := resilient.Run(ctx, job.World(), cfg, func(ctx context.Context, e *resilient.Epoch) error {
		s := newState(e.Comm())
		step, err := s.load(ctx, e)
		if err == nil {
			p.record(&p.loaded, e, step)
		}
		if err == nil && p.afterLoad != nil {
			err = p.afterLoad(ctx, job, e, step)
		}
		for step++; step <= p.steps && err == nil; step++ {
			s.set(step)
			p.record(&p.history, e, e.Comm().Size())
			if at, ok := p.retireAt[job.World().Rank()]; ok && step >= at && !job.Replacement() {
				warn()
			}
			if err = e.Save(ctx, step, s.pieces()...); err == nil && p.afterSave != nil {
				err = p.afterSave(ctx, job, e, step)
			}
		}
		return err
	})
	switch {
	case errors.Is(err, resilient.ErrRetired):
		p.mu.Lock()
		p.retired = append(p.retired, err)
		p.mu.Unlock()
		return job.Leave(ctx)
	case job.Context().Err() != nil:
		return nil
	case p.accept != nil:
		return p.accept(err)
	}
	return err
}

func (p *program) run(t *testing.T, ranks int, opts ...chaos.Option) {
	t.Helper()
	p.history, p.loaded, p.retired = nil, nil, nil
	if chaos.Run(t, ranks, p.main, opts...); t.Failed() {
		t.FailNow()
	}
}

func (p *program) expect(t *testing.T, loaded, history []int) {
	t.Helper()
	if !slices.Equal(p.loaded, loaded) || !slices.Equal(p.history, history) {
		t.Fatalf("loaded the steps %v, and computed on %v ranks; want %v and %v", p.loaded, p.history, loaded, history)
	}
}

// only makes an accept that wants an error of some class, with some words.
func only(class error, words string) func(error) error {
	return func(err error) error {
		if class != nil && !errors.Is(err, class) || !says(words)(err) {
			return fmt.Errorf("Run gave %q, want %q with %q", fmt.Sprint(err), fmt.Sprint(class), words)
		}
		return nil
	}
}

// dieTogether has some ranks of the first epoch go, once all have saved a step.
func dieTogether(at int, victims ...int) func(context.Context, *ft.Job, *resilient.Epoch, int) error {
	return func(ctx context.Context, job *ft.Job, e *resilient.Epoch, step int) error {
		if e.Number() > 0 || step != at {
			return nil
		}
		if _, _ = e.Comm().Agree(context.WithoutCancel(ctx), 0); slices.Contains(victims, e.Comm().Rank()) {
			_ = job.Leave(context.WithoutCancel(ctx))
		}
		return block(ctx)
	}
}

var backends sync.Map // by location

func init() {
	storage.Register("test", func(location string) (storage.Backend, error) {
		b, _ := backends.Load(location)
		return b.(*memstore.Backend), nil
	})
}

// dirOf gives a backend a name for Config.Dir.
func dirOf(t *testing.T, b *memstore.Backend) string {
	dir := fmt.Sprintf("test://%p", b)
	backends.Store(dir, b)
	t.Cleanup(func() { backends.Delete(dir) })
	return dir
}

// storedSteps lists those of a place's versions, the newest first.
func storedSteps(ctx context.Context, dir string) (steps []int, err error) {
	place, err := storage.Open(dir)
	if err != nil {
		return nil, err
	}
	ids, err := place.Versions(ctx)
	for _, id := range ids {
		if m, err := place.Manifest(ctx, id); err == nil { // it may have been pruned
			steps = append(steps, m.Step)
		}
	}
	return steps, err
}
