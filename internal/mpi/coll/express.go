package coll

// A small collective in shared memory spends as long on its requests as on its messages. So a blocking one that is
// alone on its communicator goes without them, for as long as each message leaves or comes at once.

// maxExpress is the longest step that is taken so.
const maxExpress = 4 << 10

// express reports whether it has carried out all the steps. If not, the held receives must be posted before
// advance takes over.
func (r *run) express() bool {
	// A trace needs the request, and closes the shortcut. A collective with no message would not notice.
	if len(r.rounds) == 0 || r.laidOut {
		return false
	}
	for shortcut := r.group.shortcut; r.position < len(r.steps); r.position++ {
		s := &r.steps[r.position]
		if s.at.size() > maxExpress {
			return false
		}
		switch s.action {
		case send:
			if !shortcut.TrySend(r.bytes(s.at), s.peer, r.tag, r.meta) {
				return false
			}
		case receive:
			r.held = append(r.held, s)
		case wait:
			if !r.receiveHeld(s.round) {
				return false
			}
		case combine, move:
			if s.at.size() > 0 {
				r.piece(s, 0)
			}
		default:
			return false
		}
	}
	return r.receiveHeld(r.lastRound())
}

func (r *run) lastRound() int { return len(r.rounds) - 1 }

// receiveHeld receives, in order, until no held receive is of this round or an earlier one.
func (r *run) receiveHeld(round int) bool {
	end := len(r.held)
	for end > r.received && r.held[end-1].round > round {
		end--
	}
	for ; r.received < end; r.received++ {
		if s := r.held[r.received]; !r.group.shortcut.TryReceive(r.bytes(s.at), s.peer, r.tag, r.meta) {
			return false
		}
	}
	return true
}

func (r *run) postHeld() {
	for _, s := range r.held[r.received:] {
		r.post(s)
	}
}
