package mesh

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"

	"github.com/muster-ft/muster/internal/job/directory"
)

// tableRail, in a hello, asks for the table of addresses in place of a link. No rail can have this name.
const tableRail = "\x00table"

// Exchange is where the detector leaves the ranks' addresses, and where peers are given them.
func (m *Mesh) Exchange() *directory.Exchange { return m.exchange }

// Site is equal for cards that differ only in the addresses of their transports.
func (*Mesh) Site(encoded []byte) string {
	var c card
	if json.Unmarshal(encoded, &c) != nil {
		return string(encoded)
	}
	place, _ := PlaceOf(encoded)
	return fmt.Sprint(place, slices.Sorted(maps.Keys(c.Transports)), c.Heartbeats == "")
}

// DialForTable connects to the Exchange of a member that need not have been introduced. hail is as for ProbeHailing.
func (m *Mesh) DialForTable(ctx context.Context, member int, card []byte, hail func(context.Context) error) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, greetTimeout) // a transport need not give up on a silent host by itself
	defer cancel()
	routes, sameHost, err := m.routes(card)
	if err != nil {
		return nil, err
	}
	var unhailed error
	if hail != nil && !sameHost {
		_, unhailed = m.hail.once(ctx, m.self.Run, hail)
	}
	var addresses []func(context.Context) (net.Conn, error)
	for _, route := range routes {
		addresses = append(addresses, route.Addresses...)
	}
	conn, proof, err := first(ctx, addresses, func(ctx context.Context, conn net.Conn) ([]byte, error) {
		return greet(ctx, conn, m.self, member, tableRail, false)
	})
	if err != nil {
		return nil, errors.Join(err, unhailed)
	}
	if _, err := conn.Write(proof); err != nil {
		hangUp(conn)
		return nil, err
	}
	return conn, nil
}

// Places says where the ranks run. It keeps a Place for each site, and nothing for each rank. It never changes.
type Places struct {
	table *directory.Table
	sites []Place
}

// At reports false for a member that the table has no card of, and if p is nil.
func (p *Places) At(member int) (Place, bool) {
	if p == nil {
		return Place{}, false
	}
	site, has := p.table.SiteOf(member)
	if !has {
		return Place{}, false
	}
	return p.sites[site], true
}

// PlacesOf reads one card of each site.
func PlacesOf(table *directory.Table) (*Places, error) {
	sites, err := table.Sites()
	if err != nil {
		return nil, err
	}
	places := &Places{table: table, sites: make([]Place, len(sites))}
	for i, site := range sites {
		places.sites[i], _ = PlaceOf(site.Card) // IntroduceRanks refuses one that cannot be read
	}
	return places, nil
}

// IntroduceRanks is Introduce for all the ranks. It checks one card of each site, and leaves the rest until they are dialed.
func (m *Mesh) IntroduceRanks(table *directory.Table) error {
	sites, err := table.Sites()
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	wide, err := m.checkReach(sites, m.self.Member >= table.Size())
	if err != nil {
		return err
	}
	m.ranks = table
	return m.announce(wide)
}
