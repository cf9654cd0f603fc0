package rules

import "time"

// mostAnswers is how many probes in a row a subject may answer, with no beat between, before its beats are given up.
const mostAnswers = 3

// judgesLead lets judges behind a slow etcd go before the observers, each of which sees only part of a machine.
const judgesLead = time.Second

// watch is a subject as its observer sees it. The subject's first beat begins it, so a member whose datagrams
// never arrive is never missed.
type watch struct {
	beat     Note // the latest
	fresh    bool // there has been a sign of life since the last tick
	silence  time.Duration
	grace    time.Duration // passes before any silence counts
	reported bool
	probing  bool
	probeAt  time.Duration // on the machine's clock
	answers  int
}

// suspicion is the silence after which a subject is looked into, so that all is ready at its timeout.
func suspicion(timeout time.Duration) time.Duration { return timeout * 2 / 5 }

func (m *Machine) heard(now time.Time, from int, n Note) {
	w := m.watches[from]
	if w == nil {
		w = &watch{}
		m.watches[from] = w
	}
	w.beat, w.answers = n, 0
	m.revive(now, from, w)
	if n.Kind == Offer {
		m.send(from, Note{Kind: Accept})
	}
}

func (m *Machine) revive(now time.Time, member int, w *watch) {
	w.fresh, w.silence = true, 0
	m.retract(now, member)
}

// retract takes back what has been reported of a subject.
func (m *Machine) retract(now time.Time, member int) {
	if w := m.watches[member]; w != nil && w.reported {
		m.report(now, member, w, Alive)
		w.reported = false
	}
}

func (m *Machine) observe(now time.Time, elapsed time.Duration) {
	for _, member := range inOrder(m.watches) {
		w := m.watches[member]
		switch {
		case w.fresh:
			w.fresh = false
		case w.grace <= 0:
			w.silence += elapsed
		}
		w.grace = max(0, w.grace-elapsed)
		threshold := suspicion(w.beat.Timeout)
		switch {
		case w.silence < threshold:
		case m.directory.Excused(member):
			w.silence, w.reported = threshold, false
			m.report(now, member, w, Alive)
		case w.beat.Observers.has(m.self):
			w.reported = true
			m.report(now, member, w, Silent)
			m.probe(member, w)
		}
	}
}

func (m *Machine) report(now time.Time, member int, w *watch, kind Kind) {
	n := w.beat
	n.Kind, n.Member, n.Silence = kind, int32(member), w.silence
	n.Alone = m.clock-m.heardClock >= suspicion(n.Timeout)
	for _, judge := range n.Judges {
		if m.Lives(int(judge)) {
			m.tell(now, int(judge), n)
		}
	}
	// The judges may have failed too. Whoever may hear of a silence must hear of its end.
	if kind == Alive || w.silence >= 2*n.Timeout+judgesLead {
		for _, observer := range n.Observers {
			if m.Lives(int(observer)) && !n.Judges.has(int(observer)) {
				m.tell(now, int(observer), n)
			}
		}
	}
}

func (m *Machine) probe(member int, w *watch) {
	if !w.probing && m.clock >= w.probeAt {
		w.probing = true
		m.orders = append(m.orders, Order{Action: Probe, Member: member, Timeout: 2 * w.beat.Timeout})
	}
}

// Probed takes the result of a Probe order.
func (m *Machine) Probed(now time.Time, member int, answered bool) {
	w := m.watches[member]
	if w == nil {
		return
	}
	w.probing = false
	if !answered {
		w.probeAt = m.clock + w.beat.Timeout
		return
	}
	m.revive(now, member, w)
	w.answers++
	if w.answers >= mostAnswers {
		delete(m.watches, member)
		m.orders = append(m.orders, Order{Action: Warn, Member: member})
	}
}
