//go:build !verbs

package verbs

import (
	"github.com/muster-ft/muster/internal/host/nic"
	"github.com/muster-ft/muster/transport"
)

// New says that this build has no verbs.
func New(Config) (transport.Transport, error) { return nil, nic.ErrNoVerbs }

// Rails says that this build has no verbs.
func (Config) Rails() ([]nic.Rail, error) { return nil, nic.ErrNoVerbs }
