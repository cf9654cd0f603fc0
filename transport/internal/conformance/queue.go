package conformance

import (
	"bytes"
	"errors"

	"github.com/muster-ft/muster/internal/host/nic"
	"github.com/muster-ft/muster/transport"
)

// These are the checks of a nic.Queue. End b posts to it.

func (p *pair) queue() nic.Queue { return nic.QueueOf(p.b.Link) }

// fillQueue posts as many neighbouring pieces of local as the queue takes, and returns their sizes. They differ,
// and begin with two that are small enough to be staged.
func (p *pair) fillQueue(put bool, local []byte, region transport.Region) (sizes []int, total int) {
	shape := p.queue().Shape()
	for i := range shape.Depth {
		size := shape.MaxPiece - i
		if i < 2 {
			size = 1000 + i
		}
		succeed(p, p.queue().Post(nic.Work{Put: put, Local: local[total:][:size], Region: region, Offset: total}))
		sizes, total = append(sizes, size), total+size
	}
	return sizes, total
}

// collect asks again only when b has been told to.
func (p *pair) collect() (int, error) {
	for {
		p.b.ready = false
		if n, err := p.queue().Collect(); !errors.Is(err, transport.ErrPending) {
			return n, err
		}
		p.until("Ready after ErrPending", func() bool { return p.b.ready || p.b.broken != nil })
	}
}

func (p *pair) queueBytes() int { return p.queue().Shape().Depth * p.queue().Shape().MaxPiece }

func aFullQueueEndsInOrder(p *pair) {
	size := p.queueBytes()
	want, memory, got := noise(10, size), make([]byte, size), make([]byte, size)
	region, _ := p.lend(memory, true)
	for i, local := range [][]byte{want, got} {
		sizes, total := p.fillQueue(i == 0, local, region)
		for _, size := range sizes {
			if n := must(p.collect())(p); n != size {
				p.Fatalf("of the pieces %v, that of %d bytes ended with %d", sizes, size, n)
			}
		}
		if !bytes.Equal(memory[:total], want[:total]) || !bytes.Equal(local[:total], want[:total]) {
			p.Fatalf("the pieces differ from what was sent")
		}
	}
}

func settledGetsWriteNoMore(p *pair) {
	size := p.queueBytes()
	region, _ := p.lend(noise(11, size), false)
	buffer := make([]byte, size)
	sizes, _ := p.fillQueue(false, buffer, region)
	p.queue().Settle(len(sizes))
	clear(buffer)
	for range sizes {
		_, _ = p.collect() // it fails if the link had to be given up
	}
	if !bytes.Equal(buffer, make([]byte, size)) {
		p.Fatalf("a get wrote to its buffer after Settle")
	}
}
