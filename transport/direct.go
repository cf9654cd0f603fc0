package transport

import (
	"errors"
	"time"
)

// Direct is a link that can also read and write the peer's memory: RDMA, or its like on one host.
// A Direct link in another module also sets Traits.Lender, without which these methods go unused.
type Direct interface {
	// Expose describes a buffer for the peer to read or, if writable, to write. It returns false
	// when the peer cannot be given that access safely.
	Expose(buffer []byte, writable bool) (Region, bool)
	// Reaches reports whether Get and Put on a region are worth trying.
	Reaches(region Region) bool
	// Get copies from offset in the peer's region, and Put to it. Either may stop short. The bytes
	// that Get counts were read while the peer still offered them.
	Get(dst []byte, from Region, offset int) (int, error)
	Put(src []byte, to Region, offset int) (int, error)
	// Forget drops what the link remembers of a segment of shared memory that the peer has freed.
	Forget(segment uint64)
	// Seal ends the peer's access to this process's memory for good, with no help from the peer, and tells it
	// the farewell. It returns false if a Put may still be under way.
	Seal(farewell Farewell) bool
	// AwaitSealed blocks until no Put is under way, killing the peer if one outlasts the patience.
	// The link is not used meanwhile.
	AwaitSealed(patience time.Duration)
}

var (
	// ErrRefused is an error of Get or Put that a retry will not cure.
	ErrRefused = errors.New("direct access refused")
	// ErrSealed is an error of Get or Put: the peer is dead or has dropped the link. If the link has not
	// broken after about a second of retries, the message goes by another protocol.
	ErrSealed = errors.New("the peer has withdrawn its memory")
)
