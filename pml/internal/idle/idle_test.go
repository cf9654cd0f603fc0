package idle

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

const µs, ms = time.Microsecond, time.Millisecond

// engine uses a Policy as the real one does.
type engine struct {
	Policy
	now time.Duration
}

func (e *engine) poll() {
	e.NotePolling()
	if e.IsArmed() {
		e.Disarm()
		e.wakeSoon()
	}
}

func (e *engine) wakeSoon() {
	if !e.WakesSoon() {
		e.WakeSoon(e.now)
	}
}

func (e *engine) leave() {
	switch e.Leave(false) {
	case ArmRails:
		e.Arm()
	case Soon:
		e.wakeSoon()
	}
}

// turn sleeps until the alarm, and reports how long that was and whether there was a sweep.
func (e *engine) turn() (slept time.Duration, swept bool) {
	slept = max(0, e.Alarm()-e.now)
	e.now += slept
	swept = e.TakeSweep(e.now)
	if e.EndTurn(e.now) {
		e.Arm()
	}
	return slept, swept
}

func TestWhateverHappensAnIdleEngineEndsUpArmedAndAsleep(t *testing.T) {
	actions := []func(*engine){
		(*engine).poll, (*engine).NoteParking, (*engine).WakeNow, (*engine).EndSpin,
		func(e *engine) { e.poll(); e.BeginSpin() },
		func(e *engine) { e.turn() },
		func(e *engine) { e.Watchers = 1 - e.Watchers },
		func(e *engine) { e.Runnable = 1 - e.Runnable },
		func(e *engine) {
			if !e.SweepScheduled() {
				e.ScheduleSweep(e.now)
			}
		},
	}
	rapid.Check(t, func(t *rapid.T) {
		e := &engine{now: 1}
		for _, action := range rapid.SliceOfN(rapid.IntRange(0, len(actions)-1), 1, 100).Draw(t, "actions") {
			actions[action](e)
			e.leave()
			if err := e.Check(); err != nil {
				t.Fatal(err)
			}
			if e.Watchers > 0 && e.state == Standby && e.Alarm() > e.now+TakeoverDelay {
				t.Fatalf("a watcher is left for %v with nobody polling", e.Alarm()-e.now)
			}
		}
		e.EndSpin()
		owed := e.SweepScheduled()
		for range 3 {
			_, swept := e.turn()
			owed = owed && !swept
		}
		if !e.IsArmed() || e.Alarm() != 0 || owed {
			t.Fatalf("the state is %d, with an alarm at %v; a sweep is owed: %v", e.state, e.Alarm(), owed)
		}
	})
}

func TestTheBackgroundBacksOffFromAnApplicationThatKeepsPolling(t *testing.T) {
	e := &engine{now: 1}
	var slept time.Duration
	for range 50 {
		e.poll()
		slept, _ = e.turn()
	}
	if slept != 8*ms || !e.Hurry() || e.Hurry() {
		t.Errorf("it sleeps for %v, or Hurry is wrong", slept)
	}
}

func TestTheBackgroundInsistsOnABusyLockInTheEnd(t *testing.T) {
	var p Policy
	var misses int64
	for try := 1; try <= maxMisses; try++ {
		if sleep := p.LockBusy(&misses); (sleep == 0) != (try == maxMisses) {
			t.Fatalf("try %d sleeps for %v", try, sleep)
		}
	}
}

func TestGoroutinesThatTakeTurnsDoNotArmTheRails(t *testing.T) {
	for parked, want := range map[int]Handoff{relayTurns - 1: ArmRails, relayTurns: Soon} {
		e := &engine{now: 1}
		e.poll()
		e.BeginSpin()
		for range parked {
			e.Watchers++
			e.NoteParking()
		}
		e.turn()
		e.EndSpin()
		if got := e.Leave(false); got != want {
			t.Errorf("after %d goroutines have parked the handoff is %d, not %d", parked, got, want)
		}
	}
}

func TestASpinPollsThenYieldsThenParks(t *testing.T) {
	yields := func(times ...time.Duration) func(*Policy) {
		return func(p *Policy) {
			for _, took := range times {
				p.Yielded(took, µs)
			}
		}
	}
	nothing := yields()
	for name, test := range map[string]struct {
		before func(*Policy)
		load   Load
		want   [5]Step // after 1 µs, 50 µs, 500 µs, 5 ms and 50 ms
	}{
		"alone":               {nothing, Load{}, [5]Step{Poll, YieldCore, YieldCore, Park, Park}},
		"large messages":      {nothing, Load{Transfers: true}, [5]Step{Poll, YieldCore, YieldCore, YieldCore, Park}},
		"one thread":          {nothing, Load{SharesThreads: true}, [5]Step{YieldThread, YieldThread, Park, Park, Park}},
		"dialing":             {nothing, Load{Dialing: true}, [5]Step{Poll, Park, Park, Park, Park}},
		"a shared core":       {func(p *Policy) { p.Yielded(10*µs, µs) }, Load{}, [5]Step{YieldCore, YieldCore, YieldCore, Park, Park}},
		"after a slow yield":  {yields(2 * ms), Load{}, [5]Step{YieldCore, YieldCore, YieldCore, Park, Park}},
		"after three":         {yields(2*ms, 2*ms, µs, 2*ms), Load{}, [5]Step{Poll, Park, Park, Park, Park}},
		"among quick ones":    {yields(2*ms, 10*µs, 10*µs, 2*ms, 10*µs, 2*ms), Load{}, [5]Step{YieldCore, YieldCore, YieldCore, Park, Park}},
		"after long sleeps":   {func(p *Policy) { p.Slept(4 * ms); p.Slept(4 * ms) }, Load{}, [5]Step{Poll, YieldCore, Park, Park, Park}},
		"then a short one":    {func(p *Policy) { p.Slept(4 * ms); p.Slept(4 * ms); p.Slept(µs) }, Load{}, [5]Step{Poll, YieldCore, YieldCore, Park, Park}},
		"idle background":     {func(p *Policy) { p.BeginBackgroundSpin(false) }, Load{}, [5]Step{Poll, Park, Park, Park, Park}},
		"background transfer": {func(p *Policy) { p.BeginBackgroundSpin(true) }, Load{Transfers: true}, [5]Step{Poll, YieldCore, YieldCore, Park, Park}},
	} {
		var p Policy
		p.Disarm()
		test.before(&p)
		p.BeginSpin()
		var got [5]Step
		for i, idle := range []time.Duration{µs, 50 * µs, 500 * µs, 5 * ms, 50 * ms} {
			got[i] = p.Pause(1+idle, idle, test.load)
		}
		if got != test.want {
			t.Errorf("%s: the steps are %v, not %v", name, got, test.want)
		}
	}
}

// wait plays a wait of this length as the engine would, and returns the time spent spinning.
func (e *engine) wait(length time.Duration) (spun time.Duration) {
	const step = 10 * µs
	e.poll()
	e.BeginSpin()
	for ; spun < length && e.Pause(e.now, spun, Load{}) != Park; spun += step {
		if e.now += step; e.now >= e.Alarm() {
			e.turn()
		}
	}
	e.EndSpin()
	if spun < length {
		e.Arm()
		e.now += length - spun
		e.EndTurn(e.now)
		e.Slept(length - spun)
	}
	return spun
}

func TestRegularMessagesAfterABurstDoNotKeepARankSpinning(t *testing.T) {
	for _, period := range []time.Duration{3 * ms, 5 * ms, 9 * ms} {
		for _, large := range []bool{false, true} {
			e := &engine{now: 1}
			for range 10000 {
				e.wait(10 * µs)
			}
			if spun := e.wait(period); spun < period {
				t.Errorf("a first silence of %v after a burst is given up after %v", period, spun)
			}
			const messages = 200
			var spun time.Duration
			for range messages {
				if large {
					e.Pause(e.now, 0, Load{Transfers: true})
				}
				spun += e.wait(period)
			}
			if share := float64(spun) / float64(messages*period); share > 0.1 {
				t.Errorf("with a message every %v (large: %v) it spins for %.0f%% of the time", period, large, 100*share)
			}
		}
	}
}

func TestTimeLentToOtherThreadsIsNotCounted(t *testing.T) {
	var p Policy
	if alone, shared := p.Yielded(2*µs, 3*µs), p.Yielded(500*µs, 3*µs); alone != 0 || shared < 490*µs || shared >= 500*µs {
		t.Errorf("a lone yield lends %v, and one of 500 µs %v", alone, shared)
	}
}

func TestARankLeavesASharedCoreSoonAndThenRarely(t *testing.T) {
	var p Policy
	now := time.Second
	// moves plays yields for a while, of which every so-manieth finds the core free.
	moves := func(length time.Duration, freeEvery int) (n int) {
		for i, end := 1, now+length; now < end; i, now = i+1, now+10*µs {
			if p.Yielded(10*µs, µs); i%freeEvery == 0 {
				p.Yielded(µs, µs)
			}
			if p.ShouldMove(now) {
				n++
			}
		}
		return n
	}
	const never = 1 << 30
	if n := moves(time.Second, sharedYields); n != 0 {
		t.Errorf("threads that only pass cause %d moves", n)
	}
	for range 2 {
		if first, later := moves(2*ms, never), moves(time.Second, never); first == 0 || later > 25 {
			t.Errorf("it moves %d times at once, and %d in the next second", first, later)
		}
		now += 2 * calm
	}
}

func TestAnOfferIsFollowedIfTheLastOneWas(t *testing.T) {
	var p Policy
	now := time.Second
	for _, gap := range []time.Duration{µs, ms, 2 * µs} {
		p.NoteOffer(now)
		if now += gap; p.HasOffered() {
			p.NoteFollowing(now)
		}
		if p.FollowsOffers() != (gap < ms) || p.HasOffered() {
			t.Errorf("after a gap of %v the guess is %v", gap, p.FollowsOffers())
		}
	}
	p.NoteOffer(now)
	if p.NoteOffer(now + 2*ms); p.FollowsOffers() {
		t.Error("offers that no poll follows still count as followed")
	}
}
