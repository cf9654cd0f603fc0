package heartbeat

import (
	"encoding/json"
	"errors"
	"net/netip"
	"time"

	"github.com/muster-ft/muster/internal/host/sys"
	"github.com/muster-ft/muster/internal/mpi/node/internal/heartbeat/rules"
	"github.com/muster-ft/muster/internal/msg/mesh"
)

// card is what a member that takes heartbeats publishes.
type card struct {
	Port      uint16        `json:"port"`
	Addresses []netip.Addr  `json:"addresses,omitempty"`
	Process   sys.Process   `json:"process"`
	Timeout   time.Duration `json:"timeout"`
}

// peer is a member whose card has been read.
type peer struct {
	card
	place  rules.Place
	routes []route // nil until it is first sent to
	// seen is its process at the last look, or nil if there has been none since its last datagram.
	seen *sys.Activity
}

// peers reads cards as they are needed. It is a rules.Directory.
type peers struct {
	network Network
	places  *mesh.Places  // of the ranks
	read    map[int]*peer // nil for a member that takes no heartbeats
}

func placeOf(p mesh.Place) rules.Place {
	return rules.Place{Domain: p.Domain, Machine: p.Machine, Host: p.Host}
}

func (d *peers) find(member int) *peer {
	p, known := d.read[member]
	if !known {
		text, place := d.network.HeartbeatsOf(member)
		p = &peer{place: placeOf(place)}
		if json.Unmarshal([]byte(text), &p.card) != nil {
			p = nil
		}
		d.read[member] = p
	}
	return p
}

// Locate reads only a spare's card. In a large job, a rank's would have to be unpacked with its whole page.
func (d *peers) Locate(member int) (rules.Place, bool) {
	if place, known := d.places.At(member); known {
		return placeOf(place), true
	}
	if p := d.find(member); p != nil {
		return p.place, true
	}
	return rules.Place{}, false
}

func (d *peers) TimeoutOf(member int) time.Duration {
	if p := d.find(member); p != nil {
		return p.Timeout
	}
	return 0
}

// Excused holds for a process that runs or that its kernel keeps waiting, and for one in a debugger. It holds for one
// that has ended too, which those that have the kernel's proof report with the right cause.
func (d *peers) Excused(member int) bool {
	p := d.find(member)
	if p == nil {
		return true // no rail leads there, and so no probe
	}
	if !p.Process.Local() {
		return false
	}
	activity, err := p.Process.Activity()
	if err != nil {
		return !errors.Is(err, errors.ErrUnsupported) // our own shortage is no evidence either
	}
	excused := activity.BusySince(p.seen) || activity.Traced
	p.seen = &activity
	return excused
}

func (d *peers) heard(member int) {
	if p := d.read[member]; p != nil {
		p.seen = nil
	}
}
