package shm

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/host/alloc"
	"github.com/muster-ft/muster/internal/host/sys"
	"github.com/muster-ft/muster/transport"
)

// process is the peer as the kernel knows it.
type process struct {
	fd  int // its pidfd, or -1
	pid int // in our PID namespace, or 0 if it is outside
	// killable is set for another process that we may signal. Only such a peer may write to us.
	killable bool
	// denied remembers that the kernel refuses us cross-memory attach.
	denied bool
	// mapped holds its shared segments; nil stands for one that could not be mapped.
	mapped map[uint64][]byte
	// unmapped has a flag for each of those that a mapping uses.
	unmapped map[uint64]*bool
	// recent and recentMemory repeat the last entry used, as looking it up costs more than a small copy.
	recent       uint64
	recentMemory []byte
	// seenAt is when its pid was last known to be its own.
	seenAt time.Time
}

// holdsItsPID spares the system call for a moment after the last, which in a virtual machine costs as much
// as copying 32 KiB. No process ends, is reaped and has a successor in that time.
func (p *process) holdsItsPID() bool {
	const moment = 100 * time.Microsecond
	if time.Since(p.seenAt) < moment {
		return true
	}
	if now := time.Now(); !sys.Readable(p.fd) {
		p.seenAt = now
		return true
	}
	return false
}

// view returns n bytes of a region that lies in shared memory, or nil if that is out of reach.
func (p *process) view(region *wire.Location, offset, n int) []byte {
	if region.Segment == 0 || region.Address == 0 || p.pid == 0 {
		return nil
	}
	if region.Segment != p.recent {
		memory, known := p.mapped[region.Segment]
		if !known {
			memory = alloc.MapPeerSegment(p.pid, int(region.Handle), region.Segment)
			p.mapped[region.Segment] = memory
		}
		p.recent, p.recentMemory = region.Segment, memory
	}
	memory := p.recentMemory
	if size := uint64(len(memory)); memory == nil || region.Offset > size || uint64(offset+n) > size-region.Offset {
		return nil
	}
	return memory[region.Offset:][offset : offset+n]
}

func (p *process) unmapAll() {
	for segment := range p.mapped {
		p.forget(segment)
	}
}

func (p *process) forget(segment uint64) {
	if memory := p.mapped[segment]; memory != nil {
		sys.Unmap(memory)
	}
	if flag := p.unmapped[segment]; flag != nil {
		*flag = true
	}
	delete(p.unmapped, segment)
	delete(p.mapped, segment)
	p.recent, p.recentMemory = 0, nil
}

// attachable reports whether cross-memory attach may reach a location. That requires the pidfd, which
// shows that the pid has not been reused.
func (p *process) attachable(at *wire.Location) bool {
	return at.Address != 0 && p.pid != 0 && p.fd >= 0 && !p.denied
}

// classify says whether a failed cross-memory call is worth another try.
func (p *process) classify(err error) error {
	switch {
	case errors.Is(err, unix.ESRCH):
		return transport.ErrSealed
	case errors.Is(err, unix.EPERM), errors.Is(err, unix.ENOSYS), errors.Is(err, unix.EACCES):
		p.denied = true
	case !errors.Is(err, unix.EFAULT):
		return err
	}
	return fmt.Errorf("%w: %w", transport.ErrRefused, err)
}

func (l *link) Forget(segment uint64) { l.peer.forget(segment) }

func (l *link) Expose(buffer []byte, writable bool) (transport.Region, bool) {
	at := l.memory.Locate(buffer)
	if at.Segment == 0 {
		l.promoter.note(buffer)
	}
	at.Address = uint64(datatype.Address(buffer))
	return wire.RegionAt(at), !writable || l.peer.killable
}

func (l *link) Reaches(region transport.Region) bool {
	at := wire.LocationOf(&region)
	return l.peer.attachable(at) || l.peer.view(at, 0, 0) != nil
}

// sealed begins with a read-modify-write, so that no earlier load of the peer's memory moves past it.
func (l *link) sealed() bool { return l.mine.writing.Add(0)|uint64(l.theirs.farewell.Load()) != 0 }

func (l *link) Get(dst []byte, from transport.Region, offset int) (n int, err error) {
	at := wire.LocationOf(&from)
	if view := l.peer.view(at, offset, len(dst)); view != nil {
		n = datatype.CopyBulk(dst, view)
	} else if !l.peer.attachable(at) {
		return 0, transport.ErrRefused
	} else if n, err = sys.ReadProcess(l.peer.pid, dst, at.Address+uint64(offset)); !l.peer.holdsItsPID() {
		return 0, transport.ErrSealed
	}
	// A peer seals the link before it gives its buffers back, so look after the copy.
	if l.sealed() {
		return 0, transport.ErrSealed
	}
	if l.isRecalled(wire.Ticket(&from)) {
		return 0, transport.ErrRefused
	}
	if err != nil {
		return 0, l.peer.classify(err)
	}
	return n, nil
}

func (l *link) Put(src []byte, to transport.Region, offset int) (int, error) {
	at, ticket := wire.LocationOf(&to), wire.Ticket(&to)
	// Either the peer's Seal or Bar sees this word, or we see theirs.
	l.mine.writing.Store(writingTo(ticket))
	defer l.mine.writing.Store(0)
	if l.theirs.farewell.Load() != 0 {
		return 0, transport.ErrSealed
	}
	if l.isBarred(ticket) || l.isRecalled(ticket) {
		return 0, transport.ErrRefused
	}
	if view := l.peer.view(at, offset, len(src)); view != nil {
		return datatype.CopyBulk(view, src), nil
	}
	if !l.peer.attachable(at) {
		return 0, transport.ErrRefused
	}
	if !l.peer.holdsItsPID() {
		return 0, transport.ErrSealed
	}
	n, err := sys.WriteProcess(l.peer.pid, src, at.Address+uint64(offset))
	if err != nil {
		return 0, l.peer.classify(err)
	}
	return n, nil
}

func (l *link) Seal(farewell transport.Farewell) bool {
	if l.mine.farewell.CompareAndSwap(0, closed|uint32(farewell)) {
		l.wakePeer()
	}
	if l.watcher != nil {
		if l.compact != nil {
			l.compact.group.remove(l)
		} else {
			l.watcher.Unwatch(l.bell)
		}
		l.watcher.Unwatch(l.peer.fd)
		l.watcher = nil
	}
	return l.quiet()
}

func (l *link) quiet() bool {
	return !l.peer.killable || l.theirs.writing.Load() == 0 || sys.Readable(l.peer.fd)
}

func (l *link) AwaitSealed(patience time.Duration) {
	const pollMillis = 1
	for deadline := time.Now().Add(patience); !l.quiet(); {
		if time.Now().After(deadline) {
			_ = unix.PidfdSendSignal(l.peer.fd, unix.SIGKILL, nil, 0) // fails once the peer is gone, which quiet sees
		}
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(l.peer.fd), Events: unix.POLLIN}}, pollMillis)
	}
}
