package conformance

import (
	"bytes"
	"errors"

	"github.com/muster-ft/muster/transport"
)

// These are the checks of what a Link delivers.

func traitsAreComplete(p *pair) {
	for _, e := range []*end{p.a, p.b} {
		traits := e.Traits()
		if err := traits.Validate(); err != nil {
			p.Errorf("the link cannot work: %v", err)
		}
		_, direct := e.Link.(transport.Direct)
		if direct != (traits.Cost.Direct.Bandwidth > 0) || direct != (traits.Lender != nil || traits.Referee != nil) {
			p.Errorf("Direct, a Lender and Cost.Direct go together, but Direct is %v with %+v", direct, traits)
		}
	}
	if a, b := p.a.Traits(), p.b.Traits(); a.Lossless != b.Lossless || (a.Lender == nil) != (b.Lender == nil) {
		p.Errorf("the ends disagree: %+v and %+v", a, b)
	}
}

func framesArriveWholeAndInOrder(p *pair) {
	source := noise(3, 2*transport.MaxPayload)
	var frames []frame
	for head := 1; head <= transport.MaxHead; head++ {
		for _, size := range []int{0, 1, transport.MaxHead - head, transport.MaxHead - head + 1, 4095, 4096, 20001, transport.MaxPayload} {
			frames = append(frames, frame{source[size:][:head], source[head:][:size]})
		}
	}
	for _, f := range frames {
		copied := frame{bytes.Clone(f.head), bytes.Clone(f.payload)}
		p.send(copied)
		clear(copied.head)
		clear(copied.payload)
	}
	p.until("the frames", func() bool { return len(p.b.frames) >= len(frames) })
	for i, f := range p.b.frames {
		if i >= len(frames) || !bytes.Equal(f.head, frames[i].head) || !bytes.Equal(f.payload, frames[i].payload) {
			p.Fatalf("frame %d, of %d+%d bytes, differs from what was sent", i, len(f.head), len(f.payload))
		}
	}
}

func chunksLandAtTheirOffsets(p *pair) {
	const id = 1<<40 + 7
	data := noise(4, 5<<20+13)
	for _, p.b.targets = range []bool{false, true} {
		p.b.chunks[id], p.b.chunked, p.b.frames = make([]byte, len(data)), 0, nil
		frames := 0
		for offset := 0; offset < len(data); frames++ {
			n := 0
			p.until("room for a chunk", func() bool { n = p.a.SendChunk(id, offset, data[offset:]); return n > 0 })
			offset += n
			if n > p.a.Traits().Chunk {
				p.Fatalf("the link took %d bytes at once, which is more than Traits.Chunk", n)
			}
			p.send(smallest())
		}
		p.until("the last frame", func() bool { return len(p.b.frames) == frames })
		if p.b.chunked != len(data) || !bytes.Equal(p.b.chunks[id], data) {
			p.Fatalf("with targets %v, %d bytes came before the last frame, and they differ from what was sent", p.b.targets, p.b.chunked)
		}
	}
}

func releasedDataMayBeOverwritten(p *pair) {
	// This is more than a link should take, so that it is left holding the last chunk.
	const id, size = 9, 32 << 20
	pattern := noise(5, 1<<20+1)
	data, sent := bytes.Repeat(pattern, size/len(pattern)), 0
	for n := 1; n > 0 && sent < len(data); sent += n {
		n = p.a.SendChunk(id, sent, data[sent:])
	}
	want := bytes.Clone(data[:sent])
	p.a.Release(id)
	clear(data[:sent])
	p.b.chunks[id] = make([]byte, sent)
	p.until("the chunks", func() bool { return p.b.chunked >= sent })
	if sent == 0 || !bytes.Equal(p.b.chunks[id], want) {
		p.Fatalf("the %d bytes that the link took differ from what they were before Release", sent)
	}
}

// The PML answers a frame from within the call that delivers it.
func theSinkMaySend(p *pair) {
	const question, answer = 1, 2
	payload := noise(6, 100)
	p.b.onFrame = func(f frame) {
		if f.head[0] == question && (!p.b.Send([]byte{answer}, f.payload) || !bytes.Equal(f.payload, payload)) {
			p.Errorf("a send from the sink was refused, or changed the frame that was being delivered")
		}
	}
	p.send(frame{[]byte{question}, payload})
	p.until("the answer", func() bool { return len(p.a.frames) > 0 && p.a.frames[len(p.a.frames)-1].head[0] == answer })
	if !bytes.Equal(p.a.frames[len(p.a.frames)-1].payload, payload) {
		p.Errorf("the answer differs from what was sent")
	}
}

func closeComesAfterTheFrames(farewell transport.Farewell) func(*pair) {
	return func(p *pair) {
		f := largest()
		p.send(f)
		p.until("a flush", p.a.Flush)
		p.a.close(farewell)
		p.until("the break", func() bool { return p.b.broken != nil })
		// The caller may not have heard of the break yet. The sink notes a second report of it.
		p.b.Send(f.head, f.payload)
		p.b.spin()
		heard, _ := errors.AsType[transport.Farewell](p.b.broken)
		if len(p.b.frames) != 1 || heard != farewell || errors.Is(p.b.broken, transport.ErrPeerGone) {
			p.Fatalf("one frame and Close(%d) arrived as %d frames and the error: %v", farewell, len(p.b.frames), p.b.broken)
		}
	}
}
