package railset

// Silence on a rail may be the rail's fault or the peer's, and only the other rails can tell which. So when an
// acknowledgement is late, the peer is asked for an echo on each of them, and then for another. A peer that has given
// both has had time to read the late rail too, however long the round trip is and however long it was paused. That
// rail is then shunned: its work moves, but it keeps its link, and is used again as soon as it acknowledges anything.
//
// All of this counts sweeps and not time, which keeps a rank that was itself paused from blaming its rails.

const (
	// StallSweeps is how many sweeps a rail may stay silent while it owes an acknowledgement.
	StallSweeps = 20
	// echoesToShun is how many a rail must bring to count against a late one. One may be just ahead of that rail's own answer.
	echoesToShun = 2
	// A rail may owe for one whole sweep. That doubles, up to maxPardons times, whenever it was shunned and proves to be
	// only slow. Each doubling is undone by forgetSweeps in which it makes progress.
	maxPardons, forgetSweeps = 4, 100
)

type echoState uint8

const (
	noEcho   echoState = iota
	echoDue            // the link has yet to take the request
	echoSent           // it has, and owes the echo
)

// silence is what a rail has and has not said.
type silence struct {
	heard, progressed bool // since the last sweep

	silentSweeps int
	aloneSweeps  int    // those of them in which another rail seemed to work
	owingSweeps  int    // in a row, with no progress
	owedTo       uint64 // the end of the stream at the first of those

	echo   echoState
	echoes int // since a rail last became late

	shunned   bool
	swallowed bool // it was shunned with frames on it, and has acknowledged nothing since
	pardons   int
	goodFor   int // sweeps with progress since the pardons last changed
}

// NoteHeard notes that the peer has sent something, so the rail is not silent in this sweep.
func (r *Rail) NoteHeard() { r.heard = true }

// Heard reports whether the peer has sent something since the last sweep.
func (r *Rail) Heard() bool { return r.heard }

// NoteProgress notes a sign that the rail is not late. Chunks are one, since an acknowledgement may be behind them.
// The peer's frames are not: they would go on coming if only this end's direction were cut.
func (r *Rail) NoteProgress() { r.progressed, r.owingSweeps = true, 0 }

// NoteAck notes an acknowledgement, which shows that the rail works both ways. It reports that the rail was shunned
// or stalled until now, so that the caller should Elect.
func (r *Rail) NoteAck() (recovered bool) {
	r.NoteProgress()
	recovered = r.isAvoided()
	if r.shunned {
		r.pardons, r.goodFor = min(r.pardons+1, maxPardons), 0
	}
	r.shunned, r.swallowed = false, false
	r.step(revive)
	return recovered
}

// IsShunned reports a rail that gets no work while there is another.
func (r *Rail) IsShunned() bool { return r.shunned }

func (r *Rail) isAvoided() bool { return r.shunned || r.IsStalled() }

func (r *Rail) isLate() bool { return !r.shunned && r.owingSweeps > 1<<r.pardons }

func (r *Rail) seemsToWork() bool {
	return !r.IsBroken() && !r.isAvoided() && !r.isLate() && r.echo == noEcho
}

func (r *Rail) askForEcho() {
	if r.echo == noEcho {
		r.echo = echoDue
	}
}

// EchoDue reports that a request for an echo should be sent as soon as the link has room.
func (r *Rail) EchoDue() bool { return r.echo == echoDue }

// EchoSent notes that the link has taken the request.
func (r *Rail) EchoSent() { r.echo = echoSent }

// Health is what a sweep finds.
type Health uint8

// The findings.
const (
	Quiet    Health = iota // it owes nothing, and needs no further sweep
	Healthy                // it owes something, and has been heard
	Silent                 // it owes something, and there is nothing new to do about that
	Stalling               // it has been silent for too long, but so has the peer: it is kept, and needs a replacement
	Dead                   // it has been silent for too long beside a rail that works, and should be dropped
)

// Sweep is the periodic look at a rail that can lose frames. Frames from acked up to posted are unacknowledged. It may
// make echoes due on any rail.
func (s *Set[L]) Sweep(l L, acked, posted uint64) Health {
	r := l.rail()
	owing := r.unacked.Len() > 0 || l == s.Primary && acked != posted
	s.sweepLateness(r, owing, posted)

	// An echo counts only while this rail or the peer is in doubt. A link that refuses the request may just be busy.
	waiting := owing || r.swallowed || r.shunned && r.echo == echoSent ||
		r.echo != noEcho && s.has(func(other *Rail) bool { return other.isLate() || other.IsStalled() })
	heard := r.heard
	r.heard = false
	if heard || !waiting {
		r.silentSweeps, r.aloneSweeps = 0, 0
		r.step(revive)
		if waiting {
			return Healthy
		}
		return Quiet
	}
	r.silentSweeps++
	switch {
	case s.has(func(other *Rail) bool { return other != r && other.seemsToWork() }):
		r.aloneSweeps++
		if r.aloneSweeps >= StallSweeps {
			// It counts as a failure, and is dialed again at once, even if it never carried anything.
			r.NoteReceived()
			return Dead
		}
	case r.silentSweeps >= StallSweeps && !r.IsStalled():
		// This too counts as a failure, once the peer has been heard on any rail. One in Init leaves them all silent.
		if s.has((*Rail).EverReceived) {
			r.NoteReceived()
		}
		r.step(stall)
		r.askForEcho() // a peer that wakes then answers before it takes the replacement
		return Stalling
	}
	return Silent
}

func (s *Set[L]) sweepLateness(r *Rail, owing bool, posted uint64) {
	if r.progressed && r.pardons > 0 {
		r.goodFor++
		if r.goodFor >= forgetSweeps {
			r.pardons, r.goodFor = r.pardons-1, 0
		}
	}
	wasLate := r.isLate()
	r.progressed = false
	r.owingSweeps++
	if !owing {
		r.owingSweeps = 0
	}
	if r.owingSweeps <= 1 {
		r.owedTo = posted
	}
	if !r.isLate() {
		return
	}
	for _, l := range s.All {
		if other := l.rail(); other != r {
			other.askForEcho()
			if !wasLate {
				other.echoes = 0
			}
		}
	}
}

// StreamAcked notes that an acknowledgement on l has raised the count of acknowledged frames to acked. That is
// progress of the primary, except for a first echo which stops short: those frames may be from before a cut.
func (s *Set[L]) StreamAcked(l L, acked uint64, echo bool) {
	if primary := s.Primary.rail(); !echo || l.rail().echoes > 0 || acked >= primary.owedTo {
		primary.NoteProgress()
	}
}

// Echoed takes an echo on l, after NoteAck. It may make another due, or else shun the late rails, and queue their
// chunks for the others. inFlight says that the primary has frames that are not acknowledged. If the primary is among
// the shunned, the stream should move to l.
func (s *Set[L]) Echoed(l L, inFlight bool) (shunned []L) {
	r := l.rail()
	if r.echo != echoSent {
		return nil
	}
	r.echo = noEcho
	r.echoes++
	for _, other := range s.All {
		switch late := other.rail(); {
		case !late.isLate():
		case r.echoes < echoesToShun:
			r.askForEcho()
		default:
			late.shunned, late.swallowed = true, inFlight && other == s.Primary
			late.askForEcho()
			s.requeue(late)
			shunned = append(shunned, other)
		}
	}
	return shunned
}

// requeue has a rail's unacknowledged chunks sent again. They stay on its account, as empty ranges.
func (s *Set[L]) requeue(r *Rail) {
	for range r.unacked.Len() {
		chunk := r.unacked.Pop()
		s.Pending.Push(chunk.Range)
		chunk.Start = chunk.End
		r.unacked.Push(chunk)
	}
}
