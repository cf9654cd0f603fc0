//go:build verbs

package verbs

import (
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/host/nic"
	"github.com/muster-ft/muster/internal/host/sys"
	"github.com/muster-ft/muster/transport"
	"github.com/muster-ft/muster/transport/verbs/internal/ibv"
)

// grant is a region or a window: peers that have its key reach it until it is closed.
type grant interface {
	Key() uint32
	Close() error
}

// loan belongs to a device, so that its key outlives a link that has to be made again.
type loan struct {
	device *device
	grant  grant
}

func (l loan) End() {
	l.device.check(l.grant.Close())
	l.device.release()
}

// Expose gives no access yet: that takes Lend. Any peer may write, because Seal needs nothing of it.
func (l *link) Expose([]byte, bool) (transport.Region, bool) { return transport.Region{}, true }

func (l *link) Registered(buffer []byte) bool { return l.port.Windows && l.port.memory.Holds(buffer) }

func (l *link) Forget(uint64) {}

func (l *link) Register(buffer []byte, writable bool, region transport.Region) (transport.Region, nic.Loan, error) {
	p := l.port
	if l.err != nil || !wantsKey(region, p.index) {
		return region, nil, nil
	}
	// A put ends with a read, so the right to write includes the right to read.
	rights, own := ibv.RemoteRead, ibv.Access(0)
	if writable {
		rights, own = ibv.RemoteRead|ibv.RemoteWrite, ibv.LocalWrite
	}
	var granted grant
	if window := p.window(buffer, rights); window != nil {
		granted = window
	} else if registered, err := p.register(buffer, rights|own); err == nil {
		granted = registered
	} else {
		return region, nil, err
	}
	region, fits := withKey(region, p.index, ibv.Remote{Address: uint64(datatype.Address(buffer)), Key: granted.Key()})
	if !fits {
		p.check(granted.Close())
		return region, nil, nil
	}
	p.hold()
	return region, loan{p.device, granted}, nil
}

// window opens a part of an allocation to peers. It returns nil for other memory, and if the device cannot.
func (p *port) window(buffer []byte, rights ibv.Access) *ibv.Window {
	if !p.Windows {
		return nil
	}
	region := p.keptRegion(buffer)
	if region == nil {
		return nil
	}
	window, err := p.NewWindow()
	if err != nil {
		return nil
	}
	if err := p.bind(window, ibv.Local{Bytes: buffer, Region: region}, rights); err != nil {
		p.log.Debug("binding a memory window", zap.String("rail", p.name), zap.Error(err))
		p.dropBinder()
		p.check(window.Close())
		return nil
	}
	return window
}

// bind uses a queue pair that is connected to itself and carries nothing else. On a link's, the
// binding would wait behind sends, and so for the network.
func (p *port) bind(window *ibv.Window, part ibv.Local, rights ibv.Access) error {
	const patience = time.Second
	if p.binder == nil {
		if err := p.makeBinder(); err != nil {
			return err
		}
	}
	if err := p.binder.Bind(window, part, rights); err != nil {
		return err
	}
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); sys.Yield() {
		switch completions, err := p.bound.Poll(); {
		case err != nil:
			return err
		case len(completions) > 0:
			return completions[0].Err
		}
	}
	return errors.New("it did not complete")
}

func (p *port) makeBinder() (err error) {
	if p.bound, err = p.NewCompletionQueue(ibv.SendDepth, nil); err != nil {
		return err
	}
	if p.binder, err = p.newQueuePair(p.bound); err != nil {
		return err
	}
	own, err := p.endpoint(p.binder)
	if err != nil {
		return err
	}
	return p.binder.Connect(own, own)
}

func (d *device) dropBinder() {
	if d.binder != nil {
		d.check(d.binder.Close())
	}
	if d.bound != nil {
		d.check(d.bound.Close())
	}
	d.binder, d.bound = nil, nil
}
