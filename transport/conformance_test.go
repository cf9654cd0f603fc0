package transport_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/host/alloc"
	"github.com/muster-ft/muster/transport"
)

// This is the conformance suite: what the PML may assume of any link.

func noise(seed byte, n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data) // never fails
	return data
}

var largest = frame{noise(1, wire.MaxHead), noise(2, wire.MaxPayload)}

func TestOptionalAbilitiesAreDeclared(t *testing.T) {
	onEach(t, nil, func(t *testing.T, p pair) {
		_, parks := p.a.Link.(transport.Parker)
		_, reaches := p.a.Link.(transport.Direct)
		traits, theirs := p.a.Traits(), p.b.Traits()
		if (traits.Lender != nil) != p.lends || (theirs.Lender != nil) != p.lends {
			t.Errorf("the ends have lenders %v and %v", traits.Lender, theirs.Lender)
		}
		for _, end := range []*transport.Traits{&traits, &theirs} {
			if shares := p.reaches && !p.lends; (end.Referee != nil) != shares || (end.Sharer != nil) != shares {
				t.Errorf("an end has the referee %v and the sharer %v", end.Referee, end.Sharer)
			}
			end.Lender, end.Referee, end.Sharer = nil, nil, nil
		}
		if parks != p.parks || reaches != p.reaches || reaches != (traits.Cost.Direct.Bandwidth > 0) {
			t.Errorf("Parker %v, Direct %v, traits %+v", parks, reaches, traits)
		}
		if traits.Chunk <= 0 || traits.Cost.Copy.Bandwidth <= 0 || !reflect.DeepEqual(traits, theirs) {
			t.Errorf("the ends have traits %+v and %+v", traits, theirs)
		}
	})
}

func TestFramesArriveWholeAndInOrder(t *testing.T) {
	source := noise(3, 2*wire.MaxPayload)
	var frames []frame
	for head := 1; head <= wire.MaxHead; head++ {
		for _, size := range []int{0, 1, wire.MaxHead - head, wire.MaxHead - head + 1, 4095, 4096, 20001, wire.MaxPayload} {
			frames = append(frames, frame{source[size:][:head], source[head:][:size]})
		}
	}
	onEach(t, nil, func(t *testing.T, p pair) {
		for _, f := range frames {
			copied := frame{bytes.Clone(f.head), bytes.Clone(f.payload)}
			p.send(copied)
			clear(copied.head)
			clear(copied.payload)
		}
		p.until("the frames", func() bool { return len(p.b.frames) == len(frames) })
		for i, f := range p.b.frames {
			if !bytes.Equal(f.head, frames[i].head) || !bytes.Equal(f.payload, frames[i].payload) {
				t.Fatalf("frame %d, of %d+%d bytes, differs", i, len(frames[i].head), len(frames[i].payload))
			}
		}
	})
}

func TestChunksLandAtTheirOffsetsBetweenFrames(t *testing.T) {
	const id = 1<<40 + 7
	data := noise(4, 5<<20+13)
	onEach(t, nil, func(t *testing.T, p pair) {
		for _, p.b.targets = range []bool{false, true} {
			p.b.chunks[id], p.b.chunked, p.b.frames = make([]byte, len(data)), 0, nil
			frames := 0
			for offset := 0; offset < len(data); frames++ {
				n := 0
				p.until("room for a chunk", func() bool { n = p.a.SendChunk(id, offset, data[offset:]); return n > 0 })
				if offset += n; n > p.a.Traits().Chunk {
					t.Fatalf("the link took %d bytes at once", n)
				}
				p.send(frame{head: []byte{1}})
			}
			p.until("the last frame", func() bool { return len(p.b.frames) == frames })
			if p.b.chunked != len(data) || !bytes.Equal(p.b.chunks[id], data) {
				t.Fatalf("with targets %v, %d bytes came and they differ", p.b.targets, p.b.chunked)
			}
		}
	})
}

func TestReleasedDataMayBeOverwritten(t *testing.T) {
	want := noise(5, 32<<20)
	onEach(t, nil, func(t *testing.T, p pair) {
		data, sent := bytes.Clone(want), 0
		p.b.chunks[9] = make([]byte, len(data))
		for n := 1; n > 0 && sent < len(data); sent += n {
			n = p.a.SendChunk(9, sent, data[sent:])
		}
		p.a.Release(9)
		clear(data)
		p.until("the chunks", func() bool { return p.b.chunked == sent })
		if sent == 0 || !bytes.Equal(p.b.chunks[9][:sent], want[:sent]) {
			t.Fatalf("the %d bytes that the link took differ", sent)
		}
	})
}

// Whoever was refused waits for Ready, even if another call on the link was the first to find room.
func TestReadyFollowsEveryRefusal(t *testing.T) {
	meanwhile := map[string]func(p pair){
		"nothing": func(pair) {},
		"flush":   func(p pair) { p.until("a flush", p.a.Flush, p.b.turn) },
		"send": func(p pair) {
			p.until("a send", func() bool { return p.a.Send(largest.head, largest.payload) }, p.b.turn)
		},
	}
	for name, call := range meanwhile {
		t.Run(name, func(t *testing.T) {
			onEach(t, remote, func(t *testing.T, p pair) {
				sent := p.fill(largest)
				p.a.ready = false
				call(p)
				p.until("Ready", func() bool { return p.a.ready })
				p.until("the frames", func() bool { return len(p.b.frames) >= sent })
			})
		})
	}
}

func TestAnIdleLinkIsQuiet(t *testing.T) {
	onEach(t, nil, func(t *testing.T, p pair) {
		sent := p.fill(largest)
		p.until("the frames", func() bool { return len(p.b.frames) == sent })
		p.until("silence", func() bool {
			return !p.a.poller.Dispatch() && !p.b.poller.Dispatch() && !p.a.Poll() && !p.b.Poll()
		})
		if p.a.broken != nil || p.b.broken != nil {
			t.Fatal(p.a.broken, p.b.broken)
		}
	})
}

func TestArrivalWakesASleeper(t *testing.T) {
	onEach(t, remote, func(t *testing.T, p pair) {
		if parker, ok := p.b.Link.(transport.Parker); ok {
			parker.Park()
		}
		p.send(frame{head: []byte{1}})
		p.a.Flush()
		p.until("Ready", func() bool { return p.b.ready }, func() { p.b.poller.Dispatch() })
	})
}

func TestRoomWakesAParkedSender(t *testing.T) {
	onEach(t, parks, func(t *testing.T, p pair) {
		p.fill(largest)
		p.a.Link.(transport.Parker).Park()
		p.until("Ready", func() bool { return p.a.ready }, p.b.turn, func() { p.a.poller.Dispatch() })
	})
}

func TestAnUnparkedLinkRingsNoBell(t *testing.T) {
	onEach(t, parks, func(t *testing.T, p pair) {
		p.b.Link.(transport.Parker).Park()
		p.b.Link.(transport.Parker).Unpark()
		arrive := func() {
			p.send(frame{head: []byte{1}})
			p.until("a flush", p.a.Flush)
		}
		// A device cannot take back the request for one wake-up.
		if p.lends {
			arrive()
			p.until("the last bell", func() bool { return p.b.ready }, p.b.turn)
		}
		if arrive(); p.b.poller.Dispatch() {
			t.Fatal("a descriptor became ready")
		}
	})
}

func TestCloseComesAfterTheFramesAndIsReportedOnce(t *testing.T) {
	for name, farewell := range map[string]transport.Farewell{"farewell": 0x21, "plain": 0} {
		t.Run(name, func(t *testing.T) {
			onEach(t, remote, func(t *testing.T, p pair) {
				p.send(largest)
				p.until("a flush", p.a.Flush)
				p.a.close(farewell)
				p.until("the break", func() bool { return p.b.broken != nil })
				p.b.Send(largest.head, largest.payload)
				p.b.turn()
				var heard transport.Farewell
				errors.As(p.b.broken[0], &heard)
				if len(p.b.frames) != 1 || len(p.b.broken) != 1 || heard != farewell {
					t.Fatalf("%d frames, then %v", len(p.b.frames), p.b.broken)
				}
			})
		})
	}
}

func TestDirectAccessEndsWithTheSeal(t *testing.T) {
	const size, offset = 1 << 20, 4099
	allocators := map[string]func(*testing.T, *end) []byte{
		"heap": func(*testing.T, *end) []byte { return make([]byte, size) },
		"mapped": func(t *testing.T, e *end) []byte {
			block := must(alloc.NewBlock(size + 64))(t)
			e.memory.Add(block)
			t.Cleanup(func() { e.memory.Free(block) })
			return block.Bytes()[64:]
		},
	}
	for name, allocate := range allocators {
		t.Run(name, func(t *testing.T) {
			onEach(t, copies, func(t *testing.T, p pair) {
				owner, visitor := p.a.Link.(transport.Direct), p.b.Link.(transport.Direct)
				memory, want, got := allocate(t, p.a), noise(6, size-offset), make([]byte, size-offset)
				region, ok := owner.Expose(memory, false)
				if !ok || !visitor.Reaches(region) || wire.IsMapped(&region) != (name == "mapped") {
					t.Fatalf("region %+v, exposed %v", region, ok)
				}
				if _, ok := owner.Expose(memory, true); ok {
					t.Error("a peer in our own process, which we could not kill, may write")
				}
				put, get := must(visitor.Put(want, region, offset))(t), must(visitor.Get(got, region, offset))(t)
				if put != len(want) || get != len(want) || !bytes.Equal(memory[offset:], want) || !bytes.Equal(got, want) {
					t.Fatalf("put %d and got %d bytes, which differ", put, get)
				}

				if !owner.Seal(0) {
					t.Fatal("no put is under way, yet the seal is not complete")
				}
				put, putErr := visitor.Put(make([]byte, 8), region, offset)
				get, getErr := visitor.Get(got, region, offset)
				if put+get > 0 || !errors.Is(putErr, transport.ErrSealed) || !errors.Is(getErr, transport.ErrSealed) ||
					!bytes.Equal(memory[offset:], want) {
					t.Fatalf("after the seal: put %d, %v; get %d, %v", put, putErr, get, getErr)
				}
			})
		})
	}
}
