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
func (e *engine) turn(sockets bool) (slept time.Duration, swept bool) {
	slept = max(0, e.Alarm()-e.now)
	e.now += slept
	swept = e.TakeSweep(e.now)
	if e.EndTurn(e.now, sockets) {
		e.Arm()
	}
	return slept, swept
}

func TestWhateverHappensAnIdleEngineEndsUpArmedAndAsleep(t *testing.T) {
	actions := []func(*engine){
		(*engine).poll, (*engine).NoteParking, (*engine).WakeNow, (*engine).EndSpin,
		func(e *engine) { e.poll(); e.BeginSpin() },
		func(e *engine) { e.turn(false) },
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
			_, swept := e.turn(false)
			owed = owed && !swept
		}
		if !e.IsArmed() || e.Alarm() != 0 || owed {
			t.Fatalf("the state is %d, with an alarm at %v; a sweep is owed: %v", e.state, e.Alarm(), owed)
		}
	})
}

func TestTheBackgroundBacksOffFromAnApplicationThatKeepsPolling(t *testing.T) {
	for sockets, want := range map[bool]time.Duration{false: 8 * ms, true: ms} {
		e := &engine{now: 1}
		var slept time.Duration
		for range 50 {
			e.poll()
			slept, _ = e.turn(sockets)
		}
		if slept != want || e.Hurry() == sockets || e.Hurry() {
			t.Errorf("with sockets %v it sleeps for %v, or Hurry is wrong", sockets, slept)
		}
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
		e.turn(false)
		e.EndSpin()
		if got := e.Leave(false); got != want {
			t.Errorf("after %d goroutines have parked the handoff is %d, not %d", parked, got, want)
		}
	}
}

func TestASpinPollsThenYieldsThenParks(t *testing.T) {
	nothing := func(*Policy) {}
	for name, test := range map[string]struct {
		before func(*Policy)
		load   Load
		want   [5]Step // after 1 µs, 50 µs, 500 µs, 5 ms and 50 ms
	}{
		"alone":               {nothing, Load{}, [5]Step{Poll, YieldCore, YieldCore, Park, Park}},
		"large messages":      {nothing, Load{Transfers: true}, [5]Step{Poll, YieldCore, YieldCore, YieldCore, Park}},
		"those on sockets":    {nothing, Load{Transfers: true, Sockets: true}, [5]Step{Poll, YieldCore, YieldCore, Park, Park}},
		"one thread":          {nothing, Load{SharesThreads: true}, [5]Step{YieldThread, YieldThread, Park, Park, Park}},
		"dialing":             {nothing, Load{Dialing: true}, [5]Step{Poll, Park, Park, Park, Park}},
		"a shared core":       {func(p *Policy) { p.Yielded(10*µs, µs) }, Load{}, [5]Step{YieldCore, YieldCore, YieldCore, Park, Park}},
		"after a slow yield":  {func(p *Policy) { p.Yielded(2*ms, µs) }, Load{}, [5]Step{Poll, Park, Park, Park, Park}},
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
