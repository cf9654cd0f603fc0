package collectives

import (
	"io"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

func TestALoggerHoldsUpNoCall(t *testing.T) {
	o := newObstacle()
	spec := ranktest.Spec{Ranks: 3, Lost: []int{2}, Options: func(int) []ft.Option {
		core := zapcore.NewCore(zapcore.NewJSONEncoder(zapcore.EncoderConfig{}), zapcore.AddSync(io.Discard), zap.InfoLevel)
		return []ft.Option{ft.WithLogger(zap.New(core, zap.Hooks(func(e zapcore.Entry) error {
			if e.Message == "member failed" {
				o.block()
			}
			return nil
		})))}
	}}
	ranktest.Run(t, spec, func(r *ranktest.Rank) {
		if r.Rank == 2 {
			r.Die()
		}
		<-o.entered
		c, err := r.World.Shrink(r.Ctx)
		r.Must(err)
		useLibrary(r, c)
		o.release()
	})
}
