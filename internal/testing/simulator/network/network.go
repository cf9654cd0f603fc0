// Package network is the simulator's kernels and wires: sockets, the poller, and links that behave as those of
// shared memory, TCP and verbs do.
package network

import (
	"slices"
	"time"

	"github.com/muster-ft/muster/internal/testing/simulator/sched"
)

// Config describes the hardware.
type Config struct {
	// Rails join every two hosts.
	Rails               int
	SharedMemory, Verbs bool
	// Mapped makes all memory like that of ft.Alloc.
	Mapped bool
	// Slowest is the latency of the slowest path.
	Slowest time.Duration
	// Window is how many bytes a link holds, and Chunk how many it takes at once.
	Window, Chunk int
	// Depth is how many gets and puts a verbs link has in flight, and Piece its least size for one. With no Depth it
	// is a plain transport.Lender.
	Depth, Piece int
	// Flakiness is the chance that a get or a put fails or stops short. Registrations fail with it too.
	Flakiness float64
	// Stumbles is the chance that a process or a device is held up in the middle of one.
	Stumbles float64
}

// Network joins the hosts of one run.
type Network struct {
	Config
	// Sending is called before a process sends anything on a link, and in the middle of its gets and puts.
	Sending func(p *sched.Process, copying bool)
	Traffic Traffic

	paths     map[pathName]*path
	listeners map[address]*endpoint
	sockets   []*socket
	tidied    int          // how many sockets forgetClosed last left
	lost      map[int]bool // hosts
	clogs     map[*sched.Process]int
	ends      []*memoryEnd
	exposed   [][]byte
	// Until shortUntil no device registers memory.
	shortUntil time.Duration
	stumbled   time.Duration // by all processes together
}

var network *Network

// Start makes the network that the transports use.
func Start(cfg Config) *Network {
	network = &Network{
		Config: cfg, paths: map[pathName]*path{}, listeners: map[address]*endpoint{}, lost: map[int]bool{}, clogs: map[*sched.Process]int{},
	}
	return network
}

type pathName struct{ lower, higher, rail int }

// path is one rail between two hosts.
type path struct {
	pathName
	latency time.Duration
	perKiB  time.Duration
	cuts    int
}

func (n *Network) path(a, b, rail int) *path {
	name := pathName{min(a, b), max(a, b), rail}
	if n.paths[name] == nil {
		p := &path{pathName: name, latency: 5 * time.Microsecond}
		if a != b {
			p.latency, p.perKiB = sched.Between(p.latency, n.Slowest), sched.Between(100*time.Nanosecond, 10*time.Microsecond)
		}
		n.paths[name] = p
	}
	return n.paths[name]
}

func (p *path) works() bool {
	return p.cuts == 0 && !network.lost[p.lower] && !network.lost[p.higher]
}

// delay has a long tail, because the rare races are between one late message and many prompt ones.
func (p *path) delay() time.Duration {
	const lateOneIn, latest = 64, 20 * time.Millisecond
	if p.lower != p.higher && sched.OneIn(lateOneIn) {
		return p.latency + sched.Between(time.Microsecond, latest)
	}
	return p.latency + sched.N(p.latency)
}

// Cut makes one rail between two hosts swallow everything. Connections survive, and send it again after heal.
func (n *Network) Cut(a, b, rail int) (heal func()) {
	const longestRetransmission = 200 * time.Millisecond
	p := n.path(a, b, rail)
	p.cuts++
	return func() {
		p.cuts--
		for _, s := range n.sockets {
			if s.path == p {
				s.transmitIn(sched.Between(time.Millisecond, longestRetransmission))
			}
		}
	}
}

// Reset breaks the connections over one rail between two hosts, and loses what they carried.
func (n *Network) Reset(a, b, rail int) {
	p := n.path(a, b, rail)
	for _, s := range n.sockets {
		if s.path == p {
			s.reset()
		}
	}
}

// Clog makes all of a process's links full, as a large message ahead does. What it sends stays in the process.
func (n *Network) Clog(p *sched.Process) (clear func()) {
	n.clogs[p]++
	return func() {
		n.clogs[p]--
		p.Stir()
		for _, end := range n.ends {
			if end.process == p && end.starved {
				end.ring()
			}
		}
	}
}

// Lose takes a host off the network for good, so that nobody hears from its kernel.
func (n *Network) Lose(host int) { n.lost[host] = true }

// Open counts a process's open sockets and listeners.
func (n *Network) Open(p *sched.Process) (count int) {
	for _, s := range n.sockets {
		if s.owner == p && s.handles > 0 {
			count++
		}
	}
	for _, e := range n.listeners {
		if e.owner == p {
			count++
		}
	}
	return count
}

// forgetClosed keeps the list of sockets short. It waits for that to double, so that it costs each socket a constant.
func (n *Network) forgetClosed() {
	if len(n.sockets) < 2*n.tidied {
		return
	}
	n.sockets = slices.DeleteFunc(n.sockets, func(s *socket) bool { return s.handles == 0 && s.flying.Len() == 0 })
	n.tidied = len(n.sockets)
}

// sending is a point at which a fault can strike.
func sending(copying bool) {
	network.Sending(sched.Self(), copying)
	sched.Preempt()
}
