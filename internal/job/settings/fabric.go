package settings

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"strconv"
	"strings"
	"time"

	"github.com/muster-ft/muster/internal/host/nic"
)

func fillFabric(f *nic.Fabric) error {
	return errors.Join(
		fill(f.AckTimeout == 0, &f.AckTimeout, "MUSTER_VERBS_ACK_TIMEOUT", orDefault(parseAckTimeout)),
		fill(f.GIDIndex == nil, &f.GIDIndex, "MUSTER_VERBS_GID_INDEX", orDefault(parseGIDIndex)),
		fill(f.PKey == 0, &f.PKey, "MUSTER_VERBS_PKEY", orDefault(within[uint16](0, math.MaxUint16))),
		fill(f.ServiceLevel == 0, &f.ServiceLevel, "MUSTER_VERBS_SERVICE_LEVEL", orDefault(within[uint8](0, 15))),
		fill(f.TrafficClass == 0, &f.TrafficClass, "MUSTER_VERBS_TRAFFIC_CLASS", orDefault(within[uint8](0, math.MaxUint8))),
	)
}

// within reads a decimal number, or a hexadecimal one after 0x.
func within[T uint8 | uint16](least, most T) func(string) (T, error) {
	return func(text string) (T, error) {
		digits, base := strings.ToLower(text), 10
		if rest, hex := strings.CutPrefix(digits, "0x"); hex {
			digits, base = rest, 16
		}
		n, err := strconv.ParseUint(digits, base, 16)
		if err != nil || n < uint64(least) || n > uint64(most) {
			return 0, fmt.Errorf("%q is not a number from %d to %d, in decimal or after 0x", text, least, most)
		}
		return T(n), nil
	}
}

// parseGIDIndex takes -1 for the default, as NCCL does.
func parseGIDIndex(text string) (*uint8, error) {
	if text == "-1" {
		return nil, nil
	}
	index, err := within[uint8](0, math.MaxUint8)(text)
	return &index, err
}

// parseAckTimeout reads the exponent that verbs take, or a duration, which it rounds up to one.
// The exponent 0 is refused: it means for ever, and a dead path would never give an error.
func parseAckTimeout(text string) (uint8, error) {
	const unit, most = 4096 * time.Nanosecond, 31
	if _, err := strconv.ParseFloat(text, 64); err != nil {
		if d, err := ParseDuration(text); err == nil && d > 0 && d <= unit<<most {
			return uint8(max(1, bits.Len64(uint64((d-1)/unit)))), nil
		}
	}
	if exponent, err := within[uint8](1, most)(text); err == nil {
		return exponent, nil
	}
	return 0, fmt.Errorf("%q is neither an exponent from 1 to %d nor a duration such as 500ms", text, most)
}
