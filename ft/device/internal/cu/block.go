package cu

import (
	"sync/atomic"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/host/accel"
)

// Block stands in for a long kernel in tests. It queues on a stream a fill that does not run until release.
func (d *Driver) Block(s accel.Stream, a accel.Allocation, value byte) (release func(), err error) {
	flag, err := d.Pin(4)
	if err != nil {
		return nil, err
	}
	clear(flag)
	return func() { atomic.StoreUint32(&datatype.Cast[uint32](flag)[0], 1) }, d.do(func() error {
		if err := api.StreamWaitValue32(s, datatype.Address(flag), 1, 0).of("cuStreamWaitValue32"); err != nil {
			return err
		}
		return api.MemsetD8Async(a.Address, value, a.Size, s).of("cuMemsetD8Async")
	})
}
