package migrate

// LeaveSharedCore does nothing: macOS lets no thread choose its core.
func LeaveSharedCore() {}
