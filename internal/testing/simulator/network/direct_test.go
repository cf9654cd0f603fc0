package network

import (
	"testing"
	"time"

	"github.com/muster-ft/muster/internal/testing/simulator/sched"
)

func TestTheStumblesOfManyCopiesDoNotLookLikeAHang(t *testing.T) {
	world := sched.New(1)
	defer world.End()
	Start(Config{Stumbles: 1})
	process := world.Start(0, func() {
		for range 10_000 {
			stumble()
		}
	})
	if err := world.Run(time.Minute, process.Dead); err != nil {
		t.Fatal(err)
	}
}
