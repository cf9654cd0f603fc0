package comm

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/mpi/service"
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/pml"
)

// Members that are making a communicator, and are not all the ranks of another, write each other letters. These need
// no credit, because a call sends only a few before it must have an answer.

// noContext is that of the letters that belong to no communicator.
const noContext = 0

// mailbox keeps the letters that have come, in order for each address. It has no entry with nothing to say.
type mailbox map[address]*pigeonhole

type address struct {
	from    int
	subject uint64
}

type pigeonhole struct {
	letters  [][]byte
	unwanted int // of those that have yet to come
}

// change applies an edit to a pigeonhole, and then drops the letters that are not wanted.
func (m *mailbox) change(at address, edit func(*pigeonhole)) {
	h := (*m)[at]
	if h == nil {
		h = new(pigeonhole)
	}
	edit(h)
	n := min(h.unwanted, len(h.letters))
	h.letters, h.unwanted = h.letters[n:], h.unwanted-n
	switch {
	case len(h.letters) == 0 && h.unwanted == 0:
		delete(*m, at)
	case *m == nil:
		*m = mailbox{at: h}
	default:
		(*m)[at] = h
	}
}

func (m mailbox) has(at address) bool { return m[at] != nil && len(m[at].letters) > 0 }

// take removes the first letter, which has come.
func (m *mailbox) take(at address) (letter []byte) {
	m.change(at, func(h *pigeonhole) { letter, h.letters = h.letters[0], h.letters[1:] })
	return letter
}

// deliver takes the body of a service.Letter.
func (t *Table) deliver(to *mailbox, from int, body []byte) error {
	r := wire.NewReader(body)
	at, letter := address{from, r.Uint()}, append([]byte{}, r.Rest()...)
	if r.Err() == nil {
		t.put(to, at, letter)
	}
	return r.Err()
}

func (t *Table) put(to *mailbox, at address, letter []byte) {
	to.change(at, func(h *pigeonhole) { h.letters = append(h.letters, letter) })
	t.engine.Fire(&t.news)
}

// correspondence is the letters on one subject. If they belong to a communicator, its revoke ends the wait for them.
type correspondence struct {
	table *Table
	via   *Comm // or nil
	// group, if set without via, is the sender's own. Its verdicts go with each letter.
	group   *Comm
	subject uint64
}

func (t *Table) correspond(via *Comm, by origin, tag string, members []int) correspondence {
	sum := sha256.Sum256(wire.AppendInts(wire.AppendText([]byte{byte(by)}, tag), members))
	return correspondence{table: t, via: via, subject: binary.LittleEndian.Uint64(sum[:])}
}

func (p correspondence) mailbox() *mailbox {
	if p.via != nil {
		return &p.via.mail
	}
	return &p.table.mail
}

func (p correspondence) gate() error {
	if p.via != nil {
		return p.via.Gate(p2p.User)
	}
	return p.table.engine.Err()
}

func (p correspondence) header() []byte {
	switch {
	case p.via != nil:
		return p.via.header()
	case p.group != nil:
		return service.AppendNotice(p.table.scratch[:0], noContext, p.group.Members(), p.group.Failures(), nil)
	}
	return service.AppendNotice(p.table.scratch[:0], noContext, nil, nil, nil)
}

func (p correspondence) send(to int, letter []byte) {
	if to == p.table.member {
		p.table.put(p.mailbox(), address{to, p.subject}, letter)
		return
	}
	p.table.control.SendControl(to, service.Letter, append(wire.AppendUint(p.header(), p.subject), letter...))
}

// receive waits for a member's next letter, unless hopeless returns an error. That must do so once the member has
// failed, and can change only with a verdict or one of the signals.
func (p correspondence) receive(ctx context.Context, from int, hopeless func() error, signals ...*pml.Signal) ([]byte, error) {
	t, at := p.table, address{from, p.subject}
	if signals = append(signals, &t.news); p.via != nil {
		signals = append(signals, p.via.Changed())
	}
	decided := func() bool { return p.mailbox().has(at) || p.gate() != nil || hopeless() != nil || p.hasDeparted(from) }
	if err := cmp.Or(t.engine.Await(ctx, decided, signals...), p.gate()); err != nil {
		return nil, err
	}
	if !p.mailbox().has(at) {
		if hopeless() == nil {
			t.control.Convict(fault.Verdict{Member: from, Cause: fault.Left}, fault.Witnessed)
		}
		return nil, cmp.Or(p.gate(), hopeless())
	}
	return p.mailbox().take(at), nil
}

// hasDeparted reports that a member is in Close. Otherwise it sees to it that this one would hear.
func (p correspondence) hasDeparted(member int) bool {
	if p.via != nil {
		rank, _ := p.via.RankOf(member)
		return p.via.HasDeparted(rank)
	}
	p.table.control.ConnectLazy(member)
	return p.table.departed[member] != nil
}

// forgo drops a member's next n letters, whenever they come.
func (p correspondence) forgo(from, n int) {
	if at := (address{from, p.subject}); p.table.control.Failed(from) {
		delete(*p.mailbox(), at)
	} else {
		p.mailbox().change(at, func(h *pigeonhole) { h.unwanted += n })
	}
}
