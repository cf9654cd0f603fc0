package shm

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"sync"

	"github.com/muster-ft/muster/internal/host/alloc"
	"github.com/muster-ft/muster/internal/host/sys"
	"github.com/muster-ft/muster/transport"
	"github.com/muster-ft/muster/transport/internal/accept"
)

const name = "shm"

type shm struct {
	cfg       Config
	listener  net.Listener
	accepting sync.Once
	loops     accept.Loops
	promoter  promoter
	group     group

	mu     sync.Mutex
	links  int // which keep the bell open after Close
	closed bool
}

// New returns the transport, with a Unix socket in the abstract namespace to set links up.
func New(cfg Config) (transport.Transport, error) {
	// A host that can make no segment says so now, and not at the first link.
	segment, err := alloc.CreateSegment(controlSize)
	if err != nil {
		return nil, fmt.Errorf("shm: %w", err)
	}
	sys.CloseAll(segment)
	address := "@muster-" + rand.Text()
	bell, err := newBell(address)
	if err != nil {
		return nil, fmt.Errorf("shm: %w", err)
	}
	listener, err := net.Listen("unix", address)
	if err != nil {
		bell.close()
		return nil, fmt.Errorf("shm: %w", err)
	}
	return &shm{cfg: cfg, listener: listener, group: group{bell: bell, upgradesLeft: upgradesFor(cfg.JobSize)}}, nil
}

func (t *shm) Name() string         { return name }
func (t *shm) Rail(net.Conn) string { return name }
func (t *shm) Card() []byte         { return []byte(t.listener.Addr().String()) }

func (t *shm) Routes(card []byte, sameHost bool) ([]transport.Route, error) {
	if !sameHost {
		return nil, nil
	}
	dial := func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", string(card))
	}
	return []transport.Route{{Rail: name, Addresses: []func(context.Context) (net.Conn, error){dial}}}, nil
}

func (t *shm) Listen(_ bool, accepted func(net.Conn)) error {
	t.accepting.Do(func() { t.loops.Start(t.listener, accepted) })
	return nil
}

func (t *shm) Close() error {
	err := t.listener.Close()
	t.loops.Wait()
	t.promoter.moves.Wait()
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.closed && t.links == 0 {
		t.group.bell.close()
	}
	t.closed = true
	return err
}

// hold counts a link, or one that is being opened. It reports false after Close, once the bell has gone.
func (t *shm) hold() (links int, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed && t.links == 0 {
		return 0, false
	}
	t.links++
	return t.links, true
}

func (t *shm) release() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.links--
	if t.closed && t.links == 0 {
		t.group.bell.close()
	}
}
