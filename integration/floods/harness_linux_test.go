//go:build slow

package floods

import (
	"bytes"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// limit is the peak resident memory that no rank may reach.
const limit = 128e6

// flood runs body on two ranks, over each transport, and holds both to the limit.
func flood(t *testing.T, body func(r *ranktest.Rank)) {
	t.Helper()
	t.Parallel()
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector multiplies the memory that is measured")
	}
	for _, transport := range []string{"shm", "tcp"} {
		t.Run(transport, func(t *testing.T) {
			// The lease outlasts a flood to a frozen rank, however slow the machine.
			spec := ranktest.Spec{Ranks: 2, Transport: transport, LeaseTTL: time.Minute, Timeout: 3 * time.Minute}
			result := ranktest.Run(t, spec, func(r *ranktest.Rank) {
				body(r)
				r.Must(r.World.Barrier(r.Ctx))
				r.Note(fmt.Sprint("peak", r.Rank), fmt.Sprint(checkPeak(r)/1e6))
			})
			t.Logf("peaks of %s and %s MB", result.Note("peak0"), result.Note("peak1"))
		})
	}
}

// checkPeak returns the most memory that this process has had resident.
func checkPeak(r *ranktest.Rank) int {
	status, err := os.ReadFile("/proc/self/status")
	r.Must(err)
	_, rest, _ := bytes.Cut(status, []byte("VmHWM:"))
	var kib int
	_, err = fmt.Sscan(string(rest), &kib)
	if r.Must(err); kib<<10 >= limit {
		r.Fatalf("rank %d has had %d MB resident", r.Rank, kib<<10/1e6)
	}
	return kib << 10
}

// repeat also ends a flood that has passed the limit, before it takes the machine's memory.
func repeat(r *ranktest.Rank, n int, step func(i int) error) {
	r.Helper()
	for i := range n {
		if err := step(i); err != nil {
			r.Fatalf("step %d: %v", i, err)
		}
		if i%max(n/64, 1) == 0 {
			checkPeak(r)
		}
	}
}

// lag is a receiver that is busy with something else while the flood builds up. It ends when the sender
// has said "sent" or, as one that is held back never will, after a while.
func lag(r *ranktest.Rank) {
	for until := time.Now().Add(300 * time.Millisecond); !r.HasNote("sent") && time.Now().Before(until); {
		time.Sleep(5 * time.Millisecond)
	}
}
