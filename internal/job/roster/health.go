package roster

import (
	"errors"
	"fmt"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
)

// Health is how a member has fared with etcd.
type Health struct {
	// Away says that etcd has not answered for a TTL, which Outages counts.
	Away                               bool
	Outages, LostLeases, RefusedWrites int
}

// Refusal returns err, with its cure where one is known, if etcd has answered a request and said no.
// For success, silence and a lease that has run out it returns nil.
func Refusal(err error) error {
	refusal, answered := errors.AsType[rpctypes.EtcdError](err)
	switch {
	case !answered || transient(err) || refusal.Code() == codes.NotFound:
		return nil
	case errors.Is(err, rpctypes.ErrNoSpace):
		return fmt.Errorf("%w: its NOSPACE alarm stops all writes; compact and defragment it, then run `etcdctl alarm disarm`", err)
	}
	return err
}

// OnRefusal has heard called, from any goroutine, for each write to the run that etcd refuses.
func (r *Roster) OnRefusal(heard func(error)) { r.refused.Store(&heard) }

func (r *Roster) noteWrite(err error) {
	if heard, refusal := r.refused.Load(), Refusal(err); heard != nil && refusal != nil {
		(*heard)(refusal)
	}
}
