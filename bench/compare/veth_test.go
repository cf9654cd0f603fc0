package main

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestRanksInNamespacesTalkOnlyOverTheirVeths(t *testing.T) {
	l, err := newLab(t.Context(), time.Minute, false)
	if err != nil {
		t.Fatal(err)
	}
	defer l.close()
	if l.notIsolating != nil {
		t.Skipf("needs namespaces: %v", l.notIsolating)
	}
	if name, err := l.congestionControl(t.Context()); err != nil || name == "" {
		t.Fatalf("the congestion control is %q, %v", name, err)
	}
	if _, err := (muster{}).build(t.Context(), l); err != nil {
		t.Fatal(err)
	}

	r := row{benchmark: "allreduce", transport: veth, ranks: 3, bytes: 1 << 20, iterations: 4}
	job := muster{}.command(r, 1)
	const thenCount = `"$@" >&2 && for host in hosts/*; do nsenter --net=$host ip -json -stats link; done`
	job.args, job.hosts = slices.Concat([]string{"sh", "-c", thenCount, "sh"}, job.args), r.hosts()
	text, err := l.run(t.Context(), job)
	if err != nil {
		t.Fatal(err)
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	for rank := range r.ranks {
		var links []struct {
			Ifname  string
			Stats64 struct{ RX struct{ Bytes int } }
		}
		if err := decoder.Decode(&links); err != nil {
			t.Fatalf("rank %d: %v in %s", rank, err, text)
		}
		received := map[string]int{}
		for _, link := range links {
			received[link.Ifname] = link.Stats64.RX.Bytes
		}
		if received[rankInterface] < r.bytes*r.iterations || received["lo"] > 0 {
			t.Errorf("rank %d received %v bytes", rank, received)
		}
	}
}

func TestOnlyOB1JoinsMusterBetweenNamespaces(t *testing.T) {
	contenders, err := selectContenders(muster{}, "ob1,ucx,mpich,netconn", "")
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, c := range contenders {
		if c.supports(row{benchmark: "latency", transport: veth}) {
			names = append(names, c.name())
		}
	}
	if want := []string{"muster", "ompi4", "ompi5"}; !slices.Equal(names, want) {
		t.Errorf("got %v, want %v", names, want)
	}
}

func TestNamespacesAreJudgedAndNameTheCongestionControl(t *testing.T) {
	p := report{columns: testColumns, congestionControl: "cubic", results: []result{
		{row{set: namespaces, name: "won", target: 1}, []series{of(1), of(2), of(4), {}}},
		{row{set: namespaces, name: "lost", target: 1}, []series{of(3), of(2), of(4), {}}},
	}}
	got := p.markdown()
	for _, want := range []string{"`cubic`", "Rows that hold: 1 of 2.", "| 1.50  | 1.50-1.50 | 1       | **no** |"} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in\n%s", want, got)
		}
	}
}
