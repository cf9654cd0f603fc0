package stream

import (
	"encoding/binary"
	"testing"

	"pgregory.net/rapid"
)

// cable is a link in one direction. A frame's head is its number, or else it is a resume.
type cable struct {
	frames   []frame
	reader   Reader
	lossless bool
}

type frame struct {
	resume bool
	number uint64
	size   int
}

func (w *cable) send(head, payload []byte) bool {
	if len(w.frames) >= 4 {
		return false
	}
	w.frames = append(w.frames, frame{number: binary.LittleEndian.Uint64(head), size: len(payload)})
	return true
}

// pair is a sender and a receiver, with all the links that there have been. The sender uses the last.
type pair struct {
	t         *rapid.T
	from, to  Stream
	cables    []*cable
	delivered uint64
	kept      []int // the sizes of the messages that the receiver holds
	inFlight  int   // credit
	acks      []uint64
}

const window = 1 << 20

var zeros [32 << 10]byte

func (p *pair) link() *cable { return p.cables[len(p.cables)-1] }

func (p *pair) post(size int) {
	if !p.from.Credit.Covers(size) {
		return
	}
	p.from.Credit.Spend(size)
	p.inFlight += size + Overhead
	head := binary.LittleEndian.AppendUint64(nil, p.from.Posted())
	if p.from.State() == Express && p.link().send(head, zeros[:size]) {
		p.from.Bypass()
	} else {
		p.from.Push(head, zeros[:size])
	}
}

func (p *pair) pump() {
	w := p.link()
	if p.from.NeedsResume() {
		w.frames = append(w.frames, frame{resume: true, number: p.from.Sent()})
		p.from.Resumed()
	}
	p.from.Drain(w.send)
	if w.lossless {
		p.from.AcknowledgeSent(true)
	}
}

func (p *pair) read(w *cable) {
	if len(w.frames) == 0 {
		return
	}
	f := w.frames[0]
	w.frames = w.frames[1:]
	if f.resume {
		if err := p.to.Resume(&w.reader, f.number); err != nil {
			p.t.Fatal(err)
		}
		return
	}
	expected := p.to.Expects(&w.reader)
	fresh := p.to.Arrive(&w.reader)
	if fresh != expected || fresh != (f.number == p.delivered) || f.number > p.delivered {
		p.t.Fatalf("frame %d, when %d is next: new %v, expected %v", f.number, p.delivered, fresh, expected)
	}
	if fresh {
		p.delivered++
		p.inFlight -= f.size + Overhead
		p.to.Credit.Hold(f.size)
		p.kept = append(p.kept, f.size)
	}
	p.acks = append(p.acks, p.to.Received())
}

func (p *pair) consume() {
	for _, size := range p.kept {
		p.to.Credit.Release(size)
		if p.to.Credit.Consume(size) {
			p.from.Credit.Grant(p.to.Credit.Repay())
		}
	}
	p.kept = nil
}

func (p *pair) check() {
	available, _, _ := p.from.Credit.Balance()
	_, held, owed := p.to.Credit.Balance()
	if available+held+owed+p.inFlight != window {
		p.t.Fatalf("%d available, %d held, %d owed and %d in flight", available, held, owed, p.inFlight)
	}
	for _, s := range []*Stream{&p.from, &p.to} {
		if err := s.Check(); err != nil {
			p.t.Fatal(err)
		}
	}
}

// Old links go on delivering, and acknowledgements come late and in any order.
func TestFramesArriveOnceAndInOrderAcrossLinks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		first := rapid.SampledFrom([]uint64{0, 1<<32 - 3}).Draw(t, "first")
		p := &pair{t: t, from: New(first, window, new(Spares)), to: New(first, window, new(Spares)), delivered: first, cables: []*cable{{}}}
		p.from.Attach()
		for range 200 {
			switch action, n := rapid.IntRange(0, 9).Draw(t, "action"), rapid.IntRange(0, len(zeros)).Draw(t, "n"); {
			case action < 3:
				p.post(n)
			case action < 5:
				p.pump()
			case action == 5:
				p.read(p.link())
			case action == 6:
				p.read(p.cables[n%len(p.cables)])
			case action == 7 && len(p.acks) > 0:
				p.from.Acknowledge(p.acks[n%len(p.acks)])
			case action == 8:
				p.consume()
			case action == 9 && !p.link().lossless:
				if n%2 == 0 {
					p.link().frames = nil
					p.from.Lose()
				}
				p.cables = append(p.cables, &cable{lossless: n%7 == 6})
				p.from.Attach()
			}
			p.check()
		}
		for range 1000 {
			p.pump()
			p.read(p.link())
			p.from.Acknowledge(p.to.Received())
		}
		p.check()
		if p.delivered != p.from.Posted() || p.from.Outstanding() || (p.from.State() == Express) != p.link().lossless {
			t.Fatalf("%d of %d frames arrived, and the state is %d", p.delivered, p.from.Posted(), p.from.State())
		}
	})
}

func TestOnlyTheResumeAfterALossIsAFailover(t *testing.T) {
	s := New(0, window, new(Spares))
	for i, step := range []struct {
		do   func()
		want State
	}{
		{s.Attach, Resuming}, {s.Resumed, Open}, {s.Attach, Resuming}, {s.Lose, Lost}, {s.Attach, FailingOver},
		{s.Attach, FailingOver}, {s.Resumed, Open}, {s.Attach, Resuming}, {s.Close, Closed}, {s.Attach, Closed},
	} {
		step.do()
		if s.State() != step.want {
			t.Fatalf("step %d leads to state %d, not %d", i, s.State(), step.want)
		}
	}
	s.Push([]byte{1}, nil)
	if s.Outstanding() {
		t.Error("a closed stream keeps a frame")
	}
}

func TestAPeerThatBreaksTheRulesIsRefused(t *testing.T) {
	s := New(5, window, new(Spares))
	var r, next Reader
	if r.IsResumed() || s.Expects(&r) {
		t.Error("a frame before the resume would be accepted")
	}
	if s.Resume(&r, 6) == nil || s.Resume(&r, 5) != nil {
		t.Error("a resume must leave no gap")
	}
	s.Arrive(&r)
	s.Reject()
	if s.Resume(&next, 5) != nil || !s.Expects(&next) {
		t.Error("a rejected frame is not expected again")
	}
	s.Credit.Grant(1 << 62)
	s.Acknowledge(1 << 62)
	if err := s.Check(); err != nil || s.Acked() != 5 {
		t.Errorf("acknowledged up to %d: %v", s.Acked(), err)
	}
}

func TestAnAcknowledgementIsDueOnlyIfOwed(t *testing.T) {
	var r Reader
	if r.RequestAck() {
		t.Error("one is due for nothing")
	}
	if first, many := r.Owe(1); !first || many {
		t.Errorf("one byte: first %v, many %v", first, many)
	}
	if first, many := r.Owe(AckAfterBytes); first || !many || !r.RequestAck() || !r.AckDue() {
		t.Errorf("many bytes: first %v, many %v, due %v", first, many, r.AckDue())
	}
	r.AckSent()
	if r.AckDue() || r.RequestAck() {
		t.Error("one is still due")
	}
}
