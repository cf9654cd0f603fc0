package logqueue

import (
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest/observer"
)

func TestAPromptLoggerHasTheEntryOnReturn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		core, logs := observer.New(zap.InfoLevel)
		log := Wrap(zap.New(core)).With(zap.Int("rank", 3))
		log.Debug("hidden")
		log.Info("shown", zap.Int("peer", 4))
		all := logs.All()
		if len(all) != 1 || all[0].Message != "shown" || all[0].ContextMap()["rank"] != int64(3) || all[0].ContextMap()["peer"] != int64(4) {
			t.Errorf("the log has %v", all)
		}
	})
}

func TestABlockedLoggerCostsBoundedTimeAndMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const excess = 10
		core, logs := observer.New(zap.InfoLevel)
		gate := make(chan struct{})
		log := Wrap(zap.New(core, zap.Hooks(func(zapcore.Entry) error { <-gate; return nil })))
		start := time.Now()
		for i := range 1 + maxQueued + excess {
			log.Info("entry", zap.Int("i", i))
		}
		if _ = log.Sync(); time.Since(start) != patience+syncPatience {
			t.Errorf("logging and Sync took %v", time.Since(start))
		}
		close(gate)
		_ = log.Sync()
		kept := logs.FilterMessage("entry").All()
		for i, e := range kept {
			if e.ContextMap()["i"] != int64(i) {
				t.Fatalf("entry %d is %v", i, e)
			}
		}
		if warnings := logs.FilterField(zap.Int("dropped", excess)).Len(); len(kept) != 1+maxQueued || warnings != 1 {
			t.Errorf("%d entries were kept, and %d warnings count the rest", len(kept), warnings)
		}
	})
}
