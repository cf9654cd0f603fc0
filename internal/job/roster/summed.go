package roster

import (
	"maps"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
)

// What follows keeps the keys that a Past lets go from being taken for ones that a restore of etcd has lost.

// dropSummed takes out of a map of keys, with the revisions that created them, those that a Past sums up.
func (r *Roster) dropSummed(created map[string]int64, past *Past, revision int64) {
	maps.DeleteFunc(created, func(key string, createdAt int64) bool {
		switch dir, member := splitMember(strings.TrimPrefix(key, r.keys.run)); dir {
		case claimsDir:
			return createdAt < revision
		case sparesDir, verdictsDir:
			return past.Has(member)
		}
		return false
	})
}

// sawPast has a Past owed from now on, in place of what it sums up.
func (r *Roster) sawPast(past *Past, revision int64) {
	l := &r.seenKeys
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.created == nil {
		l.created = make(map[string]int64)
	}
	r.dropSummed(l.created, past, revision)
	l.created[r.keys.past()] = max(l.created[r.keys.past()], revision)
}

// excuseSummed takes out of the keys that are owed what the Past among some that were read accounts for, and any Past
// that is no later.
func (r *Roster) excuseSummed(owed map[string]int64, read []*mvccpb.KeyValue) {
	key := r.keys.past()
	for _, kv := range read {
		if string(kv.Key) != key || kv.ModRevision < owed[key] {
			continue
		}
		if past, err := decode[Past](kv.Key, kv.Value); err == nil {
			r.dropSummed(owed, &past, kv.ModRevision)
			delete(owed, key)
		}
	}
}
