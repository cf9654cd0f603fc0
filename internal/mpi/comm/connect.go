package comm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/job/roster"
	"github.com/muster-ft/muster/internal/mpi/coll"
	"github.com/muster-ft/muster/internal/msg/p2p"
)

// Connect makes an intercommunicator of this communicator's ranks and those of another, which call it too. Only the
// leader needs peer, in which the other group's leader has the rank remote, and tag.
func (c *Comm) Connect(ctx context.Context, leader int, peer *Comm, remote, tag int) (*Comm, error) {
	if err := c.Usable(); err != nil {
		return nil, err
	}
	if c.Rank() != leader {
		return c.connect(ctx, leader, nil)
	}
	if peer == nil || peer.table != c.table || remote < 0 || remote >= peer.Size() {
		return nil, c.refuse(fault.Invalid("the remote leader %d is no rank of a peer communicator", remote))
	}
	return c.connect(ctx, leader, &envoy{correspondence: c.table.correspond(peer, byConnect, strconv.Itoa(tag), nil), to: peer.Member(remote)})
}

// ConnectGroups is Connect for groups that have no communicators. Only the leader needs remote, which is a member.
func (t *Table) ConnectGroups(members []int, leader, remote int, tag string) (*Comm, error) {
	var e *envoy
	if members[leader] == t.member {
		e = &envoy{correspondence: t.correspond(nil, byConnect, tag, nil), to: remote}
	}
	local, err := t.CreateFromGroup(members, tag)
	if err != nil {
		e.withdraw(err)
		return nil, err
	}
	defer func() { _ = local.Free() }() // fails only the second time
	return local.connect(context.Background(), leader, e)
}

// connect has two steps. In each the leaders exchange a letter, and tell their groups what came of it, so the other
// ranks wait only in collectives of their own. The first gives the context's name and the other group. The second
// shows that all of that group are keeping the context's traffic.
func (c *Comm) connect(ctx context.Context, leader int, e *envoy) (_ *Comm, err error) {
	defer func() { e.withdraw(err) }()
	if c.boundary > 0 {
		return nil, c.refuse(fault.Invalid("the local communicator is an intercommunicator"))
	}
	t := c.table
	own := introduction{t.nonce(), c.Members()}
	letter, err := c.hearFrom(ctx, leader, e, own.append(nil))
	if err != nil {
		return nil, err
	}
	// The group with the lower rank 0 comes first, and its leader has named the context.
	first, second, err := readIntroductions(letter)
	if err == nil {
		err = c.awaitKnown(ctx, slices.Max(slices.Concat(first.members, second.members)))
	}
	if err != nil {
		return nil, err
	}
	id, members := first.nonce, slices.Concat(first.members, second.members)
	defer t.endCreation(t.beginCreation(id))
	if err = c.RunCollective(ctx, &coll.Call{Kind: coll.Dup, Name: "Connect"}); err == nil {
		_, err = c.hearFrom(ctx, leader, e, nil)
	}
	if err == nil {
		return c.derive(id, members).divide(len(first.members)), nil
	}
	// Some may have it. After a failure they look for those that do not, but they may never hear of a revoke.
	if !errors.Is(err, fault.ErrProcFailed) {
		t.declineComm(id, members)
	}
	return nil, err
}

// awaitKnown waits until etcd has told this member of a newer one, which the other group may have heard of sooner.
func (c *Comm) awaitKnown(ctx context.Context, member int) error {
	host := c.table.host
	over := func() bool { return host.Knows(member) || c.Gate(p2p.Collective) != nil }
	if err := c.table.engine.Await(ctx, over, host.Arrivals(), c.Changed()); err != nil {
		return c.refuse(err)
	}
	return c.Gate(p2p.Collective)
}

// hearFrom has the leader exchange letters, and returns both at every rank, the leader's own first.
func (c *Comm) hearFrom(ctx context.Context, leader int, e *envoy, own []byte) ([]byte, error) {
	var news struct{ trouble, size int64 }
	var both []byte
	var cause error
	if e != nil {
		var theirs []byte
		theirs, cause = e.exchange(ctx, c, own)
		if both = slices.Concat(own, theirs); cause != nil && ctx.Err() != nil {
			return nil, c.refuse(cause)
		}
		news.trouble, news.size = int64(troubleOf(cause)), int64(len(both))
	}
	err := c.RunCollective(ctx, &coll.Call{Kind: coll.Bcast, Name: "Connect", Recv: datatype.Value(&news), Root: leader})
	if err = cmp.Or(err, cause, trouble(news.trouble).err()); err != nil || news.size == 0 {
		return nil, err
	}
	if e == nil {
		both = make([]byte, news.size)
	}
	return both, c.RunCollective(ctx, &coll.Call{Kind: coll.Bcast, Name: "Connect", Recv: datatype.Bytes(both), Root: leader})
}

// introduction is a leader's first letter.
type introduction struct {
	nonce   uint64
	members []int
}

func (i introduction) append(b []byte) []byte {
	return wire.AppendInts(wire.AppendUint(b, i.nonce), i.members)
}

func readIntroductions(b []byte) (first, second introduction, err error) {
	r := wire.NewReader(b)
	first, second = introduction{r.Uint(), r.Ints()}, introduction{r.Uint(), r.Ints()}
	all := slices.Sorted(slices.Values(slices.Concat(first.members, second.members)))
	switch {
	case r.Err() != nil || !dividesInTwo(len(first.members), all) || all[len(all)-1] >= roster.MaxMembers:
		err = wire.ErrMalformed
	case len(slices.Compact(all)) != len(first.members)+len(second.members):
		err = errOverlap
	case second.members[0] < first.members[0]:
		first, second = second, first
	}
	return first, second, err
}

var errOverlap = fault.Invalid("the two groups have a process in common")

// envoy is a leader's dealings with the other. Whatever happens, each sends two letters and takes or forgoes two,
// so that the next call with the same tag finds none left.
type envoy struct {
	correspondence
	to             int
	sent, received int
	stranded       error // why the leader has not found the other, and so has no correspondence
}

const envoyLetters = 2

func (e *envoy) exchange(ctx context.Context, local *Comm, own []byte) ([]byte, error) {
	hopeless := func() error {
		if e.table.control.Failed(e.to) {
			return cmp.Or(local.Gate(p2p.Collective), troubleFailed.err())
		}
		return local.Gate(p2p.Collective)
	}
	if e.stranded != nil {
		return nil, e.stranded
	}
	if e.to == e.table.member {
		return nil, errOverlap
	}
	if err := cmp.Or(e.gate(), hopeless()); err != nil {
		return nil, err
	}
	e.sent++
	e.send(e.to, append([]byte{byte(noTrouble)}, own...))
	letter, err := e.receive(ctx, e.to, hopeless, local.Changed())
	if err != nil {
		return nil, err
	}
	if e.received++; len(letter) == 0 {
		return nil, wire.ErrMalformed
	}
	return letter[1:], trouble(letter[0]).err()
}

// withdraw settles the letters that an error has left over. A rank that is no leader has a nil envoy.
func (e *envoy) withdraw(cause error) {
	if e == nil || e.stranded != nil || e.to == e.table.member || e.gate() != nil {
		return
	}
	for ; e.sent < envoyLetters; e.sent++ {
		e.send(e.to, []byte{byte(troubleOf(cause))})
	}
	e.forgo(e.to, envoyLetters-e.received)
}

// trouble is the class of an error that has stopped a leader. The values are on the wire.
type trouble uint8

const (
	noTrouble trouble = iota
	troubleFailed
	troubleInvalid
	troubleRevoked
	troublePort
	troubleDisturbed // by a death anywhere in the job
)

func troubleOf(err error) trouble {
	switch {
	case err == nil:
		return noTrouble
	case errors.Is(err, fault.ErrProcFailed):
		return troubleFailed
	case errors.Is(err, fault.ErrInvalid):
		return troubleInvalid
	case errors.Is(err, fault.ErrPort):
		return troublePort
	}
	return troubleRevoked
}

func (t trouble) err() error {
	switch t {
	case noTrouble:
		return nil
	case troubleFailed:
		return fmt.Errorf("%w: it is outside this group", fault.ErrProcFailed)
	case troubleInvalid:
		return fault.Invalid("a leader has a bad argument")
	case troublePort:
		return fmt.Errorf("%w: it is not open", fault.ErrPort)
	case troubleDisturbed:
		return fmt.Errorf("%w, and the port's owner may not accept", fault.ErrProcFailed)
	default:
		return fmt.Errorf("%w: the other group's, or the leaders'", fault.ErrRevoked)
	}
}
