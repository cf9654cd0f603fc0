package node

import (
	"github.com/muster-ft/muster/internal/host/shortage"
	"github.com/muster-ft/muster/internal/job/roster"
	"github.com/muster-ft/muster/internal/msg/wiring"
)

// Metrics returns a snapshot of the engine's and the detector's. The caller holds no lock.
func (n *Node) Metrics() []wiring.Metric {
	health := n.health()
	away := 0.0
	if health.Away {
		away = 1
	}
	shortages, _ := shortage.Noted()
	counter := func(name string, value int) wiring.Metric {
		return wiring.Metric{Name: name, Labels: map[string]string{}, Value: float64(value), Counter: true}
	}
	n.Engine.Lock()
	defer n.Engine.Unlock()
	return append(n.control.Metrics(),
		wiring.Metric{Name: "muster_etcd_unreachable", Labels: map[string]string{}, Value: away},
		counter("muster_etcd_outages_total", health.Outages),
		counter("muster_etcd_leases_lost_total", health.LostLeases),
		counter("muster_etcd_writes_refused_total", health.RefusedWrites),
		counter("muster_shortages_total", int(shortages)))
}

// health is zero where there is no etcd.
func (n *Node) health() roster.Health {
	if d, ok := n.detector.(interface{ Health() roster.Health }); ok {
		return d.Health()
	}
	return roster.Health{}
}
