// Package nemesis runs the workload, or a user's program, on a cluster of containers, injects seeded
// faults, and judges what came of them.
package nemesis

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-ft/muster/internal/tool/campaign/cluster"
	"github.com/muster-ft/muster/internal/tool/campaign/history"
)

// A Scenario is a kind of run. The seed chooses its victims and its timing.
type Scenario struct {
	Name, About string
	// Long is set for those that are left out unless they are asked for.
	Long bool
	// Wide is set for those that can cost ranks of several machines, which two copies of a checkpoint do not survive.
	Wide bool
	// Target is the time in which all survivors should know of the loss, if there is such a time.
	Target time.Duration

	// unheard is set for those whose victims answer neither their peers nor etcd, and so are found by heartbeats.
	unheard bool
	play    func(*run) error
}

// Under returns the scenario as it is for ranks with a failure timeout. Zero stands for none.
func (s Scenario) Under(failureTimeout time.Duration) Scenario {
	if s.unheard && failureTimeout > 0 {
		s.Target = 2 * failureTimeout
	}
	return s
}

const (
	killTarget   = 100 * time.Millisecond
	silentTarget = 5 * time.Second

	// verdictWindow outlasts every way to a verdict at the default settings: a lease period, etcd's
	// half second, an election and a probe. A fault that must cost nobody is held or watched that long.
	verdictWindow = 6 * time.Second
	// afterglow is how long a job that has recovered is watched for a further loss.
	afterglow = 1500 * time.Millisecond
)

// Scenarios lists them all.
var Scenarios = []Scenario{
	{Name: "kill", About: "SIGKILL a rank's container", Target: killTarget, play: kill},
	{Name: "kill-many", About: "SIGKILL several ranks at once", Wide: true, Target: killTarget, play: killMany},
	{Name: "pause", About: "freeze a rank's container, and thaw it after its verdict", Target: silentTarget, unheard: true, play: pause},
	{Name: "cut-rail", About: "cut one of the two networks, at one rank or at all", play: cutRail},
	{Name: "swap-rails", About: "cut one network, and the other as soon as it heals", play: swapRails},
	{Name: "blip", About: "cut a rank from its peers for half a second", play: blip},
	{Name: "cut-pair", About: "cut two ranks from each other", Target: silentTarget, play: cutPair},
	{Name: "isolate", About: "cut a rank from its peers, but not from etcd", Target: silentTarget, play: isolate},
	{Name: "blackout", About: "cut a rank from its peers and from etcd", Target: silentTarget, unheard: true, play: blackout},
	{Name: "one-way", About: "drop one direction: of a pair, into a rank or out of it", Target: silentTarget, play: oneWay},
	{Name: "split", About: "split the job into a larger and a smaller side, with etcd on both sides", Wide: true, Target: silentTarget, play: split},
	{Name: "split-etcd", About: "split the job, with etcd on the smaller side only", Wide: true, Target: silentTarget, play: splitEtcd},
	{Name: "split-tie", About: "kill a rank, then split the rest in half", Wide: true, Target: silentTarget, play: splitTie},
	{Name: "near-miss", About: "heal a cut or a pause at about the time of its verdict", Wide: true, play: nearMiss},
	{Name: "cut-etcd", About: "cut some ranks from etcd until their leases expire", play: cutEtcd},
	{Name: "kill-leader", About: "SIGKILL etcd's leader, and restart it", play: killLeader},
	{Name: "kill-both", About: "SIGKILL etcd's leader, and a rank during the election", play: killBoth},
	{Name: "freeze-leader", About: "freeze etcd's leader past the lease period, and thaw it", play: freezeLeader},
	{Name: "lose-quorum", About: "SIGKILL two members of etcd, and restart them", play: loseQuorum},
	{Name: "revoke-leases", About: "revoke every rank's lease at once", play: revokeLeases},
	{Name: "lose-machine", About: "all the ranks of a machine vanish, and close no connection", Target: silentTarget, unheard: true, play: loseMachine},
	{Name: "etcd-restarts", About: "kill a rank while all of etcd keeps restarting", Long: true, play: etcdRestarts},
	{Name: "etcd-down", About: "SIGKILL all of etcd for a minute", Long: true, play: etcdDown},
	{Name: "self-fence", About: "cut a rank from everything until it fences itself", Long: true, play: selfFence},
	{Name: "lose-grace", About: "cut a rank from etcd until its grace period ends", Long: true, play: loseGrace},
}

// Groups names the sets of scenarios. "single" is the short ones that cost at most one rank or one machine.
var Groups = []string{"short", "single", "long", "all"}

// Select finds scenarios by their names or their groups', in any letter case.
func Select(names []string) ([]Scenario, error) {
	var chosen []Scenario
	for _, name := range names {
		plain := strings.ReplaceAll(strings.ToLower(name), "_", "-")
		matches := slices.DeleteFunc(slices.Clone(Scenarios), func(s Scenario) bool { return !s.answersTo(plain) })
		if len(matches) == 0 {
			known := slices.Clone(Groups)
			for _, s := range Scenarios {
				known = append(known, s.Name)
			}
			return nil, fmt.Errorf("unknown fault %q: use %s", name, strings.Join(known, ", "))
		}
		chosen = append(chosen, matches...)
	}
	return chosen, nil
}

func (s Scenario) answersTo(name string) bool {
	switch name {
	case "short":
		return !s.Long
	case "single":
		return !s.Long && !s.Wide
	case "long":
		return s.Long
	}
	return name == "all" || name == s.Name
}

func kill(r *run) error { return r.untilVerdict(r.strike(history.Kill, 1)) }

func killMany(r *run) error { return r.untilVerdict(r.strike(history.Kill, r.several(2))) }

func loseMachine(r *run) error {
	layout := r.cluster.Layout
	first := r.random.IntN(layout.Machines)
	return r.untilVerdict(history.Fault{Action: history.Kill, Ranks: layout.Neighbours(first), Machine: layout.MachineOf(first)})
}

func pause(r *run) error { return r.untilVerdict(r.strike(history.Pause, 1)) }

func cutRail(r *run) error {
	ranks, peers := r.divide(1)
	if r.random.IntN(2) == 0 {
		ranks, peers = r.alive(), r.alive()
	}
	f := history.Fault{Action: history.CutRail, Ranks: ranks, Peers: peers, Rail: r.random.IntN(len(cluster.Rails))}
	return r.endure(f, verdictWindow, afterglow)
}

// swapRails needs each rail to rejoin by itself, since the other then goes.
func swapRails(r *run) error {
	const hold = verdictWindow / 2
	f := history.Fault{Action: history.CutRail, Ranks: r.alive(), Peers: r.alive(), Rail: r.random.IntN(len(cluster.Rails))}
	if err := r.hold(f, hold); err != nil {
		return err
	}
	f.Rail = 1 - f.Rail
	return r.endure(f, verdictWindow, afterglow)
}

func blip(r *run) error {
	ranks, peers := r.divide(1)
	return r.endure(history.Fault{Action: history.Blip, Ranks: ranks, Peers: peers}, history.BlipLength, verdictWindow)
}

func cutPair(r *run) error { return r.untilVerdict(r.pair()) }

func isolate(r *run) error { return r.untilVerdict(r.partition(1)) }

func blackout(r *run) error { return r.untilVerdict(stranding(r.partition(1))) }

func oneWay(r *run) error {
	from, to := r.divide(1)
	if r.random.IntN(2) == 0 {
		to = to[r.random.IntN(len(to)):][:1]
	}
	if r.random.IntN(2) == 0 {
		from, to = to, from
	}
	return r.untilVerdict(history.Fault{Action: history.OneWay, Ranks: from, Peers: to})
}

func split(r *run) error { return r.untilVerdict(r.partition(len(r.alive()) / 2)) }

// splitEtcd strands the side that would win by its size.
func splitEtcd(r *run) error {
	return r.untilVerdict(stranding(r.partition(r.several(len(r.alive())/2 + 1))))
}

func splitTie(r *run) error {
	if err := kill(r); err != nil {
		return err
	}
	return split(r)
}

// nearMiss changes the network under the feet of the ranks that are judging it.
func nearMiss(r *run) error {
	choices := []history.Fault{r.pair(), r.partition(1), r.partition(len(r.alive()) / 2), stranding(r.partition(1)), r.strike(history.Pause, 1)}
	f := choices[r.random.IntN(len(choices))]
	f.Brief = true
	return r.endure(f, r.between(2*time.Second, 4500*time.Millisecond), verdictWindow)
}

// cutEtcd leaves at least one rank with etcd, where it could convict the others.
func cutEtcd(r *run) error {
	stranded, _ := r.divide(r.several(1))
	return r.endure(history.Fault{Action: history.CutEtcd, Stranded: stranded}, verdictWindow, verdictWindow)
}

func killLeader(r *run) error { return r.strikeLeader(history.KillEtcd, 0) }

func killBoth(r *run) error {
	leader, err := r.cluster.Leader(r.ctx)
	if err != nil {
		return err
	}
	election, err := r.inject(history.Fault{Action: history.KillEtcd, Members: []int{leader}})
	if err != nil {
		return err
	}
	if err := kill(r); err != nil {
		return err
	}
	if err := r.heal(election); err != nil {
		return err
	}
	return r.watch(afterglow)
}

func freezeLeader(r *run) error { return r.strikeLeader(history.FreezeEtcd, verdictWindow) }

func (r *run) strikeLeader(action history.Action, hold time.Duration) error {
	leader, err := r.cluster.Leader(r.ctx)
	if err != nil {
		return err
	}
	return r.endure(history.Fault{Action: action, Members: []int{leader}}, hold, verdictWindow)
}

func loseQuorum(r *run) error {
	members := history.Without(allMembers(), []int{r.random.IntN(cluster.Members)})
	return r.endure(history.Fault{Action: history.KillEtcd, Members: members}, verdictWindow, verdictWindow)
}

func revokeLeases(r *run) error {
	return r.endure(history.Fault{Action: history.RevokeLeases}, 0, verdictWindow)
}

func etcdDown(r *run) error {
	return r.endure(history.Fault{Action: history.KillEtcd, Members: allMembers()}, history.Grace, 2*verdictWindow)
}

// etcdRestarts kills the rank while etcd is down, and lets etcd serve for less than a lease period at a time.
func etcdRestarts(r *run) error {
	const restarts = 5
	outage, err := r.inject(history.Fault{Action: history.RestartEtcd, Members: allMembers()})
	if err != nil {
		return err
	}
	if _, err := r.inject(r.strike(history.Kill, 1)); err != nil {
		return err
	}
	for range restarts - 1 {
		if err := outage.undo(); err != nil {
			return err
		}
		r.sleep(r.between(0, time.Second))
		if err := r.cluster.Do(r.ctx, cluster.Kill, r.cluster.Etcd...); err != nil {
			return err
		}
	}
	if err := r.heal(outage); err != nil {
		return err
	}
	r.awaitVerdicts(r.patience)
	return r.watch(verdictWindow)
}

func selfFence(r *run) error {
	f := stranding(r.partition(1))
	in, err := r.inject(f)
	if err != nil {
		return err
	}
	fenced := r.await(history.Grace+r.patience, func(h *history.History) bool {
		_, ok := h.First(f.Ranks[0], history.Fenced)
		return ok
	})
	if !fenced && r.trial == nil {
		return fmt.Errorf("rank %d did not fence itself", f.Ranks[0])
	}
	if err := r.heal(in); err != nil {
		return err
	}
	return r.watch(afterglow)
}

func loseGrace(r *run) error {
	stranded, _ := r.divide(1)
	return r.untilVerdict(history.Fault{Action: history.CutEtcd, Stranded: stranded})
}

// several chooses a number of ranks that spares one. It is at least the given one, if there are enough.
func (r *run) several(least int) int {
	most := len(r.alive()) - 1
	least = min(least, most)
	return least + r.random.IntN(most-least+1)
}

// divide chooses n of the live ranks, and returns them and the rest.
func (r *run) divide(n int) (chosen, rest []int) {
	alive := r.alive()
	r.random.Shuffle(len(alive), func(i, j int) { alive[i], alive[j] = alive[j], alive[i] })
	return slices.Sorted(slices.Values(alive[:n])), slices.Sorted(slices.Values(alive[n:]))
}

func (r *run) strike(action history.Action, n int) history.Fault {
	victims, _ := r.divide(n)
	return history.Fault{Action: action, Ranks: victims}
}

// pair cuts two ranks from each other.
func (r *run) pair() history.Fault {
	two, _ := r.divide(2)
	return history.Fault{Action: history.Cut, Ranks: two[:1], Peers: two[1:]}
}

// partition cuts n of the live ranks from the rest.
func (r *run) partition(n int) history.Fault {
	ranks, peers := r.divide(n)
	return history.Fault{Action: history.Cut, Ranks: ranks, Peers: peers}
}

func stranding(f history.Fault) history.Fault {
	f.Stranded = f.Ranks
	return f
}

func allMembers() []int { return []int{0, 1, 2} }
