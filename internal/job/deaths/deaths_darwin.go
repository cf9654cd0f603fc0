package deaths

// Create returns the zero Log, since macOS gives no early notice.
func Create(int) Log { return Log{} }

// Open does the same.
func Open(int, string) Log { return Log{} }
