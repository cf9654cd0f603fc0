package wire

// Confined is a link in memory whose ring may be too small for a frame, which then waits for the reader several times.
type Confined interface {
	// Diverts reports that a payload of this size is better read from the sender's memory, and counts it as traffic.
	Diverts(size int) bool
}
