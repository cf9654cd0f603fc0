package node

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/job/deaths"
	"github.com/muster-ft/muster/internal/mpi/comm"
	"github.com/muster-ft/muster/internal/mpi/service"
)

// Under MPI's default handler a death ends the job, but only a rank that needs the dead one gets an error. So a while
// after a death, the first live member, unless it is tolerant itself, asks all the others whether they are. If none is,
// it aborts the job.

// vigil is the state of that inquiry.
type vigil struct {
	unanswered map[int]bool // nil unless this member is asking
	death      fault.Verdict
}

// keepVigil follows a verdict.
func (n *Node) keepVigil(v fault.Verdict) {
	if !n.comms.Intolerant {
		return
	}
	n.answered(v.Member, false)
	time.AfterFunc(n.policy.Vigil, func() {
		n.Engine.Lock()
		defer n.Engine.Unlock()
		n.inquire()
	})
}

// isDeath leaves out the members that went of their own accord, and the spares that no program has met.
func (n *Node) isDeath(v fault.Verdict) bool { return v.Cause != fault.Left && n.at(v.Member).admitted }

func (n *Node) inquire() {
	live, verdicts := slices.DeleteFunc(n.admitted(), n.control.Failed), n.control.Verdicts()
	death := slices.IndexFunc(verdicts, func(v fault.Verdict) bool { return n.isDeath(v) && !n.comms.Excused[v.Member] })
	if death < 0 || n.Engine.Err() != nil || !n.comms.Intolerant || n.unanswered != nil || slices.Index(live, n.member) != 0 {
		return
	}
	n.unanswered, n.death = map[int]bool{n.member: true}, verdicts[death]
	for _, member := range live[1:] {
		n.unanswered[member] = true
		n.control.SendControl(member, service.Inquiry, nil)
	}
	n.answered(n.member, false)
}

func (n *Node) answerInquiry(from int) {
	answer := service.Tolerant
	if n.comms.Intolerant {
		answer = service.Intolerant
	}
	n.control.SendControl(from, answer, nil)
}

func (n *Node) answered(member int, tolerant bool) {
	if !n.unanswered[member] {
		return
	}
	delete(n.unanswered, member)
	if n.comms.Intolerant = n.comms.Intolerant && !tolerant; n.comms.Intolerant && len(n.unanswered) == 0 {
		reason := fmt.Sprintf("rank %d has failed (%v), and errors are fatal at every rank", n.at(n.death.Member).startedAs, n.death.Cause)
		go func() { _ = n.Abort(context.Background(), reason) }() // which ends this member whatever etcd says
	}
}

// Tolerate keeps deaths from ending the job until end is called. From then on only those of the survivors can.
func (n *Node) Tolerate() (end func(survivors *comm.Comm)) {
	intolerant := n.comms.Intolerant
	n.comms.Intolerant = false
	return func(survivors *comm.Comm) {
		n.comms.Intolerant, n.comms.Excused = intolerant, map[int]bool{}
		for _, member := range n.admitted() {
			if _, survived := survivors.RankOf(member); !survived {
				n.comms.Excused[member] = true
			}
		}
	}
}

// Follow tells the launcher that this process is about to exit because of another's failure, and so is not to blame.
// It needs no lock, and may come after Close.
func (n *Node) Follow() {
	if n.detector != nil {
		run := n.detector.Run()
		log := deaths.Open(run.Launcher, run.Deaths)
		defer log.Close()
		log.Follow(n.member)
	}
}

// UnheededDeath is comm.Table's.
func (n *Node) UnheededDeath() error { return n.comms.UnheededDeath() }
