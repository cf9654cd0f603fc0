package roster

import "github.com/muster-ft/muster/internal/job/etcdclient"

// Health is how a member has fared with etcd.
type Health struct {
	// Away says that etcd has not answered for a TTL, which Outages counts.
	Away                               bool
	Outages, LostLeases, RefusedWrites int
}

// OnRefusal has heard called, from any goroutine, for each write to the run that etcd refuses.
func (r *Roster) OnRefusal(heard func(error)) { r.refused.Store(&heard) }

func (r *Roster) noteWrite(err error) {
	if heard, refusal := r.refused.Load(), etcdclient.Refusal(err); heard != nil && refusal != nil {
		(*heard)(refusal)
	}
}
