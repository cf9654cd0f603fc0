package notice

import "context"

// Post gives no address: macOS has no robust futex.
func Post() (address string, withdraw func()) { return "", func() {} }

// Await returns false at once.
func Await(context.Context, int, string) bool { return false }
