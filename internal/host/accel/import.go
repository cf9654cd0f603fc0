package accel

import (
	"encoding/binary"
	"errors"
	"math/bits"
	"net"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/host/sys"
)

// mapping is a peer's allocation. The device's lock guards it.
type mapping struct {
	conn    net.Conn // nil until it is connected
	waiting []func() // for the attempt to end
	tried   bool
	memory  *Memory // nil unless it is mapped
}

// MaxMappings bounds the allocations of peers that a device maps at once, since each costs both ends a descriptor and
// a goroutine. None is dropped to make room, because to map one may wait for the program's kernels.
const MaxMappings = 256

// Imports reports whether Import is worth trying.
func (d *Device) Imports() bool { return d.listener != nil }

// Import finds the extent that a peer's Handle describes, and calls then with it on another goroutine. If there is
// no error, the extent is Ready and needs an End. The caller has begun a use of the device. If the handle is
// malformed, Import only returns an error.
func (d *Device) Import(encoded []byte, then func(Extent, error)) error {
	var h handle
	if n, err := binary.Decode(encoded, binary.LittleEndian, &h); err != nil || n != len(encoded) {
		return wire.ErrMalformed
	}
	g, token := geometry{int(h.Offset), int(h.Size), int(h.Block), int(h.Stride), int(h.Skip)}, string(h.Token[:])
	d.mu.Lock()
	defer d.mu.Unlock()
	m := d.imports[token]
	if m == nil && len(d.imports) == MaxMappings {
		d.chores.Go(func() { then(Extent{}, errUnmapped) })
		return nil
	}
	if m == nil {
		m = &mapping{}
		d.imports[token] = m
		d.chores.Go(func() { d.keepMapped(m, string(h.Name[:]), token) })
	}
	answer := func() { then(d.open(m, g)) }
	if m.tried {
		d.chores.Go(answer)
	} else {
		m.waiting = append(m.waiting, answer)
	}
	return nil
}

var errUnmapped = errors.New("the peer's device memory cannot be mapped here")

func (d *Device) open(m *mapping, g geometry) (Extent, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if m.memory == nil || d.closed || !g.within(m.memory.Size) {
		return Extent{}, errUnmapped
	}
	return Extent{memory: m.memory, geometry: g}.hold(), nil
}

// within checks a geometry from the wire.
func (g geometry) within(size int) bool {
	if min(g.offset, g.skip, g.block) < 0 || g.size <= 0 || g.offset > size || g.size > size || g.stride < g.block {
		return false
	}
	if g.block == 0 {
		return g.skip == 0 && g.stride == 0 && g.size <= size-g.offset
	}
	if g.skip >= g.block || g.block > size {
		return false
	}
	last := g.skip + g.size - 1
	high, start := bits.Mul(uint(last/g.block), uint(g.stride))
	return high == 0 && start <= uint(size) && int(start)+last%g.block < size-g.offset
}

// keepMapped maps an allocation until its owner hangs up and the copies from it have ended. A refusal by the driver
// is remembered for as long.
func (d *Device) keepMapped(m *mapping, name, token string) {
	conn, err := net.DialTimeout("unix", address(name), handoffTimeout)
	var memory *Memory
	if err == nil {
		memory, err = d.receive(conn.(*net.UnixConn), token)
	}
	d.mu.Lock()
	waiting, closed := m.waiting, d.closed
	m.conn, m.memory, m.tried, m.waiting = conn, memory, true, nil
	d.mu.Unlock()
	for _, answer := range waiting {
		answer()
	}
	if err == nil && !closed {
		awaitHangUp(conn)
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.imports, token)
	m.hangUp()
	if memory != nil {
		m.memory, memory.abandoned = nil, true
		memory.releaseIfAbandoned()
	}
}

// receive gives no memory and no error if the driver refuses the descriptor.
func (d *Device) receive(conn *net.UnixConn, token string) (*Memory, error) {
	_ = conn.SetDeadline(time.Now().Add(handoffTimeout)) // fails only where Write does
	if _, err := conn.Write([]byte(token)); err != nil {
		return nil, err
	}
	var size [8]byte
	control := make([]byte, unix.CmsgSpace(4))
	n, controlBytes, _, _, err := conn.ReadMsgUnix(size[:], control)
	if err != nil {
		return nil, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:controlBytes])
	if err != nil || len(messages) != 1 {
		return nil, errUnmapped
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	defer sys.CloseAll(fds...)
	if err != nil || len(fds) != 1 || n != len(size) {
		return nil, errUnmapped
	}
	a, err := d.sharer.Import(fds[0], int(binary.LittleEndian.Uint64(size[:])))
	if err != nil {
		return nil, nil
	}
	return &Memory{Allocation: a, device: d, imported: true}, nil
}

func (m *mapping) hangUp() {
	if m.conn != nil {
		_ = m.conn.Close() // it may be closed already
	}
}
