package shm

import (
	"fmt"
	"slices"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/host/poll"
	"github.com/muster-ft/muster/internal/host/sys"
)

// A large job may have a link for each pair of ranks on a host, so its links are compact. Their rings are small, and
// a long frame goes through them in parts. They share one bell. A few busy ones are upgraded to large rings.

// compact is what only a compact link has.
type compact struct {
	group    *group
	peerBell *sys.Abstract
	side     int // the number of this process's end
	// err is a failure that the next Poll reports.
	err error

	// What has been sent in parts, and what has arrived in parts.
	sent, arrived parts

	upgrade upgrade
	tail    []byte // the large rings, while they are mapped
	// movedAt is the first slot that was written in the large ring.
	movedAt uint64
	claim   claim
}

// group is the compact links of one transport. Calls on the links that have started must not overlap.
type group struct {
	bell *bell

	started []*link // the first watches the bell
	// upgraded are those that have their tails mapped, and upgradesLeft is how many more may.
	upgraded     []*link
	upgradesLeft int
}

func (g *group) add(l *link) error {
	g.started = append(g.started, l)
	if len(g.started) > 1 {
		return nil
	}
	return g.watch()
}

func (g *group) watch() error { return g.started[0].watcher.Watch(g.bell.fd, poll.Readable, g.onBell) }

// remove takes out a link that is being sealed.
func (g *group) remove(l *link) {
	g.giveBack(l)
	i := slices.Index(g.started, l)
	g.started = slices.Delete(g.started, i, i+1)
	if i > 0 {
		return
	}
	// A watcher may be a wrapper that ends with its link, so the next link watches the bell anew.
	l.watcher.Unwatch(g.bell.fd)
	if len(g.started) == 0 {
		return
	}
	if err := g.watch(); err != nil {
		heir := g.started[0]
		heir.compact.err, heir.full = fmt.Errorf("watching the bell: %w", err), true
	}
}

// onBell finds the links that have news, since a ring does not say.
func (g *group) onBell() {
	g.bell.drain()
	for _, l := range g.started {
		if s, _ := l.next(); s != nil || l.theirs.farewell.Load() != 0 || l.full && l.refusedAt != l.peerProgress() {
			l.sink.Ready()
		}
	}
}

// deliverCompact reads a slot of a kind that only compact links have. It reports false if that is malformed.
func (l *link) deliverCompact(s *slot, mark, n int) bool {
	l.expected = 0
	switch head := mark - lastMark; {
	case mark == stepMark:
		return l.onStep(step(s.body[0]))
	case mark == partMark:
		return l.onPart(s, n)
	case head >= 1 && head <= wire.MaxHead:
		return l.onLastOfParts(s.body[:head], n)
	}
	return false
}
