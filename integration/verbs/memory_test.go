//go:build verbs

package verbs

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

const fewProbes = 8 * cost.ProbeSize

func limitLockedMemory(r *ranktest.Rank, bytes uint64) {
	r.Must(unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}))
}

func TestRegistrationsLastAsLongAsTheyShould(t *testing.T) {
	const size = 4 * mib
	for _, protocol := range []string{"get", "put"} {
		t.Run(protocol, func(t *testing.T) {
			result := ranktest.Run(t, job(t, 2, 1, "verbs", protocol), func(r *ranktest.Rank) {
				awaitRails(r, 1)
				// A link that is being replaced may come or go, but it holds less than a mebibyte.
				base := pinned(r)
				expect := func(what string, pinnedMore, direct int) {
					r.Helper()
					// A probe needs no registration, so a few may get through before a fallback.
					probes := bytesBy(r, protocol) - direct
					if more := pinned(r) - base - pinnedMore; max(more, -more) >= mib || probes < 0 || probes > fewProbes {
						r.Fatalf("%s: %d more bytes are pinned, and %d went by %s", what, pinned(r)-base, bytesBy(r, protocol), protocol)
					}
				}
				transfer(r, ranktest.WordsIn(size), 1)
				expect("ordinary memory", 0, size)
				words := allocated(r, size)
				transfer(r, words, 2)
				expect("an allocation", size, 2*size)

				// From here on no registration is granted at one end, and then at neither.
				for rank := range 2 {
					if r.Rank == rank {
						limitLockedMemory(r, 64<<10)
					}
					transfer(r, ranktest.WordsIn(size), 3+rank)
					expect("ordinary memory beyond the limit", size, 2*size)
					limitLockedMemory(r, unix.RLIM_INFINITY)
				}
				limitLockedMemory(r, 64<<10)
				transfer(r, ranktest.WordsIn(size), 5)
				transfer(r, words[1000:][:size/16], 6)
				expect("an allocation beyond the limit", size, 2*size+size/2)
				r.Must(ft.Free(r.Job, words))
				expect("a freed allocation", 0, 2*size+size/2)
			})
			if strings.Count(result.Output, "RLIMIT_MEMLOCK") != 2 || strings.Count(result.Output, `"limit": 65536`) != 2 {
				t.Errorf("want one warning from each rank, with its limit:\n%s", result.Output)
			}
		})
	}
}

// ladder is a rank's retries of get and of put, and its fallbacks from get to put and from put to copy.
type ladder [4]float64

func ladderOf(r *ranktest.Rank) ladder {
	return ladder{
		r.Metric("muster_retries_total", "protocol", "get"), r.Metric("muster_retries_total", "protocol", "put"),
		r.Metric("muster_fallbacks_total", "from", "get", "to", "put"), r.Metric("muster_fallbacks_total", "from", "put", "to", "copy"),
	}
}

func TestALimitOnLockedMemoryIsRetriedBeforeTheFallback(t *testing.T) {
	const size = 4 * mib
	cases := []struct {
		name          string
		limited, room int
		by            string
		want          [2]ladder
	}{
		{"the sender has no room", 0, 0, "copy", [2]ladder{{4, 4, 0, 0}, {0, 0, 1, 1}}},
		{"the receiver has no room", 1, 0, "copy", [2]ladder{{}, {4, 4, 1, 1}}},
		{"the sender has room for pieces", 0, 2 * mib, "put", [2]ladder{{4, 0, 0, 0}, {0, 0, 1, 0}}},
		{"the receiver has room for pieces", 1, 2 * mib, "get", [2]ladder{}},
	}
	result := ranktest.Run(t, job(t, 2, 1, "verbs", "get"), func(r *ranktest.Rank) {
		awaitRails(r, 1)
		// If both ranks dialed, the pool has a block for each of the two links.
		r.Eventually("room for a piece beside the links", func() bool { return pinned(r) < mib })
		for i, c := range cases {
			before, bytes := ladderOf(r), bytesBy(r, c.by)
			if r.Rank == c.limited {
				limitLockedMemory(r, uint64(64<<10+c.room))
			}
			barrier(r)
			transfer(r, ranktest.WordsIn(size), i)
			limitLockedMemory(r, unix.RLIM_INFINITY)
			got, bytes := ladderOf(r), bytesBy(r, c.by)-bytes
			for i := range got {
				got[i] -= before[i]
			}
			figures := fmt.Sprintf("retries of get %v and put %v, fallbacks to put %v and copy %v, %d B by %s", got[0], got[1], got[2], got[3], bytes, c.by)
			if r.Note(fmt.Sprint(i, "-", r.Rank), figures); got != c.want[r.Rank] || bytes < size-fewProbes {
				r.Fatalf("%s: %s", c.name, figures)
			}
		}
	})
	for i, c := range cases {
		t.Logf("%s:\nsender: %s\nreceiver: %s", c.name, result.Note(fmt.Sprint(i, "-0")), result.Note(fmt.Sprint(i, "-1")))
	}
}

func TestWithNoLockableMemoryAPairUsesTCP(t *testing.T) {
	spec := job(t, 2, 1, "verbs,tcp", "")
	options := spec.Options
	spec.Options = func(rank int) []ft.Option {
		check(t, unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Max: unix.RLIM_INFINITY}))
		return options(rank)
	}
	result := ranktest.Run(t, spec, func(r *ranktest.Rank) {
		if transfer(r, ranktest.WordsIn(mib), 1); r.Metric("muster_rail_bytes_total", "transport", "tcp", "direction", direction(r)) < mib {
			r.Fatal("the message did not go over TCP")
		}
		limitLockedMemory(r, unix.RLIM_INFINITY)
		awaitRails(r, 1)
	})
	if strings.Count(result.Output, "RLIMIT_MEMLOCK") != 2 {
		t.Errorf("want one warning from each rank:\n%s", result.Output)
	}
}

func TestMessagesOfEverySizeAndLayout(t *testing.T) {
	sizes := []int{0, 8, 4096, 32 << 10, 32<<10 + 8, 64 << 10, 64<<10 + 8, 300_000, mib + 8, 2*mib + 4096}
	for name, protocol := range map[string]string{"model": "", "get": "get", "put": "put", "split": "split"} {
		t.Run(name, func(t *testing.T) {
			ranktest.Run(t, job(t, 2, 2, "verbs", protocol), func(r *ranktest.Rank) {
				awaitRails(r, 2)
				// All at once and both ways, so that they queue for the device.
				var requests []ft.Request
				var received [][]uint64
				for i, size := range sizes {
					received = append(received, ranktest.WordsIn(size))
					requests = append(requests,
						r.World.Isend(ft.Slice(ranktest.Fill(ranktest.WordsIn(size), i)), 1-r.Rank, i), r.World.Irecv(ft.Slice(received[i]), 1-r.Rank, i))
				}
				runtime.GC()
				for _, request := range requests {
					_, err := request.Wait(r.Ctx)
					r.Must(err)
				}
				for i, words := range received {
					r.Verify(words, i)
				}
				if bytesBy(r, "get")+bytesBy(r, "put") < 3*mib || r.Metric("muster_fallbacks_total") > 0 {
					r.Fatal("the large messages did not go by RDMA")
				}
				throughAStride(r)
			})
		})
	}
}

// throughAStride sends a message into every other word, and back out of them.
func throughAStride(r *ranktest.Rank) {
	const n = 40_000
	if r.Rank == 0 {
		back := make([]uint64, n)
		r.Must(r.World.Send(r.Ctx, ft.Slice(ranktest.Fill(make([]uint64, n), 99)), 1, 0))
		_, err := r.World.Recv(r.Ctx, ft.Slice(back), 1, 0)
		r.Must(err)
		r.Verify(back, 99)
		return
	}
	spaced := ft.Strided(make([]uint64, 2*n), n, 1, 2)
	_, err := r.World.Recv(r.Ctx, spaced, 0, 0)
	r.Must(err)
	r.Must(r.World.Send(r.Ctx, spaced, 0, 0))
}
