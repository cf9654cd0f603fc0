package storage

import "os"

// writeBack leaves it all to the sync, since macOS has no call that only starts the writing.
func writeBack(*os.File, int, int, int) error { return nil }
