package network

import (
	"context"
	"errors"
	"net"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/muster-ft/muster/internal/testing/simulator/sched"
	"github.com/muster-ft/muster/transport"
	"github.com/muster-ft/muster/transport/shm"
	"github.com/muster-ft/muster/transport/tcp"
	"github.com/muster-ft/muster/transport/verbs"
)

// unixRail is the path of a host's Unix sockets, which no fault touches.
const unixRail = -1

type address struct {
	transport string
	pid       int
}

// endpoint is one process's transport.
type endpoint struct {
	address
	owner  *sched.Process
	open   func(*conn) (transport.Link, error)
	accept func(net.Conn)
	wide   bool
}

func newEndpoint(name string, present bool, open func(*conn) (transport.Link, error)) (transport.Transport, error) {
	if !present {
		return nil, errors.New("this network has no " + name)
	}
	e := &endpoint{address: address{name, sched.Getpid()}, owner: sched.Self(), open: open}
	e.owner.AtExit(func() { delete(network.listeners, e.address) })
	return e, nil
}

// NewSHM is shm.New.
func NewSHM(shm.Config) (transport.Transport, error) {
	return newEndpoint("shm", network.SharedMemory, openMemoryLink)
}

// NewTCP is tcp.New.
func NewTCP(tcp.Config) (transport.Transport, error) {
	return newEndpoint("tcp", true, func(c *conn) (transport.Link, error) { return newStreamLink(c), nil })
}

// HasVerbs is nic.HasVerbs. Without it no rank would ask for that transport.
const HasVerbs = true

// NewVerbs is verbs.New.
func NewVerbs(verbs.Config) (transport.Transport, error) {
	return newEndpoint("verbs", network.Verbs, openVerbsLink)
}

func (e *endpoint) Name() string { return e.transport }

// Card has the process and its host, as text.
func (e *endpoint) Card() []byte {
	return []byte(strconv.Itoa(e.pid) + "@" + strconv.Itoa(e.owner.Host))
}

func railName(rail int) string { return "rail" + strconv.Itoa(rail) }

func (e *endpoint) Rail(c net.Conn) string { return railName(c.(*conn).path.rail) }

func (e *endpoint) Routes(card []byte, sameHost bool) (routes []transport.Route, err error) {
	first, end := 0, network.Rails
	switch {
	case e.transport == "shm" && !sameHost:
		return nil, nil
	case e.transport == "shm":
		first, end = unixRail, unixRail+1
	case sameHost:
		end = 1
	}
	pidText, hostText, _ := strings.Cut(string(card), "@")
	pid, pidErr := strconv.Atoi(pidText)
	host, hostErr := strconv.Atoi(hostText)
	if err := errors.Join(pidErr, hostErr); err != nil {
		return nil, err
	}
	for rail := first; rail < end; rail++ {
		dial := func(ctx context.Context) (net.Conn, error) {
			return e.dial(ctx, address{e.transport, pid}, network.path(e.owner.Host, host, rail))
		}
		routes = append(routes, transport.Route{Rail: railName(rail), Addresses: []func(context.Context) (net.Conn, error){dial}})
	}
	return routes, nil
}

// dial is answered by the peer's kernel, even if its process is frozen.
func (e *endpoint) dial(ctx context.Context, to address, p *path) (net.Conn, error) {
	const retransmission = time.Second
	network.Traffic.Dials++
	for pause := 2 * p.delay(); ; pause = retransmission {
		timer := sched.NewTimer(pause)
		sched.Select(false, sched.In(timer.C), sched.In(ctx.Done()))
		if timer.Stop(); ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if p.works() {
			break
		}
	}
	listener := network.listeners[to]
	if listener == nil || !listener.wide && listener.owner.Host != e.owner.Host {
		return nil, syscall.ECONNREFUSED
	}
	near, far := connect(e.owner, listener.owner, p)
	listener.owner.Go(func() {
		if accepted := (&conn{socket: far}); network.listeners[to] == nil {
			_ = accepted.Close() // cannot fail
		} else {
			listener.accept(accepted)
		}
	})
	return &conn{socket: near}, nil
}

func (e *endpoint) Listen(wide bool, accept func(net.Conn)) error {
	e.wide, e.accept, network.listeners[e.address] = wide, accept, e
	return nil
}

func (e *endpoint) Open(c net.Conn, _ bool) (transport.Link, error) {
	if err := c.(*conn).usable(); err != nil {
		return nil, err
	}
	c.(*conn).linked = true
	return e.open(c.(*conn))
}

func (e *endpoint) Close() error {
	delete(network.listeners, e.address)
	return nil
}

// exchange is how the two ends of a link with shared state learn that both have it.
func exchange(c *conn) error {
	b := make([]byte, 1)
	if _, err := c.Write(b); err != nil {
		return err
	}
	_, err := c.Read(b)
	return err
}
