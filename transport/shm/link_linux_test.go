package shm

import (
	"encoding/binary"
	"fmt"
	"math"
	"os/exec"
	"slices"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/host/alloc"
	"github.com/muster-ft/muster/internal/host/sys"
	"github.com/muster-ft/muster/transport/internal/linktest"
)

// rings returns both ends of a link in ordinary memory, with no bells and no peer process.
func rings(t *testing.T) (segment []byte, writer, reader *link, sink *linktest.Sink) {
	segment, sink = make([]byte, fullRing.segmentSize()), &linktest.Sink{T: t}
	end := func(side int) *link {
		return &link{
			mine: endOf(segment, fullRing, side), theirs: endOf(segment, fullRing, 1-side), sink: sink,
			bell: -1, peerBell: -1, peer: process{fd: -1, mapped: map[uint64][]byte{}},
		}
	}
	return segment, end(0), end(1), sink
}

func TestTheRingsSurviveTheWrapOfTheirNumbers(t *testing.T) {
	_, writer, reader, sink := rings(t)
	start := position{slots: 1<<32 - 2*uint64(fullRing.slots), bytes: 1<<32 - uint64(fullRing.bytes)}
	writer.written, writer.freed, reader.read = start, start, start
	reader.report()
	for i := range 4 * fullRing.slots {
		head, payload := fmt.Append(nil, i), slices.Repeat([]byte{byte(i)}, i%300)
		sink.Log = nil
		if !writer.Send(head, payload) || !reader.Poll() || string(sink.Log) != fmt.Sprintf("(%s|%s)", head, payload) {
			t.Fatalf("frame %d came as %q, %v", i, sink.Log, sink.Err)
		}
	}
}

// FuzzRing lets the peer store anything in its control block and its slots.
func FuzzRing(f *testing.F) {
	word := func(number, payload, mark uint64) []byte {
		return append(binary.NativeEndian.AppendUint64(nil, number<<32|payload<<8|mark), make([]byte, lineSize-8)...)
	}
	f.Add([]byte{}, slices.Concat(word(1, 3, 2), word(2, wire.MaxPayload, 24), word(3, 5, chunkMark), word(4, 1, 0)))
	f.Add(slices.Repeat([]byte{0xff}, 3*lineSize), word(1, 1<<24-1, 1))
	f.Add([]byte{}, word(1, 0, wire.MaxHead+1))
	f.Fuzz(func(t *testing.T, control, slots []byte) {
		segment, _, victim, _ := rings(t)
		copy(segment[:controlSize/2], control)
		copy(segment[controlSize:][:fullRing.slots*lineSize], slots)
		payload := make([]byte, wire.MaxPayload)
		for polls := 0; victim.Poll(); polls++ {
			if polls > fullRing.slots {
				t.Fatal("the ring delivers more than it holds")
			}
		}
		for i := range 10 {
			victim.Send([]byte{1}, payload[:len(payload)>>i])
			victim.SendChunk(1, 0, payload)
			victim.Poll()
		}
	})
}

// FuzzRegion lets the peer describe any place in a segment that it shares.
func FuzzRegion(f *testing.F) {
	const size = 4096
	f.Add(uint64(size-8), uint32(4), uint16(4))
	f.Add(uint64(size-8), uint32(4), uint16(5))
	f.Add(uint64(math.MaxUint64), uint32(1), uint16(1))
	f.Fuzz(func(t *testing.T, start uint64, offset uint32, n uint16) {
		peer := process{pid: 1, mapped: map[uint64][]byte{1: make([]byte, size)}}
		view := peer.view(&wire.Location{Address: 1, Segment: 1, Offset: start}, int(offset), int(n))
		if fits := start <= size && start+uint64(offset)+uint64(n) <= size; fits != (view != nil) || fits && len(view) != int(n) {
			t.Fatalf("a view of %d bytes", len(view))
		}
	})
}

func TestMemoryThatCouldShrinkIsNotMapped(t *testing.T) {
	fd, err := unix.MemfdCreate("unsealed", unix.MFD_CLOEXEC)
	if err != nil {
		t.Fatal(err)
	}
	defer sys.CloseAll(fd)
	if err := unix.Ftruncate(fd, 4096); err != nil {
		t.Fatal(err)
	}
	if _, _, err := alloc.MapSegment(fd); err == nil {
		t.Fatal("it was mapped")
	}
}

func TestAPeerThatStaysInsideAWriteIsKilled(t *testing.T) {
	child := exec.CommandContext(t.Context(), "sleep", "60")
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	pidfd, err := unix.PidfdOpen(child.Process.Pid, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer sys.CloseAll(pidfd)
	_, frozen, survivor, _ := rings(t)
	survivor.peer.fd, survivor.peer.killable = pidfd, true
	frozen.mine.writing.Store(1)
	if survivor.Seal(1) {
		t.Fatal("the seal is complete during a write")
	}
	survivor.AwaitSealed(time.Millisecond)
	if !survivor.Seal(1) {
		t.Error("the seal is still not complete")
	}
	if err := child.Wait(); child.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
		t.Errorf("the peer ended with %v", err)
	}
}
