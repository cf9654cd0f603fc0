package mesh

import (
	"container/list"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/wire"
)

const (
	// A handshake that runs out of time is simply tried again, so these condemn nobody. The dialer
	// also waits for its turn in the acceptor's backlog.
	acceptTimeout = 2 * time.Second
	greetTimeout  = 5 * time.Second
	// lobbySize bounds the connections that have not yet proved themselves.
	lobbySize = 256
)

var errSecret = errors.New("the peer does not know the job's secret")

// proof shows knowledge of the secret, for one role in one handshake.
func proof(secret [32]byte, role string, hello, reply []byte) []byte {
	mac := hmac.New(sha256.New, secret[:])
	mac.Write([]byte(role))
	mac.Write(hello)
	mac.Write(reply)
	return mac.Sum(nil)
}

func nonce() (n [16]byte) {
	_, _ = rand.Read(n[:]) // never fails
	return n
}

// within runs an exchange that ctx or the timeout may cut short, and leaves conn with no deadline.
func within(ctx context.Context, conn net.Conn, timeout time.Duration, exchange func() error) error {
	if err := conn.SetDeadline(time.Now().Add(timeout)); err != nil {
		return err
	}
	stop := context.AfterFunc(ctx, func() { hangUp(conn) })
	err := exchange()
	if !stop() {
		return context.Cause(ctx)
	}
	// Some connections refuse this once the peer has hung up, as it may when it has had its last word.
	_ = conn.SetDeadline(time.Time{})
	return err
}

// readMessage checks the preamble first, so that garbage and other versions are refused at once.
func readMessage(conn net.Conn, size int) ([]byte, error) {
	message := make([]byte, size)
	n, err := io.ReadAtLeast(conn, message, wire.PreambleSize)
	if err != nil {
		return nil, err
	}
	if err := wire.CheckPreamble(message); err != nil {
		return nil, err
	}
	_, err = io.ReadFull(conn, message[n:])
	return message, err
}

// greet has the acceptor prove itself, and returns the dialer's own proof. The acceptor makes a link
// only on getting that, so it is kept back from the addresses that lose a race.
func greet(ctx context.Context, conn net.Conn, self Credentials, member int, rail string, probe bool) (own []byte, err error) {
	greeting := wire.Hello{Probe: probe, Run: self.Run, From: int32(self.Member), To: int32(member), Nonce: nonce(), Rail: rail}
	hello := greeting.Encode()
	err = within(ctx, conn, greetTimeout, func() error {
		if _, err := conn.Write(hello); err != nil {
			return err
		}
		answer, err := readMessage(conn, wire.ReplySize+wire.ProofSize)
		if err != nil {
			return fmt.Errorf("handshake with %v: %w", conn.RemoteAddr(), err)
		}
		var reply wire.Reply
		encoded := answer[:wire.ReplySize]
		switch err := reply.Decode(encoded); {
		case err != nil:
			return err
		case !hmac.Equal(answer[wire.ReplySize:], proof(self.Secret, "accept", hello, encoded)):
			return errSecret
		case wantsLifeline(&greeting):
			own = proof(self.Secret, watcherRole(conn.LocalAddr(), conn.RemoteAddr()), hello, encoded)
			return nil
		case probe:
			return nil
		case reply.Verdict != 0:
			return fault.Fenced{Cause: fault.Cause(reply.Verdict)}
		}
		own = proof(self.Secret, "dial", hello, encoded)
		return nil
	})
	if err != nil && (ctx.Err() != nil || errors.Is(err, os.ErrDeadlineExceeded)) {
		return nil, fmt.Errorf("%w: %w", fault.ErrSlow, err)
	}
	return own, err
}

// accept starts the acceptor's half.
func (m *Mesh) accept(conn net.Conn, tier int) {
	entry := m.lobby.enter(conn)
	m.handshakes.Go(func() {
		defer hangUp(conn)
		var hello wire.Hello
		err := within(m.ctx, conn, acceptTimeout, func() error { return m.answer(conn, &hello) })
		m.lobby.leave(entry)
		switch {
		case err != nil:
		case wantsLifeline(&hello):
			m.hold(conn, int(hello.From))
		case !hello.Probe && hello.Rail == tableRail:
			err = m.exchange.Serve(m.ctx, conn)
		case !hello.Probe:
			err = m.link(conn, tier, &hello)
		}
		if err != nil {
			peer := zap.Skip()
			if hello.Run == m.self.Run && hello.From >= 0 && hello != (wire.Hello{}) {
				peer = zap.Int32("peer", hello.From) // as it claims; it may not have proved that
			}
			m.log.Debug("dropped a connection", peer, zap.Stringer("from", conn.RemoteAddr()), zap.Error(err))
		}
	})
}

func (m *Mesh) answer(conn net.Conn, greeting *wire.Hello) error {
	hello, err := readMessage(conn, wire.HelloSize)
	if err == nil {
		err = greeting.Decode(hello)
	}
	if err != nil {
		_, _ = conn.Write(wire.Preamble()) // lets another version name the difference
		return err
	}
	if greeting.Run != m.self.Run || int(greeting.To) != m.self.Member {
		return errors.New("it is meant for another rank or job")
	}
	reply := wire.Reply{Verdict: uint8(m.host.Verdict(int(greeting.From))), Nonce: nonce()}
	encoded := reply.Encode()
	_, err = conn.Write(append(encoded, proof(m.self.Secret, "accept", hello, encoded)...))
	if err != nil || greeting.Probe && !wantsLifeline(greeting) {
		return err
	}
	if reply.Verdict != 0 {
		return fmt.Errorf("member %d has been declared failed", greeting.From)
	}
	theirs := make([]byte, wire.ProofSize)
	if _, err := io.ReadFull(conn, theirs); err != nil {
		return err
	}
	switch {
	case !wantsLifeline(greeting):
		if !hmac.Equal(theirs, proof(m.self.Secret, "dial", hello, encoded)) {
			return errSecret
		}
	case !hmac.Equal(theirs, proof(m.self.Secret, watcherRole(conn.RemoteAddr(), conn.LocalAddr()), hello, encoded)):
		_, _ = conn.Write([]byte{lifelineIndirect}) // or the watcher would try again
		return errIndirect
	}
	return nil
}

func (m *Mesh) link(conn net.Conn, tier int, hello *wire.Hello) error {
	peer, t := int(hello.From), m.transports[tier]
	path := Path{Transport: t.Name(), Tier: tier, Local: t.Rail(conn), Remote: hello.Rail}
	if err := m.awaitIntroduction(caller{peer, path}); err != nil {
		return err
	}
	link, err := m.open(m.ctx, t, conn, peer, false)
	if err == nil {
		m.host.Accept(Conn{Link: link, Peer: peer, Path: path, mesh: m})
	}
	return err
}

// caller is a member that has proved itself on a path.
type caller struct {
	peer int
	path Path
}

// awaitIntroduction holds a connection from a member that has joined sooner than this one, or from a spare that has
// heard of its admission first. Such a member finds its link silent and dials again, so only the latest waits.
func (m *Mesh) awaitIntroduction(from caller) error {
	card, introduced := m.cardOf(from.peer)
	if card != nil {
		return nil
	}
	displaced, leave := m.early.enter(from)
	defer leave()
	for ; card == nil; card, introduced = m.cardOf(from.peer) {
		if from.peer < 0 || from.peer == m.self.Member || m.host.Verdict(from.peer) != 0 {
			return fmt.Errorf("there is no peer %d", from.peer)
		}
		select {
		case <-introduced:
		case <-displaced:
			return errors.New("the peer has dialed again")
		case <-m.ctx.Done():
			return m.ctx.Err()
		}
	}
	return nil
}

// earlyCallers are those that wait for their introduction.
type earlyCallers struct {
	mu      sync.Mutex
	waiting map[caller]chan struct{}
}

// enter returns a channel that is closed when the same caller enters again.
func (e *earlyCallers) enter(from caller) (displaced <-chan struct{}, leave func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.waiting == nil {
		e.waiting = map[caller]chan struct{}{}
	}
	if old := e.waiting[from]; old != nil {
		close(old)
	}
	own := make(chan struct{})
	e.waiting[from] = own
	return own, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		if e.waiting[from] == own {
			delete(e.waiting, from)
		}
	}
}

// lobby holds connections during their handshake. When it is full the oldest goes, so that silent
// connections cannot keep members out.
type lobby struct {
	mu      sync.Mutex
	waiting list.List
}

func (l *lobby) enter(conn net.Conn) *list.Element {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting.Len() >= lobbySize {
		hangUp(l.waiting.Remove(l.waiting.Front()).(net.Conn))
	}
	return l.waiting.PushBack(conn)
}

func (l *lobby) leave(entry *list.Element) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting.Remove(entry)
}
