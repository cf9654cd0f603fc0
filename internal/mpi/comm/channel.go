package comm

import (
	"cmp"
	"context"
	"strconv"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/pml"
)

// A Channel is one end of MPI's partitioned communication. Ends that have the same ranks and tag match once, in the order
// of their opening, and no other receive sees their messages. For that the sender numbers the channel, tells the receiver
// in a letter, and uses the number as a tag in the Active space, where a C program has nothing else.
type Channel struct {
	c        *Comm
	end      channelEnd
	letters  correspondence
	number   int // or unnumbered, until the receiver has had the letter
	buffer   datatype.Buffer
	transfer *outcome // the latest
	held     bool     // it is a send that waits for Release
}

const unnumbered = -1

type channelEnd struct {
	peer, tag int
	sends     bool
}

// channels is what a communicator keeps of them.
type channels struct {
	ends         map[channelEnd]int // how many have been opened
	nextOutgoing int
}

// OpenChannel does not wait for the peer, which is a rank or p2p.ProcNull.
func (c *Comm) OpenChannel(b datatype.Buffer, peer, tag int, sends bool) *Channel {
	ch := &Channel{c: c, end: channelEnd{peer, tag, sends}, buffer: b}
	if peer == p2p.ProcNull {
		return ch
	}
	if c.ends == nil {
		c.ends = map[channelEnd]int{}
	}
	c.ends[ch.end]++
	ch.letters, ch.number = c.table.correspond(c, byChannel, strconv.Itoa(tag), []int{c.ends[ch.end]}), unnumbered
	if sends {
		ch.number, c.nextOutgoing = c.nextOutgoing, (c.nextOutgoing+1)&p2p.MaxTag
		if !c.Failed(peer) {
			ch.letters.send(c.Member(peer), wire.AppendUint(nil, uint64(ch.number)))
		}
	}
	return ch
}

// Start begins a transfer of the whole buffer, once the last is over. A sender's waits for Release.
func (ch *Channel) Start() pml.Request {
	ch.transfer = &outcome{c: ch.c}
	request := ch.transfer.Request("Start")
	switch e := ch.c.Engine(); {
	case ch.end.sends:
		ch.held = true
		go ch.watch(ch.transfer)
	case ch.number != unnumbered || ch.c.mail.has(ch.origin()):
		ch.receive()
	default:
		go func() {
			e.Lock()
			defer e.Unlock()
			ch.receive()
		}()
	}
	return request
}

// watch ends a send that can no longer succeed, since a program that has met the failure may never release it.
func (ch *Channel) watch(transfer *outcome) {
	e := ch.c.Engine()
	e.Lock()
	defer e.Unlock()
	hopeless := func() error { return cmp.Or(ch.c.Gate(p2p.Active), ch.checkPeer()) }
	_ = e.Doze(context.Background(), func() bool { return transfer.done || hopeless() != nil }, &transfer.signal, ch.c.Changed()) // no deadline
	if !transfer.done && ch.held {
		ch.held = false
		transfer.end(hopeless())
	}
}

func (ch *Channel) checkPeer() error {
	if ch.end.peer != p2p.ProcNull && ch.c.Failed(ch.end.peer) {
		return fault.ProcFailed(ch.c.Failures()...)
	}
	return nil
}

func (ch *Channel) origin() address { return address{ch.c.Member(ch.end.peer), ch.letters.subject} }

func (ch *Channel) op() *p2p.Op {
	return &p2p.Op{Name: "Start", Rank: ch.end.peer, Tag: ch.number, Space: p2p.Active, Listener: ch}
}

func (ch *Channel) receive() {
	if err := ch.awaitNumber(); err != nil {
		ch.transfer.end(err)
		return
	}
	ch.c.Irecv(ch.buffer, ch.op())
}

func (ch *Channel) awaitNumber() error {
	if ch.number != unnumbered {
		return nil
	}
	letter, err := ch.letters.receive(context.Background(), ch.origin().from, ch.checkPeer)
	r := wire.NewReader(letter)
	number := r.Below(p2p.MaxTag + 1)
	if err = cmp.Or(err, r.Err()); err == nil {
		ch.number = number
	}
	return err
}

// Release sends the buffer, all of which is now ready, unless the transfer has failed already.
func (ch *Channel) Release() {
	if ch.held {
		ch.held = false
		ch.c.Isend(ch.buffer, ch.op())
	}
}

// Completed implements p2p.Listener.
func (ch *Channel) Completed(op p2p.Op, status p2p.Status, _ uint32, err error) {
	if err == nil && op.Rank != p2p.ProcNull && status.Bytes != ch.buffer.Size() {
		err = fault.Invalid("the partitions that were sent have %d bytes in all, not %d", status.Bytes, ch.buffer.Size())
	}
	ch.transfer.end(err)
}

// Result reports whether the latest transfer is over, and how it has ended.
func (ch *Channel) Result() (over bool, err error) { return ch.transfer.done, ch.transfer.err }

// Close follows the end of the last transfer.
func (ch *Channel) Close() {
	if ch.number == unnumbered {
		ch.letters.forgo(ch.origin().from, 1)
	}
}
