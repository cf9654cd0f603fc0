package cost

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-ft/muster/internal/base/wire"
)

// MaxEager is the largest message that is sent before its receive has matched.
const MaxEager = 4 * wire.MaxPayload

// Band gives the sizes up to Limit bytes, and above the band before it, to one protocol.
type Band struct {
	Protocol Protocol
	Limit    int
}

// Override replaces the model's choices. Sizes past its last band are left to the model.
type Override []Band

// ParseOverride reads a list such as "eager:4K,copy:1M,get".
func ParseOverride(text string) (Override, error) {
	var override Override
	for item := range strings.SplitSeq(strings.ToLower(text), ",") {
		item = strings.TrimSpace(item)
		if item == "" {
			continue
		}
		band, err := parseBand(item)
		if err != nil {
			return nil, err
		}
		if len(override) > 0 && band.Protocol == Eager {
			return nil, fmt.Errorf("%q: eager must come first", item)
		}
		if len(override) > 0 && band.Limit <= override[len(override)-1].Limit {
			return nil, fmt.Errorf("%q: sizes must rise, and only the last protocol may lack one", item)
		}
		override = append(override, band)
	}
	return override, nil
}

func parseBand(item string) (Band, error) {
	name, size, limited := strings.Cut(item, ":")
	index := slices.Index(names[:], strings.TrimSpace(name))
	if index < 0 || index == int(Inline) || index == int(Buffered) {
		return Band{}, fmt.Errorf("unknown protocol %q: use eager, copy, get, put or split", name)
	}
	band := Band{Protocol: Protocol(index), Limit: math.MaxInt}
	if !limited {
		if band.Protocol == Eager {
			band.Limit = wire.MaxPayload
		}
		return band, nil
	}
	limit, err := ParseSize(size)
	if err != nil {
		return Band{}, err
	}
	if band.Protocol == Eager && limit > MaxEager {
		return Band{}, fmt.Errorf("%q: eager messages hold at most %dK", item, MaxEager>>10)
	}
	band.Limit = limit
	return band, nil
}

// ParseSize reads a number of bytes, with an optional binary unit: 4096, 64K, 1 MiB.
func ParseSize(text string) (int, error) {
	digits := strings.ToLower(strings.TrimSpace(text))
	digits = strings.TrimSuffix(strings.TrimSuffix(digits, "ib"), "b")
	shift := 0
	for i, unit := range []string{"k", "m", "g"} {
		if rest, ok := strings.CutSuffix(digits, unit); ok {
			digits, shift = rest, 10*(i+1)
			break
		}
	}
	n, err := strconv.Atoi(strings.TrimSpace(digits))
	if err != nil || n < 0 || n > math.MaxInt>>shift {
		return 0, fmt.Errorf("%q is not a size such as 4096, 64K or 1M", text)
	}
	return n << shift, nil
}

// EagerLimit returns the largest eager size, which is -1 when nothing is to be sent eagerly.
func (o Override) EagerLimit(r Rail) int {
	switch {
	case len(o) == 0 && r.Distant:
		return r.eagerLimit(MaxEager)
	case len(o) == 0:
		return r.eagerLimit(wire.MaxPayload)
	case o[0].Protocol == Eager:
		return o[0].Limit
	}
	return -1
}

// StreamLimit is EagerLimit for a lone message between two ranks that are both running.
func (o Override) StreamLimit(r Rail) int {
	if len(o) == 0 && r.Streams {
		return r.streamLimit()
	}
	return o.EagerLimit(r)
}

// Rendezvous returns the protocol to try first for a matched message.
func (o Override) Rendezvous(r Rail, m Message) Protocol {
	for _, band := range o {
		if m.Size <= band.Limit && band.Protocol != Eager {
			return band.Protocol
		}
	}
	return r.rendezvous(m)
}
