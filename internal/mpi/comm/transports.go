package comm

import (
	"errors"
	"slices"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/host/sys"
	"github.com/muster-ft/muster/internal/job/settings"
	"github.com/muster-ft/muster/transport"
	"github.com/muster-ft/muster/transport/shm"
	"github.com/muster-ft/muster/transport/tcp"
	"github.com/muster-ft/muster/transport/verbs"
)

// openTransports returns those that were asked for or, by default, those that work. The best is first.
func (n *Node) openTransports(cfg *Config) ([]transport.Transport, error) {
	var opened []transport.Transport
	var refusals error
	for _, name := range settings.Transports() {
		if cfg.Transports != nil && !slices.Contains(cfg.Transports, name) {
			continue
		}
		if name == "verbs" && cfg.TLS != nil && cfg.Transports == nil {
			continue // they would be preferred, and are not encrypted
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

func (n *Node) openTransport(name string, cfg *Config) (transport.Transport, error) {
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
