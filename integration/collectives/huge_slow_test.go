//go:build slow

package collectives

import (
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// keepsRunning fails a rank whose other goroutines, that of the lease among them, get no turn for a good part
// of a step. It counts in the process's own CPU time, so the load and the speed of the machine do not matter.
func keepsRunning(r *ranktest.Rank, name string, step func() error) {
	runtime.GC()
	stop, longest := make(chan struct{}), make(chan time.Duration)
	start := cpuTime(r)
	go func() {
		var gap time.Duration
		for last, stopped := start, false; !stopped; {
			select {
			case <-stop:
				stopped = true
			case <-time.After(time.Millisecond):
			}
			now := cpuTime(r)
			gap, last = max(gap, now-last), now
		}
		longest <- gap
	}()
	err := step()
	close(stop)
	gap, whole := <-longest, cpuTime(r)-start
	r.Must(err)
	if gap > max(whole/4, 200*time.Millisecond) {
		r.Errorf("%s kept the only thread for %v of its %v", name, gap, whole)
	}
}

func cpuTime(r *ranktest.Rank) time.Duration {
	var usage syscall.Rusage
	r.Must(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func TestSlowHugeCopiesOnOneThreadKeepTheLease(t *testing.T) {
	spec := ranktest.Spec{Ranks: 2, Env: []string{"GOMAXPROCS=1"}, Timeout: 5 * time.Minute}
	t.Run("Gather", func(t *testing.T) {
		ranktest.Run(t, spec, func(r *ranktest.Rank) {
			const size = 1 << 29
			own, all := make([]byte, size), make([]byte, 2*size*(1-r.Rank))
			own[size-1] = byte(r.Rank + 1)
			keepsRunning(r, "Gather", func() error { return r.World.Gather(r.Ctx, ft.Slice(own), ft.Slice(all), 0) })
			if r.Rank == 0 && (all[size-1] != 1 || all[2*size-1] != 2) {
				r.Error("the blocks end wrongly")
			}
		})
	})
	t.Run("SendValue", func(t *testing.T) {
		ranktest.Run(t, spec, func(r *ranktest.Rank) {
			const size = 1 << 28
			type model struct{ Weights []byte }
			keepsRunning(r, "a value", func() error {
				if r.Rank == 0 {
					m := model{make([]byte, size)}
					m.Weights[size-1] = 1
					return ft.SendValue(r.Ctx, r.World, m, 1, 0)
				}
				m, _, err := ft.RecvValue[model](r.Ctx, r.World, 0, 0)
				if err == nil && m.Weights[size-1] != 1 {
					r.Error("the value ends wrongly")
				}
				return err
			})
		})
	})
}
