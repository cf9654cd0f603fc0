package node_test

import (
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

func TestLogsSayWhoseTheyAreAndWhomTheyAreAbout(t *testing.T) {
	core, logs := observer.New(zap.DebugLevel)
	spec := ranktest.Spec{Ranks: 2, Spares: 1, Lost: []int{1}, Options: func(int) []ft.Option { return []ft.Option{ft.WithLogger(zap.New(core))} }}
	ranktest.Run(t, spec, func(r *ranktest.Rank) {
		c := r.World
		if !r.Job.Replacement() {
			if c.Rank() == 1 {
				r.Die()
			}
			r.AwaitFailed(1)
			var err error
			c, err = c.Replace(r.Ctx, time.Minute)
			r.Must(err)
		}
		r.Must(c.Barrier(r.Ctx))
		for _, message := range []string{"verdict recorded", "member failed", "rail up"} {
			r.Eventually(message+", with its peer", func() bool { return logs.FilterMessage(message).FilterFieldKey("peer").Len() > 0 })
		}
		for _, entry := range logs.All() {
			fields := entry.ContextMap()
			if fields["job"] == nil || fields["rank"] == nil {
				r.Errorf("%q has the fields %v", entry.Message, fields)
			}
		}
	})
}
