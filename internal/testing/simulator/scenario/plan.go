package scenario

import (
	"fmt"
	"time"

	"github.com/muster-ft/muster/internal/testing/simulator/network"
	"github.com/muster-ft/muster/internal/testing/simulator/sched"
)

// Programs are the kinds of job. Each but the last dwells on one part of the product.
var Programs = []string{"messages", "collectives", "creation", "spares", "windows", "checkpoints", "mixed"}

// plan is what a seed chooses before the run. It also chooses the rates of chance, so that some runs have
// quick verdicts and slow messages, and others the opposite.
type plan struct {
	Program       string
	Ranks, Spares int
	Hosts         []int // of the ranks, and then the spares
	Turns, Faults int
	Fanout        int // zero for the default
	SmallJob      int // the same
	LinkedPeers   int // the same
	FirstSequence uint64
	Protocols     string
	Network       network.Config
	Etcd          []time.Duration // the slowest message, by host
	Preemption    float64
	pastPlan
	checkpointPlan
}

func drawPlan(program string) *plan {
	p := &plan{
		Program: sched.Pick(Programs...), Ranks: sched.Pick(2, 3, 3, 3, 4, 4, 5, 6, 8),
		Turns: 1 + sched.N(3), Faults: sched.Pick(1, 1, 2, 2, 3, 4),
		Fanout: sched.Pick(0, 2), SmallJob: sched.Pick(0, 0, 1), FirstSequence: sched.Pick[uint64](0, 0, 1<<32-8),
		Protocols:   sched.Pick("", "", "", "eager:64,copy", "eager:64,get", "eager:64,put", "eager:64,split"),
		LinkedPeers: sched.Pick(0, 1, 1, 2),
		Preemption:  sched.Pick(0, 0.01, 0.1),
		Network: network.Config{
			Rails: sched.Pick(1, 1, 2, 2, 3), SharedMemory: !sched.OneIn(4), Verbs: sched.OneIn(3), Mapped: sched.OneIn(2),
			Slowest: sched.Between(10*time.Microsecond, 10*time.Millisecond),
			Window:  sched.Between(256, 4<<20), Chunk: sched.Between(4<<10, 256<<10),
			Depth: sched.Pick(0, 1, 2, 4, 4, 8), Piece: sched.Between(1<<10, 32<<10),
			Flakiness: sched.Pick(0, 0.3), Stumbles: sched.Pick(0, 0.25),
		},
	}
	if program != "" {
		p.Program = program
	}
	switch p.Program {
	case "spares":
		p.Ranks, p.Spares = min(p.Ranks, 4), 1+sched.N(2)
		p.drawPast()
	case "checkpoints":
		p.Spares = sched.N(3)
		p.drawCheckpoints()
	case "mixed":
		p.Spares = sched.N(3)
	}
	processes := p.Ranks + p.Spares
	hosts := sched.Pick(1, 2, 3, processes, processes, processes)
	for i := range processes {
		p.Hosts = append(p.Hosts, i%hosts)
	}
	for range hosts {
		p.Etcd = append(p.Etcd, sched.Between(200*time.Microsecond, 50*time.Millisecond))
	}
	return p
}

// sequel is a job that goes on from this one's store. It has nothing else in common with it but the state.
func (p *plan) sequel() *plan {
	next := drawPlan(p.Program)
	next.Config.Dir, next.State, next.LastStep = p.Config.Dir, p.State, p.LastStep+sched.N(3)
	return next
}

func (p *plan) String() string { return fmt.Sprintf("%+v", *p) }

func (p *plan) hosts() int { return len(p.Etcd) }
