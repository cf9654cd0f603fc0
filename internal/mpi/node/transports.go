package node

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/host/sys"
	"github.com/muster-ft/muster/internal/job/settings"
	"github.com/muster-ft/muster/internal/mpi/comm"
	"github.com/muster-ft/muster/internal/mpi/fuse"
	"github.com/muster-ft/muster/internal/mpi/node/internal/guard"
	"github.com/muster-ft/muster/transport"
	"github.com/muster-ft/muster/transport/shm"
	"github.com/muster-ft/muster/transport/tcp"
	"github.com/muster-ft/muster/transport/verbs"
)

func checkTransportNames(cfg *comm.Config) error {
	known := transportsByPreference(cfg)
	for _, name := range cfg.Transports {
		if !slices.Contains(known, name) {
			return fault.Invalid("MUSTER_TRANSPORTS or WithTransports names %q, which this program has not added with WithCustomTransport", name)
		}
	}
	return nil
}

// openTransports returns those that were asked for or, by default, those that work. The best is first.
func (n *Node) openTransports(cfg *comm.Config) ([]transport.Transport, error) {
	var opened []transport.Transport
	var refusals error
	for _, name := range transportsByPreference(cfg) {
		if cfg.Transports != nil && !slices.Contains(cfg.Transports, name) {
			continue
		}
		if name != "shm" && name != "tcp" && cfg.TLS != nil && cfg.Transports == nil {
			// It would be preferred to TCP, and may send in the clear what the user wants encrypted.
			n.log.Info("transport not used, since TLS is on and MUSTER_TRANSPORTS does not name it", zap.String("transport", name))
			continue
		}
		t, err := n.openTransport(name, cfg)
		if err != nil {
			n.log.Info("transport not used", zap.Error(err))
			refusals = errors.Join(refusals, err)
			continue
		}
		if cfg.Hooks.Wrap != nil {
			t = cfg.Hooks.Wrap(t)
		}
		if n.fuse != nil {
			t = fuse.Wrap(t, n.fuse)
		}
		opened = append(opened, t)
	}
	if refusals == nil || opened != nil && cfg.Transports == nil && !errors.Is(refusals, fault.ErrInvalid) {
		return opened, nil
	}
	for _, t := range opened {
		refusals = errors.Join(refusals, t.Close())
	}
	return nil, refusals
}

// transportsByPreference returns the names of the built-in and the custom transports, the best first. Both
// ends of a link must prefer the same one, so the order cannot depend on that of a program's options.
func transportsByPreference(cfg *comm.Config) []string {
	const afterSharedMemory = 1
	return slices.Insert(settings.Transports(), afterSharedMemory, slices.Sorted(maps.Keys(cfg.CustomTransports))...)
}

func (n *Node) openTransport(name string, cfg *comm.Config) (transport.Transport, error) {
	if open := cfg.CustomTransports[name]; open != nil {
		return openCustomTransport(name, open)
	}
	switch name {
	case "shm":
		sys.AllowAttach(cfg.Launcher)
		return shm.New(shm.Config{JobSize: n.size, Memory: n.memory})
	case "verbs":
		t, err := verbs.New(verbs.Config{
			Devices: cfg.Devices, Interfaces: cfg.Interfaces, Fabric: cfg.Fabric, Memory: &n.registered, Logger: n.log,
		})
		if err != nil && cfg.Devices != nil {
			err = fault.Invalid("MUSTER_DEVICES: %v", err)
		}
		return t, err
	}
	t, err := tcp.New(tcp.Config{Interfaces: cfg.Interfaces, TLS: cfg.TLS})
	if err != nil && !errors.Is(err, fault.ErrInvalid) && cfg.Interfaces != nil {
		err = fault.Invalid("MUSTER_INTERFACES or WithInterfaces: %v", err)
	}
	return t, err
}

func openCustomTransport(name string, open func() (transport.Transport, error)) (transport.Transport, error) {
	t, err := open()
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", name, err)
	case t == nil:
		return nil, fault.Invalid("WithCustomTransport: opening %q gave neither a transport nor an error", name)
	}
	switch t = guard.Transport(t); {
	case t.Name() != name:
		err = fault.Invalid("WithCustomTransport: the transport that was added as %q calls itself %q", name, t.Name())
	case !utf8.Valid(t.Card()):
		// It is published in JSON, which would change it.
		err = fault.Invalid("WithCustomTransport: the card of %q is not UTF-8", name)
	default:
		return t, nil
	}
	return nil, errors.Join(err, t.Close())
}
