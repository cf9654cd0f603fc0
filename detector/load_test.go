package detector

import (
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/muster-ft/muster/internal/job/roster"
)

var (
	loadSizes   = flag.String("members", "72,216", "the sizes of TestLoadOnEtcd's jobs, the smallest first")
	loadLost    = flag.Int("lose", 24, "how many neighbours each of them loses at once")
	loadPerHost = flag.Int("per-host", 8, "their ranks to a host")
	loadTTL     = flag.Duration("ttl", defaultLeaseTTL, "their leases' time to live")
)

// load is what a member has exchanged with etcd, on average.
type load struct{ calls, bytes float64 }

func cpuSeconds() float64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // cannot fail for oneself
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}

// phases prints the load of each phase of a job.
type phases struct {
	t     *testing.T
	began time.Time
	cpu   float64
}

// end adds to total what the members have exchanged since they were last counted.
func (p *phases) end(name string, ships []*ship, total *load) {
	var calls, bytes, renewals int64
	for _, s := range ships {
		calls, bytes, renewals = calls+s.meter.calls.Swap(0), bytes+s.meter.bytes.Swap(0), renewals+s.meter.renewals.Swap(0)
	}
	n, took := float64(len(ships)), time.Since(p.began).Seconds()
	total.calls, total.bytes = total.calls+float64(calls)/n, total.bytes+float64(bytes)/n
	p.t.Logf("%-16s for each member %6.1f calls, %7.0f bytes and %.2f renewals a second; %.1f s, and %.1f s of CPU with etcd's",
		name, float64(calls)/n, float64(bytes)/n, float64(renewals)/n/took, took, cpuSeconds()-p.cpu)
}

func (p *phases) next() { p.began, p.cpu = time.Now(), cpuSeconds() }

// TestLoadOnEtcd forms jobs, loses neighbours with no word from any kernel, and admits as many spares. Ranks and spares are
// averaged apart, so that the spares' share, which shrinks as the job grows, hides nothing.
func TestLoadOnEtcd(t *testing.T) {
	t.Parallel()
	var first [2]load
	for field := range strings.SplitSeq(*loadSizes, ",") {
		size, err := strconv.Atoi(field)
		if err != nil || size <= *loadLost {
			t.Fatalf("-members has %q, which is no number above -lose", field)
		}
		var loads [2]load
		if !t.Run(field, func(t *testing.T) { loads[0], loads[1] = measureLoad(t, size) }) {
			return
		}
		for i, who := range []string{"rank", "spare"} {
			if first[i] == (load{}) {
				first[i] = loads[i]
			}
			calls, bytes := loads[i].calls/first[i].calls, loads[i].bytes/first[i].bytes
			t.Logf("%d members: a %s has %.1f calls (x%.2f) and %.0f bytes (x%.2f)", size, who, loads[i].calls, calls, loads[i].bytes, bytes)
			if max(calls, bytes) > 1.5 {
				t.Errorf("the load of a %s has grown by more than a half", who)
			}
		}
	}
}

func measureLoad(t *testing.T, size int) (ofRank, ofSpare load) {
	f := newFleet(startCluster(t), size, *loadPerHost)
	f.ttl, f.patience = *loadTTL, patience+2**loadTTL+time.Duration(size)*50*time.Millisecond
	p := phases{t: t}
	p.next()
	ranks := f.launchRanks((*ship).form)
	p.end("forming:", ranks, &ofRank)
	ranks[size-1].wantCards(ranks)
	table := len(ranks[0].exchange.Table().Encoded())
	t.Logf("the table has %d bytes, %d for each rank, and went between hosts %d times", table, table/size, f.crossings.Load())

	p.next()
	from := (size - *loadLost) / 2
	survivors := slices.Concat(ranks[:from], ranks[from+*loadLost:])
	f.sink(ranks[from : from+*loadLost]...)
	f.awaitVerdicts(survivors, *loadLost)
	p.end(fmt.Sprint("losing ", *loadLost, ":"), survivors, &ofRank)

	p.next()
	claim := roster.Claim{Context: 1}
	for rank := range size {
		claim.Members = append(claim.Members, rank)
	}
	var spares []*ship
	for i := range *loadLost {
		spare, err := f.launch(size + i)
		must(t, err)
		spares, claim.Spares, claim.Members[from+i] = append(spares, spare), append(claim.Spares, spare.self), spare.self
	}
	f.form(spares)
	f.await(survivors[:1], "knows the spares", func(s *ship) bool { return s.arrivals.Load() == int64(len(spares)) })
	must(t, survivors[0].Claim(t.Context(), claim, len(spares)))
	everybody := slices.Concat(survivors, spares)
	f.await(everybody, "hears the claim", func(s *ship) bool { return s.claims.Load() == 1 })
	p.end("replacing:", survivors, &ofRank)
	p.end("being a spare:", spares, &ofSpare)
	spares[0].wantCards(survivors)
	f.awaitVerdicts(everybody, *loadLost)

	// With such a login, each put on a lease has etcd check all the keys that it has.
	keys := map[clientv3.LeaseID]int{}
	for key, lease := range f.keys("") {
		if keys[lease]++; lease != clientv3.NoLease && keys[lease] > 1 {
			t.Fatalf("%s shares its lease", key)
		}
	}
	return ofRank, ofSpare
}
