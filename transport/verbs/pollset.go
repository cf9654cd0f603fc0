//go:build verbs

package verbs

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/internal/host/nic"
	"github.com/muster-ft/muster/transport"
)

// pollSet is the links of a hub that one caller polls as one. A link that is started without having joined a
// set gets one to itself.
//
// A set that was joined watches the hub's channel. A goroutine does so for all the lone links, because nested epoll
// sets take one file only 100 times. Whoever gets a notification wakes the other sets that it concerns.
type pollSet struct {
	hub     *hub
	waker   *transport.Waker
	watcher transport.Watcher // nil for a lone link
	channel int               // the descriptor that it watches
	polling []*seat

	// The hub's lock guards these.
	members int
	due     []*seat
	parked  bool
}

func (l *link) SetMember() nic.SetMember { return l }

func (l *link) Join(watcher transport.Watcher, pollLink func() bool) (nic.PollSet, error) {
	set := l.hub.joinedSet(watcher)
	if set == nil {
		var err error
		if set, err = l.hub.newJoinedSet(watcher); err != nil {
			return nil, err
		}
	}
	set.add(l.seat, pollLink)
	return set, nil
}

func (h *hub) joinedSet(watcher transport.Watcher) *pollSet {
	h.mu.Lock()
	defer h.mu.Unlock()
	for set := range h.sets {
		if set.watcher == watcher {
			return set
		}
	}
	return nil
}

func (h *hub) duplicateChannel() (int, error) {
	return unix.FcntlInt(uintptr(h.channel.FD()), unix.F_DUPFD_CLOEXEC, 0)
}

func (h *hub) newJoinedSet(watcher transport.Watcher) (set *pollSet, err error) {
	set = &pollSet{hub: h, watcher: watcher}
	if set.channel, err = h.duplicateChannel(); err != nil {
		return nil, err
	}
	// Being woken is enough: the caller then polls its sets.
	if set.waker, err = transport.NewWaker(watcher, func() {}); err == nil {
		err = watcher.Watch(set.channel, transport.Readable, func() { h.takeNotice(set) })
	}
	if err != nil {
		set.close()
		return nil, err
	}
	return set, nil
}

// startAlone gives a link a set to itself.
func (l *link) startAlone() error {
	if err := l.hub.listen(); err != nil {
		return err
	}
	waker, err := transport.NewWaker(l.watcher, l.sink.Ready)
	if err == nil {
		(&pollSet{hub: l.hub, waker: waker}).add(l.seat, nil)
	}
	return err
}

// listen has a goroutine take the notifications until the hub closes.
func (h *hub) listen() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.notices != nil {
		return nil
	}
	fd, err := h.duplicateChannel()
	if err != nil {
		return err
	}
	h.notices = os.NewFile(uintptr(fd), "completion channel")
	raw, err := h.notices.SyscallConn()
	if err != nil {
		return err
	}
	h.listening.Go(func() {
		_ = raw.Read(func(uintptr) bool { // the error is the closing
			for h.takeNotice(nil) {
			}
			return false
		})
	})
	return nil
}

func (set *pollSet) close() {
	set.waker.Close()
	if set.watcher != nil {
		set.watcher.Unwatch(set.channel)
		_ = unix.Close(set.channel) // the descriptor is gone either way
	}
}

func (set *pollSet) add(s *seat, pollLink func() bool) {
	set.hub.mu.Lock()
	defer set.hub.mu.Unlock()
	set.hub.sets[set] = struct{}{}
	set.members++
	s.set, s.poll = set, pollLink
	// Messages may have come during the setup.
	s.enlist()
}

func (l *link) Leave() {
	h, set := l.hub, l.set
	if set == nil {
		return
	}
	h.mu.Lock()
	l.set, l.poll = nil, nil
	set.members--
	last := set.members == 0
	if last {
		delete(h.sets, set)
	}
	h.mu.Unlock()
	if last {
		set.close()
	}
}

// enlist has the link polled. The caller holds the hub's lock.
func (s *seat) enlist() {
	if s.set != nil && !s.due {
		s.due = true
		s.set.due = append(s.set.due, s)
	}
}

// markDue has the link polled for another reason than a completion.
func (s *seat) markDue() {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	s.enlist()
	if s.set != nil && s.set.parked {
		s.set.waker.Wake()
	}
}

// Poll polls each link that has had a completion, once.
func (set *pollSet) Poll() (progressed bool) {
	h := set.hub
	h.mu.Lock()
	h.drain()
	set.polling, set.due = set.due, set.polling[:0]
	for _, s := range set.polling {
		s.due = false
	}
	h.mu.Unlock()
	for _, s := range set.polling {
		if s.poll != nil {
			progressed = s.poll() || progressed
		}
	}
	clear(set.polling)
	return progressed
}

func (set *pollSet) Park() {
	set.hub.mu.Lock()
	defer set.hub.mu.Unlock()
	set.parked = true
	set.hub.arm()
}

// Unpark cannot take a request for notice back, so one more may come.
func (set *pollSet) Unpark() {
	set.hub.mu.Lock()
	defer set.hub.mu.Unlock()
	set.parked = false
}

// takeNotice reports whether there was a notification. It wakes the parked sets that have work, but for the one
// that is awake, and keeps the rest parked.
func (h *hub) takeNotice(awake *pollSet) bool {
	if !h.channel.TakeEvent() {
		return false
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.notifying = false
	if awake != nil {
		awake.parked = false
	}
	for set := range h.sets {
		if set.parked && !h.notifying {
			h.arm()
			h.drain()
		}
		if set.parked && len(set.due) > 0 {
			set.parked = false
			set.waker.Wake()
		}
	}
	return true
}

// leaveList is for a link that is polled on its own: what is due from here on is new.
func (s *seat) leaveList() {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	s.due, s.set.due = false, s.set.due[:0]
}
