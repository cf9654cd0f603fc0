//go:build verbs

package verbs

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/host/nic"
	"github.com/muster-ft/muster/transport"
	"github.com/muster-ft/muster/transport/internal/linktest"
	"github.com/muster-ft/muster/transport/verbs/internal/ibv"
)

// These need no device. The lab has none for InfiniBand, so they are all that tests its discovery.

func TestTheBestGIDIsChosen(t *testing.T) {
	gid := func(index uint8, address string, v2 bool) ibv.GID {
		return ibv.GID{Index: index, Value: netip.MustParseAddr(address).As16(), RoCEv2: v2}
	}
	table := []ibv.GID{
		gid(0, "fe80::1", false), gid(1, "fe80::1", true), gid(2, "fd00::1", true), gid(3, "10.0.0.1", false), gid(4, "10.0.0.1", true),
	}
	port := func(ethernet bool, gids ...ibv.GID) ibv.Port {
		return ibv.Port{Active: true, Ethernet: ethernet, MaxMessage: 1 << 30, GIDs: gids}
	}
	for name, c := range map[string]struct {
		port    ibv.Port
		index   uint8
		refusal string
	}{
		"IPv4":       {port: port(true, table...), index: 4},
		"IPv6":       {port: port(true, table[:4]...), index: 2},
		"link-local": {port: port(true, table[:2]...), index: 1},
		"RoCE v1":    {port: port(true, table[0], table[3]), refusal: "no RoCE v2"},
		"InfiniBand": {port: port(false, table[0], gid(1, "fe80::2", false)), index: 0},
		"down":       {port: ibv.Port{State: "down"}, refusal: "it is down"},
	} {
		got, err := chooseGID(c.port)
		if got.Index != c.index || (err != nil) != (c.refusal != "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s: GID %d, error %v", name, got.Index, err)
		}
	}
}

func TestARailFacesThePortThatCanReachIt(t *testing.T) {
	roce := func(gid string) place { return place{true, netip.MustParsePrefix(gid)} }
	infiniBand := func(gid string) place { return place{false, netip.MustParsePrefix(gid)} }
	var ports []*port
	for _, own := range []place{roce("10.0.0.1/24"), roce("10.0.1.1/24"), infiniBand("fe80::1/64"), infiniBand("fe80::2/64")} {
		ports = append(ports, &port{place: own})
	}
	for _, c := range []struct {
		theirs      place
		index, want int
	}{
		{roce("10.0.1.2/24"), 0, 1}, {roce("10.9.0.2/24"), 0, 0}, {roce("10.9.1.2/24"), 1, 1}, {roce("fe80::9/64"), 0, -1},
		{infiniBand("fe80::8/64"), 2, 2}, {infiniBand("fe80::9/64"), 3, 3}, {infiniBand("fe80::2/64"), 0, 3}, {infiniBand("fec0::1/64"), 0, -1},
	} {
		if got := slices.Index(ports, facing(ports, c.theirs, c.index)); got != c.want {
			t.Errorf("rail %d at %v faces port %d, not %d", c.index, c.theirs, got, c.want)
		}
	}
}

func TestAPeerWithOnePortFacesOurNearest(t *testing.T) {
	for cpu, want := range []string{"mlx5_0", "mlx5_1"} {
		tree := fstest.MapFS{
			"proc/self/status":               {Data: fmt.Appendln(nil, "Cpus_allowed_list:", cpu)},
			"sys/devices/system/node/online": {Data: []byte("0-1")},
		}
		var ports []*port
		for node, distances := range []string{"10 21", "21 10"} {
			name, number := fmt.Sprint("mlx5_", node), &fstest.MapFile{Data: fmt.Append(nil, node)}
			tree[fmt.Sprintf("sys/devices/system/node/node%d/distance", node)] = &fstest.MapFile{Data: []byte(distances)}
			tree[fmt.Sprintf("sys/devices/system/node/node%d/cpulist", node)] = number
			tree["sys/class/infiniband/"+name+"/device/numa_node"] = number
			gid := netip.MustParsePrefix(fmt.Sprintf("fe80::%d/64", node+1))
			ports = append(ports, &port{device: &device{Device: &ibv.Device{Name: name}}, index: node, place: place{GID: gid}})
		}
		nearestFirst(ports, nic.ReadTopology(tree))
		got := facing(ports, place{GID: netip.MustParsePrefix("fe80::9/64")}, 0)
		if far := (&link{port: ports[1]}).Shape().Distance; got.Name != want || got.index != 0 || far != 11 {
			t.Errorf("CPU %d uses %s as rail %d, and the other is %d away", cpu, got.Name, got.index, far)
		}
	}
}

func TestARegionHoldsTheKeysOfManyRails(t *testing.T) {
	var region wire.Region
	rails := []int{31, 0, 7}
	for len(rails) < maxEntries {
		rails = append(rails, 8+len(rails))
	}
	for _, rail := range rails {
		if !wantsKey(region, rail) {
			t.Fatalf("%+v has no room for rail %d", region, rail)
		}
		if region, _ = withKey(region, rail, ibv.Remote{Address: 0x1000, Key: ^uint32(rail)}); wantsKey(region, rail) {
			t.Fatalf("%+v wants a second key of rail %d", region, rail)
		}
	}
	for rail := range 256 {
		remote, ok := remoteOf(region, rail)
		if ok != slices.Contains(rails, rail) || ok && remote != (ibv.Remote{Address: 0x1000, Key: ^uint32(rail)}) || wantsKey(region, rail) {
			t.Errorf("rail %d has %+v, %v", rail, remote, ok)
		}
	}
	if _, ok := remoteOf(wire.RegionAt(wire.Location{Address: 0x1000, Segment: 77, Handle: 1}), 0); ok {
		t.Error("a region of shared memory is within reach")
	}
}

func TestRecordsAreDeliveredOnlyIfWhole(t *testing.T) {
	first := appendRecord(nil, 2, []byte("hi"), []byte("there"))
	message := appendRecord(first, chunkMark, make([]byte, chunkHeadSize), []byte("chunk"))
	for n := range len(message) + 1 {
		want := map[bool]string{true: "(hi|there)"}[n >= len(first)] + map[bool]string{true: "chunk"}[n == len(message)]
		sink := &linktest.Sink{T: t}
		err := deliver(message[:n], sink)
		if whole := n == 0 || n == len(first) || n == len(message); string(sink.Log) != want || whole == errors.Is(err, transport.ErrCorrupt) {
			t.Errorf("%d bytes gave %q and %v", n, sink.Log, err)
		}
	}
}

func TestNothingFollowsAMessageThatReturnsTooMuchCredit(t *testing.T) {
	l := &link{socket: -1}
	l.flow.Message(false)
	for index, credit := range []uint32{1, 1, 0} {
		l.received(ibv.Completion{ID: uint64(index), Length: 8, Immediate: credit})
	}
	if l.arrived.Len() != 1 || !errors.Is(l.err, transport.ErrCorrupt) {
		t.Errorf("%d messages were kept, with error %v", l.arrived.Len(), l.err)
	}
}

func TestPartsAreJoinedUpToTheLargestMessage(t *testing.T) {
	sink := &linktest.Sink{T: t}
	l, message := &link{sink: sink}, appendRecord(nil, 2, []byte("hi"), []byte("there"))
	for i := range message {
		if err := l.assemble(message[i:i+1], i < len(message)-1); err != nil {
			t.Fatal(err)
		}
	}
	if string(sink.Log) != "(hi|there)" {
		t.Errorf("the parts gave %q", sink.Log)
	}
	if first, second := l.assemble(make([]byte, largeSize), true), l.assemble(message, true); first != nil || !errors.Is(second, transport.ErrCorrupt) {
		t.Errorf("parts without end gave %v and %v", first, second)
	}
}

func FuzzRecords(f *testing.F) {
	f.Add(appendRecord(nil, 1, []byte{1}, []byte("payload")))
	f.Add(appendRecord(nil, 0, nil, nil))
	f.Add(appendRecord(nil, wire.MaxHead+1, make([]byte, wire.MaxHead+1), nil))
	f.Add(appendRecord(nil, 1, []byte{1}, make([]byte, wire.MaxPayload+1)))
	f.Fuzz(func(t *testing.T, message []byte) {
		if err := deliver(message, &linktest.Sink{T: t}); err != nil && !errors.Is(err, transport.ErrCorrupt) {
			t.Fatal(err)
		}
	})
}
