package poll

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/internal/host/sys"
)

// Poller is not safe for concurrent use, except that Sleep may overlap anything.
type Poller struct {
	inner, outer int
	file         *os.File // outer, in the netpoller
	raw          syscall.RawConn
	armed        bool
	ready        map[int32]func()
	events       [64]unix.EpollEvent

	// Sleep's own state.
	checked bool
	check   func(uintptr) bool
	probe   [1]unix.EpollEvent
}

// New returns an armed, empty Poller.
func New() (*Poller, error) {
	inner, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("epoll_create: %w", err)
	}
	outer, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("epoll_create: %w", err), unix.Close(inner))
	}
	p := &Poller{inner: inner, outer: outer, armed: true, ready: map[int32]func(){}}
	err = errors.Join(
		unix.SetNonblock(outer, true),
		unix.EpollCtl(outer, unix.EPOLL_CTL_ADD, inner, &unix.EpollEvent{Events: unix.EPOLLIN}),
	)
	p.file = os.NewFile(uintptr(outer), "epoll")
	if err == nil {
		p.raw, err = p.file.SyscallConn()
	}
	if err = errors.Join(err, p.file.SetReadDeadline(time.Time{})); err != nil {
		return nil, errors.Join(fmt.Errorf("nesting epoll sets: %w", err), p.Close())
	}
	p.check = func(uintptr) bool {
		// The netpoller forgets edges from before this Sleep, so look once.
		woken := p.checked
		p.checked = true
		return woken || sys.EpollNow(outer, p.probe[:]) > 0
	}
	return p, nil
}

func interest(i Interest) uint32 {
	switch i {
	case ReadableOrWritable:
		return unix.EPOLLIN | unix.EPOLLOUT
	case Signalled:
		return unix.EPOLLIN | unix.EPOLLET
	}
	return unix.EPOLLIN
}

// Watch has Dispatch call ready whenever fd meets the interest. A second call replaces the first.
func (p *Poller) Watch(fd int, i Interest, ready func()) error {
	op := unix.EPOLL_CTL_ADD
	if p.ready[int32(fd)] != nil {
		op = unix.EPOLL_CTL_MOD
	}
	if err := unix.EpollCtl(p.inner, op, fd, &unix.EpollEvent{Events: interest(i), Fd: int32(fd)}); err != nil {
		return fmt.Errorf("epoll_ctl: %w", err)
	}
	p.ready[int32(fd)] = ready
	return nil
}

// Unwatch must come before fd is closed: a copy in another process would keep it in the set.
func (p *Poller) Unwatch(fd int) {
	if p.ready[int32(fd)] != nil {
		delete(p.ready, int32(fd))
		_ = unix.EpollCtl(p.inner, unix.EPOLL_CTL_DEL, fd, nil) // cannot fail for a watched, open fd
	}
}

// Dispatch calls back for the descriptors that are ready now, and reports whether any was.
func (p *Poller) Dispatch() bool {
	n := sys.EpollNow(p.inner, p.events[:])
	for i := range n {
		// An earlier callback may have dropped this one.
		if ready := p.ready[p.events[i].Fd]; ready != nil {
			ready()
		}
	}
	return n > 0
}

// SetArmed decides whether a ready descriptor ends Sleep.
func (p *Poller) SetArmed(armed bool) {
	if p.armed == armed {
		return
	}
	p.armed = armed
	var event unix.EpollEvent
	if armed {
		event.Events = unix.EPOLLIN
	}
	_ = unix.EpollCtl(p.outer, unix.EPOLL_CTL_MOD, p.inner, &event) // changes an entry in place; cannot fail
}

// SetAlarm makes the current or next Sleep end at t. The zero time means never.
func (p *Poller) SetAlarm(t time.Time) {
	_ = p.file.SetReadDeadline(t) // fails only after Close
}

// Sleep waits for the alarm or, while armed, a ready descriptor. One goroutine may call it.
func (p *Poller) Sleep() {
	p.checked = false
	_ = p.raw.Read(p.check) // the error is the alarm
}

// Close releases the epoll sets.
func (p *Poller) Close() error {
	return errors.Join(p.file.Close(), unix.Close(p.inner))
}
