package node

import "github.com/muster-ft/muster/internal/host/prefault"

// The packages of etcd's client have used up what the first call backed, and joining takes as much again.
func init() { prefault.Heap() }
