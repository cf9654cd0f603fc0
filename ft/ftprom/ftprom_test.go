package ftprom_test

import (
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/ftprom"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// The rail to the peer appears after the collector is registered, which a pedantic registry checks.
func TestScrapesFollowTheJob(t *testing.T) {
	ranktest.Run(t, ranktest.Spec{Ranks: 2}, func(r *ranktest.Rank) {
		registry := prometheus.NewPedanticRegistry()
		r.Must(registry.Register(ftprom.NewCollector(r.Job)))
		peer := 1 - r.World.Rank()
		_, err := r.World.Sendrecv(r.Ctx, ft.Slice(make([]byte, 5)), peer, 0, ft.Slice(make([]byte, 5)), peer, 0)
		r.Must(err)
		families, err := registry.Gather()
		r.Must(err)
		var bytes, contexts float64
		for _, family := range families {
			if family.GetHelp() == "" {
				r.Errorf("%s has no help", family.GetName())
			}
			for _, sample := range family.GetMetric() {
				switch family.GetName() {
				case "muster_message_bytes_total":
					bytes += sample.GetCounter().GetValue()
				case "muster_contexts":
					contexts += sample.GetGauge().GetValue()
				}
			}
		}
		if bytes != 10 || contexts < 1 {
			r.Errorf("got %v bytes and %v contexts", bytes, contexts)
		}
	})
}
