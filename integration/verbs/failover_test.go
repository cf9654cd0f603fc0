//go:build verbs

package verbs

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/muster-ft/muster/chaos/btl"
	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/host/nic"
	"github.com/muster-ft/muster/internal/testing/ranktest"
	"github.com/muster-ft/muster/transport/verbs"
)

// A fault is a pair of commands that take the number of a rail.
type fault struct{ inflict, repair string }

var (
	linkDown = fault{"ip link set b%d down", "ip link set b%d up"}
	// blackHole causes no port event, so only an error completion shows it.
	blackHole = fault{"tc qdisc add dev b%d root netem loss 100%%", "tc qdisc del dev b%d root"}
)

const (
	large = 16 * mib
	cutAt = 6 * mib
)

// cutMidway moves a large message, and breaks the rail that has carried the most from within the first get or put
// beyond cutAt. It returns that rail and, at the rank that moves the data, what had crossed each by then.
func cutMidway(r *ranktest.Rank, f fault, words []uint64) (rail int, carried [2]int) {
	before, done := [2]int{onWire(r, 0), onWire(r, 1)}, false
	faults.Intercept(func(a btl.Access) (int, error) {
		if a.Offset >= cutAt && !done {
			done, carried = true, [2]int{onWire(r, 0) - before[0], onWire(r, 1) - before[1]}
			busiest := slices.Index(carried[:], slices.Max(carried[:]))
			if err := run(fmt.Sprintf(f.inflict, busiest)); err != nil {
				r.Error(err)
			}
			r.Note("cut", fmt.Sprint(busiest))
		}
		return a.Length, nil
	})
	transfer(r, words, 1)
	return int(r.AwaitNote("cut")[0] - '0'), carried
}

// mover is the rank whose device does the work of a protocol.
var mover = map[string]int{"put": 0, "get": 1}

func checkFailure(r *ranktest.Rank, protocol string, f fault, rail int) {
	r.Eventually("the loss of the rail", func() bool { return r.Metric("muster_rail_links", "rail", railName(r.Rank, rail)) == 0 })
	retries, failovers := r.Metric("muster_retries_total", "protocol", protocol), r.Metric("muster_failovers_total", "rail", railName(r.Rank, rail))
	// A port event may find its rail between two pieces. A black hole is found only by losing one.
	if r.Rank == mover[protocol] && (retries == 0 && f == blackHole || failovers == 0) {
		r.Fatalf("%v retries and %v failovers", retries, failovers)
	}
	r.Note(fmt.Sprint("figures-", r.Rank), fmt.Sprintf("%s %d B, copy %d B, retries %v, fallbacks %v, failovers %v",
		protocol, bytesBy(r, protocol), bytesBy(r, "copy"), retries, r.Metric("muster_fallbacks_total"), failovers))
}

// repair returns once the rail has rejoined.
func repair(r *ranktest.Rank, f fault, rail, rails int) {
	if barrier(r); r.Rank == 0 {
		r.Must(run(fmt.Sprintf(f.repair, rail)))
	}
	awaitRails(r, rails)
}

func runCut(t *testing.T, spec ranktest.Spec, f fault, body func(*ranktest.Rank)) {
	if !ranktest.InRank() {
		t.Cleanup(func() {
			for rail := 0; rail < 2 && t.Failed(); rail++ {
				_ = run(fmt.Sprintf(f.repair, rail)) // fails for a rail that is whole
			}
		})
	}
	if result := ranktest.Run(t, spec, body); result.Note("figures-0") != "" {
		t.Logf("sender: %s; receiver: %s%s", result.Note("figures-0"), result.Note("figures-1"), result.Note("rails"))
	}
}

func TestATransferMovesToTheSecondRail(t *testing.T) {
	for _, c := range []struct {
		name, protocol string
		fault
	}{{"get, link down", "get", linkDown}, {"put, black hole", "put", blackHole}} {
		t.Run(c.name, func(t *testing.T) {
			runCut(t, job(t, 2, 2, "verbs", c.protocol), c.fault, func(r *ranktest.Rank) {
				awaitRails(r, 2)
				rail, _ := cutMidway(r, c.fault, ranktest.WordsIn(large))
				checkFailure(r, c.protocol, c.fault, rail)
				if moved := bytesBy(r, c.protocol); moved != large || r.Metric("muster_fallbacks_total") > 0 {
					r.Fatalf("only %d bytes went by %s", moved, c.protocol)
				}
				repair(r, c.fault, rail, 2)

				// With the other rail gone, only one that has truly rejoined can carry this.
				if r.Rank == 0 {
					r.Must(run(fmt.Sprintf(linkDown.inflict, 1-rail)))
				}
				barrier(r)
				transfer(r, ranktest.WordsIn(2*mib), 2)
				if bytesBy(r, c.protocol) != large+2*mib {
					r.Fatal("the rail has not rejoined the RDMA array")
				}
				repair(r, linkDown, 1-rail, 2)
			})
		})
	}
}

func TestATransferFallsBackToTCP(t *testing.T) {
	for _, c := range []struct {
		name, protocol string
		fault
	}{{"get, link down", "get", linkDown}, {"put, link down", "put", linkDown}, {"get, black hole", "get", blackHole}} {
		t.Run(c.name, func(t *testing.T) {
			runCut(t, job(t, 2, 1, "verbs,tcp", c.protocol), c.fault, func(r *ranktest.Rank) {
				awaitRails(r, 1)
				rail, _ := cutMidway(r, c.fault, ranktest.WordsIn(large))
				checkFailure(r, c.protocol, c.fault, rail)
				overTCP := int(r.Metric("muster_rail_bytes_total", "transport", "tcp", "direction", direction(r)))
				fallbacks := r.Metric("muster_fallbacks_total", "from", c.protocol, "to", "copy")
				// Up to four pieces of a mebibyte were in flight at the cut.
				direct := bytesBy(r, c.protocol)
				if r.Rank == 1 && (direct < cutAt-3*mib || direct > cutAt+mib || bytesBy(r, "copy") != large-direct || overTCP < large-direct || fallbacks != 1) {
					r.Fatalf("%d bytes by %s and %d by copy, %d over TCP, %v fallbacks", bytesBy(r, c.protocol), c.protocol, bytesBy(r, "copy"), overTCP, fallbacks)
				}
				repair(r, c.fault, rail, 1)

				before := bytesBy(r, c.protocol)
				if transfer(r, ranktest.WordsIn(2*mib), 2); bytesBy(r, c.protocol) != before+2*mib {
					r.Fatal("the rail has not rejoined the RDMA array")
				}
			})
		})
	}
}

// Nothing is posted meanwhile, so there is no completion to give the news.
func TestAPortEventDropsAnIdleLink(t *testing.T) {
	runCut(t, job(t, 2, 2, "verbs", ""), linkDown, func(r *ranktest.Rank) {
		awaitRails(r, 2)
		r.Eventually("the acknowledgements", func() bool { return r.Metric("muster_queue_length", "queue", "unacknowledged") == 0 })
		if r.Note(fmt.Sprint("idle-", r.Rank), ""); r.Rank == 0 {
			r.AwaitNote("idle-1")
			r.Must(run(fmt.Sprintf(linkDown.inflict, 1)))
		}
		r.Eventually("the loss of the rail", func() bool { return r.Metric("muster_rail_links", "rail", railName(r.Rank, 1)) == 0 })
		repair(r, linkDown, 1, 2)
	})
}

// The last rank is alone on the second rail, so that only its port goes down. It still answers over IP.
func TestARankWhoseOnlyPortIsDownIsTheOneLost(t *testing.T) {
	const cut = 2
	spec := ranktest.Spec{Ranks: 3, Transport: "verbs", Lost: []int{cut}, LeaseTTL: 3 * time.Second, Timeout: 30 * time.Second}
	spec.Options = func(rank int) []ft.Option {
		t.Setenv("MUSTER_DEVICES", railName(rank, rank/cut))
		return nil
	}
	if !ranktest.InRank() {
		t.Cleanup(func() { restore(t, 1) })
	}
	ranktest.Run(t, spec, func(r *ranktest.Rank) {
		source, want := cut, ft.ErrProcFailed
		if r.Rank == cut {
			r.Must(run(fmt.Sprintf(linkDown.inflict, 1)))
			source, want = 0, ft.ErrFenced
		}
		_, err := r.World.Recv(r.Ctx, ft.Slice(ranktest.WordsIn(8)), source, 0)
		r.Want(err, want)
	})
}

// restore returns once a rail is up and every port is active, as the next job's Init needs.
func restore(t *testing.T, rail int) {
	check(t, run(fmt.Sprintf(linkDown.repair, rail)))
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		rails, err := verbs.Rails(nil)
		if check(t, err); !slices.ContainsFunc(rails, func(r nic.Rail) bool { return r.Refused != "" }) {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("the ports are %+v", rails)
		}
	}
}
