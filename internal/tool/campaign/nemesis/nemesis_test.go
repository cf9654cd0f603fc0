package nemesis

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ft/muster/internal/tool/campaign/cluster"
	"github.com/muster-ft/muster/internal/tool/campaign/history"
)

func TestPaths(t *testing.T) {
	c := &cluster.Cluster{
		Ranks: []*cluster.Container{{Service: "r0"}, {Service: "r1"}, {Service: "r2"}},
		Etcd:  []*cluster.Container{{Service: "e"}},
	}
	zero, two, both := []int{0}, []int{2}, []int{0, 2}
	for want, f := range map[string]history.Fault{
		"r0>r2/data0 r0>r2/data1 r2>r0/data0 r2>r0/data1": {Action: history.Cut, Ranks: zero, Peers: two},
		"r2>r0/data0 r2>r0/data1":                         {Action: history.OneWay, Ranks: two, Peers: zero},
		"r0>r2/data1 r2>r0/data1":                         {Action: history.CutRail, Ranks: both, Peers: both, Rail: 1},
		"e>r2/data0 r2>e/data0":                           {Action: history.CutEtcd, Stranded: two},
	} {
		var got []string
		for _, p := range paths(c, f) {
			got = append(got, fmt.Sprintf("%s>%s/%s", p.From.Service, p.To.Service, p.Network))
		}
		if slices.Sort(got); strings.Join(got, " ") != want {
			t.Errorf("%q cuts %v, want %s", f, got, want)
		}
	}
}

func TestACutLandsOnlyIfItDropsPackets(t *testing.T) {
	for _, c := range []struct {
		action       history.Action
		data0, data1 int
		landed       bool
	}{
		{history.Cut, 3, 1, true},
		{history.Cut, 3, 0, false},
		{history.Blip, 0, 1, true},
		{history.Blip, 0, 0, false},
	} {
		if proof := proofOfCut(map[string]int{"data0": c.data0, "data1": c.data1}, c.action != history.Blip); (proof != "") != c.landed {
			t.Errorf("%+v gives the proof %q", c, proof)
		}
	}
}

func TestOnlyAKillOrAPauseStrikesAContainer(t *testing.T) {
	for state, want := range map[cluster.State]bool{
		{ExitCode: killedStatus}:      true,
		{Running: true, Paused: true}: true,
		{Running: true}:               false,
		{ExitCode: 1}:                 false,
	} {
		if got := struck([]*cluster.Container{{State: state}}); got != want {
			t.Errorf("%+v: got %v", state, got)
		}
	}
}

func TestPlansTakeTheFaultsInTurn(t *testing.T) {
	scenarios, err := Select([]string{"pause", "long"})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, p := range Plans(scenarios, 7, len(scenarios)+1) {
		got = append(got, fmt.Sprint(p.Scenario.Name, ":", p.Seed))
	}
	want := []string{"pause:7", "etcd-restarts:8", "etcd-down:9", "self-fence:10", "lose-grace:11", "pause:12"}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
