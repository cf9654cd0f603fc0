//go:build slow

package integration

import (
	"io"
	"os"
	"runtime"
	"syscall"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// hog keeps every other goroutine of this process from running until the file has grown.
func hog(r *ranktest.Rank, file *os.File) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var preemption, before unix.Sigset_t
	preemption.Val[0] = 1 << (unix.SIGURG - 1)
	r.Must(unix.PthreadSigmask(unix.SIG_BLOCK, &preemption, &before))
	for fd, size := file.Fd(), uintptr(0); size == 0; {
		size, _, _ = syscall.RawSyscall(syscall.SYS_LSEEK, fd, 0, io.SeekEnd)
	}
	r.Must(unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil))
}

func TestSlowAStarvedRankOutlivesItsLease(t *testing.T) {
	core, logs := observer.New(zap.InfoLevel)
	spec := ranktest.Spec{Ranks: 2, Options: func(int) []ft.Option { return []ft.Option{ft.WithLogger(zap.New(core))} }}
	ranktest.Run(t, spec, func(r *ranktest.Rank) {
		if r.Rank == 1 {
			file, err := os.CreateTemp(t.TempDir(), "")
			r.Must(err)
			r.Note("file", file.Name())
			hog(r, file)
			r.Must(file.Close())
		} else {
			// Without a second probe, the first one's verdict might still be on its way.
			r.Eventually("two unanswered probes, or a verdict", func() bool {
				return logs.FilterField(zap.Bool("answered", false)).Len() >= 2 || len(r.World.Failed()) > 0
			})
			r.Must(os.WriteFile(r.AwaitNote("file"), []byte("enough"), 0o600))
		}
		r.Must(r.World.Barrier(r.Ctx))
	})
}
