//go:build verbs

package verbs

import (
	"context"
	"encoding/json"
	"net"
	"net/netip"
	"testing"

	"github.com/muster-ft/muster/transport"
)

// anyDoor stands for TCP, whose cards have a target of their own. It finds one address on any card but an empty one.
type anyDoor struct{ transport.Transport }

func (anyDoor) Routes(card []byte, _ bool) ([]transport.Route, error) {
	return []transport.Route{{Addresses: make([]func(context.Context) (net.Conn, error), min(1, len(card)))}}, nil
}

func FuzzCard(f *testing.F) {
	var host verbs
	var rails []cardRail
	for i, gid := range []string{"10.0.0.1/24", "10.0.1.1/24", "fe80::1/64"} {
		own := place{Ethernet: i < 2, GID: netip.MustParsePrefix(gid)}
		host.ports, host.doors = append(host.ports, &port{index: i, place: own}), append(host.doors, anyDoor{})
		rails = append(rails, cardRail{Name: gid, place: own, Doors: []byte("[]")})
	}
	card, _ := json.Marshal(rails)
	f.Add(card)
	f.Add([]byte(`[{"ethernet":true,"gid":"10.9.0.1/8"},null]`))
	f.Fuzz(func(t *testing.T, card []byte) {
		routes, err := host.Routes(card, false)
		for _, route := range routes {
			if err != nil || len(route.Addresses) != 1 {
				t.Fatalf("a route with %d addresses, and error %v", len(route.Addresses), err)
			}
		}
	})
}
