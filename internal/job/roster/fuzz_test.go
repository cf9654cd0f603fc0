package roster

import (
	"slices"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/muster-ft/muster/internal/host/sys"
)

// FuzzKeys puts a record, and then one key of its run. Whoever hears of them indexes and allocates by their numbers.
func FuzzKeys(f *testing.F) {
	record := encode(Record{Run: make([]byte, RunIDBytes), Secret: make([]byte, SecretBytes), Size: 2, Spares: 1})
	for name, value := range map[string]string{
		slotsDir + "1":    encode(Slot{Card: []byte("card"), Process: sys.Process{PID: 7}, TTL: time.Second}),
		sparesDir + "2":   encode(Slot{Asked: 1}),
		claimsDir + "0x7": encode(Claim{Context: 7, Members: []int{0, 2}, Spares: []int{2}, Returned: []int{3}}),
		disputeName:       encode(Dispute{Accuser: 10, Accused: 11}),
		endName:           encode(End{Aborted: true, Member: Launcher, Reason: "why"}),
		verdictsDir + "0": "left",
		restoredDir + "0": "",
		formedName:        "",
	} {
		f.Add("a%2Fjob", record, name, value)
	}
	f.Add("job", `{"size":2}`, formedName, "")
	f.Add("job", strings.Replace(record, `"size":2`, `"size":2000000000`, 1), formedName, "")
	f.Add("job", record, disputeName, `{"accused":-1}`)
	f.Add("job", record, claimsDir, `{"returned":[-1]}`)
	f.Add("job", record, claimsDir, `{"members":[0],"spares":[2]}`)
	f.Fuzz(func(t *testing.T, job, record, name, value string) {
		var o Onlooker
		put := func(key, value string) (Event, bool) {
			return o.Interpret(&clientv3.Event{Type: clientv3.EventTypePut, Kv: &mvccpb.KeyValue{Key: []byte(key), Value: []byte(value)}})
		}
		if put(rootPrefix+job+"/"+recordName, record); o.run == nil {
			return
		}
		run := o.run
		if len(run.Run) != RunIDBytes || len(run.Secret) != SecretBytes || run.Size < 1 || run.Size > MaxMembers {
			t.Fatalf("accepted the record %+v", run.Record)
		}
		if strings.Count(run.keys.run, "/") != strings.Count(rootPrefix, "/")+2 {
			t.Fatalf("the keys of job %q begin with %q", job, run.keys.run)
		}
		e, ok := put(run.keys.run+name, value)
		if !ok {
			return
		}
		members := slices.Concat([]int{e.Member, e.Dispute.Accuser, e.Dispute.Accused}, e.Claim.Members, e.Claim.Spares, e.Claim.Returned)
		if slices.Min(members) < 0 || slices.Max(members) >= MaxMembers || e.Kind == Convicted && !e.Cause.Valid() {
			t.Fatalf("accepted %+v", e)
		}
		for i, spare := range e.Claim.Spares {
			if rank := e.Claim.RankOf(i); rank < 0 || rank >= max(e.Claim.Size, len(e.Claim.Members)) {
				t.Fatalf("accepted %+v, which gives spare %d no rank", e.Claim, spare)
			}
		}
	})
}
