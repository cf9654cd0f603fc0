//go:build verbs

package ibv

/*
#include <arpa/inet.h>
#include <infiniband/verbs.h>

static uint32_t immediate(struct ibv_wc *wc) { return wc->wc_flags & IBV_WC_WITH_IMM ? ntohl(wc->imm_data) : 0; }

static int take_event(struct ibv_comp_channel *channel) {
	struct ibv_cq *cq;
	void *context;
	if (ibv_get_cq_event(channel, &cq, &context)) return 0;
	ibv_ack_cq_events(cq, 1);
	return 1;
}
*/
import "C"

import (
	"errors"
	"fmt"
	"syscall"
)

// Channel carries the notifications of completion queues.
type Channel struct{ channel *C.struct_ibv_comp_channel }

// NewChannel returns one that never blocks.
func (d *Device) NewChannel() (*Channel, error) {
	channel, errno := C.ibv_create_comp_channel(d.context)
	if channel == nil {
		return nil, failure("ibv_create_comp_channel", errno)
	}
	c := &Channel{channel}
	if err := syscall.SetNonblock(c.FD(), true); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// FD is readable while there is a notification.
func (c *Channel) FD() int { return int(c.channel.fd) }

// TakeEvent acknowledges a notification, and reports whether there was one.
func (c *Channel) TakeEvent() bool { return C.take_event(c.channel) != 0 }

// Close comes after that of its queues.
func (c *Channel) Close() error {
	return status("ibv_destroy_comp_channel", C.ibv_destroy_comp_channel(c.channel))
}

// Completion is the end of a request. After an error only ID is valid.
type Completion struct {
	ID        uint64
	Err       error
	Length    int
	Immediate uint32
}

// Batch is the most that one Poll returns.
const Batch = 64

// CompletionQueue serves any number of queue pairs. It is ruined if it overruns.
type CompletionQueue struct {
	cq   *C.struct_ibv_cq
	raw  [Batch]C.struct_ibv_wc
	done [Batch]Completion
}

// NewCompletionQueue returns one with room for size completions. The channel may be nil.
func (d *Device) NewCompletionQueue(size int, notify *Channel) (*CompletionQueue, error) {
	var channel *C.struct_ibv_comp_channel
	if notify != nil {
		channel = notify.channel
	}
	cq, errno := C.ibv_create_cq(d.context, C.int(size), nil, channel, 0)
	if cq == nil {
		return nil, failure("ibv_create_cq", errno)
	}
	return &CompletionQueue{cq: cq}, nil
}

// Poll takes the oldest completions. They are valid until the next call.
func (q *CompletionQueue) Poll() ([]Completion, error) {
	n := C.ibv_poll_cq(q.cq, Batch, &q.raw[0])
	if n < 0 {
		return nil, errors.New("ibv_poll_cq failed")
	}
	for i := range n {
		wc := &q.raw[i]
		q.done[i] = Completion{ID: uint64(wc.wr_id), Length: int(wc.byte_len), Immediate: uint32(C.immediate(wc))}
		if wc.status != C.IBV_WC_SUCCESS {
			q.done[i].Err = fmt.Errorf("work completion %d: %s", wc.status, C.GoString(C.ibv_wc_status_str(wc.status)))
		}
	}
	return q.done[:n], nil
}

// Notify has the next completion notify the channel, once.
func (q *CompletionQueue) Notify() error {
	return status("ibv_req_notify_cq", C.ibv_req_notify_cq(q.cq, 0))
}

// Close comes after that of its queue pairs.
func (q *CompletionQueue) Close() error { return status("ibv_destroy_cq", C.ibv_destroy_cq(q.cq)) }
