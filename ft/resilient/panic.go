package resilient

import (
	"fmt"
	"runtime/debug"
	"time"

	"github.com/muster-ft/muster/internal/mpi/comm"
)

// lockPatience is far longer than a live holder keeps the engine's lock.
var lockPatience = 3 * time.Second

// crashIfLocked is deferred so that it runs before any clean-up that takes the engine's lock. A panic under that lock,
// as in a transport's link, leaves it held. The clean-up would then wait for ever, with the panic unprinted and the
// peers none the wiser. So such a panic ends the process from another goroutine, and any other goes on as it was.
func crashIfLocked(c *comm.Comm) {
	cause := recover()
	if cause == nil {
		return
	}
	report := fmt.Sprintf("%v [with Muster's lock held]\n\n%s", cause, debug.Stack())
	crash := time.AfterFunc(lockPatience, func() { panic(report) })
	locked(c, func() { crash.Stop() })
	panic(cause)
}
