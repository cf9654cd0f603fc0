package mesh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/host/shortage"
	"github.com/muster-ft/muster/transport"
)

// warnEvery is the least time between two warnings of one transport.
const warnEvery = 30 * time.Second

// ErrUnusable says that a transport has a bug which no retry will cure.
var ErrUnusable = fault.Invalid("a link is unusable")

// peerGone are the errors of a peer that has died or hung up, which are no fault of the transport.
var peerGone = []error{io.EOF, io.ErrUnexpectedEOF, io.ErrClosedPipe, syscall.EPIPE, syscall.ECONNRESET, syscall.ESRCH, transport.ErrPeerGone}

// open has no timeout: the peer is a member by now, and if it is frozen its verdict ends ctx.
func (m *Mesh) open(ctx context.Context, t transport.Transport, conn net.Conn, peer int, dialed bool) (transport.Link, error) {
	defer hangUp(conn)
	defer context.AfterFunc(ctx, func() { hangUp(conn) })()
	link, err := t.Open(conn, dialed)
	shortage.Note(err)
	if err == nil {
		err = usable(t, link)
	}
	if err == nil {
		return link, nil
	}
	if ctx.Err() == nil {
		m.linkFailed(t.Name(), peer, err)
	}
	return nil, err
}

// usable closes a link that is not.
func usable(t transport.Transport, link transport.Link) error {
	if link == nil {
		return fmt.Errorf("%w: transport %s: Open gave neither a link nor an error", ErrUnusable, t.Name())
	}
	if err := link.Traits().Validate(); err != nil {
		link.Close(0)
		return fmt.Errorf("%w: transport %s: %w", ErrUnusable, t.Name(), err)
	}
	return nil
}

// StartFailed reports an error of the link's Start.
func (c Conn) StartFailed(err error) {
	if c.mesh != nil {
		c.mesh.linkFailed(c.Transport, c.Peer, err)
	}
}

// linkFailed warns that a link could not be made after a good handshake. The peer still answers probes, so
// nobody is declared failed, and a job with no other transport would wait in silence.
func (m *Mesh) linkFailed(name string, peer int, err error) {
	if slices.ContainsFunc(peerGone, func(gone error) bool { return errors.Is(err, gone) }) {
		return
	}
	m.mu.Lock()
	last, warned := m.warned[name]
	due := !warned || time.Since(last) >= warnEvery
	if due {
		m.warned[name] = time.Now()
	}
	m.mu.Unlock()
	if due {
		m.log.Warn("cannot make a link", zap.String("transport", name), zap.Int("peer", peer), zap.Error(err))
	}
}
