package scenario

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/simulator/sched"
)

// referee judges a run from outside. Each failure begins with the promise that it breaks.
type referee struct {
	formed, over bool

	members   map[int]*rank
	convicted map[*rank]bool // by anyone
	// The processes of these hosts may be convicted, or are dead.
	excusedHosts, lostHosts map[int]bool
	returned                []returnedBuffer
}

func newReferee() referee {
	return referee{members: map[int]*rank{}, convicted: map[*rank]bool{}, excusedHosts: map[int]bool{}, lostHosts: map[int]bool{}}
}

func (r *run) rankOf(p *sched.Process) *rank { return r.ranks[p.PID-r.ranks[0].process.PID] }

func (r *run) etcdChanged(change *mvccpb.Event, writer *sched.Process) {
	key := string(change.Kv.Key)
	r.logf("etcd: %v %s %.200s", change.Type, key, change.Kv.Value)
	if change.Type == mvccpb.Event_DELETE {
		return
	}
	dir, name := path.Split(key)
	member, _ := strconv.Atoi(name) // it is used only where the name is a number
	switch {
	case strings.HasSuffix(dir, "/spares/") && r.members[member] != nil:
		sched.Fail("two histories: the number %d was given out again", member)
	case strings.HasSuffix(dir, "/slots/"), strings.HasSuffix(dir, "/spares/"):
		r.members[member], r.rankOf(writer).member = r.rankOf(writer), member
	case strings.HasSuffix(dir, "/verdicts/") && change.Kv.CreateRevision != change.Kv.ModRevision:
		sched.Fail("two histories: the verdict on member %d was written again", member)
	case strings.HasSuffix(dir, "/verdicts/"):
		r.checkVerdict(r.members[member], r.rankOf(writer), string(change.Kv.Value))
	case name == "formed":
		r.formed = true
		return
	case name == "end":
		r.over = true
	}
	r.countWrite(key, writer)
}

// mayBeLost reports that something has happened to a rank for which the failure model lets the job lose it.
func (k *rank) mayBeLost() bool { return k.excused || k.process.Dead() || k.excusedHosts[k.host] }

// hasClosed reports that the job has finished for a rank. If etcd has missed that, others may take the rank for dead.
func (k *rank) hasClosed() bool {
	return k.job != nil && k.closing && errors.Is(context.Cause(k.job.Context()), ft.ErrClosed) && !k.excused
}

func (r *run) checkVerdict(convict, judge *rank, cause string) {
	if convict.hasClosed() {
		return
	}
	if convict.job == nil && convict.number >= r.Ranks && cause == "left" {
		convict.excused = true // a spare gives up
	}
	if r.convicted[convict] = true; !convict.mayBeLost() {
		sched.Fail("needless death: %v has convicted %v (%s)", judge, convict, cause)
	}
}

// checkNode runs whenever a rank lets go of its engine's lock.
func (k *rank) checkNode() {
	if k.check == nil {
		return
	}
	if err := cmp.Or(k.control.Check(), k.check(), k.checkCredit(false)); err != nil {
		sched.Fail("invariant: %v: %w", k, err)
	}
	for _, member := range k.verdicts {
		if !k.control.Failed(member) || k.control.Verdict(member) == 0 {
			sched.Fail("two histories: %v has lost the verdict on member %d", k, member)
		}
	}
	for _, v := range k.control.Verdicts() {
		if !slices.Contains(k.verdicts, v.Member) {
			k.checkVerdict(k.members[v.Member], k, v.Cause.String())
			k.verdicts = append(k.verdicts, v.Member)
		}
	}
}

// decide records something on which all survivors must agree.
func (k *rank) decide(question string, answer ...any) {
	k.decisions = append(k.decisions, decision{question, fmt.Sprint(answer...)})
	k.logf("%v: %s: %v", k, question, answer)
}

type decision struct{ question, answer string }

// accuse records a failure that counts only if the rank survives. One that has been convicted may be out of date.
func (k *rank) accuse(format string, args ...any) {
	k.accusations = append(k.accusations, fmt.Errorf(format, args...))
}

// checkEnd judges what can be known only when it is clear who has survived.
func (r *run) checkEnd() error {
	answers, answerers := map[string]string{}, map[string]*rank{}
	for _, k := range r.ranks {
		if !k.finished || r.convicted[k] {
			continue
		}
		if k.accusations != nil {
			return k.accusations[0]
		}
		for _, d := range k.decisions {
			if other := answerers[d.question]; other != nil && answers[d.question] != d.answer {
				return fmt.Errorf("two histories: %s is %s at %v, and %s at %v", d.question, d.answer, k, answers[d.question], other)
			}
			answers[d.question], answerers[d.question] = d.answer, k
		}
	}
	if r.sides != nil && r.lostOn(true) && r.lostOn(false) {
		return errors.New("needless death: both sides of a split have lost ranks")
	}
	if r.store != nil && !r.store.erred && len(r.epochs) == 1 && r.epochs[0].attempted > 0 &&
		!slices.ContainsFunc(r.epochs[0].members, func(k *rank) bool { return !k.finished }) {
		return cmp.Or(r.store.checkLitter(), r.checkBuffers())
	}
	return r.checkBuffers()
}

func (r *run) lostOn(side bool) bool {
	return slices.ContainsFunc(r.ranks[:r.Ranks], func(k *rank) bool { return r.convicted[k] && !k.leaving && r.sides[k.host] == side })
}
