//go:build verbs

package verbs

import (
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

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
					if more := pinned(r) - base - pinnedMore; max(more, -more) >= mib || bytesBy(r, protocol) != direct {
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
