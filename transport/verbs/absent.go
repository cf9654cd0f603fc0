//go:build !verbs

package verbs

import "github.com/muster-ft/muster/transport"

// Built reports whether this program has the transport.
const Built = false

// New returns ErrNotBuilt.
func New(Config) (transport.Transport, error) { return nil, ErrNotBuilt }

// Rails returns ErrNotBuilt.
func Rails([]string) ([]Rail, error) { return nil, ErrNotBuilt }

// Memory has nothing to keep track of in this build.
type Memory struct{}

// Add does nothing.
func (*Memory) Add([]byte) {}

// Remove does nothing.
func (*Memory) Remove([]byte) {}
