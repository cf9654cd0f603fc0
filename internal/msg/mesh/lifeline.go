package mesh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/wire"
)

// A lifeline is an idle TCP connection whose end tells its dialer, the watcher, that the acceptor's process has
// ended. It is made so that nothing else ends it in the same way:
//
//   - The watcher sends nothing, so the kernel finds no unread data, and closes with a FIN. Firewalls send resets.
//   - The acceptor never closes it without a farewell.
//   - Both ends must see the same two addresses, so there is no proxy between them that could close it.

// lifelineRail, in the hello of a probe, asks for a lifeline.
const lifelineRail = "lifeline"

// What the acceptor says on a lifeline.
const (
	lifelineHeld byte = iota + 1
	lifelineIndirect
	lifelineFarewell
)

var (
	errIndirect = errors.New("a lifeline came through a proxy or an address translation, or from no member")
	errLetGo    = errors.New("the peer has let go of the lifeline")
)

func wantsLifeline(hello *wire.Hello) bool { return hello.Probe && hello.Rail == lifelineRail }

// watcherRole binds a watcher's proof to the ends of its connection.
func watcherRole(watcher, watched net.Addr) string {
	return fmt.Sprint("watch ", watcher, " ", watched)
}

// Watch keeps a lifeline to the member with this card, and returns when that or ctx ends. The error is a
// fault.LastWord if the member's process seems to have ended. It is nil if no lifeline can lead there.
func (m *Mesh) Watch(ctx context.Context, self Credentials, member int, card []byte) error {
	routes, _, err := m.routes(card)
	if err != nil {
		return err
	}
	var addresses []func(context.Context) (net.Conn, error)
	for _, route := range routes {
		if route.Transport.Name() == "tcp" {
			addresses = append(addresses, route.Addresses...)
		}
	}
	if addresses == nil {
		return nil
	}
	return watch(ctx, self, member, addresses)
}

func watch(ctx context.Context, self Credentials, member int, addresses []func(context.Context) (net.Conn, error)) error {
	var word fault.LastWord
	var connected sync.Once
	began := time.Now()
	conn, proof, err := first(ctx, addresses, func(ctx context.Context, conn net.Conn) ([]byte, error) {
		connected.Do(func() { word.RoundTrip = time.Since(began) })
		return greet(ctx, conn, self, member, lifelineRail, true)
	})
	if err != nil {
		return err
	}
	defer hangUp(conn)
	said := make([]byte, 1)
	err = within(ctx, conn, greetTimeout, func() error {
		if _, err := conn.Write(proof); err != nil {
			return err
		}
		_, err := io.ReadFull(conn, said)
		return err
	})
	if err != nil || said[0] != lifelineHeld {
		return err
	}
	defer context.AfterFunc(ctx, func() { hangUp(conn) })()
	switch _, err = io.ReadFull(conn, said); {
	case err == nil:
		return errLetGo
	case errors.Is(err, io.EOF) && ctx.Err() == nil:
		return word
	}
	return err
}

// lifelines are those that others keep to this member.
type lifelines struct {
	mu       sync.Mutex
	held     map[int]net.Conn // by watcher
	released bool
}

// hold returns when the watcher has hung up, or the lifeline has been let go.
func (m *Mesh) hold(conn net.Conn, watcher int) {
	l := &m.lifelines
	if !l.add(conn, watcher) {
		return
	}
	m.log.Debug("holding a lifeline", zap.Int("peer", watcher))
	defer context.AfterFunc(m.ctx, func() { letGo(conn) })()
	_, _ = conn.Read(make([]byte, 1)) // whatever comes ends it
	letGo(conn)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.held[watcher] == conn {
		delete(l.held, watcher)
	}
}

func (l *lifelines) add(conn net.Conn, watcher int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.released {
		return false
	}
	if l.held == nil {
		l.held = map[int]net.Conn{}
	}
	if old := l.held[watcher]; old != nil {
		letGo(old)
	}
	l.held[watcher] = conn
	_, _ = conn.Write([]byte{lifelineHeld}) // a failure shows in the read that follows
	return true
}

// drop lets go of a watcher that has failed, and may never hang up.
func (l *lifelines) drop(watcher int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if conn := l.held[watcher]; conn != nil {
		letGo(conn)
	}
}

// ReleaseLifelines keeps the watchers from taking this process's exit for a death. Call it before the program can
// learn that the job has ended, since it may exit at once. It does not block.
func (m *Mesh) ReleaseLifelines() {
	l := &m.lifelines
	l.mu.Lock()
	defer l.mu.Unlock()
	l.released = true
	for _, conn := range l.held {
		letGo(conn)
	}
}

// letGo cannot block, since a lifeline's buffer is empty.
func letGo(conn net.Conn) {
	_, _ = conn.Write([]byte{lifelineFarewell}) // it fails only if the connection has ended
	hangUp(conn)
}
