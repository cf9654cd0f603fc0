//go:build !amd64

package datatype

// CopyBulk is Copy for a piece of a message, between memory that is the same or does not overlap.
func CopyBulk(dst, src []byte) int { return Copy(dst, src) }
