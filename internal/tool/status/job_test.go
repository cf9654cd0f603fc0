package status_test

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/job/roster"
	"github.com/muster-ft/muster/internal/testing/ranktest"
	"github.com/muster-ft/muster/internal/tool/status"
)

func etcd() clientv3.Config { return clientv3.Config{Endpoints: []string{os.Getenv("MUSTER_ETCD")}} }

// awaitTable surveys the rank's own job until the table, with single spaces, has all the texts.
func awaitTable(r *ranktest.Rank, patience time.Duration, texts ...string) (job status.Job, table string) {
	defer func() { r.Log(table) }()
	r.Eventually("a table with "+strings.Join(texts, " | "), func() bool {
		jobs, err := status.Survey(r.Ctx, etcd(), "", patience)
		r.Must(err)
		var written strings.Builder
		job = jobs[0]
		r.Must(job.WriteTable(&written))
		table = written.String()
		for _, text := range texts {
			if !strings.Contains(strings.Join(strings.Fields(table), " "), text) {
				return false
			}
		}
		return true
	})
	return job, table
}

const ample = 10 * time.Second

func TestEachKindOfWaitLeadsToTheRankThatIsBusy(t *testing.T) {
	t.Parallel()
	ranktest.Run(t, ranktest.Spec{Ranks: 4}, func(r *ranktest.Rank) {
		c, ctx, me := r.World, r.Ctx, r.World.Rank()
		const busy = 2
		stall := func(texts ...string) {
			if me == busy {
				awaitTable(r, ample, append(texts, "Rank 2 is not waiting in Muster, and holds up ranks 0-1,3.")...)
			}
		}
		receive := func(src, tag int) {
			_, err := c.Recv(ctx, ft.Slice([]byte{}), src, tag)
			r.Must(err)
		}

		stall("Recv from rank 2, tag 5", "Ssend to rank 0, tag 6", "Probe from rank 1, tag 7")
		switch me {
		case 0:
			receive(2, 5)
			receive(1, 6)
		case 1:
			r.Must(c.Ssend(ctx, ft.Slice([]byte{}), 0, 6))
			r.Must(c.Send(ctx, ft.Slice([]byte{}), 3, 7))
		case 2:
			r.Must(c.Send(ctx, ft.Slice([]byte{}), 0, 5))
		case 3:
			_, err := c.Probe(ctx, 1, 7)
			r.Must(err)
			receive(1, 7)
		}

		stall("Barrier: rank 2")
		r.Must(c.Barrier(ctx))
		stall("Agree: rank 2", "Agree: rank 0")
		_, err := c.Agree(ctx, 1)
		r.Must(err)

		w, err := c.NewWindow(ctx, ft.Slice(make([]byte, 8)))
		r.Must(err)
		if me == busy {
			r.Must(w.Lock(ctx, 0, ft.Exclusive))
		}
		if r.Must(c.Barrier(ctx)); me != busy {
			r.Must(w.Lock(ctx, 0, ft.Shared))
		}
		stall("Lock on rank 0: held by rank 2")
		r.Must(w.Unlock(ctx, 0))
		r.Must(w.Free(ctx))

		stall("Close: rank 2")
	})
}

func TestFrozenAndFailedRanksAndSpares(t *testing.T) {
	t.Parallel()
	ranktest.Run(t, ranktest.Spec{Ranks: 4, Spares: 1, Lost: []int{3}, LeaseTTL: time.Minute, Transport: "tcp"}, func(r *ranktest.Rank) {
		switch c := r.World; c.Rank() {
		case 0:
			r.AwaitFailed(3)
			// A receive dials its source only after a while, and a frozen rank finishes no handshake.
			awaitTable(r, ample, "blocked tcp:lo Recv from rank 1, tag 9")
			r.Signal(1, syscall.SIGSTOP)
			job, table := awaitTable(r, 500*time.Millisecond, "size 3 at work (began with 4), 1 blocked, 1 not answering, 1 failed, 1 standby",
				"failed: exited", "4 (spare)", "tcp:lo", "Rank 1 is not answering, and holds up rank 2.")
			r.Signal(1, syscall.SIGCONT)
			r.Note("seen", "yes")
			if host, _ := os.Hostname(); job.Members[1].Host != host || job.Members[1].PID != r.PID(1) {
				r.Errorf("the frozen rank is shown as %+v", job.Members[1])
			}
			checkDiscretion(r, job, table)
		case 1:
			r.AwaitNote("seen")
			r.Must(c.Send(r.Ctx, ft.Slice([]byte{}), 2, 9))
		case 2:
			_, err := c.Recv(r.Ctx, ft.Slice([]byte{}), 1, 9)
			r.Must(err)
		case 3:
			r.Die()
		}
	})
}

// checkDiscretion wants no secret in the output, and nothing of the inquiry left in etcd.
func checkDiscretion(r *ranktest.Rank, job status.Job, table string) {
	client, run, err := roster.Connect(r.Ctx, etcd(), job.Name)
	r.Must(err)
	defer func() { r.Must(client.Close()) }()
	encoded, err := json.Marshal(job)
	r.Must(err)
	for _, secret := range []string{hex.EncodeToString(run.Secret), base64.StdEncoding.EncodeToString(run.Secret)} {
		if strings.Contains(table+string(encoded), secret) {
			r.Error("the job's secret is shown")
		}
	}
	all, err := client.Get(r.Ctx, "/", clientv3.WithPrefix())
	r.Must(err)
	for _, kv := range all.Kvs {
		if key := string(kv.Key); strings.Contains(key, "inquiry") || strings.Contains(key, "replies") {
			r.Errorf("%s was left behind", key)
		}
	}
}
