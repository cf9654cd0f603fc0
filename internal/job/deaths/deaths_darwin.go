package deaths

import "github.com/muster-ft/muster/internal/base/fault"

// Create returns the zero Log, since macOS gives no early notice.
func Create(int) Log { return Log{} }

// Open does the same.
func Open(int, string) Log { return Log{} }

// Forget has nothing to free.
func (Log) Forget(*fault.Forgotten) {}
