package pml_test

import (
	"bytes"
	"context"
	"errors"
	"testing"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/pml"
)

const pushedSize = 256 << 10

// pushPair is two members that are linked by one TCP rail.
type pushPair struct {
	*testing.T
	members  []*member
	contexts []*pml.Context
}

func newPushPair(t *testing.T) pushPair {
	members := setup{Members: 2, Rails: twoRails[:1]}.start(t)
	p := pushPair{t, members, open(members, 1)}
	p.sync()
	return p
}

func (p pushPair) send(data []byte, op p2p.Op) (r pml.Request) {
	op.Rank = 1
	p.members[0].locked(func() { r = p.contexts[0].Isend(datatype.Bytes(data), &op) })
	return r
}

func (p pushPair) receive(into []byte, tag int) error {
	var r pml.Request
	p.members[1].locked(func() { r = p.contexts[1].Irecv(datatype.Bytes(into), &p2p.Op{Tag: tag}) })
	_, err := wait(r)
	return err
}

// sync returns once the receiver has had all earlier frames.
func (p pushPair) sync() {
	const tag = 99
	r := p.send(nil, p2p.Op{Tag: tag, Synchronous: true})
	check(p, p.receive(nil, tag))
	_, err := wait(r)
	check(p, err)
}

func (p pushPair) expect(want []byte) {
	p.Helper()
	got := make([]byte, len(want))
	if check(p, p.receive(got, 0)); !bytes.Equal(got, want) {
		p.Fatal("the wrong data arrived")
	}
}

func (p pushPair) chunkBytes() int {
	return p.members[0].metric("message_bytes_total", "direction", "sent", "protocol", "copy")
}

func TestAPushedMessageCrossesOnceAndStillWaitsForItsReceive(t *testing.T) {
	p := newPushPair(t)
	r := p.send(noise[:pushedSize], p2p.Op{})
	eventually(t, "the chunks to leave", func() bool { return p.chunkBytes() == pushedSize })
	p.sync()
	p.members[0].locked(func() {
		if _, final, _ := r.Test(); final {
			t.Error("the send has finished without a receive")
		}
	})
	p.expect(noise[:pushedSize])
	if awaitQuiet(t, p.members); p.chunkBytes() != pushedSize {
		t.Errorf("%d bytes were sent for %d", p.chunkBytes(), pushedSize)
	}
}

func TestNoMoreIsPushedThanTheWindow(t *testing.T) {
	const messages = 40
	p := newPushPair(t)
	for i := range messages {
		p.send(noise[i:][:pushedSize], p2p.Op{})
	}
	var window int
	p.members[0].locked(func() { window = p.members[0].Control().Credit(1).Window })
	eventually(t, "the chunks to leave", func() bool { return p.chunkBytes() >= window })
	if p.sync(); p.chunkBytes() != window {
		t.Errorf("%d bytes were pushed, and the window is %d", p.chunkBytes(), window)
	}
	for i := range messages {
		p.expect(noise[i:][:pushedSize])
	}
	awaitQuiet(t, p.members)
}

func TestAPushedMessageIsTruncatedAsAnyOther(t *testing.T) {
	p := newPushPair(t)
	p.send(noise[:pushedSize], p2p.Op{})
	got := make([]byte, pushedSize/3)
	if err := p.receive(got, 0); !errors.Is(err, fault.ErrTruncated) || !bytes.Equal(got, noise[:len(got)]) {
		t.Errorf("the error is %v, or the data is wrong", err)
	}
	awaitQuiet(t, p.members)
}

func TestAPushedMessageCanBeCanceledUntilItMatches(t *testing.T) {
	p := newPushPair(t)
	r := p.send(noise[:pushedSize], p2p.Op{})
	p.sync()
	p.members[0].locked(r.Cancel)
	if _, err := wait(r); !errors.Is(err, fault.ErrCanceled) {
		t.Fatalf("the result is %v", err)
	}
	p.send(noise[1:][:pushedSize], p2p.Op{})
	p.expect(noise[1:][:pushedSize])
	awaitQuiet(t, p.members)
}

// The receiver reads the cancellation only after the sender has had to report success.
func TestASendThatAFrozenReceiverLeavesUndecidedIsTrueToItsResult(t *testing.T) {
	for _, synchronous := range []bool{false, true} {
		p := newPushPair(t)
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		var err error
		data := bytes.Clone(noise[:pushedSize])
		p.members[1].locked(func() {
			r := p.send(data, p2p.Op{Synchronous: synchronous})
			p.members[0].locked(func() { _, err = r.Finish(ended) })
		})
		if clear(data); (err != nil) != synchronous {
			t.Fatalf("the result of a send (synchronous: %v) is %v", synchronous, err)
		}
		p.sync()
		p.send(noise[1:][:pushedSize], p2p.Op{})
		if err == nil {
			p.expect(noise[:pushedSize])
		}
		p.expect(noise[1:][:pushedSize])
		awaitQuiet(t, p.members)
	}
}

// The receiver reads each cancellation too late, and so frees the window, but never takes a message.
func TestCopiesOfPushedMessagesAreBounded(t *testing.T) {
	const size, mostKept = 1 << 20, 40
	p := newPushPair(t)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	kept := 0
	for err := error(nil); err == nil; p.sync() {
		p.members[1].locked(func() {
			r := p.send(noise[:size], p2p.Op{})
			p.members[0].locked(func() { _, err = r.Finish(ended) })
		})
		if err == nil {
			kept++
		}
		if kept > mostKept {
			t.Fatalf("the sender holds %d MiB for sends that have ended", kept)
		}
	}
	for range kept {
		p.expect(noise[:size])
	}
	awaitQuiet(t, p.members)
}
