package nic

import "github.com/muster-ft/muster/internal/host/poll"

// SetMemberOf returns a link's way to join a poll set, or nil. Like QueueOf, it asks the link itself.
func SetMemberOf(link any) SetMember {
	if l, ok := link.(interface{ SetMember() SetMember }); ok {
		return l.SetMember()
	}
	return nil
}

// SetMember is a transport.Parker that shares a completion queue, so that one look finds which of many links have work.
type SetMember interface {
	// Join comes before Start. From then on the caller polls and parks the set in place of the link, and the set
	// calls pollLink when the link has work. Links that share a queue and a watcher get the same set, and the
	// caller makes one call at a time on all of them.
	Join(watcher poll.Watcher, pollLink func() bool) (PollSet, error)
	// Leave comes before Close. A set that has lost its last member must not be used.
	Leave()
}

// PollSet is polled and parked as one link is, at a cost that does not depend on its idle members.
type PollSet interface {
	Poll() bool
	Park()
	Unpark()
}
