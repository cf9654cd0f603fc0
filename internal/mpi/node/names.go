package node

import (
	"context"
	"fmt"

	"github.com/muster-ft/muster/detector"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/job/roster"
)

// A published name leads from a service to a port's name, which may be any text. It lasts as long as its publisher.

const maxServiceBytes = 4096

// nameState is this member's part in the job's names.
type nameState struct {
	// namesStale says that a member has gone since this one last removed the names of those that had.
	namesStale bool
	ownNames   map[string]roster.Publication // in a job that stands alone, and so has no etcd
}

var unpublished roster.Publication

// names needs the real detector. What stands for it in tests serves only programs in Go, which publish nothing.
func (n *Node) names() roster.Names { return n.detector.(*detector.Detector).Names() }

// Publish fails if another port, or another live member, has the service. Like Lookup and Unpublish, it releases the
// lock while it waits for etcd.
func (n *Node) Publish(ctx context.Context, service, port string) error {
	if port == "" {
		return fmt.Errorf("%w: its name is empty", fault.ErrPort)
	}
	if err := n.sweepNames(ctx); err != nil {
		return err
	}
	own := roster.Publication{Publisher: n.member, Port: port}
	now, err := n.findName(ctx, service)
	for err == nil && !n.stands(now) {
		now, err = n.swapName(ctx, service, now, own)
	}
	if err == nil && now != own {
		err = fmt.Errorf("%w: %q is published already", fault.ErrService, service)
	}
	return err
}

// Lookup returns the port of a service. It does not wait for one to be published.
func (n *Node) Lookup(ctx context.Context, service string) (port string, err error) {
	p, err := n.findName(ctx, service)
	if err == nil && !n.stands(p) {
		return "", fmt.Errorf("%w: %q", fault.ErrName, service)
	}
	return p.Port, err
}

// Unpublish removes a name, whichever member has published it.
func (n *Node) Unpublish(ctx context.Context, service, port string) error {
	p, err := n.findName(ctx, service)
	if err != nil {
		return err
	}
	if !n.stands(p) || p.Port != port {
		return fmt.Errorf("%w: %q is not published with that port", fault.ErrService, service)
	}
	_, err = n.swapName(ctx, service, p, unpublished)
	return err
}

func (n *Node) stands(p roster.Publication) bool {
	return p != unpublished && !n.control.Failed(p.Publisher)
}

// sweepNames comes before each new name, so that those of the dead cannot pile up.
func (n *Node) sweepNames(ctx context.Context) error {
	if !n.namesStale {
		return nil
	}
	n.namesStale = false
	n.Engine.Unlock()
	all, err := n.names().All(ctx)
	n.Engine.Lock()
	for service, p := range all {
		if err == nil && !n.stands(p) {
			_, err = n.swapName(ctx, service, p, unpublished)
		}
	}
	n.namesStale = n.namesStale || err != nil
	return err
}

func (n *Node) findName(ctx context.Context, service string) (roster.Publication, error) {
	if service == "" || len(service) > maxServiceBytes {
		return unpublished, fault.Invalid("a service's name has 1 to %d bytes, not %d", maxServiceBytes, len(service))
	}
	if n.detector == nil {
		return n.ownNames[service], nil
	}
	n.Engine.Unlock()
	defer n.Engine.Lock()
	return n.names().Find(ctx, service)
}

// swapName is roster.Names.Swap. Alone, the lock has been held since old was found.
func (n *Node) swapName(ctx context.Context, service string, old, next roster.Publication) (roster.Publication, error) {
	switch {
	case n.detector != nil:
		n.Engine.Unlock()
		defer n.Engine.Lock()
		return n.names().Swap(ctx, n.member, service, old, next)
	case next == unpublished:
		delete(n.ownNames, service)
	case n.ownNames == nil:
		n.ownNames = map[string]roster.Publication{service: next}
	default:
		n.ownNames[service] = next
	}
	return next, nil
}
