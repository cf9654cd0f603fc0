package resilient_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/muster-ft/muster/chaos"
	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/resilient"
	"github.com/muster-ft/muster/internal/testing/memstore"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

func flush(ctx context.Context, _ *ft.Job, e *resilient.Epoch, _ int) error { return e.Flush(ctx) }

func expectStored(t *testing.T, dir string, want ...int) {
	t.Helper()
	if got, err := storedSteps(t.Context(), dir); err != nil || !slices.Equal(got, want) {
		t.Fatalf("storage has the steps %v, want %v: %v", got, want, err)
	}
}

// awaitStored polls, since nothing else tells of a write that nobody has asked for.
func awaitStored(ctx context.Context, dir string, step int) error {
	for {
		if steps, err := storedSteps(ctx, dir); err != nil || len(steps) > 0 && steps[0] == step {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Millisecond):
		}
	}
}

func TestLaterJobsResumeOnAnyNumberOfRanks(t *testing.T) {
	p := &program{Config: resilient.Config{Dir: filepath.Join(t.TempDir(), "new", "place")}, afterSave: flush}
	for i, ranks := range []int{3, 1, 8, 2} {
		p.steps, p.Parity = 3*i+3, i%3
		p.run(t, ranks)
		p.expect(t, []int{3 * i}, []int{ranks, ranks, ranks})
		expectStored(t, p.Dir, p.steps, p.steps-1)
	}
}

func TestTheLastOfManySavesIsWrittenUnasked(t *testing.T) {
	p := &program{Config: resilient.Config{Dir: dirOf(t, memstore.New())}, steps: 200}
	p.afterSave = func(ctx context.Context, _ *ft.Job, _ *resilient.Epoch, step int) error {
		if step%50 == 0 {
			return awaitStored(ctx, p.Dir, step)
		}
		return nil
	}
	p.run(t, 3)
	p.run(t, 2)
	p.expect(t, []int{200}, nil)
}

func TestFlushEveryHoldsBackAllButTheFirstAndTheLast(t *testing.T) {
	var commits atomic.Int32
	p := &program{Config: resilient.Config{FlushEvery: time.Hour}, steps: 20, afterSave: func(ctx context.Context, job *ft.Job, e *resilient.Epoch, step int) error {
		if step == 1 {
			return e.Flush(ctx)
		}
		return nil
	}}
	p.Dir = dirOf(t, memstore.New().With(func(_ context.Context, op memstore.Op) error {
		if op.Kind == memstore.Put && op.Phase == memstore.After && isManifest(op.Name) {
			commits.Add(1)
		}
		return nil
	}))
	p.run(t, 2)
	if expectStored(t, p.Dir, 20, 1); commits.Load() != 2 {
		t.Errorf("%d versions were written", commits.Load())
	}
}

func isManifest(name string) bool { return strings.HasSuffix(name, ".manifest") }
func isPart(name string) bool     { return strings.HasSuffix(name, ".part") }

// A hung write keeps its version's memory through many Saves, and holds none of them up.
func TestSavesGoOnWhileAWriteHangs(t *testing.T) {
	files, hung, resume := memstore.New(), make(chan struct{}), make(chan struct{})
	hang, wake := sync.OnceFunc(func() { close(hung) }), sync.OnceFunc(func() { close(resume) })
	var first *memstore.Backend
	p := &program{steps: 9, afterSave: func(_ context.Context, _ *ft.Job, _ *resilient.Epoch, step int) error {
		if <-hung; step == 9 {
			wake()
		}
		return nil
	}}
	p.Dir = dirOf(t, files.With(func(_ context.Context, op memstore.Op) error {
		if op.Kind == memstore.Put && op.Phase == memstore.Before && isPart(op.Name) {
			hang()
			<-resume
		} else if op.Kind == memstore.Put && op.Phase == memstore.After && isManifest(op.Name) && first == nil {
			first = files.Snapshot()
		}
		return nil
	}))
	p.run(t, 3)
	p = &program{Config: resilient.Config{Dir: dirOf(t, released(first))}}
	p.run(t, 2)
	p.expect(t, []int{1}, nil)
}

// released spares the next job the wait for heartbeats, since the process that wrote them is this one.
func released(b *memstore.Backend) *memstore.Backend {
	_ = b.Store().Release(context.Background(), 1) // memory has no errors
	return b
}

func TestStorageStandsInForLostMemory(t *testing.T) {
	die := dieTogether(3, 1, 3)
	p := &program{Config: resilient.Config{Dir: t.TempDir(), FlushEvery: time.Hour}, steps: 4}
	p.afterSave = func(ctx context.Context, job *ft.Job, e *resilient.Epoch, step int) error {
		if step <= 2 {
			return e.Flush(ctx)
		}
		return die(ctx, job, e, step)
	}
	p.run(t, 4)
	if last := p.loaded[len(p.loaded)-1]; last != 2 {
		t.Errorf("loaded the steps %v", p.loaded)
	}
}

func TestLostMemoryAndEmptyStorageIsAnError(t *testing.T) {
	p := &program{steps: 2, afterSave: dieTogether(1, 1, 3), accept: only(resilient.ErrDataLost, "has no version yet")}
	p.Dir = dirOf(t, memstore.New().With(func(_ context.Context, op memstore.Op) error {
		if op.Kind == memstore.Put && isPart(op.Name) {
			return syscall.ENOSPC
		}
		return nil
	}))
	p.run(t, 4)
}

func TestTheJobMayDieAtEveryStepOfAWrite(t *testing.T) {
	type death struct {
		files   *memstore.Backend
		flushed int
	}
	var mu sync.Mutex
	var deaths []death
	files, flushed, last := memstore.New(), 0, ""
	p := &program{steps: 4, afterSave: func(ctx context.Context, _ *ft.Job, e *resilient.Epoch, step int) error {
		err := e.Flush(ctx)
		mu.Lock()
		defer mu.Unlock()
		flushed = max(flushed, step)
		return err
	}}
	p.Dir = dirOf(t, files.With(func(context.Context, memstore.Op) error {
		mu.Lock()
		defer mu.Unlock()
		if d := (death{files.Snapshot(), flushed}); fmt.Sprint(d.files.Names(), flushed) != last {
			deaths, last = append(deaths, d), fmt.Sprint(d.files.Names(), flushed)
		}
		return nil
	}))
	p.run(t, 2)
	for i, d := range deaths {
		next := &program{Config: resilient.Config{Dir: dirOf(t, released(d.files))}, steps: 6}
		if next.run(t, 1+i%3); next.loaded[0] < d.flushed {
			t.Fatalf("step %d had been flushed, and the next job loaded %d", d.flushed, next.loaded[0])
		}
	}
	if len(deaths) < 30 {
		t.Errorf("a write has only %d steps", len(deaths))
	}
}

func TestEveryKillPointWithStorage(t *testing.T) {
	dir := dirOf(t, memstore.New())
	p := &program{Config: resilient.Config{Dir: dir}, steps: 1}
	t.Log(chaos.Explore(t, 2, p.main, chaos.After(func([]int) error {
		steps, err := storedSteps(t.Context(), dir)
		if backends.Store(dir, memstore.New()); err != nil || len(steps) == 0 || steps[0] != 1 {
			return fmt.Errorf("storage has the steps %v: %w", steps, err)
		}
		return nil
	})), "runs")
}

func TestAFullDiskCostsOnlyTheVersionsThatDoNotFit(t *testing.T) {
	var full atomic.Bool
	files, freed := memstore.New(), make(chan struct{})
	free := sync.OnceFunc(func() { close(freed) })
	p := &program{steps: 4, afterSave: func(ctx context.Context, _ *ft.Job, e *resilient.Epoch, step int) error {
		// The disk is full for the second version until that has failed, and for the fourth for good.
		if err := e.Flush(ctx); step%2 == 0 && !says("no space left")(err) || step%2 == 1 && err != nil {
			return fmt.Errorf("at step %d Flush gave %w", step, err)
		}
		err := e.Comm().Barrier(ctx)
		full.Store(step != 2)
		if step == 2 {
			free()
		}
		if err = errors.Join(err, e.Comm().Barrier(ctx)); err == nil && step == 2 {
			err = e.Flush(ctx)
		}
		return err
	}}
	p.Dir = dirOf(t, files.With(func(ctx context.Context, op memstore.Op) error {
		// A second after the failure the library tries again by itself. That write must not meet the disk still full.
		if strings.HasPrefix(op.Name, "muster-1.0.3-") {
			select {
			case <-freed:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		if op.Kind == memstore.Put && op.Phase == memstore.During && isPart(op.Name) && full.Load() {
			return syscall.ENOSPC
		}
		return nil
	}))
	p.run(t, 3)
	expectStored(t, p.Dir, 3, 2)
	if i := slices.IndexFunc(files.Names(), func(name string) bool { return strings.Contains(name, ".tmp") }); i >= 0 {
		t.Errorf("a failed write has left %s", files.Names()[i])
	}
}

func TestAnyDamagedFileCostsAtMostTheNewestVersion(t *testing.T) {
	files := memstore.New()
	p := &program{Config: resilient.Config{Dir: dirOf(t, files)}, steps: 4, afterSave: flush}
	p.run(t, 2)
	skips := 0
	for _, name := range files.Names() {
		content, _ := files.Read(name)
		if len(content) == 0 {
			continue
		}
		flipped := slices.Clone(content)
		flipped[len(flipped)/2] ^= 4
		for i, damage := range []func(*memstore.Backend){
			func(b *memstore.Backend) { b.Remove(name) },
			func(b *memstore.Backend) { b.Write(name, content[:len(content)-1]) },
			func(b *memstore.Backend) { b.Write(name, flipped) },
		} {
			damaged := files.Snapshot()
			damage(damaged)
			next := &program{Config: resilient.Config{Dir: dirOf(t, damaged)}}
			if next.run(t, 1+i); next.loaded[0] < 3 {
				t.Fatalf("damage %d of %s: loaded step %d", i, name, next.loaded[0])
			}
			skips += 4 - next.loaded[0]
		}
	}
	if skips == 0 {
		t.Error("no version was skipped")
	}
}

func TestWithEveryVersionDamagedNobodyStartsFromZero(t *testing.T) {
	files := memstore.New()
	p := &program{Config: resilient.Config{Dir: dirOf(t, files)}, steps: 2, afterSave: flush}
	p.run(t, 2)
	for _, name := range files.Names() {
		if isPart(name) {
			files.Write(name, []byte("rubbish"))
		}
	}
	p.accept = func(err error) error {
		return errors.Join(only(resilient.ErrDataLost, "version 1.0.2")(err), only(nil, "version 1.0.1")(err))
	}
	p.run(t, 3)
	p.expect(t, nil, nil)
}

func TestWithEveryManifestLostNobodyStartsFromZero(t *testing.T) {
	files := memstore.New()
	p := &program{Config: resilient.Config{Dir: dirOf(t, files)}, steps: 2, afterSave: flush}
	p.run(t, 2)
	for _, name := range files.Names() {
		if isManifest(name) {
			files.Remove(name)
		}
	}
	p.accept = only(resilient.ErrDataLost, "muster-1.0.2.manifest")
	for range 2 {
		p.run(t, 3)
		p.expect(t, nil, nil)
	}
}

func TestReplacingACheckpointUnreadIsLogged(t *testing.T) {
	core, logs := observer.New(zap.ErrorLevel)
	options := func(int) []ft.Option { return []ft.Option{ft.WithLogger(zap.New(core))} }
	ranktest.Run(t, ranktest.Spec{Ranks: 1, Options: options}, func(r *ranktest.Rank) {
		cfg := resilient.Config{Dir: dirOf(t, memstore.New())}
		for run, want := range []int{0, 0, 1} {
			_, err := resilient.Run(r.Ctx, r.World, cfg, func(ctx context.Context, e *resilient.Epoch) (err error) {
				if run == 1 {
					_, _, err = e.Load(ctx)
				}
				return errors.Join(err, e.Save(ctx, run))
			})
			if r.Must(err); logs.FilterMessageSnippet("never loaded").Len() != want {
				r.Must(fmt.Errorf("after Run %d the log has %v", run, logs.All()))
			}
		}
	})
}

func TestAStoreThatCannotBeReadIsAnError(t *testing.T) {
	files := memstore.New()
	p := &program{Config: resilient.Config{Dir: dirOf(t, files)}, steps: 1}
	p.run(t, 2)
	p.accept, p.Dir = only(nil, "permission denied"), dirOf(t, files.With(func(_ context.Context, op memstore.Op) error {
		if op.Kind == memstore.Get && isPart(op.Name) {
			return syscall.EACCES
		}
		return nil
	}))
	p.run(t, 2)
}

func TestACheckpointOfAnotherShapeIsRefused(t *testing.T) {
	cfg := resilient.Config{Dir: t.TempDir()}
	(&program{Config: cfg, steps: 1}).run(t, 2)
	for words, piece := range map[string]func() resilient.Piece{
		"was saved with the shape [3 11 2], not [3 10 2]": func() resilient.Piece {
			return resilient.Block("field", []int{3, 10, 2}, []int{0, 0, 0}, []int{1, 1, 1}, ft.Value(new(int)))
		},
		"was saved as i32, not float32": func() resilient.Piece { return resilient.Piece{Name: "mesh", Data: ft.Value(new(float32))} },
	} {
		each(t, 2, cfg, func(ctx context.Context, _ *ft.Job, e *resilient.Epoch) error {
			_, _, err := e.Load(ctx, piece())
			return err
		}, func(err error) bool { return only(ft.ErrInvalid, words)(err) == nil })
	}
	expectStored(t, cfg.Dir, 1)
}

func TestASecondLiveJobIsRefused(t *testing.T) {
	t.Parallel()
	cfg := resilient.Config{Dir: t.TempDir()}
	first := &program{Config: cfg, steps: 2, afterSave: func(_ context.Context, _ *ft.Job, _ *resilient.Epoch, step int) error {
		if step == 1 {
			chaos.Run(t, 2, (&program{Config: cfg, steps: 9, accept: only(ft.ErrInvalid, "in use by another job")}).main)
		}
		return nil
	}}
	first.run(t, 1)
	if steps, err := storedSteps(t.Context(), cfg.Dir); err != nil || steps[0] != 2 {
		t.Errorf("storage has the steps %v: %v", steps, err)
	}
}

// The first job is as good as frozen while the second takes its place.
func TestAJobThatHasLostItsPlaceStops(t *testing.T) {
	files := memstore.New()
	second := &program{Config: resilient.Config{Dir: dirOf(t, files)}, steps: 3}
	first := &program{Config: second.Config, steps: 1 << 30, accept: only(nil, "taken over by a later job")}
	first.afterSave = func(ctx context.Context, _ *ft.Job, e *resilient.Epoch, step int) (err error) {
		if step == 1 {
			if err = e.Flush(ctx); e.Comm().Rank() == 0 {
				released(files)
				chaos.Run(t, 3, second.main)
			}
		}
		return err
	}
	first.run(t, 2)
	second.run(t, 1)
	second.expect(t, []int{3}, nil)
}

func TestADirectoryThatIsNotSharedIsRefused(t *testing.T) {
	t.Parallel()
	chaos.Run(t, 2, func(ctx context.Context, job *ft.Job) error {
		return (&program{Config: resilient.Config{Dir: t.TempDir()}, steps: 1, accept: only(nil, "shared file system")}).main(ctx, job)
	})
}

func TestEachRunOfAProgramHasItsOwnPlace(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("MUSTER_CHECKPOINTS", dir)
	for attempt := range 2 {
		chaos.Run(t, 4, func(ctx context.Context, job *ft.Job) error {
			group := job.World().Rank() / 2
			c, err := job.World().Split(ctx, group, 0)
			for run := 0; run < 2 && err == nil; run++ {
				c, err = resilient.Run(ctx, c, resilient.Config{}, func(ctx context.Context, e *resilient.Epoch) error {
					if step, ok, err := e.Load(ctx); err != nil || ok != (attempt > 0) || ok && step != 10*group+run {
						return fmt.Errorf("Run %d of group %d has loaded %d, %v: %w", run, group, step, ok, err)
					}
					return e.Save(ctx, 10*group+run)
				})
			}
			return err
		})
	}
	if _, err := os.Stat(filepath.Join(dir, "rank-2-run-2")); err != nil {
		t.Error(err)
	}
}
