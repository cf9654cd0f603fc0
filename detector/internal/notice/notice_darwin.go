package notice

import "context"

// Post gives no address: macOS has no robust futex.
func Post() (address string, withdraw func()) { return "", func() {} }

// Await reaches no notice.
func Await(context.Context, int, string) (died, reached bool) { return false, false }
