package status

import (
	"maps"
	"slices"

	"github.com/muster-ft/muster/internal/base/reply"
)

// Holdup is a member that others are waiting on.
type Holdup struct {
	Member int   `json:"rank"`
	State  State `json:"state"`
	// Waiting are those that wait for it, directly or through others.
	Waiting []int `json:"waiting"`
}

// explain draws the conclusions that no member can draw alone.
func (j *Job) explain() {
	if j.Holdups = []Holdup{}; j.abandoned() {
		j.State = Abandoned
		return
	}
	j.countAtWork()
	j.followLocks()
	g := j.graph()
	hopeful := map[int]bool{}
	for _, m := range j.Members {
		if m.State == Blocked && !g.open[m.Number] {
			continue
		}
		waiting := g.waitingOn(m.Number)
		for _, number := range waiting {
			hopeful[number] = true
		}
		if hopeful[m.Number] = true; m.State != Blocked && len(waiting) > 0 {
			j.Holdups = append(j.Holdups, Holdup{m.Number, m.State, waiting})
		}
	}
	slices.SortStableFunc(j.Holdups, func(a, b Holdup) int { return len(b.Waiting) - len(a.Waiting) })
	for _, m := range j.Members {
		if !hopeful[m.Number] {
			j.Cycle = g.cycleFrom(m.Number)
			return
		}
	}
}

func (j *Job) countAtWork() {
	if j.State != Running && j.State != Forming {
		return
	}
	for _, m := range j.Members {
		if m.State != Failed && m.State != Missing && (!m.Spare || m.AdmittedAs != nil) {
			j.AtWork++
		}
	}
}

// abandoned reports a job whose processes came, and have all gone without ending it.
func (j *Job) abandoned() bool {
	gone := func(m Member) bool { return m.State == Failed || m.State == Silent && m.LeaseExpired }
	there := func(m Member) bool { return !gone(m) && m.State != Missing }
	return (j.State == Running || j.State == Forming) && slices.ContainsFunc(j.Members, gone) && !slices.ContainsFunc(j.Members, there)
}

// followLocks redirects a wait for a lock from its target, which alone knows the holders, to them.
func (j *Job) followLocks() {
	type request struct {
		comm           string
		origin, target int
	}
	holders := map[request][]int{}
	for i := range j.Members {
		m := &j.Members[i]
		for _, q := range m.Queued {
			holders[request{q.Comm, q.Member, m.Number}] = q.Holders
		}
		m.Queued = nil
	}
	for _, m := range j.Members {
		for i, w := range m.Waits {
			if w.Kind != reply.Window || len(w.On) != 1 {
				continue
			}
			if on := holders[request{w.Comm, m.Number, w.On[0]}]; on != nil {
				m.Waits[i] = reply.Wait{Kind: reply.Lock, Call: "Lock", Comm: w.Comm, On: on, Target: &w.On[0], Blocked: w.Blocked}
			}
		}
	}
}

// graph says who is blocked on whom.
type graph struct {
	awaits, awaitedBy map[int][]int
	// open are the members with a wait that no particular other has to end.
	open map[int]bool
}

func (j *Job) graph() graph {
	g := graph{map[int][]int{}, map[int][]int{}, map[int]bool{}}
	var missing, active []int
	for _, m := range j.Members {
		if m.State == Missing {
			missing = append(missing, m.Number)
		} else if m.State == Running || m.State == Silent && (!m.Spare || m.AdmittedAs != nil) {
			active = append(active, m.Number)
		}
	}
	for _, m := range j.Members {
		for _, w := range m.Waits {
			on := w.On
			switch {
			case !w.Blocked:
				continue
			case w.Kind == reply.Join:
				on = missing
			case w.Any && len(active) == 1:
				// Whoever is to send the message, only this one can set things going.
				on = active
			}
			g.open[m.Number] = g.open[m.Number] || len(on) == 0
			for _, other := range on {
				g.awaits[m.Number], g.awaitedBy[other] = append(g.awaits[m.Number], other), append(g.awaitedBy[other], m.Number)
			}
		}
	}
	return g
}

func (g graph) waitingOn(member int) []int {
	seen := map[int]bool{member: true}
	for queue := []int{member}; len(queue) > 0; queue = queue[1:] {
		for _, waiter := range g.awaitedBy[queue[0]] {
			if !seen[waiter] {
				seen[waiter], queue = true, append(queue, waiter)
			}
		}
	}
	delete(seen, member)
	return slices.Sorted(maps.Keys(seen))
}

// cycleFrom follows waits until one leads back. It gives nil if they lead to a member that came too
// late to be in the job's record.
func (g graph) cycleFrom(member int) []int {
	var path []int
	for ; len(g.awaits[member]) > 0; member = g.awaits[member][0] {
		if i := slices.Index(path, member); i >= 0 {
			return path[i:]
		}
		path = append(path, member)
	}
	return nil
}
