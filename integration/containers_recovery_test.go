//go:build slow

package integration

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-ft/muster/internal/tool/campaign/cluster"
	"github.com/muster-ft/muster/internal/tool/campaign/solver"
)

// TestSlowContainersKeepData runs internal/tool/campaign/solver, which keeps two copies of its checkpoint. The even
// containers are on one machine, and the odd ones on another.
func TestSlowContainersKeepData(t *testing.T) {
	ctx := untilCleanup(t)
	c := solvingCluster(ctx, t)

	t.Run("a restarted container rejoins", func(t *testing.T) {
		job := &solverJob{t: t, ctx: ctx}
		for _, container := range c.Ranks {
			job.outputs = append(job.outputs, func() string {
				text, err := container.Logs(ctx)
				job.must(err)
				return text
			})
		}
		job.awaitEpoch(0, 1, 2, 3, 4)
		// The second victim's data has a copy at the first.
		for _, victim := range []int{1, 0} {
			job.must(c.Do(ctx, cluster.Kill, c.Ranks[victim]))
			job.must(c.Do(ctx, cluster.Start, c.Ranks[victim]))
			job.awaitEpoch(0, 1, 2, 3, 4)
		}
	})

	t.Run("a machine of two pods is lost", func(t *testing.T) {
		job := startSolver(ctx, t, "machines", c.Ranks[:4]...)
		job.awaitEpoch(0, 1, 2, 3)
		job.must(c.Do(ctx, cluster.Kill, c.Ranks[0], c.Ranks[2]))
		job.awaitEpoch(1, 3)
	})

	t.Run("hosts of several ranks are lost", func(t *testing.T) {
		if err := c.Restore(ctx); err != nil {
			t.Fatal(err)
		}
		first, second, third := c.Ranks[0], c.Ranks[1], c.Ranks[2]
		job := startSolver(ctx, t, "hosts", first, first, second, second, second, third, third)
		job.awaitEpoch(0, 1, 2, 3, 4, 5, 6)
		job.must(c.Do(ctx, cluster.Kill, second))
		job.awaitEpoch(0, 1, 5, 6)
		job.must(c.Do(ctx, cluster.Kill, first))
		job.awaitEpoch(5, 6)
	})
}

func solvingCluster(ctx context.Context, t *testing.T) *cluster.Cluster {
	source, err := cluster.FindSource(".")
	if err != nil {
		t.Fatal(err)
	}
	images, err := cluster.Build(ctx, source)
	if err != nil {
		t.Fatal(err)
	}
	undo := func(remove func(context.Context) error) {
		t.Cleanup(func() {
			if err := remove(ctx); err != nil {
				t.Error(err)
			}
		})
	}
	undo(images.Remove)
	c, err := images.Up(ctx, 0, cluster.Standard, "solve")
	if err != nil {
		t.Fatal(err)
	}
	undo(c.Down)
	return c
}

// A solverJob follows the output of a job's processes, which are numbered by their first ranks.
type solverJob struct {
	t       *testing.T
	ctx     context.Context
	outputs []func() string
	latest  *solver.Report // of the last epoch that was awaited
}

// startSolver starts a further job, with a rank in each of these containers. It waits for no replacement.
func startSolver(ctx context.Context, t *testing.T, name string, hosts ...*cluster.Container) *solverJob {
	job := &solverJob{t: t, ctx: ctx}
	for rank, host := range hosts {
		identity := []string{"MUSTER_JOB=" + name, fmt.Sprint("MUSTER_RANK=", rank), fmt.Sprint("MUSTER_SIZE=", len(hosts))}
		output, err := host.Exec(ctx, identity, "solve", "-wait=1ms")
		job.must(err)
		job.outputs = append(job.outputs, output.String)
	}
	return job
}

// awaitEpoch waits for a new epoch of just these processes, in this order, and checks that it went on
// from the right data, no older than the last epoch's.
func (j *solverJob) awaitEpoch(processes ...int) {
	j.t.Helper()
	const patience, pollPeriod = time.Minute, 100 * time.Millisecond
	began := time.Now()
	var report solver.Report
	for rank, process := range processes {
		isNext := func(r solver.Report) bool {
			return r.Rank == rank && r.Size == len(processes) && (j.latest == nil || r.Epoch > j.latest.Epoch)
		}
		for ; ; time.Sleep(pollPeriod) {
			reports := solver.ParseReports(j.outputs[process]())
			if i := slices.IndexFunc(reports, isNext); i >= 0 {
				report = reports[i]
				break
			}
			if j.ctx.Err() != nil || time.Since(began) > patience {
				j.t.Fatalf("process %d did not go on as rank %d of %d\n%s", process, rank, len(processes), j.transcript())
			}
		}
		if want := solver.Serial(report.Resumed.Step); report.Resumed != want {
			j.t.Fatalf("%v, want %v", report, want)
		}
		if j.latest != nil && report.Resumed.Step <= j.latest.Resumed.Step {
			j.t.Fatalf("a checkpoint was lost: %v, after %v", report, j.latest)
		}
	}
	j.latest = &report
	j.t.Logf("after %v, %v", time.Since(began).Round(time.Millisecond), report)
}

func (j *solverJob) transcript() string {
	var text strings.Builder
	for process, output := range j.outputs {
		fmt.Fprintf(&text, "process %d printed:\n%s", process, output())
	}
	return text.String()
}

func (j *solverJob) must(err error) {
	j.t.Helper()
	if err != nil {
		j.t.Fatal(err)
	}
}
