package integration

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/muster-ft/muster/ft"
)

func TestActiveMessagesWaitForTheirHandlerAndKeepEachSendersOrder(t *testing.T) {
	const messages = 40
	sizes := []int{0, 1, 700, bulkInts / 4}
	play(t, cast(3), func(p *player) {
		c, next, done := p.dup(), map[int]int{}, make(chan struct{})
		handler := func(id int) func(int, []byte, []byte) {
			return func(src int, header, data []byte) {
				i := next[src]
				want := bytes.Repeat([]byte{byte(i)}, sizes[i%len(sizes)])
				if i%2 != id || string(header) != strings.Repeat("h", i%3) || !bytes.Equal(data, want) {
					p.Errorf("message %d from rank %d: id %d, header %q, %d bytes", i, src, id, header, len(data))
				}
				if next[src]++; next[0]+next[1]+next[2] == 3*messages {
					close(done)
				}
			}
		}
		sent := p.aside(func() (err error) {
			for i := 0; i < messages && err == nil; i++ {
				n := sizes[i%len(sizes)]
				data := ft.Strided(bytes.Repeat([]byte{byte(i), 0xff}, n), n, 1, 2)
				err = c.SendActive(p.Ctx, 0, i%2, bytes.Repeat([]byte("h"), i%3), data)
			}
			return err
		})
		if p.me == 0 {
			p.Eventually("messages to wait", func() bool { return p.Metric("muster_queue_length", "queue", "unexpected") >= 9 })
			p.Want(errorOf(c.Probe(p.briefly(), ft.AnySource, ft.AnyTag)), context.DeadlineExceeded)
			p.say("probed")
			p.Must(c.Handle(1, handler(1)))
			p.Must(c.Handle(0, handler(0)))
			p.Want(c.Handle(0, handler(0)), ft.ErrInvalid)
			p.await(done)
		}
		p.Must(sent())
		p.hear("probed") // a wildcard fails once all the others have closed
	})
}

func TestAHandlerMayBlockAndCallTheLibrary(t *testing.T) {
	play(t, cast(2), func(p *player) {
		p.Must(p.w.Handle(3, func(src int, header, _ []byte) {
			// The message that this waits for needs progress while the handler runs.
			text, _, err := ft.RecvValue[string](p.Ctx, p.w, src, 0)
			if err := errors.Join(err, ft.SendValue(p.Ctx, p.w, string(header)+text, src, 1)); err != nil {
				p.Error(err)
			}
		}))
		other := 1 - p.me
		p.Must(p.w.SendActive(p.Ctx, other, 3, []byte("ask "), ft.Buffer{}))
		p.works(p.w, 0, 1)
		p.Must(ft.SendValue(p.Ctx, p.w, "again", other, 0))
		reply, _, err := ft.RecvValue[string](p.Ctx, p.w, other, 1)
		p.Must(err)
		p.equal("the reply", reply, "ask again")
		p.meet("answered")
	})
}

func TestValuesOfAnySizeReachConcurrentReceivers(t *testing.T) {
	type parcel struct {
		Number int
		Words  map[string][]int
	}
	const senders, each = 2, 12
	build := func(number int) parcel {
		return parcel{number, map[string][]int{"ramp": ramp(number, 1+number%3*20000)}}
	}
	play(t, cast(1+senders), func(p *player) {
		numbers := make([]int, senders*each)
		var receivers sync.WaitGroup
		for i := range numbers {
			receivers.Go(func() {
				got, status, err := ft.RecvValue[parcel](p.Ctx, p.w, ft.AnySource, ft.AnyTag)
				if err != nil || !reflect.DeepEqual(got, build(status.Tag)) {
					p.Errorf("parcel %d with tag %d: %v", got.Number, status.Tag, err)
				}
				numbers[i] = got.Number
			})
		}
		receivers.Wait()
		p.sameInts("the parcels", slices.Sorted(slices.Values(numbers)), ramp(0, senders*each))
	}, func(p *player) {
		for _, number := range ramp((p.me-1)*each, each) {
			p.Must(ft.SendValue(p.Ctx, p.w, build(number), 0, number))
		}
	})
}

// Both handlers answer at once, with more than goes eagerly, so neither could wait for the other.
func TestHandlersThatAnswerEachOtherDoNotDeadlock(t *testing.T) {
	const request, answer = 0, 1
	play(t, cast(2), func(p *player) {
		for _, load := range []struct{ requests, bytes int }{{10, 1 << 20}, {1000, 10000}} {
			c, answers, done := p.dup(), 0, make(chan struct{})
			p.Must(c.Handle(answer, func(_ int, _, data []byte) {
				if answers++; len(data) == load.bytes && answers == load.requests {
					close(done)
				}
			}))
			for range load.requests {
				p.Must(c.SendActive(p.Ctx, 1-p.me, request, nil, ft.Buffer{}))
			}
			p.meet(fmt.Sprint("asked", load.bytes))
			reply := ft.Slice(make([]byte, load.bytes))
			p.Must(c.Handle(request, func(src int, _, _ []byte) {
				if err := c.SendActive(p.Ctx, src, answer, nil, reply); err != nil {
					p.Error(err)
				}
			}))
			p.await(done)
		}
		p.meet("answered")
	})
}
