package sys

import "errors"

// Activity is unsupported: the threads of another process cannot be seen without cgo.
func (Process) Activity() (Activity, error) { return Activity{}, errors.ErrUnsupported }
