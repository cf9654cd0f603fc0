package scenario

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/muster-ft/muster/internal/testing/simulator/etcd"
	"github.com/muster-ft/muster/internal/testing/simulator/network"
	"github.com/muster-ft/muster/internal/testing/simulator/sched"
)

// Scale is one large job. It forms, does collectives, loses many members at once, replaces them, does
// collectives again, and closes.
type Scale struct {
	Seed                   uint64
	Members, PerHost, Lost int
	// Silent loses whole hosts, whose kernels say nothing. Otherwise processes are killed here and there.
	Silent bool
}

// Reading describes a large job at the end of a phase. Its counts run from the job's start.
type Reading struct {
	Phase   string
	Elapsed time.Duration
	Etcd    etcd.Load
	Rails   network.Traffic
	// Links are the ends that are open, and MostLinks those of the member that has the most.
	Links, MostLinks int
	// Memory and CPU are real: those of the process that simulates the job, which fills them in.
	Memory int
	CPU    time.Duration
}

// phase is a part of a large job. All members finish one before any begins the next, so that each cost has one phase.
type phase struct {
	name string
	// begin, if set, is what happens to the job, and play is what each live member does.
	begin func(*largeJob)
	play  func(*member) error
}

var phases = []phase{
	{"form", (*largeJob).startRanks, (*member).join},
	{"collect", nil, (*member).collect},
	{"lose", (*largeJob).strike, (*member).awaitVerdicts},
	{"replace", (*largeJob).startSpares, (*member).replace},
	{"collect again", nil, (*member).collect},
	{"close", nil, (*member).close},
}

// largeJob is a Scale that is being played.
type largeJob struct {
	Scale
	log     io.Writer // may be nil
	world   *sched.World
	network *network.Network
	members []*member // the ranks, and then the spares
	phases  []phase   // those that have begun
	busy    int       // live members that have yet to finish the last of those
}

// RunAtScale plays a large job, and hands over a Reading after each phase. log, if set, gets etcd's writes and
// the members' warnings.
func RunAtScale(s Scale, log io.Writer, read func(Reading)) error {
	const stepsPerMember = 100_000
	// The world is not ended: its process is about to, and unwinding every task takes long.
	j := &largeJob{Scale: s, log: log, world: sched.New(s.Seed)}
	j.world.Parallel, j.world.MostSteps = true, stepsPerMember*(s.Members+s.Lost)
	j.network = network.Start(network.Config{Rails: 1, SharedMemory: true, Slowest: 100 * time.Microsecond, Window: 256 << 10, Chunk: 64 << 10})
	j.network.Sending = func(*sched.Process, bool) {}
	server := etcd.Start()
	server.Slowest = func(int) time.Duration { return 2 * time.Millisecond }
	server.Changed = func(change *mvccpb.Event, _ *sched.Process) {
		j.logf("etcd: %v %s %.200q", change.Type, change.Kv.Key, change.Kv.Value)
	}
	for _, p := range phases {
		if err := j.play(p); err != nil {
			return fmt.Errorf("in the phase %q: %w", p.name, err)
		}
		r := Reading{Phase: p.name, Elapsed: sched.Elapsed(), Etcd: server.Load(), Rails: j.network.Traffic}
		for _, links := range j.network.Links() {
			r.Links, r.MostLinks = r.Links+links, max(r.MostLinks, links)
		}
		read(r)
	}
	return nil
}

func (j *largeJob) play(p phase) error {
	if j.phases = append(j.phases, p); p.begin != nil {
		p.begin(j)
	}
	for _, m := range j.members {
		if !m.lost {
			j.busy++
			m.process.Stir()
		}
	}
	err := j.world.Run(patience, func() bool { return j.busy == 0 })
	if errors.Is(err, sched.ErrUnfinished) {
		return j.hang()
	}
	return err
}

func (j *largeJob) hang() error {
	const mostNamed = 8
	var stuck []string
	for _, m := range j.members {
		if !m.lost && m.next < len(j.phases) && len(stuck) < mostNamed {
			stuck = append(stuck, m.String())
			j.logf("%v is stuck:\n%s", m, m.process.Stacks())
		}
	}
	return fmt.Errorf("hang: after %v and %d steps, %d members have not finished, among them %s",
		sched.Elapsed(), j.world.Steps, j.busy, strings.Join(stuck, ", "))
}

func (j *largeJob) startRanks() {
	for rank := range j.Members {
		j.start(rank / j.PerHost)
	}
}

// startSpares puts them on hosts of their own.
func (j *largeJob) startSpares() {
	firstHost := (j.Members + j.PerHost - 1) / j.PerHost
	for spare := range j.Lost {
		j.start(firstHost + spare/j.PerHost)
	}
}

func (j *largeJob) start(host int) {
	m := &member{largeJob: j, number: len(j.members), next: len(j.phases) - 1}
	m.process, j.members = j.world.Start(host, m.main), append(j.members, m)
}

// strike kills the victims, all at one moment.
func (j *largeJob) strike() {
	together := 1
	if j.Silent {
		together = j.PerHost
	}
	for _, i := range sched.Perm(j.Members / together)[:j.Lost/together] {
		for _, m := range j.members[i*together:][:together] {
			if m.lost = true; j.Silent {
				j.network.Lose(m.process.Host)
			}
			m.process.Kill()
		}
	}
}

func (j *largeJob) logf(format string, args ...any) {
	if j.log != nil {
		fmt.Fprintf(j.log, "%11.6f %s\n", sched.Elapsed().Seconds(), fmt.Sprintf(format, args...))
	}
}
