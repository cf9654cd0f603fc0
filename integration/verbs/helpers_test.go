//go:build verbs

package verbs

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/muster-ft/muster/chaos/btl"
	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

const mib = 1 << 20

// These tests take network interfaces down by name, which must never happen on a real host.
func TestMain(m *testing.M) {
	if _, err := os.Stat("/sys/class/infiniband/rxe_b1"); err != nil {
		log.Fatal("run these tests with integration/verbs/lab.sh: ", err)
	}
	m.Run()
}

// faults belongs to this rank: each is a process of its own, and runs one test.
var faults btl.Faults

// side names a rank's end of the veth pairs.
func side(rank int) string { return string(rune('a' + rank%2)) }

func railName(rank, rail int) string { return fmt.Sprintf("rxe_%s%d:1", side(rank), rail) }

// job puts even and odd ranks on opposite ends of the first rails, and sends large messages by a protocol.
func job(t *testing.T, ranks, rails int, transports, protocol string, options ...ft.Option) ranktest.Spec {
	spec := ranktest.Spec{Ranks: ranks, Transport: transports, LeaseTTL: 10 * time.Second, Env: []string{"MUSTER_LOG=warn"}}
	if protocol != "" {
		spec.Env = append(spec.Env, "MUSTER_PROTOCOLS=eager,"+protocol)
	}
	spec.Options = func(rank int) []ft.Option {
		var devices []string
		for rail := range rails {
			devices = append(devices, railName(rank, rail))
		}
		t.Setenv("MUSTER_DEVICES", strings.Join(devices, ","))
		return append(options, faults.Option())
	}
	return spec
}

func run(command string) error {
	words := strings.Fields(command)
	if output, err := exec.Command(words[0], words[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", command, err, output)
	}
	return nil
}

// numberAfter reads the number that follows a label in a file.
func numberAfter(r *ranktest.Rank, path, label string) int {
	text, err := os.ReadFile(path)
	r.Must(err)
	_, rest, _ := strings.Cut(string(text), label)
	n, err := strconv.Atoi(strings.Fields(rest)[0])
	r.Must(err)
	return n
}

// onWire counts the bytes that have crossed a veth pair towards the odd ranks.
func onWire(r *ranktest.Rank, rail int) int {
	return numberAfter(r, fmt.Sprintf("/sys/class/net/b%d/statistics/rx_bytes", rail), "")
}

// pinned counts the bytes that the kernel holds in place for this process's devices.
func pinned(r *ranktest.Rank) int { return numberAfter(r, "/proc/self/status", "VmPin:") << 10 }

func allocated(r *ranktest.Rank, bytes int) []uint64 {
	words, err := ft.Alloc[uint64](r.Job, bytes/8)
	r.Must(err)
	return words
}

// begin starts rank 0's send of a message, or rank 1's receive of it.
func begin(r *ranktest.Rank, words []uint64, salt int) ft.Request {
	if r.Rank == 0 {
		return r.World.Isend(ft.Slice(ranktest.Fill(words, salt)), 1, 0)
	}
	return r.World.Irecv(ft.Slice(words), 0, 0)
}

// transfer moves a message from rank 0 to rank 1, and checks it there.
func transfer(r *ranktest.Rank, words []uint64, salt int) {
	r.Helper()
	_, err := begin(r, words, salt).Wait(r.Ctx)
	r.Must(err)
	r.Verify(words, salt)
}

// direction is the way in which transfer's data goes at this rank.
func direction(r *ranktest.Rank) string { return []string{"sent", "received"}[r.Rank] }

func bytesBy(r *ranktest.Rank, protocol string) int {
	return int(r.Metric("muster_message_bytes_total", "protocol", protocol, "direction", direction(r)))
}

func barrier(r *ranktest.Rank) {
	r.Helper()
	r.Must(r.World.Barrier(r.Ctx))
}

// awaitRails returns once both ranks of a pair have one link on each rail, and have settled on which.
func awaitRails(r *ranktest.Rank, rails int) {
	for agreed := 0; agreed < 2; {
		up := uint64(1)
		for rail := range rails {
			if r.Metric("muster_rail_links", "rail", railName(r.Rank, rail)) != 1 {
				up = 0
			}
		}
		all, err := r.World.Agree(r.Ctx, up)
		r.Must(err)
		agreed = (agreed + 1) * int(all)
	}
}
