// Package accept runs the accept loops of transports.
package accept

import (
	"errors"
	"net"
	"sync"
	"time"

	"github.com/muster-ft/muster/internal/host/shortage"
)

// Loops is a set of accept loops. The zero value is ready.
type Loops struct{ running sync.WaitGroup }

// Start hands the listener's connections to accepted until the listener is closed.
func (l *Loops) Start(listener net.Listener, accepted func(net.Conn)) {
	// Errors such as running out of descriptors pass, and the connection stays queued meanwhile.
	const pause = 10 * time.Millisecond
	l.running.Go(func() {
		for {
			switch conn, err := listener.Accept(); {
			case err == nil:
				accepted(conn)
			case errors.Is(err, net.ErrClosed):
				return
			default:
				shortage.Note(err)
				time.Sleep(pause)
			}
		}
	})
}

// Wait returns when every loop has ended.
func (l *Loops) Wait() { l.running.Wait() }
