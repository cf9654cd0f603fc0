//go:build slow

package resilient_test

import (
	"testing"

	"github.com/muster-ft/muster/chaos"
	"github.com/muster-ft/muster/ft/resilient"
)

// One death is no loss, however it falls among the retirement, the growth and the next Load.
func TestSlowEveryKillPointOfARegrouping(t *testing.T) {
	for name, cfg := range map[string]resilient.Config{"copies": {}, "parity": {Parity: 1}} {
		t.Run(name, func(t *testing.T) {
			p := &program{Config: cfg, steps: 1, retireAt: map[int]int{0: 1, 2: 1}}
			t.Log(chaos.Explore(t, 4, p.main, chaos.Protect(2), chaos.Protect(3)), "runs")
		})
	}
	t.Run("growth", func(t *testing.T) {
		p := &program{Config: resilient.Config{MaxRanks: 4}, steps: 1}
		t.Log(chaos.Explore(t, 2, p.main, chaos.Spares(2), chaos.Protect(3)), "runs")
	})
}
