package shortage_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// exhaust takes every free descriptor.
func exhaust(r *ranktest.Rank) (release func()) {
	var limit syscall.Rlimit
	r.Must(syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	limit.Cur = 128
	r.Must(syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit))
	var taken []int
	for {
		fd, err := syscall.Dup(1)
		if err != nil {
			r.Want(err, syscall.EMFILE)
			break
		}
		taken = append(taken, fd)
	}
	return func() {
		for _, fd := range taken {
			_ = syscall.Close(fd)
		}
	}
}

func alltoall(r *ranktest.Rank) {
	size, me := r.World.Size(), r.World.Rank()
	out, in := make([]int64, size<<10), make([]int64, size<<10)
	for i := range out {
		out[i] = int64(me)
	}
	r.Must(r.World.Alltoall(r.Ctx, ft.Slice(out), ft.Slice(in)))
	for i, got := range in {
		if got != int64(i>>10) {
			r.Fatalf("element %d came from rank %d", i, got)
		}
	}
	// Whichever algorithm that took, each rank now needs a link to every other.
	for step := 1; step < size; step++ {
		_, err := r.World.Sendrecv(r.Ctx, ft.Slice(out[:1]), (me+step)%size, 0, ft.Slice(in[:1]), (me+size-step)%size, 0)
		r.Must(err)
	}
}

func outlastShortage(t *testing.T, ttl, lasting time.Duration) {
	t.Parallel()
	for _, transport := range []string{"shm", "tcp"} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			spec := ranktest.Spec{Ranks: 4, Transport: transport, LeaseTTL: ttl, Timeout: lasting + time.Minute, Env: []string{"MUSTER_LOG=warn"}}
			result := ranktest.Run(t, spec, func(r *ranktest.Rank) {
				if r.World.Rank() != 0 {
					flag := r.AwaitNote("flag")
					r.Eventually("the shortage", func() bool { _, err := os.Stat(flag); return err == nil })
					alltoall(r)
					return
				}
				flag := filepath.Join(t.TempDir(), "short")
				r.Note("flag", flag)
				time.AfterFunc(lasting, exhaust(r))
				r.Must(os.Mkdir(flag, 0o700)) // a note would need a descriptor
				alltoall(r)
				if r.Metric("muster_shortages_total") == 0 {
					r.Error("no shortage was counted")
				}
			})
			if !strings.Contains(result.Output, "too many open files") {
				t.Errorf("there was no warning in:\n%s", result.Output)
			}
		})
	}
}

func TestARankWithoutDescriptorsCostsNobodyItsPlace(t *testing.T) {
	outlastShortage(t, time.Second, 5*time.Second)
}

func TestALowSoftLimitIsRaised(t *testing.T) {
	t.Parallel()
	lower := func(int) []ft.Option {
		if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 32, Max: 256}); err != nil {
			t.Fatal(err)
		}
		return nil
	}
	ranktest.Run(t, ranktest.Spec{Ranks: 16, Options: lower}, func(r *ranktest.Rank) {
		alltoall(r)
		var limit syscall.Rlimit
		if r.Must(syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit)); limit.Cur <= 32 {
			r.Errorf("the limit is still %d", limit.Cur)
		}
	})
}

// The number that the refusal names must be enough.
func TestALowHardLimitIsRefusedWithTheNumberNeeded(t *testing.T) {
	t.Parallel()
	const size = 16
	limitTo := func(n uint64) {
		if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: n, Max: n}); err != nil {
			t.Fatal(err)
		}
	}
	var needed string
	t.Run("refused", func(t *testing.T) {
		needed = ranktest.Run(t, ranktest.Spec{Ranks: 1, Options: func(int) []ft.Option {
			limitTo(32)
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
			defer cancel()
			_, err := ft.Init(ctx, ft.WithJob("another", 0, size))
			number := regexp.MustCompile(`needs (\d+) descriptors, and the limit is 32`).FindStringSubmatch(fmt.Sprint(err))
			if !errors.Is(err, syscall.EMFILE) || number == nil {
				t.Fatalf("got %v", err)
			}
			needed = number[1]
			return nil
		}}, func(r *ranktest.Rank) { r.Note("needed", needed) }).Note("needed")
	})
	if t.Failed() {
		return
	}
	t.Run("enough", func(t *testing.T) {
		ranktest.Run(t, ranktest.Spec{Ranks: size, Env: []string{"NEEDED=" + needed}, Options: func(int) []ft.Option {
			n, _ := strconv.ParseUint(os.Getenv("NEEDED"), 10, 64) // zero fails too
			limitTo(n)
			return nil
		}}, alltoall)
	})
}
