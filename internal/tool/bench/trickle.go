package bench

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/ft"
)

const (
	burstLength = 50 * time.Millisecond
	trickleGap  = 5 * time.Millisecond
)

// measureTrickle gives the share of a core that rank 1 uses while it gets a message every 5 ms, after a burst.
func measureTrickle(ctx context.Context, t trial) (values []float64, err error) {
	memory, err := newBuffers[byte](t, t.bytes)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, memory.free()) }()
	c := t.comm
	for start, over := time.Now(), int64(0); over == 0 && err == nil; {
		if time.Since(start) > burstLength {
			over = 1
		}
		err = c.Allreduce(ctx, ft.Value(&over), ft.Value(&over), ft.Max)
	}
	start, used := time.Now(), processorTime()
	for i := 0; i < t.timed && err == nil; i++ {
		switch c.Rank() {
		case 0:
			time.Sleep(trickleGap)
			err = c.Send(ctx, ft.Slice(memory.send), 1, dataTag)
		case 1:
			_, err = c.Recv(ctx, ft.Slice(memory.recv), 0, dataTag)
		}
	}
	share := 100 * float64(processorTime()-used) / float64(time.Since(start))
	if err == nil {
		err = c.Bcast(ctx, ft.Value(&share), 1)
	}
	return []float64{share}, errors.Join(err, onlyAt(t, 1, memory.verify(1)))
}

// processorTime is that of all the process's threads.
func processorTime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &now) // every system has this clock
	return time.Duration(now.Nano())
}
