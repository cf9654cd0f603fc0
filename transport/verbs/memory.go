//go:build verbs

package verbs

import (
	"github.com/muster-ft/muster/internal/host/alloc"
	"github.com/muster-ft/muster/transport/verbs/internal/ibv"
)

// kept is the lasting registration of an allocation.
type kept struct {
	device *device
	region *ibv.Region
}

func (k kept) End() { k.device.check(k.region.Close()) }

// Keep implements alloc.Device.
func (d *device) Keep(allocation []byte) alloc.Registration {
	access := ibv.LocalWrite
	if d.Windows {
		access |= ibv.BindWindows
	}
	// The buffer alone may still fit the limit, so a refusal is not worth a warning yet.
	region, err := d.Register(allocation, access)
	if err != nil {
		return nil
	}
	return kept{d, region}
}

// keptRegion returns the lasting registration that covers buffer, or nil if there can be none.
func (d *device) keptRegion(buffer []byte) *ibv.Region {
	k, _ := d.memory.On(d, buffer).(kept)
	return k.region
}
