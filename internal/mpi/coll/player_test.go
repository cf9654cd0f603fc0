package coll

import (
	"slices"
	"testing"

	"github.com/muster-ft/muster/internal/base/datatype"
)

// player runs one rank's schedule with no buffering at all: a message moves only when both ends wait
// for it. That shows a schedule which depends on eager sends, or touches memory that is in flight.
type player struct {
	run
	sends, receives map[int][]message // by peer
	// informed are the ranks that it has heard from, at any remove.
	informed uint64
}

type message struct {
	buffer   datatype.Buffer
	round    *round
	informed uint64
}

func (p *player) inFlight(at place, queues ...map[int][]message) bool {
	buffer := p.buffer(at)
	for _, byPeer := range queues {
		for _, queue := range byPeer {
			if slices.ContainsFunc(queue, func(m message) bool { return datatype.Intersect(m.buffer, buffer) }) {
				return true
			}
		}
	}
	return false
}

func (p *player) advance(t *testing.T) {
	for ; p.position < len(p.steps); p.position++ {
		s := &p.steps[p.position]
		if s.action == wait && p.rounds[s.round].left > 0 {
			return
		}
		if s.action == allocate {
			p.keep(s.at.area, make([]byte, s.at.size()))
		}
		writes := s.action != send && p.inFlight(s.at, p.sends)
		if writes || p.inFlight(s.at, p.receives) || p.inFlight(s.low, p.receives) || p.inFlight(s.high, p.receives) {
			t.Fatalf("rank %d: step %d, %+v, uses memory that is in flight", p.rank, p.position, *s)
		}
		switch s.action {
		case send, receive:
			queues := map[action]map[int][]message{send: p.sends, receive: p.receives}[s.action]
			queues[s.peer] = append(queues[s.peer], message{p.buffer(s.at), &p.rounds[s.round], p.informed})
			p.rounds[s.round].left++
		case wait, allocate:
		default:
			p.computeWhole(t, s)
		}
	}
}

func (p *player) computeWhole(t *testing.T, s *step) {
	if s.action == combine && p.custom != nil {
		e := offload{run: &p.run, out: p.bytes(s.at), low: p.bytes(s.low), high: p.bytes(s.high)}
		if e.apply(p.custom, false); e.err != nil {
			t.Fatal(e.err)
		}
		return
	}
	for done := 0; done < s.at.size(); {
		n, _ := p.piece(s, done)
		done += n
	}
}

// play runs a collective among ranks on the given hosts.
func play(t *testing.T, site Site, callOf func(rank int) Call) []*player {
	t.Helper()
	hosts := site.Hosts
	site.Hosts = make([]int, len(hosts))
	for rank, host := range hosts {
		site.Hosts[rank] = slices.Index(hosts, host)
	}
	players, group := make([]*player, len(hosts)), &Group{pool: &Pool{}}
	for rank := range players {
		p := &player{sends: map[int][]message{}, receives: map[int][]message{}, informed: 1 << rank}
		p.rank, p.ranks, p.group = rank, len(hosts), group
		call := callOf(rank)
		if err := p.check(&call); err != nil {
			t.Fatal(err)
		}
		p.prepare(p.write(view{rank: rank, ranks: p.ranks}, site.SeenBy(rank)))
		players[rank] = p
	}
	for moved := true; moved; {
		moved = false
		for _, p := range players {
			p.advance(t)
		}
		for _, from := range players {
			for _, to := range players {
				moved = deliver(t, from, to) || moved
			}
		}
	}
	for _, p := range players {
		if p.position < len(p.steps) || slices.ContainsFunc(p.rounds, func(r round) bool { return r.left > 0 }) {
			t.Fatalf("rank %d is stuck at step %d of %+v", p.rank, p.position, p.steps)
		}
	}
	return players
}

func deliver(t *testing.T, from, to *player) bool {
	if len(from.sends[to.rank]) == 0 || len(to.receives[from.rank]) == 0 {
		return false
	}
	sent, space := from.sends[to.rank][0], to.receives[from.rank][0]
	data, room := make([]byte, sent.buffer.Size()), space.buffer.Size()
	if len(data) > room || len(data) < room && !to.elastic || from.meta != to.meta {
		t.Fatalf("rank %d sends %d bytes with signature %x where rank %d expects %d with %x", from.rank, len(data), from.meta, to.rank, room, to.meta)
	}
	sent.buffer.Pack(data, 0)
	space.buffer.Unpack(data, 0)
	if to.kind == Bcast && to.elastic {
		to.shorten(len(data))
	}
	from.sends[to.rank], to.receives[from.rank] = from.sends[to.rank][1:], to.receives[from.rank][1:]
	sent.round.left--
	space.round.left--
	to.informed |= sent.informed
	return true
}
