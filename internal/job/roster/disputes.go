package roster

import (
	"context"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/muster-ft/muster/internal/base/fault"
)

// Dispute asks members whether they can reach two that cannot reach each other.
type Dispute struct {
	Accuser int `json:"accuser"`
	Accused int `json:"accused"`
	// Urgent disputes ask only whether the accused has died.
	Urgent bool `json:"urgent,omitempty"`
	// Strict ones follow a long time without a link. The parties then need each other's own answer.
	Strict bool `json:"strict,omitempty"`
	// Witnesses is the sample that is asked, besides the parties. Without one, every member is.
	Witnesses []int `json:"witnesses,omitempty"`
	// Crowd is how many members that is, if they are more than a sample.
	Crowd int `json:"crowd,omitempty"`
}

// Sample lists the parties and the witnesses. It is nil if every member is asked.
func (d Dispute) Sample() []int {
	if len(d.Witnesses) == 0 {
		return nil
	}
	return append([]int{d.Accuser, d.Accused}, d.Witnesses...)
}

// Testimony says which of a dispute's parties a member can reach.
type Testimony struct {
	// Dispute is the revision at which it was opened.
	Dispute int64 `json:"dispute"`
	Accuser bool  `json:"accuser"`
	Accused bool  `json:"accused"`
	// Short says that the member lacked the descriptors, ports or memory for a test, or the card of a party.
	Short bool `json:"short,omitempty"`
	// Wider is a party's word that it has trouble with other members too, which a sample could miss.
	Wider bool `json:"wider,omitempty"`
}

// Hearing is the state of a dispute at one revision.
type Hearing struct {
	Revision       int64
	Testimonies    map[int]Testimony
	Leased, Failed map[int]bool
	// Forgotten is left for the reader to fill in, since etcd has no verdict on those.
	Forgotten *fault.Forgotten
}

// HasFailed includes the forgotten.
func (h *Hearing) HasFailed(member int) bool { return h.Failed[member] || h.Forgotten.Has(member) }

// OpenDispute returns the new dispute's revision. ErrConflict means that there has been one since
// the given revision: a member has one testimony, so they take turns.
func (r *Roster) OpenDispute(ctx context.Context, d Dispute, since int64) (int64, error) {
	key := r.keys.dispute()
	turn := clientv3.Compare(clientv3.ModRevision(key), "<", since+1)
	replies, err := r.commit(ctx, d.Accuser, when([]clientv3.Cmp{turn}, r.put(key, encode(d))), clientv3.OpGet(key))
	if err != nil {
		return 0, err
	}
	if !replies[0].GetResponseTxn().GetSucceeded() {
		return 0, ErrConflict
	}
	return replies[1].GetResponseRange().GetKvs()[0].ModRevision, nil
}

// Testify replaces a member's testimony.
func (r *Roster) Testify(ctx context.Context, member int, t Testimony) error {
	_, err := r.commit(ctx, member, r.put(r.keys.testimony(member), encode(t)))
	return err
}

// Hear reads the testimony on the dispute that was opened at a revision. It reads of every member, unless
// there is a sample, which takes three operations for each.
func (r *Roster) Hear(ctx context.Context, dispute int64, sample []int) (Hearing, error) {
	var reads []clientv3.Op
	read := func(testimony, lease, verdict string, options ...clientv3.OpOption) {
		names := append(slices.Clip(options), clientv3.WithKeysOnly())
		reads = append(reads, clientv3.OpGet(testimony, options...), clientv3.OpGet(lease, names...), clientv3.OpGet(verdict, names...))
	}
	for _, member := range sample {
		read(r.keys.testimony(member), r.keys.lease(member), r.keys.verdict(member))
	}
	if sample == nil {
		read(r.keys.run+testimonyDir, r.keys.run+leasesDir, r.keys.run+verdictsDir, clientv3.WithPrefix())
	}
	reply, err := r.readCurrent(ctx, reads...)
	if err != nil {
		return Hearing{}, err
	}
	h := Hearing{Revision: reply.Header.Revision, Testimonies: map[int]Testimony{}, Leased: map[int]bool{}, Failed: map[int]bool{}}
	for _, response := range reply.Responses {
		for _, kv := range response.GetResponseRange().GetKvs() {
			switch dir, member := r.locate(kv); dir {
			case leasesDir:
				h.Leased[member] = true
			case verdictsDir:
				h.Failed[member] = true
			case testimonyDir:
				if t, err := decode[Testimony](kv.Key, kv.Value); err == nil && t.Dispute == dispute {
					h.Testimonies[member] = t
				}
			}
		}
	}
	return h, nil
}

// convictsPerTxn keeps a transaction within etcd's default limit of 128 operations.
const convictsPerTxn = 60

// ConvictUnreachable convicts the side that lost a hearing, which may be the writer's own.
// ErrConflict means that a verdict has been added since that revision.
func (r *Roster) ConvictUnreachable(ctx context.Context, writer int, losers []int, revision int64) error {
	// A writer's own verdict ends its right to write.
	if i := slices.Index(losers, writer); i >= 0 {
		losers = slices.Concat(losers[:i], losers[i+1:], []int{writer})
	}
	for batch := range slices.Chunk(losers, convictsPerTxn) {
		var ops []clientv3.Op
		for _, member := range batch {
			ops = append(ops, r.convictOp(conviction{Verdict: fault.Verdict{Member: member, Cause: fault.Unreachable}}))
		}
		unchanged := clientv3.Compare(clientv3.CreateRevision(r.keys.run+verdictsDir), "<", revision+1).WithPrefix()
		replies, err := r.commit(ctx, writer, when([]clientv3.Cmp{unchanged}, ops...), clientv3.OpGet(r.keys.verdict(batch[0])))
		if err != nil {
			return err
		}
		if !replies[0].GetResponseTxn().GetSucceeded() || countOf(replies[1]) == 0 {
			return ErrConflict
		}
		revision = replies[1].GetResponseRange().GetKvs()[0].CreateRevision
	}
	return nil
}
