package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/muster-ft/muster/internal/tool/campaign/history"
)

// stopTimeout is longer than the time after which a hung rank prints its stacks and exits.
const stopTimeout = 20 * time.Second

// A Job is the workload, running in the rank containers. Starting a process in a container that is
// already up is much quicker than starting the container. Nothing tells the ranks of each other's end.
type Job struct {
	cluster   *Cluster
	processes []*process

	mu     sync.Mutex
	events []history.Event
}

type process struct {
	stdin  io.Closer
	log    Output
	exited chan struct{}
}

// StartJob starts a rank in each container. Stop must be called, even after an error.
func (c *Cluster) StartJob(ctx context.Context, name string, seed uint64) (*Job, error) {
	j := &Job{cluster: c}
	return j, j.start(ctx, name, nil, []string{rankPath, "record", fmt.Sprint(seed)}, j.collect, func(_, _ int) {})
}

// start gives each rank's standard output to read, and then its status to exited.
func (j *Job) start(ctx context.Context, name string, variables, argv []string, read func(int, io.Reader), exited func(rank, status int)) error {
	// The log is for the report of a run that fails.
	variables = append([]string{"MUSTER_JOB=" + name, "MUSTER_LOG=" + cmp.Or(os.Getenv("MUSTER_LOG"), "info")},
		slices.Concat(j.cluster.Variables, variables)...)
	for rank, container := range j.cluster.Ranks {
		cmd := container.exec(context.WithoutCancel(ctx), variables, argv)
		p := &process{exited: make(chan struct{})}
		cmd.Stderr = &p.log
		stdout, err := cmd.StdoutPipe()
		if err != nil {
			return err
		}
		if p.stdin, err = cmd.StdinPipe(); err != nil {
			return err
		}
		if err := cmd.Start(); err != nil {
			return err
		}
		j.processes = append(j.processes, p)
		go func() {
			defer close(p.exited)
			read(rank, stdout)
			_ = cmd.Wait() // the status says all
			exited(rank, cmd.ProcessState.ExitCode())
		}()
	}
	return nil
}

func (j *Job) collect(rank int, stdout io.Reader) {
	for decoder := json.NewDecoder(stdout); ; {
		var e history.Event
		err := decoder.Decode(&e)
		if errors.Is(err, io.EOF) {
			return
		}
		if err != nil {
			rest, _ := io.ReadAll(io.MultiReader(decoder.Buffered(), stdout))
			e = history.Event{At: history.Now(), Rank: rank, Kind: history.Crashed, Text: fmt.Sprintf("it printed %.200q", rest)}
		}
		j.mu.Lock()
		j.events = append(j.events, e)
		j.mu.Unlock()
		if err != nil {
			return
		}
	}
}

// Events returns those that have arrived so far. The caller must not change them.
func (j *Job) Events() []history.Event {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.events[:len(j.events):len(j.events)]
}

// Stop asks the ranks to finish, and returns their logs. It kills the containers of those that are
// still there after a while, or when ctx ends.
func (j *Job) Stop(ctx context.Context) ([]string, error) {
	for _, p := range j.processes {
		_ = p.stdin.Close()
	}
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	var logs []string
	for rank, p := range j.processes {
		select {
		case <-p.exited:
		case <-ctx.Done():
			if container := j.cluster.Ranks[rank]; container.State.Running {
				if err := j.cluster.Do(ctx, Kill, container); err != nil {
					return logs, err
				}
			}
			<-p.exited
		}
		logs = append(logs, p.log.String())
	}
	return logs, nil
}
