package cost

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-ft/muster/internal/base/wire"
)

var (
	memory = Rail{
		Latency: 150 * time.Nanosecond, Copy: Path{Bandwidth: 20e9},
		Direct: Path{Overhead: time.Microsecond, Bandwidth: 16e9}, Mapped: Path{Bandwidth: 40e9},
	}
	network = Rail{Latency: 5 * time.Microsecond, Copy: Path{Bandwidth: 5e9}}
)

func TestTheCheapestPossibleProtocolWins(t *testing.T) {
	const large = 4 << 20
	costly := memory
	costly.Direct.Overhead = time.Millisecond
	for name, c := range map[string]struct {
		rail    Rail
		message Message
		want    Protocol
	}{
		"no direct path":      {network, Message{Size: large, CanGet: true, CanPut: true}, Copy},
		"nothing exposed":     {memory, Message{Size: large}, Copy},
		"both ends run":       {memory, Message{Size: large, CanGet: true, CanPut: true}, Split},
		"the sender sleeps":   {memory, Message{Size: large, CanGet: true, CanPut: true, Alone: true}, Get},
		"only a put":          {memory, Message{Size: large, CanPut: true, Alone: true}, Put},
		"mapped":              {memory, Message{Size: large, CanGet: true, Mapped: true}, Get},
		"small":               {memory, Message{Size: 1 << 10, CanGet: true, CanPut: true}, Copy},
		"costly registration": {costly, Message{Size: large, CanGet: true, CanPut: true}, Copy},
	} {
		if got := c.rail.rendezvous(c.message); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestCostlyCopiesLowerTheEagerLimit(t *testing.T) {
	slow := memory
	slow.Copy.Bandwidth = 2e9
	if low, high := slow.eagerLimit(wire.MaxPayload), network.eagerLimit(wire.MaxPayload); low < 1<<10 || low > 4<<10 || high != wire.MaxPayload {
		t.Errorf("the limits are %d and %d", low, high)
	}
}

func TestOverride(t *testing.T) {
	override, err := ParseOverride(" Eager:4K, copy:1 MiB,put:2m,")
	if want := (Override{{Eager, 4 << 10}, {Copy, 1 << 20}, {Put, 2 << 20}}); err != nil || !slices.Equal(override, want) {
		t.Fatalf("got %v, %v", override, err)
	}
	for size, want := range map[int]Protocol{8: Copy, 1 << 20: Copy, 1<<20 + 1: Put, 2<<20 + 1: Split} {
		if got := override.Rendezvous(memory, Message{Size: size, CanGet: true, CanPut: true}); got != want {
			t.Errorf("%d bytes go by %v, want %v", size, got, want)
		}
	}
	for text, want := range map[string]int{"": wire.MaxPayload, "eager": wire.MaxPayload, "eager:100,get": 100, "get": -1} {
		if override, err := ParseOverride(text); err != nil || override.EagerLimit(network) != want {
			t.Errorf("%q: the eager limit is %d, want %d; %v", text, override.EagerLimit(network), want, err)
		}
	}
}

func TestBadOverridesSayWhy(t *testing.T) {
	for text, want := range map[string]string{
		"rdma": "unknown protocol", "inline": "unknown protocol", "buffered:1k": "unknown protocol",
		"copy:1K,eager": "must come first", "eager:129K": "at most 128K", "get,put": "must rise", "get:2M,put:1M": "must rise",
		"get:": "not a size", "get:-1": "not a size", "get:1T": "not a size", "get:9999999999999G": "not a size",
	} {
		if _, err := ParseOverride(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}

func TestBands(t *testing.T) {
	for text, want := range map[string][]Band{
		"":                     {{Inline, 32}, {Eager, wire.MaxPayload}, {Copy, math.MaxInt}},
		"eager:16":             {{Inline, 16}, {Copy, math.MaxInt}},
		"get:100000":           {{Get, 100000}, {Copy, math.MaxInt}},
		"eager,put:40001,get":  {{Inline, 32}, {Eager, wire.MaxPayload}, {Put, 40001}, {Get, math.MaxInt}},
		"get:40001,put:40002,": {{Get, 40001}, {Put, 40002}, {Copy, math.MaxInt}},
	} {
		override, err := ParseOverride(text)
		choose := func(size int) Protocol { return override.Rendezvous(network, Message{Size: size}) }
		if got := Bands(32, override.EagerLimit(network), choose); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gives %v, want %v; %v", text, got, want, err)
		}
	}
}

func TestTheBuiltInLimitsAreThoseOfTheManual(t *testing.T) {
	for name, c := range map[string]struct {
		rail            Rail
		eager, streamed int
	}{
		"shm": {SharedMemory(), 32, 68}, "verbs": {Verbs(), 32, 32}, "tcp": {TCP(), 116, 116},
	} {
		var model Override
		if eager, streamed := model.EagerLimit(c.rail)>>10, model.StreamLimit(c.rail)>>10; eager != c.eager || streamed != c.streamed {
			t.Errorf("%s: the limits are %d and %d KiB, want %d and %d", name, eager, streamed, c.eager, c.streamed)
		}
	}
}
