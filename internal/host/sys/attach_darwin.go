package sys

// AllowAttach does nothing: macOS has no cross-memory attach.
func AllowAttach(int) {}
