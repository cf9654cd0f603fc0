package scenario

import (
	"slices"
	"strings"
	"time"

	"github.com/muster-ft/muster/internal/testing/simulator/sched"
)

// nemesis decides when the next fault strikes. A job does its work in short bursts, so it goes by what the ranks do
// and not by the clock: the process that makes a certain send, or the next write to etcd, is the victim.
type nemesis struct {
	sendsLeft int    // zero unless a send is awaited
	during    string // if set, only the sends of a rank in this call count
	rootOnly  bool   // and only those of the first rank
	onCopy    bool   // or a direct copy, in the middle of which its process freezes
	onWrite   bool   // a write is awaited
	onHaste   bool   // or a send that will soon be given up, whose receiver pauses
	accesses  int    // or, unless zero, so many points in operations on the store
	struck    []string
	// sides is set, by host, while the only fault so far is a split in which either side may lose.
	sides []bool
}

// weakSpots has, for each program, the calls that are short but in which much can go wrong, and a fault to favour.
var weakSpots = map[string]struct {
	calls []string
	fault string
}{
	"messages":    {[]string{"Close", "calls whose contexts end", "an exchange"}, "reset"},
	"collectives": {[]string{"Close", "Shrink", "Iagree"}, "clog and kill"},
	"creation":    {[]string{"Dup or Split", "Agree on a new communicator", "Shrink"}, "kill"},
	"spares":      {[]string{"Grow", "Grow", "Replace", "Init"}, "clog and kill"},
	"windows":     {[]string{"NewWindow", "Window.Free", "an epoch under Lock", "an epoch under LockAll"}, "freeze"},
	"checkpoints": {[]string{"Save", "Save", "Load", "Flush", "Run"}, "kill"},
	"mixed":       {[]string{"Close", "Grow", "Shrink"}, "pause"},
}

func (r *run) armFault() {
	r.sendsLeft, r.during, r.rootOnly, r.onCopy, r.onWrite, r.onHaste = 0, "", false, false, false, false
	if r.accesses = 0; len(r.struck) >= r.Faults {
		return
	}
	if r.store != nil && sched.OneIn(2) {
		r.accesses = 1 + sched.N(sched.Pick(6, 24)*r.Ranks)
		return
	}
	r.onCopy, r.onWrite, r.onHaste = sched.OneIn(4), sched.OneIn(4), sched.OneIn(2)
	switch sched.N(3) {
	case 0:
		r.sendsLeft = sched.Between(1, 16*r.Ranks)
	case 1:
		r.sendsLeft = 1 + sched.N(24*r.Ranks*max(r.Turns, r.LastStep))
	default:
		r.sendsLeft, r.during, r.rootOnly = sched.Between(1, 3*r.Ranks), sched.Pick(weakSpots[r.Program].calls...), sched.OneIn(2)
	}
}

// aimAtRecovery moves the next fault to the first calls of an epoch, and allows one more than was planned.
func (r *run) aimAtRecovery(ranks int) {
	if len(r.struck) <= r.Faults {
		r.sendsLeft, r.during, r.rootOnly = 1+sched.N(sched.Pick(8, 24)*ranks), "", false
	}
}

func (r *run) countSend(sender *sched.Process, copying bool) {
	if copying && r.onCopy && sched.OneIn(2) {
		r.strikeWith("freeze", r.rankOf(sender))
		return
	}
	if k := r.rankOf(sender); r.during == "" || r.during == k.doing && (k.number == 0 || !r.rootOnly) {
		if r.sendsLeft--; r.sendsLeft == 0 {
			r.strike(k)
		}
	}
}

// countWrite passes over the writes of joining, since a rank that never registers is no fault of the job's.
func (r *run) countWrite(key string, writer *sched.Process) {
	if r.onWrite && r.formed && writer != nil && strings.Contains(key, "/events/") && sched.OneIn(2) {
		r.strike(r.rankOf(writer))
	}
}

// countHaste may pause the receiver of a send that will soon be given up, so that the sender has to decide alone.
func (r *run) countHaste(member int) {
	if receiver := r.members[member]; r.onHaste && receiver != nil && sched.OneIn(2) {
		r.strikeWith("pause", receiver)
	}
}

// countAccess favours a freeze, so that a rank is fenced in the middle of a write, and goes on with it later.
func (r *run) countAccess(k *rank) {
	if r.accesses--; r.accesses != 0 {
		return
	}
	if sched.OneIn(3) {
		r.strikeWith("freeze", k)
	} else {
		r.strike(k)
	}
}

// A blip is over before anyone may be convicted, even if several come in a row. An outage need not be.
func blip() time.Duration   { return sched.Between(time.Millisecond, 250*time.Millisecond) }
func outage() time.Duration { return sched.Between(500*time.Millisecond, 20*time.Second) }

// fault does harm to a rank or its host. It returns how long that lasts and what ends it, if anything does.
type fault struct {
	name   string
	weight int
	hosts  int // the fewest that it needs
	do     func(r *run, victim *rank) (time.Duration, func())
}

var faults = []fault{
	{"kill", 5, 1, (*run).kill},
	{"clog and kill", 4, 1, (*run).clogAndKill},
	{"clog", 2, 1, func(r *run, victim *rank) (time.Duration, func()) { return blip(), r.network.Clog(victim.process) }},
	{"leave", 2, 1, (*run).leave},
	{"lose host", 3, 2, (*run).loseHost},
	{"pause", 2, 1, func(_ *run, victim *rank) (time.Duration, func()) { return blip(), victim.freeze() }},
	{"freeze", 4, 1, (*run).freeze},
	{"reset", 4, 1, (*run).reset},
	{"delay", 3, 2, func(r *run, victim *rank) (time.Duration, func()) {
		return blip(), r.cut(victim.host, r.otherHosts(victim))
	}},
	{"reset and delay", 2, 2, func(r *run, victim *rank) (time.Duration, func()) {
		r.reset(victim) // which, with the silence that follows, looks much like a killed container
		return blip(), r.cut(victim.host, r.otherHosts(victim))
	}},
	{"cut rail", 3, 2, (*run).cutRail},
	{"cut pair", 2, 2, (*run).cutPair},
	{"partition", 3, 2, (*run).partition},
	{"stop etcd", 2, 1, func(r *run, _ *rank) (time.Duration, func()) { return outage(), r.etcd.Stop() }},
	{"cut etcd", 1, 1, (*run).cutEtcd},
	{"drop leases", 1, 1, (*run).dropLeases},
}

// possibleFaults are those that the job has the means for.
func (r *run) possibleFaults() []fault {
	possible := faults
	if r.store != nil {
		possible = slices.Concat(possible, storeFaults)
	}
	if r.Domains > 0 {
		possible = append(slices.Clip(possible), fault{"lose domain", 8, 2, (*run).loseDomain})
	}
	return possible
}

func (r *run) strike(victim *rank) {
	if sched.OneIn(4) {
		victim = sched.Pick(r.ranks...)
	}
	var choices []string
	for _, f := range r.possibleFaults() {
		if f.name == weakSpots[r.Program].fault {
			f.weight *= 4
		}
		if r.hosts() >= f.hosts {
			choices = append(choices, slices.Repeat([]string{f.name}, f.weight)...)
		}
	}
	r.strikeWith(sched.Pick(choices...), victim)
}

func (r *run) strikeWith(name string, victim *rank) {
	possible := r.possibleFaults()
	f := possible[slices.IndexFunc(possible, func(f fault) bool { return f.name == name })]
	r.struck, r.sides = append(r.struck, f.name), nil
	r.armFault()
	r.logf("FAULT %s at %v", f.name, victim)
	if lasts, heal := f.do(r, victim); heal != nil {
		sched.Schedule(lasts, func() {
			r.logf("END of %s at %v", f.name, victim)
			heal()
		})
	}
}

func (r *run) kill(victim *rank) (time.Duration, func()) {
	victim.process.Kill()
	return 0, nil
}

// clogAndKill lets a rank act on what its peers will never hear from it.
func (r *run) clogAndKill(victim *rank) (time.Duration, func()) {
	r.network.Clog(victim.process)
	return sched.N(250 * time.Millisecond), victim.process.Kill
}

// leave has another goroutine of the rank call Leave, in the middle of whatever the program is doing.
func (r *run) leave(victim *rank) (time.Duration, func()) {
	if job := victim.job; job != nil && !victim.process.Dead() {
		victim.excused, victim.leaving = true, true
		victim.process.Go(func() { _ = job.Leave(victim.ctx) }) // etcd may be away
	}
	return 0, nil
}

func (r *run) loseHost(victim *rank) (time.Duration, func()) {
	r.network.Lose(victim.host)
	r.lostHosts[victim.host] = true
	for _, k := range r.ranks {
		if k.host == victim.host {
			k.process.Kill()
		}
	}
	return 0, nil
}

func (r *run) loseDomain(victim *rank) (time.Duration, func()) {
	for _, k := range r.ranks {
		if k.domain() == victim.domain() {
			r.loseHost(k)
		}
	}
	return 0, nil
}

func (k *rank) freeze() (wake func()) {
	k.process.Freeze()
	return k.process.Wake
}

func (r *run) freeze(victim *rank) (time.Duration, func()) {
	victim.excused = true
	return outage(), victim.freeze()
}

func (r *run) reset(victim *rank) (time.Duration, func()) {
	spared := sched.N(2 * r.Network.Rails)
	for host := range r.hosts() {
		for rail := range r.Network.Rails {
			if rail != spared {
				r.network.Reset(victim.host, host, rail)
			}
		}
	}
	return 0, nil
}

func (r *run) otherHosts(k *rank) []int {
	return slices.DeleteFunc(sched.Perm(r.hosts()), func(host int) bool { return host == k.host })
}

func all(heals []func()) func() {
	return func() {
		for _, heal := range heals {
			heal()
		}
	}
}

// cut severs every rail between a host and some others.
func (r *run) cut(host int, others []int) (heal func()) {
	var heals []func()
	for _, other := range others {
		for rail := range r.Network.Rails {
			heals = append(heals, r.network.Cut(host, other, rail))
		}
	}
	return all(heals)
}

// cutRail always takes the same rail in a run, so that another is left.
func (r *run) cutRail(victim *rank) (time.Duration, func()) {
	var heals []func()
	for _, other := range r.otherHosts(victim) {
		heals = append(heals, r.network.Cut(victim.host, other, int(r.seed)%r.Network.Rails))
	}
	if r.Network.Rails == 1 {
		return blip(), all(heals)
	}
	return outage(), all(heals)
}

func (r *run) cutPair(victim *rank) (time.Duration, func()) {
	other := r.otherHosts(victim)[:1]
	r.excusedHosts[victim.host], r.excusedHosts[other[0]] = true, true
	return outage(), r.cut(victim.host, other)
}

// partition splits the hosts in two. If only one side keeps etcd, the other must be the one that loses.
func (r *run) partition(victim *rank) (time.Duration, func()) {
	others := r.otherHosts(victim)
	joining := sched.N(len(others))
	near, far := slices.Concat(others[:joining], []int{victim.host}), others[joining:]
	sides, bothHaveEtcd := make([]bool, r.hosts()), sched.OneIn(2)
	var heals []func()
	for _, host := range near {
		sides[host], r.excusedHosts[host] = true, true
		if heals = append(heals, r.cut(host, far)); !bothHaveEtcd {
			heals = append(heals, r.etcd.Cut(host))
		}
	}
	for _, host := range far {
		r.excusedHosts[host] = r.excusedHosts[host] || bothHaveEtcd
	}
	if len(r.struck) == 1 {
		r.sides = sides
	}
	r.logf("hosts %v and %v are apart; both have etcd: %v", near, far, bothHaveEtcd)
	return outage(), all(heals)
}

// cutEtcd may cost a rank that has registered and has yet to hear so, since it does not listen until then.
func (r *run) cutEtcd(victim *rank) (time.Duration, func()) {
	for _, k := range r.ranks {
		k.excused = k.excused || k.host == victim.host && k.control == nil
	}
	return outage(), r.etcd.Cut(victim.host)
}

// dropLeases waits a moment, as it may have been set off by a write to etcd.
func (r *run) dropLeases(*rank) (time.Duration, func()) { return 0, r.etcd.DropLeases }
