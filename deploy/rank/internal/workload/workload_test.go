package workload

import (
	"context"
	"slices"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/muster-ft/muster/chaos"
	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/tool/campaign/history"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestHistoryOfAKillPassesTheCheckers(t *testing.T) {
	const victim, afterMessages = 1, 40
	kill := history.Fault{Action: history.Kill, Ranks: []int{victim}, Began: history.Now(), Proof: "chaos.Run checks it"}
	h := &history.History{Size: 4, Faults: []history.Fault{kill}}
	var mu sync.Mutex
	stop := make(chan struct{})
	record := func(e history.Event) {
		mu.Lock()
		defer mu.Unlock()
		h.Events = append(h.Events, e)
		if e.Kind == history.Verdict {
			h.Faults[0].Landed = max(h.Faults[0].Landed, e.At)
		}
		if landed := h.Faults[0].Landed; landed > 0 && !closed(stop) && len(h.Stalled(landed)) == 0 {
			close(stop)
		}
	}
	chaos.Run(t, h.Size, func(ctx context.Context, job *ft.Job) error {
		return Run(ctx, job, Config{Seed: 1, Stop: stop, Record: func(e history.Event) {
			// A process that has really been killed cannot say how it ended.
			if e.Rank != victim || e.Kind != history.Fenced && e.Kind != history.Crashed {
				record(e)
			}
		}})
	}, chaos.Kill(victim, afterMessages))

	if violations := h.Check(); violations != nil {
		t.Error(violations)
	}
	for _, rank := range h.Survivors() {
		if e, ok := h.First(rank, history.Broken); !ok || e.Peer != victim {
			t.Errorf("no receive at rank %d ended with the death of rank %d", rank, victim)
		}
	}
}

func TestReceiverNoticesWrongContent(t *testing.T) {
	const seed, seq = 1, 7
	damages := []func([]byte) []byte{
		func(m []byte) []byte { return m },
		func(m []byte) []byte { return m[:len(m)-1] },
		func(m []byte) []byte { return append(m[:len(m)-1], ^m[len(m)-1]) },
		func(m []byte) []byte { return compose(m[:maxSize], seed, 2, 1, seq, false) },
	}
	var noticed []bool
	chaos.Run(t, 2, func(ctx context.Context, job *ft.Job) (err error) {
		record := func(e history.Event) { noticed = append(noticed, e.Text != "") }
		in := (&rank{world: job.World(), Config: Config{Seed: seed, Record: record}}).inbox(0)
		for i := 0; i < len(damages) && err == nil; i++ {
			if job.World().Rank() == 0 {
				err = job.World().Send(ctx, ft.Slice(damages[i](compose(in.buf, seed, 0, 1, seq, false))), 1, 0)
			} else {
				_, err = in.take(ctx, 0)
			}
		}
		return err
	})
	if want := []bool{false, true, true, true}; !slices.Equal(noticed, want) {
		t.Errorf("noticed %v, want %v", noticed, want)
	}
}
