//go:build verbs

package verbs

import (
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/muster-ft/muster/transport/verbs/internal/ibv"
)

const (
	// seatSize is the room that a link needs in a completion queue, so that it can never overrun.
	seatSize = ibv.SendDepth + ibv.ReceiveDepth
	// A port's first completion queue has firstSeats, and each further one four times as many as the last.
	// Not every device can resize one.
	firstSeats = 64
	// The low kindBits of a request's id say what it is, and the rest is the number of its seat.
	kindBits = 8
)

// hub is what the links of a port share. Links are set up, used and closed by different goroutines, so whichever
// polls the completion queue sorts what it finds into their seats.
type hub struct {
	channel   *ibv.Channel
	pool      pool
	listening sync.WaitGroup

	mu        sync.Mutex
	queues    []*completions
	seats     map[uint64]*seat
	numbered  uint64
	sets      map[*pollSet]struct{}
	notices   *os.File // the channel, once a goroutine listens to it
	notifying bool     // every queue has been asked to, since the last notification was taken
}

// completions is a completion queue, and how much of it is spoken for.
type completions struct {
	*ibv.CompletionQueue
	seats, taken int
	ruined       bool
}

// seat is a link's place in the hub.
type seat struct {
	hub         *hub
	completions *completions
	// number is never used again, as a queue pair's is, so a completion that outlives its link reaches no other.
	number uint64
	// recalled is set while the pool wants the link's large buffers back.
	recalled atomic.Bool

	// The hub's lock guards these.
	inbox []ibv.Completion
	set   *pollSet
	poll  func() bool
	due   bool // it is in the set's list
}

// admit gives a new link its seat.
func (p *port) admit() (*seat, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.hub == nil {
		channel, err := p.NewChannel()
		if err != nil {
			return nil, err
		}
		p.hub = &hub{channel: channel, seats: map[uint64]*seat{}, sets: map[*pollSet]struct{}{}}
	}
	s, err := p.hub.newSeat(p.device)
	if err != nil {
		p.closeUnusedHub()
		return nil, err
	}
	p.hub.pool.grow(p.device, len(p.hub.seats))
	return s, nil
}

// vacate follows the end of a link's queue pair.
func (p *port) vacate(s *seat) {
	p.mu.Lock()
	defer p.mu.Unlock()
	h := p.hub
	h.mu.Lock()
	// Its last completions must be out of the queue before another link counts on their room.
	h.drain()
	delete(h.seats, s.number)
	s.completions.taken--
	h.mu.Unlock()
	p.closeUnusedHub()
}

func (p *port) closeUnusedHub() {
	h := p.hub
	if len(h.seats) > 0 {
		return
	}
	if h.notices != nil {
		p.check(h.notices.Close())
		h.listening.Wait()
	}
	for _, q := range h.queues {
		p.check(q.Close())
	}
	p.check(h.channel.Close())
	h.pool.close(p.device)
	p.hub = nil
}

func (h *hub) newSeat(d *device) (*seat, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	i := slices.IndexFunc(h.queues, func(q *completions) bool { return q.taken < q.seats && !q.ruined })
	if i < 0 {
		i = len(h.queues)
		seats := firstSeats
		if i > 0 {
			seats = 4 * h.queues[i-1].seats
		}
		seats = min(seats, d.MaxCompletions/seatSize)
		queue, err := d.NewCompletionQueue(seats*seatSize, h.channel)
		if err != nil {
			return nil, err
		}
		h.queues = append(h.queues, &completions{CompletionQueue: queue, seats: seats})
		// A set may be parked already.
		h.notify(h.queues[i])
	}
	h.numbered++
	s := &seat{hub: h, completions: h.queues[i], number: h.numbered}
	h.seats[s.number] = s
	s.completions.taken++
	return s, nil
}

// drain empties the completion queues into the seats. The caller holds the lock.
func (h *hub) drain() {
	for _, q := range h.queues {
		for more := !q.ruined; more; {
			batch, err := q.Poll()
			if err != nil {
				h.ruin(q, err)
			}
			for _, c := range batch {
				if s := h.seats[c.ID>>kindBits]; s != nil {
					c.ID &= 1<<kindBits - 1
					s.put(c)
				}
			}
			more = len(batch) == ibv.Batch
		}
	}
}

// arm has the next completion notify the channel. The caller holds the lock.
func (h *hub) arm() {
	if !h.notifying {
		h.notifying = true
		for _, q := range h.queues {
			h.notify(q)
		}
	}
}

func (h *hub) notify(q *completions) {
	if !q.ruined {
		if err := q.Notify(); err != nil {
			h.ruin(q, err)
		}
	}
}

// ruin fails the links of a completion queue that no longer works.
func (h *hub) ruin(q *completions, err error) {
	q.ruined = true
	for _, s := range h.seats {
		if s.completions == q {
			s.put(ibv.Completion{Err: err})
		}
	}
}

func (s *seat) requestID(kind int) uint64 { return s.number<<kindBits | uint64(kind) }

func (s *seat) put(c ibv.Completion) {
	s.inbox = append(s.inbox, c)
	s.enlist()
}

// collect returns the link's completions, and keeps an empty slice for the next ones.
func (s *seat) collect(spare []ibv.Completion) []ibv.Completion {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	s.hub.drain()
	taken := s.inbox
	s.inbox = spare[:0]
	return taken
}
