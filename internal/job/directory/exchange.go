package directory

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"
)

// Peers is what a member's connections do for an Exchange.
type Peers interface {
	// Site is as for Pack.
	Site(card []byte) string
	// DialForTable connects to the Serve of a member, and both prove that they belong to the job. hail is as in a roster.Target.
	DialForTable(ctx context.Context, member int, card []byte, hail func(context.Context) error) (net.Conn, error)
}

// Exchange is where a member's detector leaves the table, and where its peers ask for it. It is safe for concurrent use.
type Exchange struct {
	// Peers is nil for a member that can only read the table from etcd.
	Peers Peers
	// Remote, if set, reports whether a card is that of a process on another host.
	Remote func(card []byte) bool

	mu      sync.Mutex
	table   *Table
	seeking bool
	held    chan struct{}
}

// NewExchange returns one that has no table yet.
func NewExchange(peers Peers) *Exchange { return &Exchange{Peers: peers, held: make(chan struct{})} }

// Table returns nil until Hold.
func (x *Exchange) Table() *Table {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.table
}

// Hold keeps the table, and gives it to the peers that wait.
func (x *Exchange) Hold(t *Table) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.table == nil {
		x.table = t
		close(x.held)
	}
}

// Seeking says whether this member knows of a table, and is fetching it. Only then is it worth a peer's wait.
func (x *Exchange) Seeking(seeking bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.seeking = seeking
}

// A member that serves sends a byte each waitPeriod while it has no table, and then another and the table.
const (
	stillSeeking = iota
	tableFollows

	waitPeriod = time.Second
	// idleTimeout bounds a pause, and not the transfer, which a slow link may drag out.
	idleTimeout = 5 * waitPeriod
	pieceBytes  = 16 << 10
)

var errNotSeeking = errors.New("this member has no table of addresses, and is not fetching one")

// Serve gives the table to a peer, as soon as there is one.
func (x *Exchange) Serve(ctx context.Context, conn net.Conn) error {
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	for x.Table() == nil {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-x.held:
			continue
		case <-time.After(waitPeriod):
		}
		x.mu.Lock()
		hopeless := !x.seeking && x.table == nil
		x.mu.Unlock()
		if hopeless {
			return errNotSeeking
		}
		if err := send(conn, []byte{stillSeeking}); err != nil {
			return err
		}
	}
	piece := append(make([]byte, 0, pieceBytes), tableFollows)
	for rest := x.Table().Encoded(); rest != ""; piece = piece[:0] {
		n := min(len(rest), pieceBytes-len(piece))
		if err := send(conn, append(piece, rest[:n]...)); err != nil {
			return err
		}
		rest = rest[n:]
	}
	return nil
}

func send(conn net.Conn, b []byte) error {
	if err := conn.SetDeadline(time.Now().Add(idleTimeout)); err != nil {
		return err
	}
	_, err := conn.Write(b)
	return err
}

// Seal identifies a table, so that it can be taken from anybody.
type Seal struct {
	Bytes  int    `json:"bytes"`
	Digest []byte `json:"digest"`
}

// maxTableBytes allows for the most members that a job can have.
const maxTableBytes = 1 << 30

// Valid checks the number by which readers allocate.
func (s Seal) Valid() bool {
	return s.Bytes > 0 && s.Bytes <= maxTableBytes && len(s.Digest) == sha256.Size
}

// Seal returns the table's.
func (t *Table) Seal() Seal {
	digest := sha256.Sum256([]byte(t.Encoded()))
	return Seal{Bytes: len(t.Encoded()), Digest: digest[:]}
}

// Open decodes the table that has this seal, and no other.
func (s Seal) Open(encoded []byte) (*Table, error) {
	if digest := sha256.Sum256(encoded); string(digest[:]) != string(s.Digest) {
		return nil, fmt.Errorf("%w: its digest is not the one that was recorded", ErrMalformed)
	}
	return Decode(encoded)
}

// Receive takes the table from a peer's Serve, and closes conn.
func (s Seal) Receive(ctx context.Context, conn net.Conn) (*Table, error) {
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	for state := []byte{stillSeeking}; state[0] == stillSeeking; {
		if _, err := io.ReadFull(idleReader{conn}, state); err != nil {
			return nil, err
		}
	}
	encoded := make([]byte, s.Bytes)
	if _, err := io.ReadFull(idleReader{conn}, encoded); err != nil {
		return nil, err
	}
	return s.Open(encoded)
}

type idleReader struct{ conn net.Conn }

func (r idleReader) Read(b []byte) (int, error) {
	// Some connections refuse this once the peer has hung up, and then a read cannot wait.
	_ = r.conn.SetDeadline(time.Now().Add(idleTimeout))
	return r.conn.Read(b)
}
