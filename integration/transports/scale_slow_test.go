//go:build slow

package transports

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

func TestSlowThreeGibibytesArriveWhole(t *testing.T) {
	const size = 3 << 30
	for _, p := range []path{{"shm", "split"}, {"shm", "copy"}, {"tcp", "copy"}} {
		t.Run(p.String(), func(t *testing.T) {
			spec := p.pair()
			spec.Timeout = 3 * time.Minute
			ranktest.Run(t, spec, func(r *ranktest.Rank) {
				transfer(r, ranktest.WordsIn(size), 1)
				want := map[string]rungs{"split": {get: size / 2, put: size / 2}, "copy": {copy: size}}[p.protocol]
				if got := readRungs(r); got != want {
					r.Fatalf("the metrics say %+v", got)
				}
			})
		})
	}
	t.Run("self", func(t *testing.T) {
		ranktest.Run(t, ranktest.Spec{Ranks: 1, Timeout: 3 * time.Minute}, func(r *ranktest.Rank) {
			send := r.World.Isend(ft.Slice(ranktest.Fill(ranktest.WordsIn(size), 1)), 0, 0)
			receive(r, ranktest.WordsIn(size), 0, 1)
			r.Must(ft.WaitAll(r.Ctx, send))
		})
	})
}

func TestSlowCountersPassTheirPowersOfTwo(t *testing.T) { longRun(t, 200_000, 70_000) }

func TestSlowOverloadCondemnsNobody(t *testing.T) { overload(t, 8, 700*time.Millisecond) }

func peakResident(r *ranktest.Rank) (kib int) {
	status, err := os.ReadFile("/proc/self/status")
	r.Must(err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(rest, &kib)
	r.Must(err)
	return kib
}

func TestSlowAFloodOfTwoMillion(t *testing.T) {
	for _, transport := range []string{"shm", "tcp"} {
		t.Run(transport, func(t *testing.T) {
			spec := ranktest.Spec{Ranks: 2, Transport: transport, Timeout: 3 * time.Minute}
			logFigures(t, ranktest.Run(t, spec, func(r *ranktest.Rank) {
				before := peakResident(r)
				flood(r, 2_000_000)
				peak := peakResident(r)
				if report(r, "peak resident memory %d KiB, from %d KiB", peak, before); peak<<10 > 128e6 {
					r.Fatalf("the peak was %d KiB", peak)
				}
			}))
		})
	}
}
