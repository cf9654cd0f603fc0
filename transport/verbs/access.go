//go:build verbs

package verbs

import (
	"errors"
	"fmt"
	"time"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/transport"
	"github.com/muster-ft/muster/transport/verbs/internal/ibv"
)

const (
	// maxAccess is the most that one get or put moves, and so the most that it has to register.
	maxAccess = 1 << 20
	// Up to stagingSize goes through the link's own buffer, which is cheaper than a registration.
	stagingSize = wire.MaxStaged
	// abandonPatience is how long an access that is no longer wanted may take to end by itself.
	abandonPatience = 100 * time.Millisecond
)

// access is the get or put that is under way, or whose result has not been collected.
type access struct {
	size    int // 0 if there is none
	pending int // requests that have not completed
	// own is a registration that was made for it.
	own *ibv.Region
}

func (l *link) staging() []byte { return l.buffers[slotsSize:][:stagingSize] }

func (l *link) Reaches(region transport.Region) bool {
	_, ok := remoteOf(region, l.peerRail)
	return ok
}

func (l *link) Get(dst []byte, from transport.Region, offset int) (int, error) {
	if l.access.size == 0 {
		return 0, l.begin(dst, from, offset, ibv.LocalWrite, l.read)
	}
	n, err := l.collect()
	if n <= stagingSize {
		copy(dst, l.staging()[:n])
	}
	return min(n, len(dst)), err
}

func (l *link) Put(src []byte, to transport.Region, offset int) (int, error) {
	if l.access.size == 0 {
		if len(src) <= stagingSize {
			copy(l.staging(), src)
		}
		return 0, l.begin(src, to, offset, 0, l.writeAndConfirm)
	}
	n, err := l.collect()
	return min(n, len(src)), err
}

func (l *link) read(to ibv.Local, from ibv.Remote) error {
	l.access.pending++
	return l.queue.Read(accessID, to, from)
}

// writeAndConfirm reads the last byte back. A write completes when the peer's adapter has the data,
// which the news of it could still overtake on another rail; a read completes only after it is in memory.
func (l *link) writeAndConfirm(from ibv.Local, to ibv.Remote) error {
	l.access.pending++
	if err := l.queue.Write(accessID, from, to); err != nil {
		return err
	}
	to.Address += uint64(len(from.Bytes) - 1)
	return l.read(l.local(l.buffers[bufferSize-1:]), to)
}

// begin posts an access, and returns ErrPending if all is well.
func (l *link) begin(buffer []byte, region transport.Region, offset int, rights ibv.Access, post func(ibv.Local, ibv.Remote) error) error {
	remote, ok := remoteOf(region, l.peerRail)
	switch {
	case l.err != nil:
		return l.err
	case !ok || len(buffer) == 0:
		return transport.ErrRefused
	}
	remote.Address += uint64(offset)
	local, err := l.reach(buffer[:min(len(buffer), maxAccess)], rights)
	if err != nil {
		return fmt.Errorf("%w: %w", transport.ErrRefused, err)
	}
	l.access.size = len(local.Bytes)
	if l.must(post(local, remote)); l.err != nil {
		return l.err
	}
	return transport.ErrPending
}

// reach returns the memory that the device is to use for a buffer of this process.
func (l *link) reach(buffer []byte, rights ibv.Access) (local ibv.Local, err error) {
	if len(buffer) <= stagingSize {
		return l.local(l.staging()[:len(buffer)]), nil
	}
	region := l.port.keptRegion(buffer)
	if region == nil {
		region, err = l.port.register(buffer, rights)
		l.access.own = region
	}
	return ibv.Local{Bytes: buffer, Region: region}, err
}

func (l *link) collect() (int, error) {
	switch l.reap(); {
	case l.err != nil:
		return 0, l.err
	case l.access.pending > 0:
		return 0, transport.ErrPending
	}
	defer l.endAccess()
	return l.access.size, nil
}

// endAccess follows the completion of an access, or the end of the queue pair.
func (l *link) endAccess() {
	if l.access.own != nil {
		l.port.check(l.access.own.Close())
	}
	l.access = access{}
}

// Abandon gives up the link if need be, since verbs cannot take a request back.
func (l *link) Abandon() {
	if l.access.pending > 0 && !l.await(abandonPatience, func() bool { return l.access.pending == 0 }) {
		l.fail(errors.New("an abandoned get or put did not end"))
	}
	l.endAccess()
}
