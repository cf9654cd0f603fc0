package rules

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func (t *trial) watching() []int {
	t.Next(t.now)
	window, _ := t.Window()
	return window
}

func TestAWindowGoesRoundTheRingPastTheFailed(t *testing.T) {
	j := newTrial(t, 2, 100)
	j.WatchFew()
	j.SpareArrived(100, false)
	j.SpareArrived(101, true)
	j.SpareArrived(102, false)
	j.Convicted(1)
	j.Convicted(98)
	if got, want := j.watching(), []int{2, 0, 102, 100, 99, 97, 96, 95, 94}; !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
	j.expired(j.now, 93, 5)
	j.expired(j.now, 3, 5)
	j.expect()
}

func TestAWindowWidensOnlyInGoodStanding(t *testing.T) {
	j := newTrial(t, 5000, 10000)
	j.WatchFew()
	for _, member := range j.watching() {
		j.expired(j.now, member, 5)
	}
	j.Renewed(j.now)
	if got := len(j.watching()); got != 1+narrowest {
		t.Fatalf("a member that has just lost its own lease watches %d", got)
	}
	j.pass(trialTTL)
	wide := j.watching()
	if len(wide) <= 1+narrowest {
		t.Fatalf("the window is %v", wide)
	}
	j.expired(j.now, wide[len(wide)-1], 5)
	for _, member := range wide[:1+narrowest] {
		j.restored(member, 6)
	}
	if got := len(j.watching()); got != 1+narrowest || len(j.accusations) > 0 {
		t.Fatalf("it watches %d, and accuses %d of which it would hear no more", got, len(j.accusations))
	}
}

// TestEachOfTheDeadIsProbedByAFewAtOnce tells each live member only of the leases in its window.
func TestEachOfTheDeadIsProbedByAFewAtOnce(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		size := 20 + random.IntN(400)
		dead := make([]bool, size)
		for range 1 + random.IntN(4) {
			for first, length := random.IntN(size), random.IntN(size/2); length >= 0; length-- {
				dead[(first+length)%size] = true
			}
		}
		dead[random.IntN(size)] = false
		probes := make([]int, size)
		for self := range size {
			j := newTrial(t, self, size)
			j.WatchFew()
			for moved := !dead[self]; moved; {
				orders, _ := j.Next(j.now)
				for _, o := range orders {
					probes[o.Member]++
				}
				var window []int
				window, moved = j.Window()
				for _, member := range window {
					if dead[member] {
						j.expired(j.now, member, 5)
					}
				}
			}
		}
		for member, count := range probes {
			if dead[member] != (count > 0) || count > firstTurn {
				t.Fatalf("seed %d: member %d of %d, dead %v, has %d probes", seed, member, size, dead[member], count)
			}
		}
	}
}

func TestARelayedVerdictIsWrittenInTurns(t *testing.T) {
	const size, convict = 1000, 990
	writers := map[time.Duration]int{}
	for self := range size {
		j := newTrial(t, self, size)
		began := j.now
		j.Relayed(exited(convict), began)
		for orders, wake := j.judgeOrders(j.now); orders == nil; orders, wake = j.judgeOrders(j.now) {
			j.pass(wake.Sub(j.now))
		}
		if self != convict {
			writers[j.now.Sub(began)]++
		}
	}
	for turn, want := range []int{4, 4, 8, 16, 32} {
		if got := writers[time.Duration(turn)*RelayWait]; got != want {
			t.Errorf("turn %d has %d writers, want %d", turn, got, want)
		}
	}
}

func TestTheTurnsOfARelayedVerdictBeginAgainAfterAnOutage(t *testing.T) {
	j := newTrial(t, 40, 100)
	j.now = j.now.Add(trialTTL)
	j.Relayed(exited(0), j.now)
	for range 100 {
		j.now = j.expect()
	}
	j.Renewed(j.now)
	j.expect()
	j.pass(4 * RelayWait)
	j.expect(Order{Action: RecordReport, Member: 0, Cause: exited(0).Cause})
}
