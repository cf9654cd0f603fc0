package shm

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/host/alloc"
	"github.com/muster-ft/muster/internal/host/poll"
	"github.com/muster-ft/muster/internal/host/sys"
	"github.com/muster-ft/muster/transport"
	"github.com/muster-ft/muster/transport/internal/conformance"
	"github.com/muster-ft/muster/transport/internal/linktest"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openCompact(upgrades int) (transport.Transport, error) {
	opened, err := New(Config{JobSize: budgetRanks})
	if err == nil {
		opened.(*shm).group.upgradesLeft = upgrades
	}
	return opened, err
}

func TestSmallRingsConform(t *testing.T) {
	conformance.Subject{
		Open: func() (transport.Transport, error) { return openCompact(0) },
		Has:  conformance.Parks | conformance.Copies,
	}.Run(t)
}

// rank is a transport with compact links, and their poller.
type rank struct {
	*shm
	poller *poll.Poller
}

func newRank(t testing.TB, upgrades int) rank {
	opened, err := openCompact(upgrades)
	check(t, err)
	poller, err := poll.New()
	check(t, err)
	t.Cleanup(func() { check(t, errors.Join(opened.Close(), poller.Close())) })
	return rank{opened.(*shm), poller}
}

// station is a started link and its sink, which expects what the other end has accepted.
type station struct {
	*link
	t      testing.TB
	other  *station
	due    [][]byte
	ready  bool
	closed bool
}

func connect(t testing.TB, from, to rank) (a, b *station) {
	near, err := net.Dial("unix", string(to.Card()))
	check(t, err)
	far, err := to.listener.Accept()
	check(t, err)
	deadline := time.Now().Add(time.Minute)
	check(t, errors.Join(near.SetDeadline(deadline), far.SetDeadline(deadline)))
	var accepted transport.Link
	opened := make(chan error)
	go func() {
		l, err := to.Open(far, false)
		accepted = l
		opened <- errors.Join(err, far.Close())
	}()
	dialed, err := from.Open(near, true)
	check(t, errors.Join(err, near.Close(), <-opened))
	start := func(l transport.Link, r rank) *station {
		s := &station{link: l.(*link), t: t}
		t.Cleanup(s.close)
		check(t, s.Start(r.poller, s))
		return s
	}
	a, b = start(dialed, from), start(accepted, to)
	a.other, b.other = b, a
	return a, b
}

func (s *station) close() {
	if !s.closed {
		s.closed = true
		s.Close(0)
	}
}

func (s *station) Frame(head, payload []byte) {
	if len(s.due) == 0 || !bytes.Equal(s.due[0], slices.Concat(head, payload)) {
		s.t.Fatalf("a frame of %d+%d bytes is not the next of the %d that are due", len(head), len(payload), len(s.due))
	}
	s.due = s.due[1:]
}

func (s *station) Chunk(_ uint64, _ int, data []byte) { s.Frame(nil, data) }
func (s *station) Target(uint64, int, int) []byte     { return nil }
func (s *station) Ready()                             { s.ready = true }
func (s *station) Broken(err error)                   { s.t.Fatalf("the link broke: %v", err) }

func (s *station) send(head, payload []byte) bool {
	accepted := s.Send(head, payload)
	if accepted {
		s.other.due = append(s.other.due, slices.Concat(head, payload))
	}
	return accepted
}

// settle polls both ends until they are quiet, by when all that they accepted must have arrived.
func (s *station) settle() {
	s.t.Helper()
	for polls := 0; s.Poll() || s.other.Poll(); polls++ {
		if polls > 1000 {
			s.t.Fatal("the link is never quiet")
		}
	}
	if n := len(s.due) + len(s.other.due); n > 0 {
		s.t.Fatalf("%d frames are missing", n)
	}
}

// carry takes the longest frames across.
func (s *station) carry(frames int) {
	s.t.Helper()
	for range frames {
		for tries := 0; !s.send([]byte{1}, make([]byte, wire.MaxPayload)); tries++ {
			if s.settle(); tries > wire.MaxPayload/smallRing.largest {
				s.t.Fatal("a frame is refused for ever")
			}
		}
		s.settle()
	}
}

func (s *station) isUpgraded() bool {
	return s.mine.shape == largeRing && s.theirs.shape == largeRing
}

// Three links compete for two upgrades, while their ends send, give up on frames, poll and end upgrades at random.
func TestCompactLinksKeepTheirOrderThroughUpgrades(t *testing.T) {
	seed := rand.Uint64()
	t.Logf("seed %d", seed)
	random, noise := rand.New(rand.NewPCG(seed, 0)), make([]byte, 2*wire.MaxPayload)
	for i := range noise {
		noise[i] = byte(random.Uint32())
	}
	const upgrades = 2
	hub := newRank(t, upgrades)
	var stations []*station
	for range upgrades + 1 {
		a, b := connect(t, hub, newRank(t, 1))
		stations = append(stations, a, b)
	}
	refused, ends := map[*station][]byte{}, 0
	for range 30_000 {
		s := stations[random.IntN(len(stations))]
		payload := noise[random.IntN(4):][:random.IntN(wire.MaxPayload+1)>>(random.IntN(4)*4)]
		switch n := random.IntN(100); {
		case n < 30:
			s.Poll()
		case n < 60 && refused[s] != nil:
			payload, refused[s] = refused[s], nil
			fallthrough
		case n < 80:
			if !s.send(noise[:1+random.IntN(wire.MaxHead)], payload) {
				refused[s] = payload
			}
		case n < 90:
			payload = noise[:1+len(payload)]
			if n := s.SendChunk(1, 0, payload); n > 0 {
				s.other.due = append(s.other.due, payload[:n])
			}
		case n < 93:
			for s.send([]byte{1}, nil) { // so that steps find no slot
			}
		case n < 96:
			s.settle()
		case n == 96 && s.compact.tail != nil:
			s.endUpgrade()
			ends++
		}
		if mapped := len(hub.group.upgraded); mapped > upgrades || mapped+hub.group.upgradesLeft != upgrades {
			t.Fatalf("%d links are upgraded, and %d more may be", mapped, hub.group.upgradesLeft)
		}
	}
	for _, s := range stations {
		if s.settle(); !s.isUpgraded() && !s.compact.upgrade.isIdle() {
			t.Errorf("an upgrade is stuck at %+v", s.compact.upgrade)
		}
	}
	if ends == 0 {
		t.Error("no link was upgraded")
	}
}

// residentPages counts those that exist, whether or not this process has touched them.
func residentPages(t *testing.T, memory []byte) int {
	pages := make([]byte, len(memory)/os.Getpagesize())
	if _, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&memory[0])), uintptr(len(memory)), uintptr(unsafe.Pointer(&pages[0]))); errno != 0 {
		t.Fatal(errno)
	}
	return len(pages) - bytes.Count(pages, []byte{0})
}

func TestABusyLinkTakesTheUpgradeOfAnIdleOne(t *testing.T) {
	for _, hubSends := range []bool{true, false} {
		t.Run(fmt.Sprint("hubSends=", hubSends), func(t *testing.T) {
			hub := newRank(t, 1)
			first, _ := connect(t, hub, newRank(t, 1))
			second, _ := connect(t, hub, newRank(t, 1))
			if !hubSends {
				first, second = first.other, second.other
			}
			if first.carry(strainsPerClaim); !first.isUpgraded() {
				t.Fatal("a busy link is not upgraded")
			}
			tail, err := alloc.MapTail(first.segment, largeRing.pairSize())
			check(t, err)
			defer alloc.UnmapTail(tail)
			before := residentPages(t, tail)
			for range 4 * strainsPerClaim {
				first.carry(1)
				if second.carry(1); !first.isUpgraded() || second.isUpgraded() {
					t.Fatal("a link has taken the upgrade of its equal")
				}
			}
			for range 4 * strainsPerClaim {
				second.carry(1)
				first.settle()
			}
			if first.compact.tail != nil || first.other.compact.tail != nil || !second.isUpgraded() {
				t.Fatal("the idle link has kept its upgrade")
			}
			// A page that is larger than usual may hold a part of both rings.
			if after := residentPages(t, tail); after > before%2 || before == 0 {
				t.Errorf("%d of the large rings' %d pages are left", after, before)
			}
			first.carry(1)
		})
	}
}

func TestMessagesThatGoRoundASmallRingEarnAnUpgrade(t *testing.T) {
	a, _ := connect(t, newRank(t, 1), newRank(t, 1))
	if a.Diverts(smallRing.largest) {
		t.Error("a payload that fits is diverted")
	}
	if a.peer.denied = true; a.Diverts(wire.MaxPayload) {
		t.Error("a payload is diverted without cross-memory attach")
	}
	a.peer.denied = false
	for range strainsPerClaim {
		if !a.Diverts(wire.MaxPayload) {
			t.Fatal("a payload that does not fit is not diverted")
		}
	}
	if a.settle(); !a.isUpgraded() || a.Diverts(wire.MaxPayload) {
		t.Error("the link has not been upgraded")
	}
}

func TestAnOldWordInASmallRingIsNotReadAgain(t *testing.T) {
	a, b := connect(t, newRank(t, 1), newRank(t, 1))
	a.carry(strainsPerClaim)
	// The small ring's last slots have these numbers again, less a multiple of 2^32.
	skip := position{slots: 1<<32 + a.compact.movedAt - uint64(smallRing.slots)/2, bytes: a.written.bytes}
	clear(a.mine.cells)
	a.written, a.freed, b.read = skip, skip, skip
	b.report()
	a.endUpgrade()
	a.settle()
	if b.read != a.written {
		t.Fatalf("the reader is at %v, and the writer at %v", b.read, a.written)
	}
}

func TestALinkChangesRingsAsItsFrameNumbersWrap(t *testing.T) {
	for name, before := range map[string]uint64{"up": 10, "down": 10 + uint64(smallRing.slots)} {
		t.Run(name, func(t *testing.T) {
			a, b := connect(t, newRank(t, 1), newRank(t, 1))
			skip := position{slots: 1<<32 - 1 - before}
			a.mine.blank(skip.slots)
			a.written, a.freed, b.read = skip, skip, skip
			b.report()
			a.beginUpgrade()
			a.takeSteps()
			a.settle()
			a.carry(smallRing.slots)
			a.endUpgrade()
			a.settle()
			for range smallRing.slots {
				a.send([]byte{1}, nil)
				a.settle()
			}
		})
	}
}

// FuzzCompactRing lets the peer store anything in its small ring's slots.
func FuzzCompactRing(f *testing.F) {
	word := func(number, payload, mark uint64, body uint32) []byte {
		s := binary.LittleEndian.AppendUint32(binary.NativeEndian.AppendUint64(nil, number<<32|payload<<8|mark), body)
		return append(s, make([]byte, lineSize-len(s))...)
	}
	f.Add(slices.Concat(word(1, 4096, partMark, 0), word(2, 4096, lastMark+1, 0), word(3, 4097, 1, 0)))
	f.Add(slices.Concat(word(1, 1, partMark, 0), word(2, 1, partMark, 2)))
	f.Add(word(1, wire.MaxPayload, partMark, 0))
	f.Add(word(1, 1, lastMark+wire.MaxHead, 0))
	f.Add(word(1, 0, stepMark, uint32(movedUp)))
	f.Add(slices.Concat(word(1, 0, stepMark, uint32(ended)), word(2, 0, stepMark, uint32(mapped)), word(3, 0, stepMark, uint32(movedUp))))
	var tooLong []byte
	for i := range uint64(9) {
		tooLong = append(tooLong, word(i+1, 4096, partMark, uint32(i*4096))...)
	}
	f.Add(tooLong)
	f.Fuzz(func(t *testing.T, slots []byte) {
		peer, victim := connect(t, newRank(t, 1), newRank(t, 1))
		victim.sink = &linktest.Sink{T: t}
		for frame := uint64(0); len(slots) >= lineSize && frame < uint64(smallRing.slots); frame, slots = frame+1, slots[lineSize:] {
			peer.mine.slot(frame).word.Store(binary.NativeEndian.Uint64(slots))
			copy(peer.mine.slot(frame).body[:], slots[8:])
		}
		for polls := 0; victim.Poll(); polls++ {
			if victim.Send([]byte{1}, make([]byte, wire.MaxPayload)); polls > smallRing.slots {
				t.Fatal("the ring delivers more than it holds")
			}
		}
	})
}

func TestTheBellOutlivesTheLinkThatWatchedIt(t *testing.T) {
	hub := newRank(t, 0)
	first, _ := connect(t, hub, newRank(t, 0))
	second, far := connect(t, hub, newRank(t, 0))
	first.close()
	check(t, hub.Close())
	hub.listener = closedListener{}
	second.Park()
	far.send([]byte{1}, nil)
	if hub.poller.Dispatch(); !second.ready {
		t.Fatal("the link was not woken")
	}
}

type closedListener struct{ net.Listener }

func (closedListener) Close() error { return nil }

func TestRingsThatNobodyReadsDoNotSilenceABell(t *testing.T) {
	ringer, frozen, sleeper := newRank(t, 0), newRank(t, 0), newRank(t, 0)
	// The least buffer stands for hundreds of frozen peers.
	own := ringer.group.bell
	check(t, unix.SetsockoptInt(own.fd, unix.SOL_SOCKET, unix.SO_SNDBUF, 1))
	for range 64 {
		own.ring(bellOf(string(frozen.Card())))
	}
	to := bellOf(string(sleeper.Card()))
	if err := sys.Knock(own.fd, to); !errors.Is(err, unix.EAGAIN) {
		t.Fatalf("the socket is not full: %v", err)
	}
	if own.ring(to); !sys.Readable(sleeper.group.bell.fd) {
		t.Fatal("the ring was lost")
	}
}

// BenchmarkIdlePoll is a round over the links of a rank among 128.
func BenchmarkIdlePoll(b *testing.B) {
	hub := newRank(b, 0)
	links := make([]transport.Link, budgetRanks-1)
	for i := range links {
		s, _ := connect(b, hub, newRank(b, 0))
		links[i] = s.link
	}
	for b.Loop() {
		for _, l := range links {
			l.Poll()
		}
	}
}
