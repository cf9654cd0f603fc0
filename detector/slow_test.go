//go:build slow

package detector

import "testing"

// Every third call waits out its attempt, so joining is slow.
func TestSlowAJobOfAUsedNameRunsWithAStalledFollower(t *testing.T) {
	c := newCluster(t)
	c.ttl = defaultLeaseTTL
	leader, followers := roles(c.moveToServers(3))
	c.administerThrough(leader)
	old := c.form(1)[0]
	resume := followers[0].stall()
	must(t, old.Finish(t.Context()))
	c.departTimeout = defaultDepartTimeout // it also bounds the calls with which Form counts arrivals
	m := c.form(4)
	resume()
	m[3].freeze()
	for _, survivor := range m[:3] {
		survivor.wantVerdicts(t, expired(3))
		survivor.wantNoEnd(t)
	}
}
