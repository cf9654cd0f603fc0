package pml

import (
	"slices"
	"time"

	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/internal/msg/mesh"
	"github.com/muster-ft/muster/internal/msg/wiring"
)

type tally struct{ messages, bytes int }

func (t *tally) count(bytes int) {
	t.messages++
	t.bytes += bytes
}

// traffic is what all the links on one local rail have carried.
type traffic struct {
	transport, rail  string
	sent, received   tally
	failovers, shuns int
	// What the link that last ended a get or a put has learnt, or zero.
	latency   time.Duration
	bandwidth float64
}

func (t *traffic) countSent(bytes int)     { t.sent.count(bytes) }
func (t *traffic) countReceived(bytes int) { t.received.count(bytes) }

func (t *traffic) countDirect(protocol cost.Protocol, bytes int) {
	if protocol == cost.Get {
		t.received.bytes += bytes
	} else {
		t.sent.bytes += bytes
	}
}

type counters struct {
	sent, received [cost.Protocols]tally
	retries        [cost.Protocols]int
	fallbacks      [cost.Protocols][cost.Protocols]int
	rails          []*traffic
}

func (c *counters) trafficOf(path mesh.Path) *traffic {
	i := slices.IndexFunc(c.rails, func(t *traffic) bool { return t.transport == path.Transport && t.rail == path.Local })
	if i < 0 {
		i, c.rails = len(c.rails), append(c.rails, &traffic{transport: path.Transport, rail: path.Local})
	}
	return c.rails[i]
}

type samples []wiring.Metric

// add takes labels as pairs of name and value.
func (s *samples) add(name string, counter bool, value int, labels ...string) {
	s.addFloat(name, counter, float64(value), labels...)
}

func (s *samples) addFloat(name string, counter bool, value float64, labels ...string) {
	m := wiring.Metric{Name: "muster_" + name, Labels: map[string]string{}, Value: value, Counter: counter}
	for pair := range slices.Chunk(labels, 2) {
		m.Labels[pair[0]] = pair[1]
	}
	*s = append(*s, m)
}

// Metrics returns a snapshot.
func (e control) Metrics() []wiring.Metric {
	var s samples
	c := &e.counters
	for protocol := range cost.Protocol(cost.Protocols) {
		for i, t := range []tally{c.sent[protocol], c.received[protocol]} {
			labels := []string{"protocol", protocol.String(), "direction", directions[i]}
			s.add("messages_total", true, t.messages, labels...)
			s.add("message_bytes_total", true, t.bytes, labels...)
		}
	}
	for _, protocol := range []cost.Protocol{cost.Get, cost.Put} {
		s.add("retries_total", true, c.retries[protocol], "protocol", protocol.String())
	}
	for _, rungs := range [][2]cost.Protocol{{cost.Get, cost.Put}, {cost.Get, cost.Copy}, {cost.Put, cost.Copy}} {
		s.add("fallbacks_total", true, c.fallbacks[rungs[0]][rungs[1]], "from", rungs[0].String(), "to", rungs[1].String())
	}
	for _, t := range c.rails {
		e.addTraffic(&s, t)
	}
	s.add("link_evictions_total", true, e.evictions.done)
	e.addQueues(&s)
	return s
}

var directions = [2]string{"sent", "received"}

func (e *Engine) addTraffic(s *samples, t *traffic) {
	labels := []string{"transport", t.transport, "rail", t.rail}
	for i, way := range []tally{t.sent, t.received} {
		directed := append(slices.Clone(labels), "direction", directions[i])
		s.add("rail_frames_total", true, way.messages, directed...)
		s.add("rail_bytes_total", true, way.bytes, directed...)
	}
	s.add("rail_links", false, e.linksOn(t), labels...)
	s.add("failovers_total", true, t.failovers, labels...)
	s.add("rail_shuns_total", true, t.shuns, labels...)
	// These too are there from the start, since a collector learns the names from its first scrape.
	s.addFloat("rail_bandwidth_bytes_per_second", false, t.bandwidth, labels...)
	s.addFloat("rail_latency_seconds", false, t.latency.Seconds(), labels...)
}

func (e *Engine) linksOn(t *traffic) (links int) {
	for _, r := range slices.Concat(e.memoryRails, e.socketRails, e.known(e.cfg.Member).rails.All) {
		if r.traffic == t && !r.IsStalled() {
			links++
		}
	}
	return links
}

func (e *Engine) addQueues(s *samples) {
	var posted, unexpected, pending, unacknowledged int
	for _, c := range e.contexts {
		for space := range spaces {
			posted += c.posted[space].Len()
			unexpected += c.unexpected[space].Len()
		}
	}
	for _, p := range e.peers {
		if p != nil {
			pending += int(p.stream.Posted()-p.stream.Sent()) + len(p.unconnected)
			unacknowledged += int(p.stream.Sent() - p.stream.Acked())
		}
	}
	s.add("queue_length", false, posted, "queue", "posted")
	s.add("queue_length", false, unexpected, "queue", "unexpected")
	s.add("queue_length", false, pending, "queue", "pending")
	s.add("queue_length", false, unacknowledged, "queue", "unacknowledged")
	s.add("queue_length", false, e.transfers, "queue", "rendezvous")
	s.add("buffered_bytes", false, e.buffered)
	s.add("contexts", false, len(e.contexts))
	s.add("failed_ranks", false, e.failures())
}
