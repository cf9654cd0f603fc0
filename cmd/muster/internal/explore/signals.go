package explore

import (
	"context"
	"os"
	"syscall"
)

// interrupted is the error of an exploration that a signal has ended.
type interrupted syscall.Signal

func (interrupted) Error() string { return "interrupted" }

func interruptedBy(sig os.Signal) error {
	number, _ := sig.(syscall.Signal)
	return interrupted(number)
}

// interruption follows a run. The launcher has passed the signal on, and its exit code does not tell it from a rank's.
func (e *explorer) interruption() error {
	select {
	case sig := <-e.Ending:
		return interruptedBy(sig)
	default:
		return nil
	}
}

// interruptibly is for the work between runs, which a signal cancels.
func (e *explorer) interruptibly(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		err = work(ctx)
	}()
	select {
	case <-done:
		return err
	case sig := <-e.Ending:
		cancel()
		<-done
		return interruptedBy(sig)
	}
}
