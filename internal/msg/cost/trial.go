package cost

import (
	"math/bits"
	"time"
)

// Trial finds by timing whether middle sizes are better copied through a shared ring than directly. No constant
// can say: it depends on whether the program has written its data since the last time, and on whether the two
// cores share a cache, and ranks move. A Trial is ready when zero, and begins with the ring.
type Trial struct{ classes [trialClasses]trialClass }

const (
	// The classes are powers of two, up to trialLimit. Beyond it no cache holds the data, and one copy wins.
	trialLimit, trialClasses = 4 << 20, 8
	// The slower way is timed from firstTrial on, and then every trialEvery transfers. It gets trialLength in a
	// row, because the first finds the caches as the other way left them.
	firstTrial, trialEvery, trialLength = 16, 256, 3
	// A direct copy leaves the lines of a buffer in the other rank's cache, and the program pays for that when it
	// next writes or reads them. So it has to be this many times as fast as the ring.
	directHandicap = 1.5
)

type trialClass struct {
	uses         int
	ring, direct float64 // nanoseconds a byte; zero until timed
}

func (t *Trial) class(size int) *trialClass {
	return &t.classes[min(trialClasses-1, bits.Len(uint(trialLimit/size))-1)]
}

// Covers reports whether there is a choice to make for a size.
func (t *Trial) Covers(size int) bool { return size > 0 && size <= trialLimit }

// Choose returns Copy, or the direct protocol that it is given. timed says that Record will follow.
func (t *Trial) Choose(size int, direct Protocol, timed bool) Protocol {
	c, trying := t.class(size), false
	if timed {
		c.uses++
		trying = uint(c.uses%trialEvery-firstTrial) < trialLength
	}
	if directIsFaster := c.direct != 0 && c.direct*directHandicap < c.ring; directIsFaster != trying {
		return direct
	}
	return Copy
}

// Record takes the time of a transfer. A long one may have met a pause, so it counts for less than a short one.
func (t *Trial) Record(size int, by Protocol, took time.Duration) {
	const mostGrowth = 1.25
	estimate := &t.class(size).direct
	if by == Copy {
		estimate = &t.class(size).ring
	}
	sample := float64(took) / float64(size)
	if *estimate != 0 {
		sample = min(sample, *estimate*mostGrowth)
	}
	*estimate = sample
}
