package nemesis

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/muster-ft/muster/internal/tool/campaign/cluster"
	"github.com/muster-ft/muster/internal/tool/campaign/history"
)

// killedStatus is how Docker reports SIGKILL.
const killedStatus = 128 + 9

// injection is a fault that has begun.
type injection struct {
	history.Fault
	// prove is called before the fault is undone. It returns "" if the fault had no effect.
	prove func() (string, error)
	// undo is nil for a fault that stays.
	undo func() error
}

func (r *run) inject(f history.Fault) (in *injection, err error) {
	if err := r.ctx.Err(); err != nil {
		return nil, err
	}
	if r.finished() {
		return nil, errFinished
	}
	in = &injection{Fault: f}
	r.faults = append(r.faults, in)
	in.Began = history.Now()
	switch f.Action {
	case history.Kill:
		err = r.killRanks(in)
	case history.Pause:
		err = r.pauseRanks(in)
	case history.KillEtcd, history.RestartEtcd:
		err = r.stopEtcd(in, cluster.Kill, cluster.Start)
	case history.FreezeEtcd:
		err = r.stopEtcd(in, cluster.Pause, cluster.Unpause)
	case history.RevokeLeases:
		err = r.revoke(in)
	case history.Cut, history.OneWay, history.Blip, history.CutRail, history.CutEtcd:
		err = r.cut(in)
	}
	in.Landed = history.Now()
	return in, err
}

func (r *run) heal(in *injection) (err error) {
	if in.undo == nil {
		return nil
	}
	if in.Proof, err = in.prove(); err != nil {
		return err
	}
	in.Healing = history.Now()
	err = in.undo()
	in.Healed = history.Now()
	return err
}

func pick(containers []*cluster.Container, numbers []int) []*cluster.Container {
	var chosen []*cluster.Container
	for _, n := range numbers {
		chosen = append(chosen, containers[n])
	}
	return chosen
}

// struck reports whether Docker says that all the containers are frozen, or died of SIGKILL.
func struck(containers []*cluster.Container) bool {
	return !slices.ContainsFunc(containers, func(c *cluster.Container) bool {
		return !c.State.Paused && (c.State.Running || c.State.ExitCode != killedStatus)
	})
}

func (r *run) killRanks(in *injection) error {
	victims := pick(r.cluster.Ranks, in.Ranks)
	if in.Machine != "" {
		if _, err := r.cluster.Cut(r.ctx, lastWords(r.cluster, in.Ranks), 0); err != nil {
			return err
		}
	}
	err := r.cluster.KillNow(r.ctx, victims...)
	if struck(victims) {
		in.Proof = fmt.Sprint("the container exited with status ", killedStatus)
	}
	return err
}

// lastWords lists the paths on which the kernel would tell others that some ranks have died. A
// machine that loses its power tells nobody.
func lastWords(c *cluster.Cluster, ranks []int) []cluster.Path {
	others := history.Without((&history.History{Size: len(c.Ranks)}).Ranks(), ranks)
	return paths(c, history.Fault{Action: history.OneWay, Ranks: ranks, Peers: others, Stranded: ranks})
}

func (r *run) pauseRanks(in *injection) error {
	victims := pick(r.cluster.Ranks, in.Ranks)
	in.undo = func() error { return r.cluster.Do(r.ctx, cluster.Unpause, victims...) }
	in.prove = func() (string, error) {
		stirred := slices.ContainsFunc(r.job.Events(), func(e history.Event) bool {
			return e.At > in.Landed && slices.Contains(in.Ranks, e.Rank)
		})
		if stirred || !struck(victims) {
			return "", nil
		}
		return fmt.Sprintf("the container was paused, and silent for %.1f s", (history.Now() - in.Landed).Seconds()), nil
	}
	return r.cluster.Do(r.ctx, cluster.Pause, victims...)
}

func (r *run) stopEtcd(in *injection, stop, resume cluster.Verb) error {
	victims := pick(r.cluster.Etcd, in.Members)
	rest := history.Without(allMembers(), in.Members)
	in.undo = func() error {
		if err := r.cluster.Do(r.ctx, resume, victims...); err != nil {
			return err
		}
		return r.cluster.AwaitEtcd(r.ctx)
	}
	in.prove = func() (string, error) {
		switch {
		case !struck(victims):
			return "", nil
		case len(rest) == 0:
			return "every member exited", nil
		case len(rest) > len(victims):
			leader, err := r.cluster.Leader(r.ctx)
			return fmt.Sprintf("member %d took over as leader", leader), err
		case r.cluster.Etcd[rest[0]].Read(r.ctx) != nil:
			return fmt.Sprintf("member %d could not serve a read", rest[0]), nil
		}
		return "", nil
	}
	return r.cluster.Do(r.ctx, stop, victims...)
}

func (r *run) revoke(in *injection) error {
	count, err := r.cluster.RevokeLeases(r.ctx)
	if err == nil && count >= len(r.alive()) {
		in.Proof = fmt.Sprintf("etcd revoked %d leases", count)
	}
	return err
}

func (r *run) cut(in *injection) error {
	var limit time.Duration
	if in.Action == history.Blip {
		limit = history.BlipLength
	}
	cut, err := r.cluster.Cut(r.ctx, paths(r.cluster, in.Fault), limit)
	in.undo = func() error { return cut.Heal(r.ctx) }
	in.prove = func() (string, error) {
		dropped, err := cut.Dropped(r.ctx)
		return proofOfCut(dropped, in.Action != history.Blip && r.trial == nil), err
	}
	return err
}

// proofOfCut wants a dropped packet on some network that was cut, or on every one. A blip may be over
// before a rank has tried its second rail, and so may a user's program.
func proofOfCut(dropped map[string]int, everywhere bool) string {
	var counts []string
	for _, network := range slices.Sorted(maps.Keys(dropped)) {
		if dropped[network] > 0 {
			counts = append(counts, fmt.Sprintf("%d on %s", dropped[network], network))
		} else if everywhere {
			return ""
		}
	}
	if counts == nil {
		return ""
	}
	return "packets dropped: " + strings.Join(counts, ", ")
}

// paths lists what a fault cuts.
func paths(c *cluster.Cluster, f history.Fault) []cluster.Path {
	var all []cluster.Path
	connect := func(senders, receivers []*cluster.Container, networks ...string) {
		for _, from := range senders {
			for _, to := range receivers {
				for _, network := range networks {
					if p := (cluster.Path{From: from, To: to, Network: network}); from != to && !slices.Contains(all, p) {
						all = append(all, p)
					}
				}
			}
		}
	}
	ranks, peers, stranded := pick(c.Ranks, f.Ranks), pick(c.Ranks, f.Peers), pick(c.Ranks, f.Stranded)
	rails := cluster.Rails
	if f.Action == history.CutRail {
		rails = rails[f.Rail:][:1]
	}
	connect(ranks, peers, rails...)
	if f.Action != history.OneWay {
		connect(peers, ranks, rails...)
	}
	connect(stranded, c.Etcd, cluster.Rails[0])
	connect(c.Etcd, stranded, cluster.Rails[0])
	return all
}
