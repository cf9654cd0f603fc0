package binding

import (
	"errors"
	"os/exec"
)

var errUnsupported = errors.New("macOS cannot bind a process to cores")

func usableCores() ([]core, error) { return nil, errUnsupported }

// Start fails.
func (Share) Start(*exec.Cmd) error { return errUnsupported }
