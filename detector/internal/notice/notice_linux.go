package notice

import (
	"context"
	"os"
	"time"

	"github.com/muster-ft/muster/internal/host/alloc"
	"github.com/muster-ft/muster/internal/host/sys"
)

// Post arranges for a notice of this process's death, until withdraw is called, once. The address is empty if
// there can be none.
func Post() (address string, withdraw func()) {
	page, fd, address := alloc.Publish(os.Getpagesize())
	if page == nil {
		return "", func() {}
	}
	held, withdrawn, released := make(chan struct{}), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(released)
		futexAt(page).holdDuring(func() {
			close(held)
			<-withdrawn
		})
		sys.Unmap(page)
		sys.CloseAll(fd)
	}()
	select {
	case <-held:
	case <-released:
		address = ""
	}
	return address, func() {
		close(withdrawn)
		<-released
	}
}

// Await reports whether a process dies with its notice posted. It also returns when ctx ends, when the
// notice is withdrawn, and at once if that cannot be reached. It takes a thread while it waits.
func Await(ctx context.Context, pid int, address string) (died, reached bool) {
	page := alloc.MapPublished(pid, address)
	return page != nil && await(ctx, page), page != nil
}

// await takes over the page.
func await(ctx context.Context, page []byte) bool {
	defer sys.Unmap(page)
	f, done, stopped := futexAt(page), make(chan struct{}), make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(stopped)
		for { // a wake-up that comes just before the wait is lost
			f.wakeAll()
			select {
			case <-done:
				return
			case <-time.After(time.Millisecond):
			}
		}
	})
	word := f.Load()
	for word != 0 && word&holderDied == 0 && ctx.Err() == nil && f.wait(word) == nil {
		word = f.Load()
	}
	close(done)
	if !stop() {
		<-stopped
	}
	died := f.Load()&holderDied != 0
	if died {
		f.wakeAll() // the kernel wakes only one
	}
	return died
}
