//go:build verbs

package verbs

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/internal/host/alloc"
	"github.com/muster-ft/muster/internal/host/nic"
	"github.com/muster-ft/muster/transport/verbs/internal/ibv"
)

// shared is what the devices of one transport have in common.
type shared struct {
	fabric nic.Fabric
	memory *alloc.Registered
	log    *zap.Logger
	warned sync.Once
	blocks int // the most in the pool of a port
}

// device is an adapter, which stays open while a rail, a link or a loan uses it.
type device struct {
	*ibv.Device
	*shared
	users    atomic.Int32
	events   *os.File
	watching sync.WaitGroup
	// binder is made on first use, by the owner of the links.
	binder *ibv.QueuePair
	bound  *ibv.CompletionQueue // the binder's

	mu    sync.Mutex
	links map[*link]struct{}
}

// newDevice takes over an open device, with the caller as its one user.
func newDevice(opened *ibv.Device, s *shared) (*device, error) {
	fd, err := unix.FcntlInt(uintptr(opened.EventFD()), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, errors.Join(err, opened.Close())
	}
	d := &device{Device: opened, shared: s, events: os.NewFile(uintptr(fd), opened.Name), links: map[*link]struct{}{}}
	d.users.Store(1)
	d.watching.Go(d.watch)
	return d, nil
}

// hold adds a user. It fails once the device has closed, which a late dial or handshake may find.
func (d *device) hold() bool {
	for n := d.users.Load(); n > 0; n = d.users.Load() {
		if d.users.CompareAndSwap(n, n+1) {
			return true
		}
	}
	return false
}

func (d *device) release() {
	if d.users.Add(-1) > 0 {
		return
	}
	d.check(d.events.Close())
	d.watching.Wait()
	d.dropBinder()
	d.memory.Leave(d)
	d.check(d.Close())
}

// check logs a failure to free something. Verbs refuse that only once the device has gone.
func (d *device) check(err error) {
	if err != nil {
		d.log.Warn("freeing a verbs resource", zap.String("device", d.Name), zap.Error(err))
	}
}

// watch passes on the device's events until it closes.
func (d *device) watch() {
	raw, err := d.events.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Read(func(uintptr) bool { // the error is the closing
		for event, ok := d.NextEvent(); ok; event, ok = d.NextEvent() {
			d.log.Debug("verbs event", zap.String("device", d.Name), zap.String("event", event.Name))
			if event.Severs {
				d.sever(event)
			}
		}
		return false
	})
}

func (d *device) sever(event ibv.Event) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for l := range d.links {
		if event.Port == 0 || event.Port == l.port.number {
			l.interrupt(fmt.Errorf("%s: %s", l.port.name, event.Name))
		}
	}
}

func (d *device) enrol(l *link) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.links[l] = struct{}{}
}

func (d *device) dismiss(l *link) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.links, l)
}

// register marks a refusal for want of lockable memory as a shortage, and warns of the first.
func (d *device) register(memory []byte, access ibv.Access) (*ibv.Region, error) {
	region, err := d.Register(memory, access)
	// A limit of zero gives EPERM.
	if errors.Is(err, unix.ENOMEM) || errors.Is(err, unix.EPERM) || errors.Is(err, unix.EAGAIN) {
		d.warned.Do(func() {
			var limit unix.Rlimit
			_ = unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) // cannot fail for a known resource
			d.log.Warn("memory could not be registered for RDMA, so messages may be copied; raise RLIMIT_MEMLOCK (ulimit -l)",
				zap.Uint64("limit", limit.Cur), zap.Int("bytes", len(memory)), zap.String("device", d.Name), zap.Error(err))
		})
		return nil, fmt.Errorf("%w: %w", nic.ErrShortage, err)
	}
	return region, err
}
