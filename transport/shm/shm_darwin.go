package shm

import (
	"errors"

	"github.com/muster-ft/muster/transport"
)

// New says that this host cannot make a link.
func New(Config) (transport.Transport, error) {
	return nil, errors.New("shm: shared memory is unavailable on macOS; use tcp")
}
