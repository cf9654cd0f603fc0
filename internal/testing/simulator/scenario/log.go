package scenario

import (
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/muster-ft/muster/internal/testing/simulator/sched"
)

// logger takes the same steps whether or not anyone reads the log.
func (k *rank) logger() *zap.Logger { return zap.New(logCore{rank: k}) }

type logCore struct{ rank *rank }

func (c logCore) Enabled(zapcore.Level) bool { return true }
func (c logCore) Sync() error                { return nil }

func (c logCore) With([]zap.Field) zapcore.Core { return c }

func (c logCore) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	return checked.AddCore(entry, c)
}

// Write takes an error for a failure. Unless storage is at fault, the library logs one only for what should never
// happen between honest members.
func (c logCore) Write(entry zapcore.Entry, fields []zap.Field) error {
	if c.rank.options.Log == nil && entry.Level < zapcore.ErrorLevel {
		return nil
	}
	values := zapcore.NewMapObjectEncoder()
	for _, field := range fields {
		field.AddTo(values)
	}
	c.rank.logf("%v: %s %v", c.rank, entry.Message, values.Fields)
	if entry.Level >= zapcore.ErrorLevel && !c.rank.storeExplains(entry.Message, values.Fields) {
		sched.Fail("invariant: %v logs %s %v", c.rank, entry.Message, values.Fields)
	}
	return nil
}
