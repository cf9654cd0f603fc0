package integration

import (
	"context"
	"testing"

	"github.com/muster-ft/muster/detector"
	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/job/roster"
	"github.com/muster-ft/muster/internal/mpi/bridge"
	"github.com/muster-ft/muster/internal/mpi/comm"
	"github.com/muster-ft/muster/internal/mpi/node"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

func (p *player) publish(service string) {
	c := bridge.Comm(p.w)
	c.Engine().Lock()
	err := node.Of(c).Publish(p.Ctx, service, "port")
	c.Engine().Unlock()
	p.Must(err)
}

func TestTheNamesOfTheDeadLeaveEtcd(t *testing.T) {
	var d *detector.Detector
	spec := cast(2, 1)
	spec.Options = func(int) []ft.Option {
		return []ft.Option{func(cfg *comm.Config) error {
			cfg.Hooks.Enrol = func(ctx context.Context, c detector.Config) (_ comm.Membership, err error) {
				d, err = detector.Join(ctx, c)
				return d, err
			}
			return nil
		}}
	}
	ranktest.Run(t, spec, func(r *ranktest.Rank) {
		p := newPlayer(r)
		p.publish([]string{"kept", "lost"}[p.me])
		p.lose(1)
		p.publish("new")
		all, err := d.Names().All(p.Ctx)
		p.Must(err)
		p.equal("the names", all, map[string]roster.Publication{"kept": {Port: "port"}, "new": {Port: "port"}})
	})
}
