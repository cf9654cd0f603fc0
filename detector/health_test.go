package detector

import (
	"testing"

	"github.com/muster-ft/muster/internal/job/roster"
)

func TestAnOutageIsCountedOnceAndEnds(t *testing.T) {
	c := newCluster(t)
	m := c.form(1)[0]
	var before roster.Health
	eventually(t, "no outage is under way", func() bool {
		before = m.Health()
		return !before.Away
	})
	m.cutOff()
	eventually(t, "etcd counts as away", func() bool { return m.Health().Away })
	m.heal()
	eventually(t, "etcd counts as back", func() bool { return !m.Health().Away })
	if got := m.Health().Outages - before.Outages; got != 1 {
		t.Errorf("%d outages were counted", got)
	}
}
