package attach

import "errors"

// Try fails: only Linux has the call.
func Try() error { return errors.New("macOS does not have it") }
