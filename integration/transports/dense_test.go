package transports

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// The default is large enough for a rank to spend its whole budget of upgrades.
var denseRanks = flag.Int("dense-ranks", 24, "the ranks of TestADenseHost, at least 17")

// footprint is what a rank holds.
type footprint struct{ mappedKiB, residentKiB, descriptors int }

func (f footprint) max(g footprint) footprint {
	return footprint{max(f.mappedKiB, g.mappedKiB), max(f.residentKiB, g.residentKiB), max(f.descriptors, g.descriptors)}
}

// measure counts every shared mapping, whoever made it.
func measure(r *ranktest.Rank) (f footprint) {
	open, err := os.ReadDir("/proc/self/fd")
	r.Must(err)
	f.descriptors = len(open)
	maps, err := os.ReadFile("/proc/self/smaps")
	r.Must(err)
	shared := false
	for line := range strings.Lines(string(maps)) {
		switch key, rest, _ := strings.Cut(line, " "); {
		case !strings.HasSuffix(key, ":"):
			shared = rest[3] == 's'
		case shared && key == "Size:":
			f.mappedKiB += kibibytes(r, rest)
		case shared && key == "Rss:":
			f.residentKiB += kibibytes(r, rest)
		}
	}
	return f
}

func kibibytes(r *ranktest.Rank, text string) int {
	n, err := strconv.Atoi(strings.Fields(text)[0])
	r.Must(err)
	return n
}

// exchange is an all-to-all of blocks of a size, by the collective or else by a message between each pair.
func exchange(r *ranktest.Rank, c *ft.Comm, memory []uint64, bytes int, collective bool) error {
	n, me, words := c.Size(), c.Rank(), bytes/8
	out, in := memory[:n*words], memory[n*words:][:n*words]
	clear(in)
	block := func(all []uint64, rank int) []uint64 { return all[rank*words:][:words] }
	var requests []ft.Request
	for peer := range n {
		ranktest.Fill(block(out, peer), me*n+peer)
		if !collective {
			requests = append(requests, c.Irecv(ft.Slice(block(in, peer)), peer, 0), c.Isend(ft.Slice(block(out, peer)), peer, 0))
		}
	}
	if collective {
		requests = append(requests, c.Ialltoall(ft.Slice(out), ft.Slice(in)))
	}
	if err := ft.WaitAll(r.Ctx, requests...); err != nil {
		return err
	}
	for peer := range n {
		r.Verify(block(in, peer), peer*n+me)
	}
	return nil
}

// Every pair of ranks on one host talks, with dials that cross. Then a rank is killed, and the others go on.
func TestADenseHost(t *testing.T) {
	const victim, budgetRanks, medium = 1, 128, 8 << 10
	ranks := *denseRanks
	spec := ranktest.Spec{Ranks: ranks, Lost: []int{victim}, Timeout: time.Minute + time.Duration(ranks)*time.Second}
	if ranktest.InRank() {
		spec.Timeout = time.Hour // it has no flags, and the launcher keeps the time
	}
	result := ranktest.Run(t, spec, func(r *ranktest.Rank) {
		ranks := r.World.Size()
		// Each peer costs one descriptor, and beyond budgetRanks its small rings too.
		limit := footprint{mappedKiB: 8<<10 + 36*max(0, ranks-budgetRanks), descriptors: 200 - budgetRanks + ranks}
		// The blocks of 32 KiB are enough to have every link claim an upgrade. Larger ones go by rendezvous.
		sizes := []int{8, 2 << 10, medium, 32 << 10, 32 << 10, 32 << 10, 40 << 10}
		if ranks > budgetRanks {
			sizes = []int{medium} // time and buffers grow with the square of the ranks
		}
		memory := ranktest.WordsIn(2 * ranks * slices.Max(sizes))
		var most footprint
		var figures strings.Builder
		for _, bytes := range sizes {
			for _, collective := range []bool{true, false} {
				start := time.Now()
				r.Must(exchange(r, r.World, memory, bytes, collective))
				most = most.max(measure(r))
				barrier(r)
				fmt.Fprintf(&figures, "\n%7d B, collective %-5v %v", bytes, collective, time.Since(start).Round(time.Millisecond))
			}
			if bytes == medium && bytesBy(r, "get", "received")+bytesBy(r, "put", "received")+bytesBy(r, "copy", "received") == 0 {
				r.Error("no collective's message has gone round a small ring")
			}
		}
		r.Note(fmt.Sprint("footprint-", r.Rank), fmt.Sprint(most.mappedKiB, most.residentKiB, most.descriptors))
		if most.mappedKiB > limit.mappedKiB || most.descriptors > limit.descriptors {
			r.Errorf("the rank held %+v, and may map %d KiB and hold %d descriptors", most, limit.mappedKiB, limit.descriptors)
		}
		if links := r.Metric("muster_rail_links", "transport", "shm"); int(links) != ranks-1 {
			r.Errorf("%v links in shared memory lead to %d peers", links, ranks-1)
		}
		_, err := r.World.Agree(r.Ctx, 1)
		r.Must(err)
		if r.Rank == victim {
			for rank := range ranks {
				if rank != victim {
					r.AwaitNote(fmt.Sprint("ready-", rank))
				}
			}
			r.Note("killed", fmt.Sprint(time.Now().UnixNano()))
			r.Die()
		}
		r.Note(fmt.Sprint("ready-", r.Rank), "yes")
		if err := exchange(r, r.World, memory, medium, true); !errors.Is(err, ft.ErrProcFailed) && !errors.Is(err, ft.ErrRevoked) {
			r.Fatalf("an all-to-all with a dead rank gave %v", err)
		}
		r.Must(r.World.Revoke())
		survivors, err := r.World.Shrink(r.Ctx)
		if r.Must(err); survivors.Size() != ranks-1 {
			r.Fatalf("%d of %d ranks are left", survivors.Size(), ranks)
		}
		killed, err := strconv.ParseInt(r.AwaitNote("killed"), 10, 64)
		r.Must(err)
		fmt.Fprintf(&figures, "\nfrom the kill to the end of Shrink %v", time.Since(time.Unix(0, killed)).Round(time.Millisecond))
		r.Must(exchange(r, survivors, memory, medium, true))
		if r.Rank == 0 {
			report(r, "%s", &figures)
		}
	})
	var most footprint
	for rank := range ranks {
		var f footprint
		if _, err := fmt.Sscan(result.Note(fmt.Sprint("footprint-", rank)), &f.mappedKiB, &f.residentKiB, &f.descriptors); err != nil {
			t.Fatalf("rank %d: %v", rank, err)
		}
		most = most.max(f)
	}
	logFigures(t, result)
	t.Logf("the most that one of %d ranks held: %d KiB of shared memory mapped, %d KiB resident, %d descriptors",
		ranks, most.mappedKiB, most.residentKiB, most.descriptors)
}
