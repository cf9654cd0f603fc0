// Package status finds out what the jobs in an etcd are doing, and what holds them up. It asks the
// members through etcd, so it needs no route to them. docs/troubleshooting.md describes the result.
package status

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/muster-ft/muster/internal/base/reply"
	"github.com/muster-ft/muster/internal/job/etcdclient"
	"github.com/muster-ft/muster/internal/job/roster"
)

// State is that of a job or of a member.
type State string

// The states of a job, which may also be Running.
const (
	Forming   State = "forming"
	Finished  State = "finished"
	Aborted   State = "aborted"
	Abandoned State = "abandoned" // no member holds a lease
)

// The states of a member.
const (
	Running State = "running"
	Blocked State = "blocked"
	Standby State = "standby" // a spare that nobody has claimed
	Silent  State = "not answering"
	Unasked State = "not asked" // it holds a lease, and etcd would not take the question
	Missing State = "missing"   // a rank that has not joined
	Failed  State = "failed"
	Ended   State = "ended" // with its job
)

// Job is one job at one moment. It has no part of the job's secret.
type Job struct {
	Name string `json:"name"`
	// Run tells apart jobs of one name.
	Run   string `json:"-"`
	State State  `json:"state"`
	// Reason is an abort's.
	Reason string `json:"reason,omitempty"`
	// Warning says why the members were not asked.
	Warning string `json:"warning,omitempty"`
	// Size is what the job began with. AtWork counts the ranks and admitted spares that have joined and not failed.
	Size    int      `json:"size"`
	AtWork  int      `json:"at_work"`
	Members []Member `json:"ranks"`
	// Forgotten counts the spares that failed so long ago that they are not among the Members.
	Forgotten int `json:"forgotten,omitempty"`
	// Holdups are the members that others wait for and that do not wait themselves, the worst first.
	Holdups []Holdup `json:"holdups"`
	// Cycle has members that each wait for the next, and for nobody who could go on.
	Cycle []int `json:"cycle,omitempty"`
}

// Member is one process of a job.
type Member struct {
	Number int   `json:"rank"`
	Spare  bool  `json:"spare,omitempty"`
	State  State `json:"state"`
	// Cause is its verdict's.
	Cause        string `json:"cause,omitempty"`
	LeaseExpired bool   `json:"lease_expired,omitempty"`
	// AdmittedAs is a spare's rank in the communicator that took it.
	AdmittedAs *int   `json:"admitted_as,omitempty"`
	Host       string `json:"host,omitempty"`
	PID        int    `json:"pid,omitempty"`
	reply.Reply
}

// readTimeout bounds a read from an etcd that has been seen to answer.
const readTimeout = 10 * time.Second

// Survey describes the job with this name or, if that is empty, all of them. Members have patience to
// reply. With an error it returns the jobs that it could read.
func Survey(ctx context.Context, etcd clientv3.Config, name string, patience time.Duration) ([]Job, error) {
	jobs, err := survey(ctx, etcd, name, patience)
	if name == "" && errors.Is(err, rpctypes.ErrPermissionDenied) {
		advice := "this login may not look at every job, so name one"
		if etcd.Username == "" {
			advice = "set ETCDCTL_USER and ETCDCTL_PASSWORD, or name a job that the client's certificate may see"
		}
		err = fmt.Errorf("%w: %s", rpctypes.ErrPermissionDenied, advice)
	}
	return jobs, err
}

func survey(ctx context.Context, etcd clientv3.Config, name string, patience time.Duration) ([]Job, error) {
	client, _, err := roster.Connect(ctx, etcd, name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = client.Close() }()
	names := []string{name}
	if name == "" {
		if err := read(ctx, func(ctx context.Context) (err error) {
			names, err = roster.Jobs(ctx, client)
			return err
		}); err != nil {
			return nil, fmt.Errorf("listing the jobs: %w", err)
		}
	}
	jobs, errs := make([]Job, len(names)), make([]error, len(names))
	var surveys sync.WaitGroup
	for i, name := range names {
		surveys.Go(func() {
			// A job that ends meanwhile is simply no longer there.
			job, err := surveyJob(ctx, client, name, patience)
			if err == nil {
				jobs[i] = job
			} else if !errors.Is(err, roster.ErrGone) && !errors.Is(err, roster.ErrEnded) {
				errs[i] = fmt.Errorf("job %q: %w", name, err)
			}
		})
	}
	surveys.Wait()
	return slices.DeleteFunc(jobs, func(j Job) bool { return j.Name == "" }), errors.Join(errs...)
}

func read(ctx context.Context, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return etcdclient.Retry(ctx, call)
}

func surveyJob(ctx context.Context, client *clientv3.Client, name string, patience time.Duration) (Job, error) {
	var run *roster.Roster
	err := read(ctx, func(ctx context.Context) (err error) {
		if run, err = roster.Find(ctx, client, name); err == nil && run == nil {
			return roster.ErrGone
		}
		return err
	})
	if err != nil {
		return Job{}, err
	}
	job, err := snapshot(ctx, name, run)
	if err != nil {
		return Job{}, err
	}
	err = job.ask(ctx, run, patience)
	if refusal := etcdclient.Refusal(err); refusal != nil {
		job.notAsked(refusal)
	} else if err != nil {
		return Job{}, fmt.Errorf("asking its ranks: %w", err)
	}
	job.explain()
	return job, nil
}

// Read describes a run by what etcd has, and asks no member.
func Read(ctx context.Context, name string, run *roster.Roster) (Job, error) {
	job, err := snapshot(ctx, name, run)
	job.explain()
	return job, err
}

func snapshot(ctx context.Context, name string, run *roster.Roster) (Job, error) {
	events, err := run.Snapshot(ctx) // which bounds each page by itself
	if err != nil {
		return Job{}, err
	}
	job := recorded(name, run.Size, events)
	job.Run = string(run.Run)
	return job, nil
}

// notAsked leaves the leases as the only sign of life.
func (j *Job) notAsked(refusal error) {
	j.Warning = fmt.Sprint("etcd refuses the write that would ask the ranks: ", refusal)
	for i := range j.Members {
		if m := &j.Members[i]; m.State == Silent && !m.LeaseExpired {
			m.State = Unasked
		}
	}
}

// recorded is the job as etcd has it, with every live member Silent.
func recorded(name string, size int, events []roster.Event) Job {
	job := Job{Name: name, Size: size, State: Forming}
	members := map[int]*Member{}
	member := func(number int) *Member {
		if members[number] == nil {
			members[number] = &Member{Number: number, Spare: number >= size, State: Missing}
		}
		return members[number]
	}
	for rank := range size {
		member(rank)
	}
	past := new(roster.Past)
	for _, e := range events {
		switch e.Kind {
		case roster.Registered, roster.Arrived:
			m := member(e.Member)
			if m.Host, m.PID = e.Slot.Host, max(m.PID, e.Slot.Process.PID); m.State == Missing {
				m.State = Silent
			}
		case roster.Convicted:
			m := member(e.Member)
			m.State, m.Cause = Failed, e.Cause.String()
		case roster.Expired:
			member(e.Member).LeaseExpired = true
		case roster.Claimed:
			for i, spare := range e.Claim.Spares {
				member(spare).AdmittedAs = new(e.Claim.RankOf(i))
			}
			for _, spare := range e.Claim.Returned {
				member(spare).AdmittedAs = nil
			}
		case roster.Forgot:
			job.Forgotten = e.Past.Count()
			past = e.Past
			for i, spare := range past.Kept {
				if member(spare).AdmittedAs = nil; past.Seats[i] != roster.Unclaimed {
					member(spare).AdmittedAs = new(past.Seats[i])
				}
			}
		case roster.Formed:
			job.State = Running
		case roster.Ended:
			if job.State, job.Reason = Finished, e.End.Reason; e.End.Aborted {
				job.State = Aborted
			}
		}
	}
	for _, number := range slices.Sorted(maps.Keys(members)) {
		if !past.Has(number) {
			job.Members = append(job.Members, *members[number])
		}
	}
	return job
}

func (j *Job) ask(ctx context.Context, run *roster.Roster, patience time.Duration) error {
	silent := map[int]*Member{}
	for i := range j.Members {
		switch m := &j.Members[i]; {
		case m.State != Silent:
		case j.State == Finished || j.State == Aborted:
			m.State, m.LeaseExpired = Ended, false
		default:
			silent[m.Number] = m
		}
	}
	if len(silent) == 0 {
		return nil
	}
	return run.RequestStatus(ctx, patience, func(number int, encoded []byte) bool {
		var r reply.Reply
		if m := silent[number]; m != nil && json.Unmarshal(encoded, &r) == nil {
			m.heard(r)
			delete(silent, number)
		}
		return len(silent) > 0
	})
}

func (m *Member) heard(r reply.Reply) {
	switch m.Reply = r; {
	case m.Spare && m.AdmittedAs == nil:
		m.State, m.Waits = Standby, nil
	case slices.ContainsFunc(r.Waits, func(w reply.Wait) bool { return w.Blocked }):
		m.State = Blocked
	default:
		m.State = Running
	}
}
