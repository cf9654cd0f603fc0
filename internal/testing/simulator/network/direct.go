package network

import (
	"syscall"
	"time"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/testing/simulator/sched"
	"github.com/muster-ft/muster/transport"
)

// expose gives a buffer an address. It stays good for ever, as a real one does, so that a late access is made and not missed.
func expose(buffer []byte, mapped bool) wire.Region {
	network.exposed = append(network.exposed, buffer)
	region := wire.RegionAt(wire.Location{Address: uint64(len(network.exposed))})
	if mapped {
		wire.MarkMapped(&region)
	}
	return region
}

func exposed(region wire.Region) []byte { return network.exposed[addressOf(region)-1] }

func addressOf(region wire.Region) uint64 { return wire.LocationOf(&region).Address }

// flake returns how much of a get or a put succeeds.
func flake(n int) (int, error) {
	if sched.Float64() >= network.Flakiness {
		return n, nil
	}
	if err := sched.Pick[error](nil, syscall.EAGAIN, syscall.EAGAIN, transport.ErrRefused); err != nil {
		return 0, err
	}
	return (n + 1) / 2, nil
}

// copyInTwo can be interrupted in the middle.
func copyInTwo(dst, src []byte) {
	half := copy(dst, src[:min(len(dst), len(src))/2])
	sending(true)
	stumble()
	copy(dst[half:], src[half:])
}

// mostStumbling bounds the stumbles of a run. A layout has thousands of copies, which would add up to a false hang.
const mostStumbling = 30 * time.Second

// stumble sometimes holds a thread up, as a page fault can, for longer than its peer is willing to wait.
func stumble() {
	if sched.Float64() < network.Stumbles && network.stumbled < mostStumbling {
		delay := sched.N(200 * time.Millisecond)
		network.stumbled += delay
		sched.Sleep(delay)
	}
}
