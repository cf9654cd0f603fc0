//go:build slow

package transports

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/netlab"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

func TestSlowAGibibyteLosesARail(t *testing.T) {
	for i, c := range netlab.Cutters {
		veth := veths[i]
		t.Run(c.Name, func(t *testing.T) {
			l := newLab(t, 2000, 2000)
			logFigures(t, ranktest.Run(t, l.job(2), func(r *ranktest.Rank) {
				words := ranktest.WordsIn(1 << 30)
				awaitRails(r, veths...)
				loseMidway(r, words, veth, func() { c.Cut(l.Lab, veth) })
				if r.Rank == 1 {
					c.Repair(l.Lab, veth)
				}
				rejoin(r, words[:4*mib], veth)
				nobodyFailed(r)
			}))
		})
	}
}

// loseMidway has the receiver cut a rail, and both ends report how long the message stood still.
func loseMidway(r *ranktest.Rank, words []uint64, veth string, cut func()) {
	direction := []string{"sent", "received"}[r.Rank]
	request := begin(r, words)
	var pause, noticed time.Duration
	var cutAt, movedAt, railMovedAt time.Time
	moved, railMoved := 0, 0
	r.Eventually("the message", func() bool {
		now := time.Now()
		if moved > 0 {
			pause = max(pause, now.Sub(movedAt))
		}
		if n := bytesBy(r, "copy", direction); n > moved {
			moved, movedAt = n, now
		}
		if n := bytesOn(r, veth, direction); n > railMoved {
			railMoved, railMovedAt = n, now
		}
		if noticed == 0 && r.Metric("muster_failovers_total", "rail", veth) > 0 {
			noticed = now.Sub(railMovedAt)
		}
		if r.Rank == 1 && cutAt.IsZero() && moved > len(words)*8/2 {
			cut()
			cutAt, movedAt = time.Now(), time.Now()
		}
		_, done, err := request.Test()
		r.Must(err)
		return done
	})
	if r.Verify(words, 1); r.Rank == 0 && (noticed == 0 || railMoved < len(words)) {
		r.Fatalf("the rail carried %d bytes, and its loss was noticed after %v", railMoved, noticed)
	}
	report(r, "longest standstill %v; rail given up %v after its last byte", pause.Round(time.Millisecond), noticed.Round(time.Millisecond))
}

func rejoin(r *ranktest.Rank, words []uint64, veth string) {
	barrier(r)
	direction := []string{"sent", "received"}[r.Rank]
	before := bytesOn(r, veth, direction)
	for salt := 2; sumOverRanks(r, min(1, float64((bytesOn(r, veth, direction)-before)/len(words)))) < 2; salt++ {
		transfer(r, words, salt)
	}
}

var oneWay = netlab.Cutter{
	Name: "one way",
	Cut: func(l netlab.Lab, veth string) {
		l.On(1, `nft add table inet cut ;
			add chain inet cut in { type filter hook input priority 0 ; } ; add rule inet cut in iifname %s drop`, veth)
	},
	Repair: func(l netlab.Lab, _ string) { l.On(1, "nft delete table inet cut") },
}

// With only small messages there is no other traffic to hide the pause behind.
func TestSlowAConversationLosesEachRailInTurn(t *testing.T) {
	for _, c := range append(slices.Clone(netlab.Cutters), oneWay) {
		t.Run(c.Name, func(t *testing.T) {
			l := newLab(t, 2000, 2000)
			logFigures(t, ranktest.Run(t, l.job(2), func(r *ranktest.Rank) {
				var pause time.Duration
				for _, veth := range veths {
					awaitRails(r, veths...)
					if r.Rank == 1 {
						c.Cut(l.Lab, veth)
						r.Note("cut "+veth, "")
					}
					r.AwaitNote("cut " + veth)
					pause = max(pause, slowestRoundTrip(r))
					// Large messages go on until the rail has been dropped, so that it has to rejoin.
					for salt := 0; sumOverRanks(r, r.Metric("muster_failovers_total", "rail", veth)) == 0; salt++ {
						transfer(r, ranktest.WordsIn(mib), salt)
					}
					if r.Rank == 1 {
						c.Repair(l.Lab, veth)
					}
					rejoin(r, ranktest.WordsIn(8*mib), veth)
				}
				report(r, "slowest round trip %v", pause.Round(time.Millisecond))
				nobodyFailed(r)
			}))
		})
	}
}

func slowestRoundTrip(r *ranktest.Rank) (slowest time.Duration) {
	for salt := range 100 {
		start, words := time.Now(), ranktest.WordsIn(8)
		if transfer(r, words, salt); r.Rank == 0 {
			receive(r, words, 1, salt)
		} else {
			r.Must(r.World.Send(r.Ctx, ft.Slice(words), 0, 0))
		}
		slowest = max(slowest, time.Since(start))
	}
	return slowest
}

func TestSlowACrowdLosesARail(t *testing.T) {
	for _, c := range netlab.Cutters {
		t.Run(c.Name, func(t *testing.T) {
			l := newLab(t, 2000, 2000)
			ranktest.Run(t, l.job(8), func(r *ranktest.Rank) {
				crowdLosesARail(r, veths[0], func() {
					if r.Rank == 0 {
						c.Cut(l.Lab, veths[0])
					}
				})
				if bytesOn(r, "shm", "sent") == 0 {
					r.Fatal("ranks on one host did not share memory")
				}
			})
		})
	}
}

// The rates are low enough for the shaper, not the processor, to decide.
func TestSlowUnequalRailsShareInProportion(t *testing.T) {
	const size, tolerance = 128 * mib, 0.05
	for _, rates := range [][]int{{100, 300}, {400, 50}} {
		t.Run(fmt.Sprint(rates[0], " and ", rates[1], " Mbit"), func(t *testing.T) {
			logFigures(t, ranktest.Run(t, newLab(t, rates...).job(2), func(r *ranktest.Rank) {
				words := ranktest.WordsIn(size)
				awaitRails(r, veths...)
				request := begin(r, words)
				start := time.Now()
				_, err := request.Wait(r.Ctx)
				took := time.Since(start)
				if r.Must(err); r.Rank == 1 {
					r.Verify(words, 1)
					return
				}
				share := float64(bytesOn(r, veths[0], "sent")) / size
				want := float64(rates[0]) / float64(rates[0]+rates[1])
				report(r, "the first rail took %.1f%% for %.1f%% of the speed; %.0f Mbit/s in all", 100*share, 100*want, size*8/1e6/took.Seconds())
				if math.Abs(share-want) > tolerance {
					r.Fatalf("the first rail took %.3f of the message, and has %.3f of the speed", share, want)
				}
			}))
		})
	}
}

func TestSlowAVerySlowRailDoesNotHoldMessagesUp(t *testing.T) {
	const messages, size = 200, mib
	logFigures(t, ranktest.Run(t, newLab(t, 20, 2000).job(2), func(r *ranktest.Rank) {
		words := ranktest.WordsIn(size)
		awaitRails(r, veths...)
		start := time.Now()
		for salt := range messages {
			transfer(r, words, salt)
		}
		share := float64(bytesOn(r, veths[0], []string{"sent", "received"}[r.Rank])) / (messages * size)
		if report(r, "the slow rail took %.1f%%; %v a message", 100*share, time.Since(start)/messages); share > 0.05 {
			r.Fatalf("a rail with a hundredth of the speed took %.3f of the data", share)
		}
	}))
}
