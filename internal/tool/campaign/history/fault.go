package history

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Grace is how long the detector promises to wait for a rank that has no lease.
const Grace = 60 * time.Second

// BlipLength is short enough for TCP's second retransmission, 0.6 s after a loss, to get through.
const BlipLength = 500 * time.Millisecond

// Action is what a Fault does.
type Action string

// The actions. Those on links drop packets silently, on both networks unless they name a rail.
const (
	Kill  Action = "kill"  // Ranks
	Pause Action = "pause" // Ranks

	Cut     Action = "cut"      // between Ranks and Peers; Stranded cannot reach etcd either
	OneWay  Action = "one-way"  // from Ranks to Peers
	Blip    Action = "blip"     // a Cut that lasts for BlipLength
	CutRail Action = "cut-rail" // between Ranks and Peers, on Rail

	CutEtcd      Action = "cut-etcd"      // Stranded
	KillEtcd     Action = "kill-etcd"     // Members
	FreezeEtcd   Action = "freeze-etcd"   // Members
	RestartEtcd  Action = "restart-etcd"  // Members, over and over
	RevokeLeases Action = "revoke-leases" // every rank's
)

// Fault is one thing that the nemesis did.
type Fault struct {
	Action   Action `json:"action"`
	Ranks    []int  `json:"ranks,omitempty"`
	Peers    []int  `json:"peers,omitempty"`
	Stranded []int  `json:"stranded,omitempty"`
	Rail     int    `json:"rail,omitempty"`
	// Machine is set for a Kill of all its ranks, which vanish without closing a connection.
	Machine string `json:"machine,omitempty"`
	// Members are those of etcd.
	Members []int `json:"members,omitempty"`
	// Brief is set if it is healed at about the time of the verdict, so that its victims may be spared.
	Brief bool `json:"brief,omitempty"`

	// Began is before any of it took effect, Landed after all of it had, and Healed after all was
	// undone. Healing is before the undoing began. A killed rank is never healed.
	Began   Time `json:"began"`
	Landed  Time `json:"landed"`
	Healing Time `json:"healing,omitempty"`
	Healed  Time `json:"healed,omitempty"`
	// Proof says how the fault is known to have taken effect. It is empty if it is not.
	Proof string `json:"proof"`
}

// SparesData reports whether the fault leaves the ranks and the links between them alone.
func (f Fault) SparesData() bool { return len(f.Ranks) == 0 }

// Victims returns the ranks that the fault must cost a job whose live ranks are alive. The loss of
// any other is needless.
func (f Fault) Victims(alive []int) []int {
	dead := func(rank int) bool { return !slices.Contains(alive, rank) }
	switch f.Action {
	case Kill, Pause:
		return slices.DeleteFunc(slices.Clone(f.Ranks), dead)
	case Cut, OneWay:
		return f.loser(slices.DeleteFunc(slices.Clone(f.Ranks), dead), slices.DeleteFunc(slices.Clone(f.Peers), dead))
	case CutEtcd:
		if f.Healing == 0 || f.Healing-f.Began > Grace {
			return slices.DeleteFunc(slices.Clone(f.Stranded), dead)
		}
	default:
	}
	return nil
}

// loser chooses between two sides that cannot talk: etcd decides, then size, then the lowest rank.
func (f Fault) loser(a, b []int) []int {
	if len(a) == 0 || len(b) == 0 {
		return nil
	}
	aHasEtcd, bHasEtcd := len(Without(a, f.Stranded)) > 0, len(Without(b, f.Stranded)) > 0
	var keepA bool
	switch {
	case aHasEtcd != bHasEtcd:
		keepA = aHasEtcd
	case len(a) != len(b):
		keepA = len(a) > len(b)
	default:
		keepA = slices.Min(a) < slices.Min(b)
	}
	if keepA {
		return b
	}
	return a
}

// Doomed maps each rank that the faults must cost the job to the fault that does so.
func (h *History) Doomed() map[int]Fault {
	doomed, alive := map[int]Fault{}, h.Ranks()
	for _, f := range h.Faults {
		victims := f.Victims(alive)
		for _, rank := range victims {
			doomed[rank] = f
		}
		alive = Without(alive, victims)
	}
	return doomed
}

func (f Fault) String() string {
	if f.Brief && f.Healing > 0 {
		return fmt.Sprintf("%s for %.1f to %.1f s", f.deed(), (f.Healing - f.Landed).Seconds(), (f.Healed - f.Began).Seconds())
	}
	return f.deed()
}

func (f Fault) deed() string {
	ranks, peers, members := Name("rank", f.Ranks), Name("rank", f.Peers), Name("etcd member", f.Members)
	switch f.Action {
	case Kill, Pause:
		if f.Machine != "" {
			return fmt.Sprintf("lose %s, with %s", f.Machine, ranks)
		}
		return fmt.Sprintf("%s %s", f.Action, ranks)
	case Cut:
		switch {
		case len(f.Stranded) == 0:
			return fmt.Sprintf("cut %s from %s", ranks, peers)
		case slices.Equal(f.Stranded, f.Ranks):
			return fmt.Sprintf("cut %s from %s and from etcd", ranks, peers)
		}
		return fmt.Sprintf("cut %s from %s, and %s from etcd", ranks, peers, Name("rank", f.Stranded))
	case OneWay:
		return fmt.Sprintf("drop packets from %s to %s", ranks, peers)
	case Blip:
		return fmt.Sprintf("cut %s from %s for %v", ranks, peers, BlipLength)
	case CutRail:
		return fmt.Sprintf("cut rail %d of %s", f.Rail, ranks)
	case CutEtcd:
		return fmt.Sprintf("cut %s from etcd", Name("rank", f.Stranded))
	case KillEtcd:
		return "kill " + members
	case FreezeEtcd:
		return "freeze " + members
	case RestartEtcd:
		return "keep restarting " + members
	case RevokeLeases:
		return "revoke every rank's lease"
	}
	return string(f.Action)
}

// Name writes "rank 1", "ranks 1, 3" or "no rank".
func Name(noun string, numbers []int) string {
	texts := make([]string, len(numbers))
	for i, n := range numbers {
		texts[i] = strconv.Itoa(n)
	}
	switch len(numbers) {
	case 0:
		return "no " + noun
	case 1:
		return noun + " " + texts[0]
	}
	return noun + "s " + strings.Join(texts, ", ")
}
