package storage_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-ft/muster/internal/checkpoint/storage"
	"github.com/muster-ft/muster/internal/host/sys"
	"github.com/muster-ft/muster/internal/testing/memstore"
)

// wantClaim checks the generation that a job gets, or with 0 that the place is busy, and about how long it takes.
func wantClaim(t *testing.T, files *memstore.Backend, job string, want int, least, most time.Duration) {
	t.Helper()
	began := time.Now()
	generation, err := files.Store().Claim(t.Context(), job, nil)
	if took := time.Since(began); generation != want || errors.Is(err, storage.ErrBusy) != (want == 0) || took < least || took > most {
		t.Fatalf("after %v, %s has generation %d, want %d: %v", took, job, generation, want, err)
	}
}

func TestALiveJobKeepsItsPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		files := memstore.New()
		wantClaim(t, files, "first", 1, 0, 0)
		holder := files.Store().Hold(1, 0, 1, "first", nil)
		wantClaim(t, files, "second", 0, 0, 3*time.Second)
		wantClaim(t, files, "first", 1, 0, 0)
		holder.Stop()
		wantClaim(t, files, "second", 2, 10*time.Second, 11*time.Second)
		// The first job was only frozen. Its heartbeats no longer count.
		defer files.Store().Hold(1, 1, 0, "first", nil).Stop()
		wantClaim(t, files, "third", 3, 10*time.Second, 11*time.Second)
	})
}

func TestADyingJobsLastHeartbeatRefusesNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		files := memstore.New()
		wantClaim(t, files, "first", 1, 0, 0)
		for slot := range 2 {
			time.AfterFunc(1500*time.Millisecond, files.Store().Hold(1, 0, slot, "first", nil).Stop)
		}
		synctest.Wait()
		wantClaim(t, files, "second", 2, 11*time.Second, 12*time.Second)
	})
}

func TestAReleaseOutlastsLateHeartbeats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		files := memstore.New()
		s := files.Store()
		wantClaim(t, files, "first", 1, 0, 0)
		must(t, s.Release(t.Context(), 1))
		must(t, s.Release(t.Context(), 1))
		defer s.Hold(1, 0, 0, "first", nil).Stop()
		synctest.Wait()
		wantClaim(t, files, "second", 2, 0, 0)
		must(t, s.Release(t.Context(), 1))
		time.AfterFunc(2*time.Second, func() { _ = s.Release(t.Context(), 2) })
		wantClaim(t, files, "third", 3, 2*time.Second, 3*time.Second)
	})
}

func TestOnlyTheLatestProcessesProveAnEnd(t *testing.T) {
	live := sys.Identify(os.Getpid())
	dead, remote := live, live
	dead.Started, remote.Space = "1", "another host"
	type list = []sys.Process
	for name, c := range map[string]struct {
		claim  list
		epochs []list
		wait   time.Duration
	}{
		"the claim's":     {list{dead}, nil, 0},
		"the heartbeat's": {nil, []list{{live}, {dead, dead}}, 0},
		"one lives":       {nil, []list{{dead, live}}, 10 * time.Second},
		"a spare joined":  {list{dead}, []list{{dead}, {live}}, 10 * time.Second},
		"many hosts":      {list{dead}, []list{{dead}, nil}, 10 * time.Second},
		"another host":    {list{remote}, nil, 10 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				files := memstore.New()
				_, err := files.Store().Claim(t.Context(), "first", c.claim)
				must(t, err)
				for i, processes := range c.epochs {
					holder := files.Store().Hold(1, 9+i, 0, "first", processes) // 10 is listed before 9
					synctest.Wait()
					holder.Stop()
				}
				wantClaim(t, files, "second", 2, c.wait, c.wait+c.wait/10)
			})
		})
	}
}

func TestOfTwoClaimantsOneWins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for pause, more := 0, true; more; pause++ {
			files := memstore.New()
			var errs [2]error
			var holders [2]*storage.Holder
			claim := func(i int, hook memstore.Hook) {
				var generation int
				if generation, errs[i] = files.With(hook).Store().Claim(t.Context(), fmt.Sprint(i), nil); errs[i] == nil {
					holders[i] = files.Store().Hold(generation, 0, 0, fmt.Sprint(i), nil)
				}
			}
			first := stepwise(func(hook memstore.Hook) { claim(0, hook) })
			more = advance(first, pause)
			var second sync.WaitGroup
			second.Go(func() { claim(1, nil) })
			synctest.Wait()
			advance(first, toTheEnd)
			second.Wait()
			for _, holder := range holders {
				if holder != nil {
					holder.Stop()
				}
			}
			if errs[0] != nil && errs[1] != nil || !errors.Is(errors.Join(errs[:]...), storage.ErrBusy) {
				t.Fatalf("with a pause at step %d, the claims gave %v", pause, errs)
			}
		}
	})
}

func TestAFrozenClaimantCannotTakeAPrunedGeneration(t *testing.T) {
	files := memstore.New()
	_, err := files.With(func(_ context.Context, op memstore.Op) error {
		if op.Kind == memstore.Put && op.Phase == memstore.Before {
			must(t, running(t, files.Store(), 0).store.Release(t.Context(), 1))
			running(t, files.Store(), 1)
		}
		return nil
	}).Store().Claim(t.Context(), "frozen", nil)
	wantError(t, err, storage.ErrBusy)
}

func TestAnEmptiedPlaceIsNotShared(t *testing.T) {
	files := memstore.New()
	first := running(t, files.Store(), 0)
	files.Remove("muster-1.claim")
	running(t, files.Store(), 0)
	wantError(t, first.save(t.Context()), storage.ErrSuperseded, "emptied")
}

func TestVersionsWithoutTheirClaimAreTakenAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		files := memstore.New()
		running(t, files.Store(), 1)
		files.Remove("muster-1.claim")
		wantClaim(t, files, "second", 2, 0, 0)
	})
}

func TestALaterFormatIsRefused(t *testing.T) {
	for _, name := range []string{"muster-1.claim", "muster-1.0.0.manifest"} {
		files := memstore.New()
		must(t, running(t, files.Store(), 2).store.Release(t.Context(), 1))
		record, _ := files.Read(name)
		files.Write(name, append(withFormat(record, 2)[:16], noise("", 10000)...))
		_, err := files.Store().Claim(t.Context(), "second", nil)
		if wantError(t, err, storage.ErrLaterFormat, name, "format 2"); errors.Is(err, storage.ErrDamaged) {
			t.Errorf("%v is damage too", err)
		}
	}
}

func TestCheckFindsAPlaceThatIsNotShared(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, files := t.Context(), memstore.New()
		wantError(t, files.Store().Check(ctx, 1, "job"), nil, "does not see muster-1.claim", "shared")
		time.AfterFunc(100*time.Millisecond, func() { _, _ = files.Store().Claim(ctx, "job", nil) })
		must(t, files.Store().Check(ctx, 1, "job"))
		wantError(t, files.Store().Check(ctx, 1, "other"), nil, "another job", "shared")
	})
}

func TestAHolderOutlastsAFailingStoreAndStopsOnAHangingOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		files, hang := memstore.New(), make(chan struct{})
		defer close(hang)
		wantClaim(t, files, "first", 1, 0, 0)
		began := time.Now()
		var hanging atomic.Bool
		holder := files.With(func(ctx context.Context, op memstore.Op) error {
			switch since := time.Since(began); {
			case since < 2*time.Second:
				return syscall.EIO
			case since < 3*time.Second:
				<-ctx.Done()
				return ctx.Err()
			case since > 9*time.Second && strings.HasSuffix(op.Name, ".heartbeat"):
				hanging.Store(true)
				<-hang
			}
			return nil
		}).Store().Hold(1, 0, 0, "first", nil)
		wantClaim(t, files, "second", 0, 5*time.Second, 9*time.Second)
		time.Sleep(5 * time.Second)
		stopped := time.Now()
		if holder.Stop(); !hanging.Load() || time.Since(stopped) > time.Second/2 {
			t.Errorf("Stop took %v", time.Since(stopped))
		}
	})
}

func TestAClaimEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		files := memstore.New()
		wantClaim(t, files, "first", 1, 0, 0)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := files.Store().Claim(ctx, "second", nil)
		wantError(t, err, context.DeadlineExceeded)
	})
}
