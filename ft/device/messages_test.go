package device_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/host/accel"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// A route is where the two ends of a message lie.
type route struct{ from, to placement }

var (
	flatRoutes = []route{{onDevice, onDevice}, {onDevice, onHost}, {onHost, onDevice}}
	allRoutes  = func() (routes []route) {
		for _, from := range placements {
			for _, to := range placements {
				if from.onDevice || to.onDevice {
					routes = append(routes, route{from, to})
				}
			}
		}
		return routes
	}()
)

// A shape is a message of rows times width bytes.
type shape struct{ rows, width int }

func (s shape) size() int { return s.rows * s.width }

// shapes lie on both sides of each limit: inline, eager on shm and on TCP, pushed, and one piece.
var shapes = []shape{
	{0, 0}, {1, 1}, {4, 8}, {3, 11}, {31, 33}, {128, 256}, {99, 331}, {257, 255}, {116, 1024}, {349, 353},
	{401, 769}, {17, 61681},
}

// transfer moves one message between two ranks, which may be the same. Strided ends have rows of their own widths.
func (r *rank) transfer(src, dst int, via route, size, fromWidth, toWidth int) {
	r.Helper()
	what, salt := fmt.Sprintf("%d bytes from %v to %v", size, via.from, via.to), 1+r.random.IntN(1000)
	data := message(salt, size)
	var in *memory[byte]
	var receive ft.Request
	if r.me == dst {
		in = lay(r, via.to, message(blank, size), toWidth)
		receive = r.World.Irecv(in.buffer(), src, salt)
	}
	if r.me == src {
		out := lay(r, via.from, data, fromWidth)
		r.check(what, r.World.Send(r.Ctx, out.buffer(), dst, salt))
		out.free()
	}
	if r.me == dst {
		status, err := receive.Wait(r.Ctx)
		if r.check(what, err); status != (ft.Status{Source: src, Tag: salt, Count: size, Bytes: size}) {
			r.Fatalf("%s: the status is %+v", what, status)
		}
		in.finish(what, data)
	}
}

func (r *rank) transferShapes(src, dst int, routes []route, shapes ...shape) {
	r.Helper()
	for _, s := range shapes {
		for _, via := range routes {
			r.transfer(src, dst, via, s.size(), s.width, s.rows)
		}
		r.transfer(src, dst, route{stridedOnDevice, stridedOnDevice}, s.size(), s.width, s.width)
	}
}

// misfit sends into buffers that are shorter and longer than the message.
func (r *rank) misfit(src, dst int, via route, size int) {
	for _, room := range []int{0, 7, size / 14 * 7, size + 700} {
		what := fmt.Sprintf("%d bytes from %v into %d", size, via.from, room)
		var out *memory[byte]
		var send ft.Request
		if r.me == src {
			out = lay(r, via.from, message(1, size), size/7)
			send = r.World.Isend(out.buffer(), dst, 0)
		}
		if r.me == dst {
			want := message(blank, room)
			in := lay(r, via.to, want, room/7)
			status, err := r.World.Recv(r.Ctx, in.buffer(), src, 0)
			if room < size {
				r.expect(what, err, ft.ErrTruncated)
			} else if r.check(what, err); status.Count != size {
				r.Fatalf("%s: the status is %+v", what, status)
			}
			copy(want, message(1, size))
			in.finish(what, want)
		}
		if r.me == src {
			r.check(what, r.wait(send))
			out.free()
		}
	}
}

func (r *rank) misfits(src, dst int) {
	for _, via := range append(slices.Clone(flatRoutes), route{stridedOnDevice, stridedOnDevice}) {
		for _, size := range []int{small, pushed, large} {
			r.misfit(src, dst, via, size/7*7)
		}
	}
}

func TestMessagesOfEverySizeAndLayout(t *testing.T) {
	onEachTransport(t, ranktest.Spec{Ranks: 2}, func(r *rank) {
		r.transferShapes(0, 1, allRoutes, shapes...)
		r.transferShapes(1, 0, flatRoutes, shape{1024, 1024}, shape{3001, 3163})
		r.transfer(1, 0, route{stridedOnDevice, stridedOnDevice}, 2203*2399, 2203, 2399)
		r.misfits(0, 1)
	})
}

func TestMessagesToSelf(t *testing.T) {
	run(t, ranktest.Spec{Ranks: 1}, func(r *rank) {
		r.transferShapes(0, 0, allRoutes, shape{}, shape{3, 11}, shape{99, 331}, shape{17, 61681})
		r.transferShapes(0, 0, flatRoutes, shape{2203, 2399})
		r.misfits(0, 0)

		halves := r.flat(onDevice, 1, 2*large)
		r.Must(errorOf(r.World.Sendrecv(r.Ctx, halves.part(0, large), 0, 0, halves.part(large, large), 0, 0)))
		halves.finish("one half sent to the other", slices.Repeat(message(1, large), 2))
		r.sendAhead(0, 0)
	})
}

func TestForcedProtocols(t *testing.T) {
	for _, c := range []struct{ transport, protocols string }{
		{"shm", "eager:128K,copy"}, {"shm", "get"}, {"shm", "eager:4K,put"}, {"shm", "eager,split"}, {"tcp", "copy"},
	} {
		t.Run(c.transport+" "+c.protocols, func(t *testing.T) {
			run(t, ranktest.Spec{Ranks: 2, Transport: c.transport, Env: []string{"MUSTER_PROTOCOLS=" + c.protocols}}, func(r *rank) {
				r.transferShapes(0, 1, allRoutes, shape{}, shape{3, 11}, shape{67, 71}, shape{128, 1024})
				r.transferShapes(0, 1, flatRoutes, shape{1201, 1009})
			})
		})
	}
}

// sendAhead has small sends complete before their receives exist.
func (r *rank) sendAhead(src, dst int) {
	sizes := []int{8, small, 16 * kib}
	if r.me == src {
		for _, size := range sizes {
			out := r.flat(onDevice, 1, size)
			r.Must(r.World.Send(r.Ctx, out.buffer(), dst, 0))
			out.write(message(2, size))
			r.Must(r.wait(r.World.Isend(out.buffer(), dst, 0)))
			out.free()
		}
	}
	if r.barrier(); r.me == dst {
		for i := range 2 * len(sizes) {
			in := r.flat(onDevice, blank, sizes[i/2])
			r.Must(errorOf(r.World.Recv(r.Ctx, in.buffer(), src, 0)))
			in.finish("a message that was sent ahead", message(1+i%2, in.n))
		}
	}
}

// keepOrder sends a mix of messages with one tag. Those that need no copy could overtake the others.
func (r *rank) keepOrder(receivesFirst bool) {
	var buffers []*memory[byte]
	for i := range 30 {
		size, ends := []int{0, 8, small, 40 * kib, pushed}[r.random.IntN(5)], r.random.IntN(4)
		buffers = append(buffers, r.flat(placement{onDevice: ends>>r.me&1 == 1}, (1+i)*(1-r.me), size))
	}
	first := receivesFirst == (r.me == 1)
	if !first {
		r.barrier()
	}
	var requests []ft.Request
	for i, m := range buffers {
		if r.me == 0 {
			requests = append(requests, r.World.Isend(m.buffer(), 1, 5))
		} else {
			requests = append(requests, r.World.Irecv(m.buffer(), []int{0, ft.AnySource}[i%2], []int{5, 5, ft.AnyTag}[i%3]))
		}
	}
	if first {
		r.barrier()
	}
	r.Must(ft.WaitAll(r.Ctx, requests...))
	for i, m := range buffers {
		m.finish(fmt.Sprint("message ", i), message(1+i, m.n))
	}
}

// crowd has more transfers under way in each direction than there are pinned pieces.
func (r *rank) crowd() {
	const transfers, pinned, size = 36, 32, pushed
	var out, in []*memory[byte]
	for i := range transfers {
		via := flatRoutes[i%len(flatRoutes)]
		out, in = append(out, r.flat(via.from, 1+2*i+r.me, size)), append(in, r.flat(via.to, blank, size))
	}
	r.gate.hold()
	var requests []ft.Request
	for i := range transfers {
		last := transfers - 1 - i
		requests = append(requests, r.World.Isend(out[i].buffer(), 1-r.me, i), r.World.Irecv(in[last].buffer(), 1-r.me, last))
	}
	r.Eventually("the pieces to run out", func() bool { return (*accel.Device)(r.device).PiecesInUse() == pinned })
	r.meet(2)
	r.Must(r.gate.release())
	r.Must(ft.WaitAll(r.Ctx, requests...))
	for i := range transfers {
		out[i].free()
		in[i].finish(fmt.Sprint("transfer ", i), message(2+2*i-r.me, size))
	}
}

func TestManyMessagesAtOnce(t *testing.T) {
	onEachTransport(t, ranktest.Spec{Ranks: 2}, func(r *rank) {
		r.sendAhead(0, 1)
		r.keepOrder(true)
		r.keepOrder(false)
		r.crowd()
	})
}
