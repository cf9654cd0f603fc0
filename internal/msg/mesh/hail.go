package mesh

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v4"
	"go.uber.org/zap"
)

// hailPatience is how long after a hail a refused connection is tried again.
const hailPatience = time.Second

// lastHail keeps an outsider from hailing once for each member of a run.
type lastHail struct {
	mu  sync.Mutex
	run [16]byte
	at  time.Time
}

// once hails unless that has been done for this run, and says when it was.
func (k *lastHail) once(ctx context.Context, run [16]byte, hail func(context.Context) error) (time.Time, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.at.IsZero() || k.run != run {
		if err := hail(ctx); err != nil {
			return time.Time{}, fmt.Errorf("asking the job to listen: %w", err)
		}
		k.run, k.at = run, time.Now()
	}
	return k.at, nil
}

// Widen listens beyond this host, because somebody there has hailed. It may be called before Listen.
func (m *Mesh) Widen() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.widen(); err != nil {
		m.log.Warn("cannot listen for other hosts", zap.Error(err))
	}
}

func (m *Mesh) widen() (err error) {
	if !m.wide && m.host != nil && m.ctx.Err() == nil {
		err = m.listen(true)
	}
	m.wide = err == nil
	return err
}

// ProbeHailing is Probe for a process that the member may not have heard of. If they are on different
// hosts it first calls hail, which leads to the member's Widen. With a nil hail it is just Probe.
func (m *Mesh) ProbeHailing(ctx context.Context, self Credentials, member int, card []byte, hail func(context.Context) error) error {
	routes, sameHost, err := m.routes(card)
	if err != nil {
		return err
	}
	var hailed time.Time
	if hail != nil && !sameHost && len(routes) > 0 {
		// A member that is listening already answers without the hail.
		hailed, err = m.hail.once(ctx, self.Run, hail)
	}
	var addresses []func(context.Context) (net.Conn, error)
	for _, route := range routes {
		for _, dial := range route.Addresses {
			addresses = append(addresses, redialing(dial, hailed.Add(hailPatience)))
		}
	}
	if unanswered := probe(ctx, self, member, addresses); unanswered != nil {
		return errors.Join(unanswered, err)
	}
	return nil
}

// redialing tries each address again by itself, or one that leads nowhere would hold up the next round.
func redialing(dial func(context.Context) (net.Conn, error), until time.Time) func(context.Context) (net.Conn, error) {
	return func(ctx context.Context) (net.Conn, error) {
		pauses := backoff.NewExponentialBackOff(backoff.WithInitialInterval(5 * time.Millisecond))
		return backoff.RetryWithData(func() (net.Conn, error) {
			conn, err := dial(ctx)
			if errors.Is(err, syscall.ECONNREFUSED) && time.Now().Before(until) {
				return nil, err
			}
			return conn, backoff.Permanent(err)
		}, backoff.WithContext(pauses, ctx))
	}
}
