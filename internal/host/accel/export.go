package accel

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"time"

	"github.com/cenkalti/backoff/v4"
	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/internal/host/sys"
)

// A peer on this host reads an allocation through a descriptor. It connects to the device's socket and names the
// allocation's token, which it has had from a member of the job. It keeps its mapping for as long as that connection
// lasts, so it hears of a Free and of this process's death alike.

// sharing is the state of both ends.
type sharing struct {
	sharer   Sharer
	listener *net.UnixListener // nil unless the device shares
	name     string
	exports  map[string]*Memory // by token
	imports  map[string]*mapping
}

const (
	// textBytes is the length of a name and of a token.
	textBytes = 26
	// handoffTimeout bounds the passing of a descriptor, in which the other end may be frozen.
	handoffTimeout = time.Second
)

func address(name string) string { return "@muster-device-" + name }

// beginSharing leaves the device private if it cannot listen, which is only slower.
func (d *Device) beginSharing(sharer Sharer) {
	name := rand.Text()
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: address(name)})
	if err != nil {
		return
	}
	d.sharing = sharing{sharer, listener, name, map[string]*Memory{}, map[string]*mapping{}}
	d.chores.Go(func() {
		retries := backoff.NewConstantBackOff(10 * time.Millisecond)
		for {
			conn, err := backoff.RetryWithData(func() (*net.UnixConn, error) {
				conn, err := listener.AcceptUnix()
				if errors.Is(err, net.ErrClosed) {
					err = backoff.Permanent(err)
				}
				return conn, err
			}, retries)
			if err != nil {
				return
			}
			d.chores.Go(func() { d.serve(conn) })
		}
	})
}

func (d *Device) endSharing() error {
	if d.listener == nil {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, m := range d.exports {
		m.dismiss()
	}
	for _, m := range d.imports {
		m.hangUp()
	}
	return d.listener.Close()
}

// serve gives a peer a descriptor with the allocation's size, and waits for it to hang up.
func (d *Device) serve(conn *net.UnixConn) {
	defer func() { _ = conn.Close() }() // remove may have closed it
	var token [textBytes]byte
	_ = conn.SetDeadline(time.Now().Add(handoffTimeout)) // fails only where Read does
	if _, err := io.ReadFull(conn, token[:]); err != nil {
		return
	}
	d.mu.Lock()
	m := d.exports[string(token[:])]
	if m == nil {
		d.mu.Unlock()
		return
	}
	m.readers[conn] = true
	m.exporting.Add(1)
	d.mu.Unlock()
	defer func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(m.readers, conn)
	}()

	fd, err := d.sharer.Export(m.Allocation)
	m.exporting.Done()
	if err != nil {
		return
	}
	_, _, err = conn.WriteMsgUnix(binary.LittleEndian.AppendUint64(nil, uint64(m.Size)), unix.UnixRights(fd), nil)
	sys.CloseAll(fd)
	if err == nil {
		awaitHangUp(conn)
	}
}

func awaitHangUp(conn net.Conn) {
	_ = conn.SetDeadline(time.Time{})
	_, _ = conn.Read(make([]byte, 1)) // nothing more is sent
}

// Shared reports an extent that a peer on this host could read.
func (x Extent) Shared() bool { return x.memory.token != "" }

// handle is how a peer finds an extent.
type handle struct {
	Name, Token                       [textBytes]byte
	Offset, Size, Block, Stride, Skip int64
}

// Handle describes a Shared extent for a peer's Import.
func (x Extent) Handle() []byte {
	encoded, _ := binary.Append(nil, binary.LittleEndian, handle{ // its size is fixed
		[textBytes]byte([]byte(x.Device().name)), [textBytes]byte([]byte(x.memory.token)),
		int64(x.offset), int64(x.size), int64(x.block), int64(x.stride), int64(x.skip),
	})
	return encoded
}
