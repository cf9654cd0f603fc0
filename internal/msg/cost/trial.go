package cost

import (
	"math/bits"
	"time"
)

// Trial finds by timing whether middle sizes are better copied through a shared ring than directly. No constant
// can say: the ring is much faster between cores that share a cache than between those that do not, and
// ranks move. A Trial is ready when zero.
type Trial struct{ classes [trialClasses]trialClass }

const (
	// The classes are powers of two, up to trialLimit. Beyond it both ends copying at once always wins.
	trialLimit, trialClasses = 512 << 10, 6
	// The slower way is timed at firstTrial, and then every trialEvery transfers.
	firstTrial, trialEvery = 16, 128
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

// Choose returns Copy, or the direct protocol that it is given.
func (t *Trial) Choose(size int, direct Protocol) Protocol {
	c := t.class(size)
	c.uses++
	if ringIsFaster := c.ring != 0 && c.ring < c.direct; ringIsFaster != (c.uses%trialEvery == firstTrial) {
		return Copy
	}
	return direct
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
