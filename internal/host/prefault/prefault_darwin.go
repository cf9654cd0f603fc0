package prefault

// Heap does nothing: macOS has no such advice.
func Heap() {}
