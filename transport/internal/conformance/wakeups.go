package conformance

import "github.com/muster-ft/muster/transport"

// These check that a link wakes its caller when there is something to do, and only then.

// Whoever was refused waits for Ready, even if another call on the link was the first to find room.
func readyFollowsARefusal(meanwhile func(*pair)) func(*pair) {
	return func(p *pair) {
		sent := p.fill()
		p.a.ready = false
		meanwhile(p)
		p.until("Ready", func() bool { return p.a.ready })
		p.until("the frames", func() bool { return len(p.b.frames) >= sent })
	}
}

func flushMeanwhile(p *pair) { p.until("a flush", p.a.Flush, p.b.spin) }

func sendMeanwhile(p *pair) {
	f := largest()
	p.until("a send", func() bool { return p.a.Send(f.head, f.payload) }, p.b.spin)
}

func anIdleLinkIsQuiet(p *pair) {
	sent := p.fill()
	p.until("the frames", func() bool { return len(p.b.frames) == sent })
	p.until("silence", func() bool { return !p.a.dispatch() && !p.b.dispatch() && !p.a.poll() && !p.b.poll() })
	if p.a.broken != nil || p.b.broken != nil {
		p.Fatalf("the link broke: %v, %v", p.a.broken, p.b.broken)
	}
}

// sleep uses up the wake-ups that an end has had so far, so that they cannot pass for a later one.
func (p *pair) sleep(e *end) {
	p.until("silence", func() bool { return !e.dispatch() && !e.poll() }, e.spin)
	e.park()
	e.ready = false
}

func arrivalWakesASleeper(p *pair) {
	p.sleep(p.b)
	p.send(smallest())
	p.until("Ready for a frame", func() bool { return p.b.ready }, p.a.spin, p.b.listen)
	p.until("the frame", func() bool { return len(p.b.frames) == 1 }, p.b.doze)

	p.until("a flush", p.a.Flush)
	p.sleep(p.b)
	p.a.close(0)
	p.until("Ready for the break", func() bool { return p.b.broken != nil }, p.b.doze)
}

// Neither end polls or flushes unless it is asked to.
func aSleeperGetsAWholeBacklog(p *pair) {
	p.sleep(p.a)
	p.sleep(p.b)
	sent := p.fill()
	p.a.flushed = p.a.Flush()
	p.a.park()
	p.until("a backlog, with one Poll for each Ready", func() bool { return p.a.flushed && len(p.b.frames) == sent }, p.a.doze, p.b.doze)
}

func roomWakesAParkedSender(p *pair) {
	p.fill()
	p.a.Link.(transport.Parker).Park()
	p.until("Ready", func() bool { return p.a.ready }, p.b.spin, p.a.listen)
}

func anUnparkedLinkWakesNobody(p *pair) {
	parker := p.b.Link.(transport.Parker)
	parker.Park()
	parker.Unpark()
	arrive := func() {
		p.send(smallest())
		p.until("a flush", p.a.Flush)
	}
	// A device cannot take back the request for one wake-up.
	if p.abilities()&Lends != 0 {
		arrive()
		p.until("the frame", func() bool { return len(p.b.frames) == 1 }, p.b.spin)
		p.until("silence", func() bool { return !p.b.dispatch() }, p.b.spin)
	}
	arrive()
	if p.b.dispatch() {
		p.Fatalf("a descriptor of an unparked link became ready")
	}
}
