package wiring

import "github.com/muster-ft/muster/internal/base/wire"

// Mapped is a member's memory as this process reaches it. The caller holds the engine's lock, and counts what it moves.
type Mapped struct {
	wire.Mapping
	Puts, Gets Meter
}

// Meter leads to the engine's counters for one protocol on one rail.
type Meter struct{ Messages, Bytes, RailBytes *int }

// Count records one operation.
func (m *Meter) Count(bytes int) {
	*m.Messages++
	*m.Bytes += bytes
	*m.RailBytes += bytes
}
