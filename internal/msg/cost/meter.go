package cost

import (
	"slices"
	"time"
)

const (
	// ProbeSize is that of a get or a put whose time, on an idle rail, is a round trip and little else.
	ProbeSize = 4 << 10
	// The first trustedTrips probes come as soon as they can, and then one in probeEvery work requests.
	trustedTrips, probeEvery = 3, 64
	// LeastSample is the bytes that a sample of bandwidth takes. It ends when the rail is idle, or after sampleTime.
	LeastSample = 32 << 10
	sampleTime  = 8 * time.Millisecond
	// What was learnt chooses protocols for this long. A rail that then gets no get is given another chance.
	trustedFor = time.Second
)

// Meter learns a rail's latency and bandwidth from the times of its gets and puts, which end in the order begun.
// The zero Meter knows nothing.
type Meter struct {
	trips          [8]time.Duration // the latest round trips
	probes         int
	sinceProbe     int
	probing        bool // the oldest in flight is a probe
	secondsPerByte float64
	learntAt       time.Duration

	inFlight, queued int // work requests, and their bytes
	// The sample under way.
	start    time.Duration
	moved    int
	fromIdle bool
}

// Begin notes a work request.
func (m *Meter) Begin(size int, now time.Duration) {
	if m.queued == 0 {
		m.start, m.moved, m.fromIdle, m.probing = now, 0, true, size <= ProbeSize
	}
	m.inFlight, m.queued, m.sinceProbe = m.inFlight+1, m.queued+size, m.sinceProbe+1
}

// End notes that the oldest work request has ended, and how much of its size it moved.
func (m *Meter) End(size, moved int, now time.Duration) {
	if m.probing && moved > 0 {
		m.trips[m.probes%len(m.trips)] = now - m.start
		m.probes, m.sinceProbe = m.probes+1, 0
	}
	m.inFlight, m.queued, m.moved, m.probing = m.inFlight-1, m.queued-size, m.moved+moved, false
}

// Sample follows all the Ends that were found at one time. Between them it would take the later ones for instant.
func (m *Meter) Sample(now time.Duration) {
	// A long time may be this rank's own pause, so one sample can add only so much.
	const weight, mostGrowth = 0.25, 4
	elapsed := now - m.start
	if m.moved < LeastSample || m.queued > 0 && elapsed < sampleTime {
		return
	}
	if m.fromIdle {
		elapsed = max(elapsed-m.RoundTrip(), elapsed/4)
	}
	sample := max(elapsed, time.Microsecond).Seconds() / float64(m.moved)
	if m.secondsPerByte == 0 {
		m.secondsPerByte = sample
	}
	// Nothing shortens a sample that began on an idle rail, so one that has recovered need not prove it many times.
	if m.fromIdle {
		m.secondsPerByte = min(m.secondsPerByte, 2*sample)
	}
	m.secondsPerByte += weight * (min(sample, mostGrowth*m.secondsPerByte) - m.secondsPerByte)
	m.start, m.moved, m.fromIdle, m.learntAt = now, 0, false, now
}

// InFlight returns how many work requests have not ended.
func (m *Meter) InFlight() int { return m.inFlight }

// Queued returns their bytes.
func (m *Meter) Queued() int { return m.queued }

// WantsProbe reports that the next work request should have ProbeSize.
func (m *Meter) WantsProbe() bool {
	return m.queued == 0 && (m.probes < trustedTrips || m.sinceProbe >= probeEvery)
}

// RoundTrip returns the least of the latest, since a late poll only ever adds to one. It is zero until measured.
func (m *Meter) RoundTrip() time.Duration {
	if m.probes == 0 {
		return 0
	}
	return slices.Min(m.trips[:min(m.probes, len(m.trips))])
}

// Bandwidth is in bytes a second, and zero until measured.
func (m *Meter) Bandwidth() float64 {
	if m.secondsPerByte == 0 {
		return 0
	}
	return 1 / m.secondsPerByte
}

// Correct returns a rail's assumed costs, changed by what has been learnt lately.
func (m *Meter) Correct(r Rail, now time.Duration) Rail {
	if m.secondsPerByte == 0 || now-m.learntAt > trustedFor || r.Direct.Bandwidth == 0 {
		return r
	}
	// All paths share the wire, so they keep their proportions. But a faster wire does not speed the processor's copy.
	scale := m.Bandwidth() / r.Direct.Bandwidth
	r.Direct.Bandwidth *= scale
	r.Mapped.Bandwidth *= scale
	r.Copy.Bandwidth *= min(scale, 1)
	if m.probes >= trustedTrips {
		// The model counts two hops for a get. Over a network it has four more, the read's and the consent's,
		// where a copy has only its FIN. The assumed overheads stand for those at the assumed latency.
		const moreHops = 3
		latency := m.RoundTrip() / 2
		more := moreHops * max(latency-r.Latency, 0)
		r.Latency, r.Direct.Overhead, r.Mapped.Overhead = latency, r.Direct.Overhead+more, r.Mapped.Overhead+more
	}
	return r
}
