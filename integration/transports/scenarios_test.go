package transports

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/mpi/comm"
	"github.com/muster-ft/muster/internal/testing/ranktest"
	"github.com/muster-ft/muster/transport"
)

// mixedSizes are in words, and reach every protocol.
var mixedSizes = []int{1, 4, 5, 500, 4096, 4097, 40_000}

// allToAll has every rank send a few messages to every other at once, and checks them all.
func allToAll(r *ranktest.Rank, round int) {
	const each = 3
	c := r.World
	salt := func(from, to, i int) int { return ((round*each+i)*c.Size()+from)*c.Size() + to }
	words := func(salt int) []uint64 { return make([]uint64, mixedSizes[salt%len(mixedSizes)]) }
	var sends []ft.Request
	for n := range each * c.Size() {
		to := n % c.Size()
		s := salt(r.Rank, to, n/c.Size())
		sends = append(sends, c.Isend(ft.Slice(ranktest.Fill(words(s), s)), to, 0))
	}
	for n := range each * c.Size() {
		from := n % c.Size()
		s := salt(from, r.Rank, n/c.Size())
		receive(r, words(s), from, s)
	}
	r.Must(ft.WaitAll(r.Ctx, sends...))
}

func nothingIsLeft(r *ranktest.Rank) {
	nobodyFailed(r)
	if status, found, err := r.World.Iprobe(ft.AnySource, ft.AnyTag); found || err != nil {
		r.Fatalf("a message came twice: %+v, %v", status, err)
	}
	barrier(r)
}

func sumOverRanks(r *ranktest.Rank, value float64) (sum float64) {
	r.Must(r.World.Allreduce(r.Ctx, ft.Value(&value), ft.Value(&sum), ft.Sum))
	return sum
}

// crowdLosesARail starts with every rank dialing every other, and cuts a rail in the midst of a round.
func crowdLosesARail(r *ranktest.Rank, rail string, cut func()) {
	if r.Rank == 3 {
		faults.DelayAccepts(100 * time.Millisecond)
	}
	round := 0
	for ; round < 3 || sumOverRanks(r, min(1, float64(bytesOn(r, rail, "sent")))) < float64(r.World.Size()); round++ {
		allToAll(r, round)
	}
	var cutting sync.WaitGroup
	cutting.Go(cut)
	for least := round + 5; round < least || sumOverRanks(r, r.Metric("muster_failovers_total", "rail", rail)) == 0; round++ {
		allToAll(r, round)
	}
	cutting.Wait()
	nothingIsLeft(r)
}

func TestACrowdLosesARail(t *testing.T) {
	ranktest.Run(t, onTwoRails(8), func(r *ranktest.Rank) { crowdLosesARail(r, railA, func() { faults.Cut(railA) }) })
}

func firstSequence(n uint64) ft.Option {
	return func(cfg *comm.Config) error {
		cfg.Hooks.FirstSequence = n
		return nil
	}
}

// longRun sends messages of mixed sizes both ways over a fast and a slow rail, with agreements among
// them, while the counters pass 2^16 and 2^32.
func longRun(t *testing.T, messages, agreements int) {
	const batch, flat = 100, 4 * mib
	for _, bits := range []int{16, 32} {
		t.Run(fmt.Sprint(bits, " bits"), func(t *testing.T) {
			spec := onTwoRails(2, firstSequence(1<<bits-500))
			spec.Timeout = 3 * time.Minute
			logFigures(t, ranktest.Run(t, spec, func(r *ranktest.Rank) {
				faults.Throttle([]string{railA, railB}[r.Rank], 20*mib)
				awaitRails(r, railA, railB)
				random, batches, early := rand.New(rand.NewPCG(ranktest.Seed, 0)), messages/batch, 0
				for b := range batches {
					sendBatch(r, b%2, b*batch, batch, random)
					for i := range agreements / batches {
						if flags, err := r.World.Agree(r.Ctx, uint64(i)<<2|1<<r.Rank); err != nil || flags != uint64(i)<<2 {
							r.Fatalf("agreement %d of batch %d gave %#x, %v", i, b, flags, err)
						}
					}
					if b == batches/4 {
						early = liveHeap()
					}
				}
				late := liveHeap()
				if report(r, "heap %d KiB after a quarter, %d KiB at the end", early>>10, late>>10); late > early+flat {
					r.Fatalf("the heap grew from %d to %d bytes", early, late)
				}
				nothingIsLeft(r)
			}))
		})
	}
}

func sendBatch(r *ranktest.Rank, from, firstSalt, n int, random *rand.Rand) {
	var sends []ft.Request
	for salt := firstSalt; salt < firstSalt+n; salt++ {
		// The smaller of two draws keeps the large sizes rare.
		words := make([]uint64, mixedSizes[min(random.IntN(len(mixedSizes)), random.IntN(len(mixedSizes)))])
		if r.Rank == from {
			sends = append(sends, r.World.Isend(ft.Slice(ranktest.Fill(words, salt)), 1-from, 0))
		} else {
			receive(r, words, from, salt)
		}
	}
	r.Must(ft.WaitAll(r.Ctx, sends...))
}

func TestCountersPassTheirPowersOfTwo(t *testing.T) { longRun(t, 4000, 1400) }

// tap keeps a copy of each socket that becomes a link.
type tap struct {
	transport.Transport
	mu      sync.Mutex
	sockets []int
}

func (s *tap) Open(conn net.Conn, dialed bool) (transport.Link, error) {
	raw, err := conn.(*net.TCPConn).SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) {
			s.mu.Lock()
			defer s.mu.Unlock()
			if copied, err := unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0); err == nil {
				s.sockets = append(s.sockets, copied)
			}
		})
	}
	if err != nil {
		return nil, err
	}
	return s.Transport.Open(conn, dialed)
}

// injure applies harm to the sockets opened since the last call, and returns their number.
func (s *tap) injure(harm func(fd int)) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, fd := range s.sockets {
		harm(fd)
		_ = unix.Close(fd) // only a copy
	}
	n := len(s.sockets)
	s.sockets = nil
	return n
}

func wrapping(wrap func(transport.Transport) transport.Transport) ft.Option {
	return func(cfg *comm.Config) error {
		cfg.Hooks.Wrap = wrap
		return nil
	}
}

// Each harm fails only on a connection that has ended already.
var harms = map[string]func(fd int){
	"shutdown":   func(fd int) { _ = unix.Shutdown(fd, unix.SHUT_RDWR) },
	"half-close": func(fd int) { _ = unix.Shutdown(fd, unix.SHUT_WR) },
	"reset": func(fd int) {
		nowhere := unix.RawSockaddr{Family: unix.AF_UNSPEC}
		_, _, _ = unix.Syscall(unix.SYS_CONNECT, uintptr(fd), uintptr(unsafe.Pointer(&nowhere)), unsafe.Sizeof(nowhere))
	},
}

func TestBrokenConnectionsLoseNothing(t *testing.T) {
	const breaks = 40
	for name, harm := range harms {
		t.Run(name, func(t *testing.T) {
			var sockets tap
			option := wrapping(func(t transport.Transport) transport.Transport { sockets.Transport = t; return &sockets })
			spec := ranktest.Spec{Ranks: 3, Transport: "tcp", Options: func(int) []ft.Option { return []ft.Option{option} }}
			ranktest.Run(t, spec, func(r *ranktest.Rank) {
				random, broken := rand.New(rand.NewPCG(ranktest.Seed, uint64(r.Rank))), 0
				for round := 0; sumOverRanks(r, float64(broken)) < breaks; round++ {
					var harming sync.WaitGroup
					if round%r.World.Size() == r.Rank {
						harming.Go(func() {
							time.Sleep(time.Duration(random.IntN(500)) * time.Microsecond)
							broken += sockets.injure(harm)
						})
					}
					allToAll(r, round)
					harming.Wait()
				}
				nothingIsLeft(r)
				r.Must(r.Job.Close(r.Ctx))
				sockets.injure(func(int) {})
			})
		})
	}
}

// overload has all ranks exchange messages while each keeps threads busy and is slow to accept.
func overload(t *testing.T, hogs int, acceptDelay time.Duration) {
	spec := ranktest.Spec{Ranks: 6, Timeout: 2 * time.Minute, Options: withFaults()}
	ranktest.OnEachTransport(t, spec, func(r *ranktest.Rank) {
		faults.DelayAccepts(acceptDelay)
		var hogging sync.WaitGroup
		var stop atomic.Bool
		for range hogs {
			hogging.Go(func() {
				for !stop.Load() {
				}
			})
		}
		for round := range 3 {
			allToAll(r, round)
		}
		stop.Store(true)
		hogging.Wait()
		nothingIsLeft(r)
	})
}

func TestOverloadCondemnsNobody(t *testing.T) { overload(t, 2, 100*time.Millisecond) }

// flood sends messages of 1 KiB to a rank that probes another tag until the sender has to wait.
func flood(r *ranktest.Rank, messages int) (peakHeap int) {
	const window, size, otherTag = 1000, 1 << 10, 1
	words := ranktest.WordsIn(window * size)
	if r.Rank == 1 {
		for probes, held := 0, false; !held || probes < 20_000; probes++ {
			if _, found, err := r.World.Iprobe(0, otherTag); found || err != nil {
				r.Fatal("the probe gave", found, err)
			}
			// Past its credit the sender offers, and it then waits for the window.
			held = held || int(r.Metric("muster_queue_length", "queue", "unexpected")) >= 4*window
		}
		peakHeap = liveHeap()
		for salt := range messages {
			receive(r, words[:size/8], 0, salt)
		}
		return peakHeap
	}
	sends := make([]ft.Request, window)
	for salt := range messages {
		i := salt % window
		if sends[i] = r.World.Isend(ft.Slice(ranktest.Fill(words[i*size/8:][:size/8], salt)), 1, 0); i == window-1 {
			r.Must(ft.WaitAll(r.Ctx, sends...))
		}
	}
	return liveHeap()
}

func TestAFloodIsHeldBackByCredit(t *testing.T) {
	ranktest.OnEachTransport(t, ranktest.Spec{Ranks: 2}, func(r *ranktest.Rank) {
		before := liveHeap()
		if grown := flood(r, 50_000) - before; grown > 12*mib {
			r.Fatalf("the heap grew by %d bytes", grown)
		}
		if bytesBy(r, "eager", []string{"sent", "received"}[r.Rank]) < 8*mib {
			r.Fatal("the credit did not come back")
		}
		nothingIsLeft(r)
	})
}
