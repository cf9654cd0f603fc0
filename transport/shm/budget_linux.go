package shm

import "slices"

const (
	// budget is what the links of one rank may map, among up to budgetRanks. It leaves 640 KiB of 8 MiB for the
	// log of deaths and the notices. Each further link adds its small rings.
	budget, budgetRanks = 8<<20 - 640<<10, 128
	// A link asks for an upgrade each time that its small ring has held it up this often.
	strainsPerClaim = 16
	// It takes the place of a link that has carried this many times less, so that equals do not take turns.
	busier = 4
)

// upgradesFor returns how many links of a rank may have large rings at once.
func upgradesFor(ranks int) int {
	// A small job has compact links only if it has grown.
	if ranks <= fullRanks {
		ranks = budgetRanks
	}
	return (budget - (min(ranks, budgetRanks)-1)*smallRing.segmentSize()) / largeRing.pairSize()
}

// claim is a link's case for an upgrade. With no clock, traffic is compared over the time between two claims.
type claim struct {
	diverted uint64 // the bytes that have gone round the ring
	strains  int
	turn     int // each upgraded link is the rival in turn
	// rival is a link that was upgraded at the last claim, when the two had carried this much.
	rival                 *link
	traffic, rivalTraffic uint64
}

func (l *link) traffic() uint64 {
	return l.compact.claim.diverted + l.written.bytes + l.read.bytes + (l.written.slots+l.read.slots)*lineSize
}

// strain notes that a ring was too small for what the link was given.
func (l *link) strain() {
	c := l.compact
	if !c.upgrade.isIdle() {
		return
	}
	c.claim.strains++
	if c.claim.strains%strainsPerClaim == 0 {
		l.beginUpgrade()
		l.takeSteps()
	}
}

// take counts a link among the upgraded. If there is no room, it may make some for the link's next claim.
func (g *group) take(l *link) bool {
	c := &l.compact.claim
	if g.upgradesLeft > 0 {
		g.upgraded, g.upgradesLeft, c.rival = append(g.upgraded, l), g.upgradesLeft-1, nil
		return true
	}
	if slices.Contains(g.upgraded, c.rival) && busier*(c.rival.traffic()-c.rivalTraffic) < l.traffic()-c.traffic {
		c.rival.endUpgrade()
	}
	if len(g.upgraded) > 0 {
		c.turn++
		c.rival = g.upgraded[c.turn%len(g.upgraded)]
		c.traffic, c.rivalTraffic = l.traffic(), c.rival.traffic()
	}
	return false
}

// giveBack undoes take, if the link is among the upgraded.
func (g *group) giveBack(l *link) {
	if i := slices.Index(g.upgraded, l); i >= 0 {
		g.upgraded, g.upgradesLeft = slices.Delete(g.upgraded, i, i+1), g.upgradesLeft+1
	}
}

// Diverts implements wire.Confined.
func (l *link) Diverts(size int) bool {
	if size <= l.mine.largest || l.peer.pid == 0 || l.peer.fd < 0 || l.peer.denied || l.compact == nil {
		return false
	}
	l.compact.claim.diverted += uint64(size)
	l.strain()
	return true
}
