//go:build slow

package integration

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/muster-ft/muster/internal/testing/ranktest"
)

func TestSlowSixtyFourRanksRecover(t *testing.T) {
	for _, transport := range []string{"shm", "tcp"} {
		t.Run(transport, func(t *testing.T) {
			random := rand.New(rand.NewPCG(ranktest.Seed, 0))
			storm(t, ranktest.Spec{Ranks: 64, Transport: transport, Timeout: 3 * time.Minute}, drawDooms(random, 64, 3))
		})
	}
}
