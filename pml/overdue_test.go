package pml_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/muster-ft/muster/chaos/btl"
	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/pml"
)

// finishLate is a Finish whose context has ended.
func finishLate(t *testing.T, m *member, r pml.Request) error {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	result := make(chan error, 1)
	go m.locked(func() {
		_, err := r.Finish(ended)
		result <- err
	})
	select {
	case err := <-result:
		return err
	case <-time.After(patience):
		t.Fatal("the call has outlasted its context")
		return nil
	}
}

func TestAReceiveGivesUpInTheMiddleOfAStreamedMessage(t *testing.T) {
	const size, half = 200, 100
	peer, m := facePuppet(t, pml.Config{Size: 2, Owner: &owner{}})
	first, second := make([]byte, size), make([]byte, size)
	var early, late pml.Request
	m.locked(func() {
		c := m.Open(1, []int{0, 1})
		early, late = c.Irecv(datatype.Bytes(first), &p2p.Op{Rank: 1}), c.Irecv(datatype.Bytes(second), &p2p.Op{Rank: 1})
		peer.play(control(wire.Control{Kind: wire.KindResume}, 0))
		peer.play(announce(size, noise[:half]))
	})
	if err := finishLate(t, m, early); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	clear(first)
	m.locked(func() { peer.play(enveloped(wire.KindEager, noise[half:size])) })
	if _, err := wait(late); err != nil || !bytes.Equal(second, noise[:size]) {
		t.Errorf("the next receive did not get the message: %v", err)
	}
	if !bytes.Equal(first, make([]byte, size)) {
		t.Error("the buffer was written after its receive had ended")
	}
}

func TestOnlyTheBufferThatAPeerIsWritingToIsHeldBack(t *testing.T) {
	const size = 200
	peer, m := facePuppet(t, pml.Config{Size: 2, Owner: &owner{}, Protocols: cost.Override{{Protocol: cost.Put, Limit: size}}})
	var c *pml.Context
	var first, second pml.Request
	receive := func() pml.Request { return c.Irecv(datatype.Bytes(make([]byte, size)), &p2p.Op{Rank: 1}) }
	m.locked(func() {
		c = m.Open(1, []int{0, 1})
		first, second, peer.writing = receive(), receive(), 2
		peer.play(control(wire.Control{Kind: wire.KindResume}, 0))
		peer.play(offer(1, 0, size-1, wire.CarriesNothing, 0))
		peer.play(offer(2, 0, size, wire.CarriesNothing, 0))
	})
	if err := finishLate(t, m, first); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	m.locked(func() {
		second.Cancel()
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		if _, err := second.Wait(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a receive ended with %v during a write to its buffer", err)
		}
		// The peer leaves the write, and never says so.
		peer.writing = 0
	})
	if _, err := wait(second); !errors.Is(err, fault.ErrCanceled) {
		t.Fatalf("got %v", err)
	}
	m.locked(func() {
		for _, want := range []int{size - 1, size} {
			message, found, err := c.Probe(t.Context(), 1, 0, false)
			if !found || message.Status().Bytes != want {
				t.Fatalf("the message of %d bytes is not next: %v", want, err)
			}
			message.Claim()
		}
	})
}

// numbered is message n, which starts with its number.
func numbered(n, size int) []byte {
	return append(binary.LittleEndian.AppendUint32(nil, uint32(n)), noise[n:][:size-4]...)
}

// hasty runs batches of requests whose contexts end at random, while its rank stands still now and then.
type hasty struct {
	*member
	c      *pml.Context
	random *rand.Rand
}

const largestNumbered = 1_500_000

// batch returns the results of a few requests.
func (h hasty) batch(begin func() pml.Request) (statuses []p2p.Status, errs []error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Duration(h.random.IntN(4000))*time.Microsecond)
	defer cancel()
	h.Lock()
	defer h.Unlock()
	requests := make([]pml.Request, 1+h.random.IntN(4))
	for i := range requests {
		requests[i] = begin()
	}
	for range h.random.IntN(6) {
		h.Poll()
	}
	if h.random.IntN(5) == 0 {
		time.Sleep(45 * time.Millisecond)
	}
	for _, r := range requests {
		status, err := r.Finish(ctx)
		statuses, errs = append(statuses, status), append(errs, err)
	}
	return statuses, errs
}

// send returns the numbers of the messages that went. An empty one follows them.
func (h hasty) send(batches int) (sent []int, err error) {
	for n := 0; batches > 0; batches-- {
		var messages [][]byte
		_, errs := h.batch(func() pml.Request {
			messages = append(messages, numbered(n+len(messages), []int{8, 20_000, 60_000, 300_000, largestNumbered}[h.random.IntN(5)]))
			op := &p2p.Op{Rank: 1, Tag: h.random.IntN(2), Synchronous: h.random.IntN(2) == 0, Attended: true}
			return h.c.Isend(datatype.Bytes(messages[len(messages)-1]), op)
		})
		for i, err := range errs {
			if clear(messages[i]); err == nil {
				sent = append(sent, n+i)
			} else if !errors.Is(err, context.DeadlineExceeded) {
				return nil, err
			}
		}
		n += len(errs)
	}
	h.locked(func() { err = h.c.Send(context.Background(), datatype.Buffer{}, &p2p.Op{Rank: 1}) })
	return sent, err
}

func (h hasty) receive() (received []int, err error) {
	for deadline := time.Now().Add(2 * patience); time.Now().Before(deadline); {
		var buffers [][]byte
		statuses, errs := h.batch(func() pml.Request {
			buffers = append(buffers, make([]byte, largestNumbered))
			return h.c.Irecv(datatype.Bytes(buffers[len(buffers)-1]), &p2p.Op{Rank: -h.random.IntN(2), Tag: p2p.AnyTag})
		})
		for i, err := range errs {
			n, size := int(binary.LittleEndian.Uint32(buffers[i])), statuses[i].Bytes
			switch {
			case errors.Is(err, context.DeadlineExceeded):
			case err != nil || size == 0:
				return received, err
			case n > len(noise)/2 || !bytes.Equal(buffers[i][:size], numbered(n, size)):
				return nil, fmt.Errorf("the message after %v is damaged", received)
			default:
				received = append(received, n)
			}
		}
	}
	return nil, errors.New("the last message never came")
}

func TestEndsThatBothGiveUpAgreeOnWhatWasSentAndInWhatOrder(t *testing.T) {
	for _, s := range []setup{
		{Protocols: "eager,get"}, {Protocols: "eager,put"}, {Protocols: "eager,split"}, {Protocols: "eager,copy"},
		{Rails: twoRails[:1]}, {Rails: twoRails},
	} {
		t.Run(fmt.Sprint(s.Protocols, s.Rails), func(t *testing.T) {
			t.Parallel()
			seed := rand.Uint64()
			t.Log("seed", seed)
			s.Members = 2
			members := s.start(t)
			ends := make([]hasty, 2)
			for i, c := range open(members, 1) {
				ends[i] = hasty{members[i], c, rand.New(rand.NewPCG(seed, uint64(i)))}
				members[i].faults.Intercept(func(a btl.Access) (int, error) { return min(a.Length, 200_000), nil })
			}
			var sent, received []int
			var sendErr, receiveErr error
			var running sync.WaitGroup
			running.Go(func() { sent, sendErr = ends[0].send(60) })
			running.Go(func() { received, receiveErr = ends[1].receive() })
			running.Wait()
			if check(t, errors.Join(sendErr, receiveErr)); len(sent) == 0 || !slices.Equal(sent, received) {
				t.Fatalf("sent %v\nreceived %v", sent, received)
			}
			for _, m := range members {
				eventually(t, "empty queues", func() bool { return m.metric("queue_length") == 0 })
			}
		})
	}
}
