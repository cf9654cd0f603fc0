package railset

const (
	// restSweeps is how long a peer must have been unused to be evicted.
	restSweeps = 2
	// answerSweeps is how long a peer that was asked counts as about to close. It never says no, and may be frozen.
	answerSweeps = 25
	// retrySweeps is how long after a peer was kept a new link makes it worth another try.
	retrySweeps = 50
	// staleSweeps is how long a peer that cannot be evicted must have been unused to lose its further links.
	staleSweeps = 50
)

type phase uint8

const (
	used       phase = iota // frames have passed since it was last considered
	vetting                 // this end has chosen it, and is finding out whether anybody waits for it
	asked                   // this end has asked it to close
	requested               // it has asked this end to close
	consenting              // so this end is finding out whether anybody waits for it
	kept                    // one of the ends needs the links
)

// Usage says when the links to a peer were last used, and how far their eviction has got. Any frame in either
// stream calls that off. Times are counts of sweeps.
type Usage struct {
	phase         phase
	frames        uint64
	usedAt, since int
	awaited       bool
}

// Note takes the sum of the frames that have been posted and received.
func (u *Usage) Note(frames uint64, now int) {
	if frames != u.frames {
		u.frames, u.usedAt, u.phase = frames, now, used
	}
}

// Renew notes a first link, which counts as a use.
func (u *Usage) Renew(now int) { u.usedAt, u.phase = now, used }

// NoteAwaited notes that somebody needs a link, to hear of the peer's departure.
func (u *Usage) NoteAwaited() { u.awaited = true }

// UsedAt returns when frames last passed.
func (u *Usage) UsedAt() int { return u.usedAt }

// IsLeaving reports an eviction that is under way, and needs a Step at each sweep.
func (u *Usage) IsLeaving() bool { return u.phase != used && u.phase != kept }

// IsFresh reports a peer that was used too lately to be chosen.
func (u *Usage) IsFresh(now int) bool { return u.phase == used && now < u.usedAt+restSweeps }

// IsStale reports a peer that has been unused for so long that one link will do.
func (u *Usage) IsStale(now int) bool { return now >= u.usedAt+staleSweeps }

// IsKept reports that one of the ends needed the links when they were last considered.
func (u *Usage) IsKept() bool { return u.phase == kept }

// Reconsider makes a peer that was kept worth another try.
func (u *Usage) Reconsider() {
	if u.IsKept() {
		u.phase = used
	}
}

// MayChoose reports a peer that is worth a try. One that was kept is so only after Reconsider or a new link, the latest
// of which came at linkedAt.
func (u *Usage) MayChoose(now, linkedAt int) bool {
	return u.phase == used && !u.IsFresh(now) || u.phase == kept && linkedAt >= u.since+retrySweeps
}

// Choose begins an eviction. The caller then does as for Vet.
func (u *Usage) Choose() { u.phase, u.awaited = vetting, false }

// Request takes the peer's request to close.
func (u *Usage) Request() { u.phase = requested }

// Action is what an eviction needs next.
type Action uint8

// The actions.
const (
	Nothing Action = iota
	Vet            // have all who wait look at their peers again, which calls NoteAwaited
	Ask            // ask the peer to close the links
	Close          // close them
)

// Step takes an eviction that IsLeaving one sweep further. idle says that nothing is under way with the peer.
func (u *Usage) Step(now int, idle bool) Action {
	switch {
	case u.phase == requested:
		u.phase, u.awaited = consenting, false
		return Vet
	case u.phase == asked && now < u.since+answerSweeps:
		return Nothing
	case u.phase == asked || u.awaited || !idle:
		u.phase, u.since = kept, now
		return Nothing
	case u.phase == vetting:
		u.phase, u.since = asked, now
		return Ask
	}
	u.phase = used
	return Close
}
