//go:build verbs

package verbs

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/host/alloc"
	"github.com/muster-ft/muster/internal/host/nic"
	"github.com/muster-ft/muster/transport/verbs/internal/ibv"
)

// port is a rail of this process, and one of its device's users.
type port struct {
	*device
	name   string
	number int
	// index is its place among the rails, by which regions name it.
	index int
	// place is where discovery found it.
	place place
	// distance is from the CPUs that the process had then.
	distance int

	// mu is held while a link is given its place in the hub, which is nil while there is no link.
	mu  sync.Mutex
	hub *hub
}

// place says which other ports one is likely to reach.
type place struct {
	Ethernet bool `json:"ethernet"`
	// GID has the length of its subnet. That of RoCE v2 is an IP address.
	GID netip.Prefix `json:"gid"`
}

// Rails lists this host's ports as New would find them.
func (cfg Config) Rails() ([]nic.Rail, error) {
	ports, rails, err := discover(cfg)
	for _, p := range ports {
		p.release()
	}
	return rails, err
}

func discover(cfg Config) (ports []*port, rails []nic.Rail, err error) {
	s := &shared{fabric: cfg.Fabric, memory: cmp.Or(cfg.Memory, new(alloc.Registered)), log: cmp.Or(cfg.Logger, zap.NewNop()), blocks: maxBlocks}
	err = ibv.OpenEach(func(name string, opened *ibv.Device, err error) {
		var d *device
		if err == nil {
			d, err = newDevice(opened, s)
		}
		if err != nil {
			rails = append(rails, nic.Rail{Name: name, Refused: err.Error()})
			return
		}
		defer d.release()
		for number := 1; number <= d.Ports; number++ {
			p := &port{device: d, name: fmt.Sprint(name, ":", number), number: number, index: len(ports)}
			if err := p.qualify(cfg.Devices); err != nil {
				rails = append(rails, nic.Rail{Name: p.name, Refused: err.Error()})
				continue
			}
			d.hold()
			ports, rails = append(ports, p), append(rails, nic.Rail{Name: p.name, Addresses: []netip.Prefix{p.place.GID}})
		}
	})
	switch {
	case err != nil:
		return nil, nil, fmt.Errorf("verbs: this host has no RDMA support: %w", err)
	case rails == nil:
		return nil, nil, errors.New("verbs: this host has no RDMA device")
	}
	nearestFirst(ports, nic.ReadTopology(os.DirFS("/")))
	return ports, rails, nil
}

// nearestFirst orders the rails. Where ports could face each other in any way, the nearest of two ranks then
// form a rail, and a peer with fewer ports is reached from our nearest.
func nearestFirst(ports []*port, topology nic.Topology) {
	for _, p := range ports {
		p.distance = topology.Distance(p.Name)
	}
	slices.SortStableFunc(ports, func(a, b *port) int { return cmp.Compare(a.distance, b.distance) })
	for i, p := range ports {
		p.index = i
	}
}

// qualify finds the port's place, or says why it is not used.
func (p *port) qualify(selectors []string) error {
	switch {
	case !nic.Selected(selectors, func(s string) bool { return nic.Matches(s, p.Name) || nic.Matches(s, p.name) }):
		return errors.New(nic.Unselected(selectors))
	case p.Reads == 0:
		return errors.New("it has no RDMA read")
	case p.index >= maxRails:
		return fmt.Errorf("%d ports are in use already", maxRails)
	}
	state, gid, err := p.locate()
	p.place = place{state.Ethernet, subnetOf(gid)}
	if err == nil {
		_, err = p.service()
	}
	return err
}

// locate queries the port afresh, since its LID and the order of its GIDs may change while it is down.
func (p *port) locate() (ibv.Port, ibv.GID, error) {
	state, err := p.Port(p.number)
	if err != nil {
		return state, ibv.GID{}, err
	}
	gid, err := prescribedGID(state, p.fabric.GIDIndex)
	return state, gid, err
}

// chooseGID returns an InfiniBand port's own GID, or a RoCE v2 one: IPv4 if it can, and link-local only if it must.
func chooseGID(state ibv.Port) (ibv.GID, error) {
	usable := slices.DeleteFunc(slices.Clone(state.GIDs), func(g ibv.GID) bool { return g.RoCEv2 != state.Ethernet })
	switch {
	case !state.Active:
		return ibv.GID{}, errors.New("it is " + state.State)
	case state.MaxMessage < maxAccess:
		return ibv.GID{}, fmt.Errorf("its messages hold only %d bytes", state.MaxMessage)
	case len(usable) == 0 && state.Ethernet:
		return ibv.GID{}, errors.New("it has no RoCE v2 address")
	case len(usable) == 0:
		return ibv.GID{}, errors.New("it has no GID")
	}
	rank := func(g ibv.GID) int {
		switch address := netip.AddrFrom16(g.Value); {
		case !state.Ethernet || address.Is4In6():
			return 0
		case address.IsLinkLocalUnicast():
			return 2
		}
		return 1
	}
	return slices.MinFunc(usable, func(a, b ibv.GID) int { return cmp.Compare(rank(a), rank(b)) }), nil
}

// subnetOf takes the length of a GID's subnet from its interface. InfiniBand's is always 64 bits.
func subnetOf(gid ibv.GID) netip.Prefix {
	own := netip.AddrFrom16(gid.Value).Unmap()
	if ifc, err := net.InterfaceByIndex(gid.Interface); err == nil {
		addresses, _ := ifc.Addrs() // without them the guess below does
		for _, address := range addresses {
			if prefix, err := netip.ParsePrefix(address.String()); err == nil && prefix.Addr() == own {
				return prefix
			}
		}
	}
	return netip.PrefixFrom(own, min(64, own.BitLen()))
}

// endpoint describes a queue pair of this port to the one that it will be connected to.
func (p *port) endpoint(queue *ibv.QueuePair) (ibv.Endpoint, error) {
	state, gid, err := p.locate()
	if err != nil {
		return ibv.Endpoint{}, fmt.Errorf("%s: %w", p.name, err)
	}
	return ibv.Endpoint{
		GID: gid.Value, GIDIndex: gid.Index, LID: state.LID, MTU: state.MTU, Global: state.Ethernet || state.Global,
		// A random start keeps the packets of an earlier connection out of this one.
		Number: queue.Number(), Sequence: rand.Uint32N(1 << 24),
		Reads: uint8(min(p.Reads, depth)),
	}, nil
}

// facing picks our port for a peer's index-th rail: the same port, else one on its subnet, else one of
// its kind. It returns nil if there is none.
func facing(ports []*port, theirs place, index int) *port {
	var near, alike []*port
	for _, p := range ports {
		switch own := p.place; {
		case own == theirs:
			return p
		case own.Ethernet != theirs.Ethernet || own.GID.Addr().Is4() != theirs.GID.Addr().Is4():
		case own.GID.Contains(theirs.GID.Addr()):
			near = append(near, p)
		case own.Ethernet: // only RoCE v2 is routed
			alike = append(alike, p)
		}
	}
	if near == nil {
		near = alike
	}
	if near == nil {
		return nil
	}
	return near[index%len(near)]
}
