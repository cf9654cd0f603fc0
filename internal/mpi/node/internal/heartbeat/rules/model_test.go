package rules

import (
	"flag"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

var (
	runs = flag.Int("runs", 10, "seeds for each fault of the model")
	seed = flag.Uint64("seed", 0, "the first of them; zero draws one")
)

// outcome is what a fault must lead to.
type outcome struct {
	lost     []int
	promptly bool // within the time that the manual gives, and no sooner than the timeout allows
	together bool
	warned   bool
}

func (w *world) pick() int { return w.random.IntN(len(w.members)) }

func (w *world) where(holds func(*member) bool) (members []int) {
	for i, m := range w.members {
		if holds(m) {
			members = append(members, i)
		}
	}
	return members
}

func (w *world) loseAll(holds func(*member) bool) outcome {
	lost := w.where(holds)
	if len(lost) == len(w.members) {
		return outcome{}
	}
	for _, i := range lost {
		w.members[i].stopped = true
	}
	return outcome{lost: lost, promptly: true, together: true}
}

func (w *world) freezeOne() outcome {
	victim := w.members[w.pick()]
	return w.loseAll(func(m *member) bool { return m == victim })
}

var faults = map[string]func(w *world) outcome{
	"a member freezes": (*world).freezeOne,
	"a machine falls silent": func(w *world) outcome {
		machine := w.members[w.pick()].place.Machine
		return w.loseAll(func(m *member) bool { return m.place.Machine == machine })
	},
	"a machine falls silent while etcd is slow": func(w *world) outcome {
		w.etcdLag = 200 * ms
		machine := w.members[w.pick()].place.Machine
		want := w.loseAll(func(m *member) bool { return m.place.Machine == machine })
		want.promptly = false
		return want
	},
	"a member freezes with all its judges": func(w *world) outcome {
		victim := w.members[w.pick()]
		dies := func(m *member) bool { return m == victim || victim.judges.has(m.self) }
		for _, m := range w.members {
			// Each must have a quorum of observers that run.
			if dies(m) && (m.observers[1] == Nobody || len(w.where(func(o *member) bool { return m.observers.has(o.self) && !dies(o) })) < 2) {
				return outcome{}
			}
		}
		return outcome{lost: w.loseAll(dies).lost}
	},
	"a domain falls silent": func(w *world) outcome {
		domain := w.members[w.pick()].place.Domain
		return w.loseAll(func(m *member) bool { return m.place.Domain == domain })
	},
	"a member loses its peers, and etcd just after it has answered there": func(w *world) outcome {
		m := w.members[w.pick()]
		w.passes = func(from, _ int) bool { return from != m.self }
		w.run(w.timeout + leastWindow)
		m.cut = true
		w.run(2*w.timeout + 6*leastWindow)
		w.etcdDown = true // so that a later verdict does not count
		return outcome{lost: []int{m.self}}
	},
	"members freeze and are replaced, until none of the first is left": func(w *world) (want outcome) {
		for victim := range w.members {
			w.add(w.members[victim].place, w.timeout)
			w.run(w.timeout)
			w.members[victim].stopped = true
			w.run(2*w.timeout + 2*leastWindow)
			want.lost = append(want.lost, victim)
		}
		return want
	},
	"each is judged by its own timeout": func(w *world) outcome {
		patient := w.members[w.add(w.members[0].place, 20*w.timeout)]
		w.run(10 * w.timeout)
		patient.stopped = true
		w.run(12 * w.timeout)
		patient.stopped = false
		return outcome{}
	},
	"a member pauses for most of its timeout": func(w *world) outcome {
		m := w.members[w.pick()]
		m.stopped, m.cut = true, true
		w.run(w.timeout * 7 / 10)
		m.stopped = false
		return outcome{}
	},
	"a member is starved beside another": func(w *world) outcome {
		starved := w.members[w.add(w.members[len(w.members)-1].place, w.timeout)]
		w.run(w.timeout)
		starved.starved = true
		return outcome{}
	},
	"a member leaves": func(w *world) outcome {
		m := w.members[w.pick()]
		m.carryOut(m.Leave())
		m.stopped = true
		return outcome{}
	},
	"all pause, and resume far apart": func(w *world) outcome {
		for _, m := range w.members {
			w.within(w.timeout/2, func() { m.stopped = true })
		}
		w.run(3 * time.Second)
		for _, m := range w.members {
			w.within(1500*ms, func() { m.stopped = false })
		}
		return outcome{}
	},
	"a member pauses during an outage of etcd": func(w *world) outcome {
		m := w.members[w.pick()]
		w.etcdDown, m.stopped = true, true
		w.run(w.timeout + w.upTo(time.Second))
		m.stopped, m.cut = false, true // it is slower to find etcd again
		w.run(w.upTo(w.timeout))
		w.etcdDown = false
		return outcome{}
	},
	"a member freezes during an outage of etcd": func(w *world) outcome {
		w.etcdDown = true
		want := w.freezeOne()
		w.run(time.Second)
		w.etcdDown = false
		return outcome{lost: want.lost}
	},
	"UDP is blocked, and etcd away from some": func(w *world) outcome {
		w.udpLoss = 1
		for _, m := range w.members {
			m.cut = w.random.IntN(2) == 0
		}
		return outcome{warned: true}
	},
	"a third of the datagrams are lost": func(w *world) outcome {
		w.udpLoss = 0.33
		return outcome{}
	},
	"the network splits, and both sides have etcd": func(w *world) outcome {
		side, oneWay := w.where(func(*member) bool { return w.random.IntN(2) == 0 }), w.random.IntN(2) == 0
		w.passes = func(from, to int) bool {
			return slices.Contains(side, from) == slices.Contains(side, to) || oneWay && slices.Contains(side, from)
		}
		return outcome{}
	},
	"a member without etcd is cut from one of several observers": func(w *world) outcome {
		m := w.members[w.pick()]
		if observer := int(m.observers[0]); m.observers[1] != Nobody {
			m.cut = true
			w.passes = func(from, to int) bool { return from != m.self || to != observer }
		}
		return outcome{}
	},
}

// layout deals ranks to machines, in blocks or in turn.
func layout(random *rand.Rand, ranks int) []Place {
	machines, domains, inTurn := 1+random.IntN(6), random.IntN(4), random.IntN(2) == 0
	salt := random.Uint64()
	places := make([]Place, ranks)
	for i := range places {
		machine := i * machines / ranks
		if inTurn {
			machine = i % machines
		}
		name := (salt + uint64(machine)) * 0x9e3779b97f4a7c15
		if places[i] = (Place{Machine: name, Host: name}); domains > 0 {
			places[i].Domain = salt>>1 + 1 + uint64(machine%domains)
		}
	}
	return places
}

func TestModel(t *testing.T) {
	first := *seed
	if first == 0 {
		first = uint64(rand.Uint32())
	}
	for name, strike := range faults {
		t.Run(name, func(t *testing.T) {
			for seed := first; seed < first+uint64(*runs); seed++ {
				random := rand.New(rand.NewPCG(seed, 0))
				timeout := []time.Duration{100 * ms, 250 * ms, 600 * ms}[random.IntN(3)]
				w := newWorld(random, timeout, layout(random, 2+random.IntN(15)))
				w.run(timeout + w.upTo(timeout))
				struck := w.now
				want := strike(w)
				w.run(respite + 2*time.Second)

				if lost := slices.Sorted(maps.Keys(w.verdicts)); !slices.Equal(lost, want.lost) {
					t.Fatalf("-seed %d: lost %v, want %v", seed, lost, want.lost)
				}
				// A beat, two ticks of silence, the judge's tick, the longer window, and etcd.
				latest := 4*Period(timeout) + 2*max(suspicion(timeout), leastWindow) + 60*ms
				for member, at := range w.verdicts {
					if took := at - struck; want.promptly && (took < timeout-Period(timeout) || took > latest) {
						t.Fatalf("-seed %d: member %d was convicted after %v, with a timeout of %v", seed, member, took, timeout)
					}
				}
				if want.together && w.transactions != 1 || want.warned && w.warnings == 0 {
					t.Fatalf("-seed %d: %d transactions, and %d warnings", seed, w.transactions, w.warnings)
				}
			}
		})
	}
}

func TestAShortTimeoutHoldsAmongLongOnes(t *testing.T) {
	const short, long = 250 * ms, time.Hour
	for seed := range uint64(*runs) {
		random := rand.New(rand.NewPCG(seed, 0))
		places := layout(random, 16)
		w := newWorld(random, long, places[1:])
		victim := w.add(places[0], short)
		w.run(Period(long) + short) // the others have had a tick since its first beat
		struck := w.now
		w.members[victim].stopped = true
		w.run(respite)
		if at, lost := w.verdicts[victim]; !lost || at-struck > 2*short || len(w.verdicts) != 1 {
			t.Errorf("seed %d: member %d froze at %v, and the verdicts are %v", seed, victim, struck, w.verdicts)
		}
	}
}

func TestObserversAreElsewhereAndNobodyHasManySubjects(t *testing.T) {
	const ranks, perMachine, perDomain = 1024, 64, 256
	places := make([]Place, ranks)
	for i := range places {
		places[i] = Place{Domain: uint64(1 + i/perDomain), Machine: uint64(i / perMachine), Host: uint64(i / perMachine)}
	}
	w := &world{members: make([]*member, ranks)}
	all := make([]int, ranks)
	for i := range all {
		m := &member{w: w, place: places[i]}
		all[i], w.members[i], m.Machine = i, m, New(i, m.place, time.Second, m)
	}
	subjects := make([]int, ranks)
	for i, m := range w.members {
		m.Joined(all...)
		for _, receiver := range m.choose() {
			subjects[receiver]++
		}
		domains := map[uint64]bool{m.place.Domain: true}
		for _, observer := range m.observers {
			domains[places[observer].Domain] = true
		}
		if first := w.members[i/perDomain*perDomain]; len(domains) != 4 || m.judges != first.judges {
			t.Fatalf("member %d has observers %v and judges %v; the first of its domain has judges %v", i, m.observers, m.judges, first.judges)
		}
	}
	if most := slices.Max(subjects); most > 8 {
		t.Errorf("a member has %d subjects", most)
	}
}

// oneHost is a directory that notes whose cards are read.
type oneHost struct {
	takes func(member int) bool
	read  map[int]bool
}

func (oneHost) Locate(int) (Place, bool) { return Place{}, true }
func (oneHost) Excused(int) bool         { return false }

func (d oneHost) TimeoutOf(member int) time.Duration {
	if d.read[member] = true; d.takes(member) {
		return time.Second
	}
	return 0
}

func TestAChoiceReadsFewCardsAndSeatsOnlyThoseWithATimeout(t *testing.T) {
	for _, oneIn := range []int{1, 3} {
		d := oneHost{func(member int) bool { return member%oneIn == 0 }, map[int]bool{}}
		m := New(0, Place{}, time.Second, d)
		for member := range 1000 {
			m.Joined(member)
		}
		m.choose()
		seated := slices.Concat(m.observers[:], m.judges[:])
		if slices.ContainsFunc(seated, func(member int32) bool { return member == Nobody || !d.takes(int(member)) }) {
			t.Errorf("one in %d has a timeout, and the panels are %v", oneIn, seated)
		}
		if oneIn == 1 && len(d.read) > len(seated) {
			t.Errorf("%d cards were read to fill %d seats", len(d.read), len(seated))
		}
	}
}
