package transports

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/chaos/btl"
	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

const railA, railB = "127.0.0.2", "127.0.0.3"

// faults belongs to this rank: each is a process of its own, and runs one test.
var faults btl.Faults

func withFaults(more ...ft.Option) func(int) []ft.Option {
	return func(int) []ft.Option {
		return append(more, faults.Option())
	}
}

func onTwoRails(ranks int, more ...ft.Option) ranktest.Spec {
	return ranktest.Spec{Ranks: ranks, Transport: "tcp", Options: withFaults(append(more, ft.WithInterfaces(railA, railB))...)}
}

// A path is a transport and the protocol that large messages are made to take on it.
type path struct{ transport, protocol string }

var paths = []path{{"shm", "get"}, {"shm", "put"}, {"shm", "split"}, {"shm", "copy"}, {"tcp", "copy"}}

func (p path) String() string { return p.transport + "-" + p.protocol }

func (p path) pair() ranktest.Spec {
	return ranktest.Spec{Ranks: 2, Transport: p.transport, Env: []string{"MUSTER_PROTOCOLS=eager," + p.protocol}, Options: withFaults()}
}

func onEachPath(t *testing.T, body func(r *ranktest.Rank, p path)) {
	for _, p := range paths {
		t.Run(p.String(), func(t *testing.T) { ranktest.Run(t, p.pair(), func(r *ranktest.Rank) { body(r, p) }) })
	}
}

// transfer moves a message from rank 0 to rank 1, and checks it there.
func transfer(r *ranktest.Rank, words []uint64, salt int) {
	r.Helper()
	if r.Rank == 0 {
		r.Must(r.World.Send(r.Ctx, ft.Slice(ranktest.Fill(words, salt)), 1, 0))
		return
	}
	receive(r, words, 0, salt)
}

func receive(r *ranktest.Rank, words []uint64, from, salt int) {
	r.Helper()
	status, err := r.World.Recv(r.Ctx, ft.Slice(words), from, 0)
	if r.Must(err); status.Count != len(words) {
		r.Fatalf("%d words came, not %d", status.Count, len(words))
	}
	r.Verify(words, salt)
}

// begin starts rank 0's send of message 1, or rank 1's receive of it.
func begin(r *ranktest.Rank, words []uint64) ft.Request {
	if r.Rank == 0 {
		return r.World.Isend(ft.Slice(ranktest.Fill(words, 1)), 1, 0)
	}
	return r.World.Irecv(ft.Slice(words), 0, 0)
}

func barrier(r *ranktest.Rank) {
	r.Helper()
	r.Must(r.World.Barrier(r.Ctx))
}

func nobodyFailed(r *ranktest.Rank) {
	r.Helper()
	if barrier(r); len(r.World.Failed()) > 0 {
		r.Fatalf("ranks %v were declared failed", r.World.Failed())
	}
}

func bytesBy(r *ranktest.Rank, protocol, direction string) int {
	return int(r.Metric("muster_message_bytes_total", "protocol", protocol, "direction", direction))
}

func bytesOn(r *ranktest.Rank, rail, direction string) int {
	return int(r.Metric("muster_rail_bytes_total", "rail", rail, "direction", direction))
}

func awaitRails(r *ranktest.Rank, rails ...string) {
	barrier(r)
	r.Eventually("a link on each rail", func() bool {
		return !slices.ContainsFunc(rails, func(rail string) bool { return r.Metric("muster_rail_links", "rail", rail) == 0 })
	})
	barrier(r)
}

func liveHeap() int {
	var stats runtime.MemStats
	// The second collection frees what the first took out of pools.
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// report leaves a measurement for logFigures.
func report(r *ranktest.Rank, format string, args ...any) {
	r.Note(fmt.Sprint("figures-", r.Rank), fmt.Sprintf(format, args...))
}

func logFigures(t *testing.T, result ranktest.Result) {
	for rank := range 2 {
		if figures := result.Note(fmt.Sprint("figures-", rank)); figures != "" {
			t.Logf("rank %d: %s", rank, figures)
		}
	}
}

// sharedMappings counts rings and Alloc memory. The notices and the log of deaths have a longer name.
func sharedMappings(r *ranktest.Rank) int {
	maps, err := os.ReadFile("/proc/self/maps")
	r.Must(err)
	return strings.Count(string(maps), "/memfd:muster ")
}

// denyAttach has the kernel refuse this process cross-memory attach, as a container's profile may.
func denyAttach(r *ranktest.Rank) {
	const jumpIfEqual, result = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, unix.BPF_RET | unix.BPF_K
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the number of the call
		{Code: jumpIfEqual, K: unix.SYS_PROCESS_VM_READV, Jt: 2},
		{Code: jumpIfEqual, K: unix.SYS_PROCESS_VM_WRITEV, Jt: 1},
		{Code: result, K: unix.SECCOMP_RET_ALLOW},
		{Code: result, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	r.Must(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC,
		uintptr(unsafe.Pointer(&program))); errno != 0 {
		r.Fatal("seccomp:", errno)
	}
}
