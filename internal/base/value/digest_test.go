package value

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestDigestsDifferOnlyWhereValuesDo(t *testing.T) {
	type state struct {
		Counts map[string][]float64
		Next   *state
		On     bool
		hidden int
	}
	build := func(hidden int) *state {
		s := &state{Counts: map[string][]float64{}, Next: &state{}, hidden: hidden}
		for _, key := range []string{"a", "b", "c", "d", "e", "f", "g", "h", "i"} {
			s.Counts[key] = []float64{float64(key[0]), 2}
		}
		return s
	}
	want := Digest(build(0))
	if got := Digest(build(1)); got != want {
		t.Errorf("equal values give %x and %x", got, want)
	}
	for name, change := range map[string]func(*state){
		"a number": func(s *state) { s.Counts["a"][1]++ },
		"a length": func(s *state) { s.Counts["a"] = s.Counts["a"][:1] },
		"a swap":   func(s *state) { s.Counts["a"], s.Counts["b"] = s.Counts["b"], s.Counts["a"] },
		"a flag":   func(s *state) { s.Next.On = true },
		"a nil":    func(s *state) { s.Next = nil },
	} {
		s := build(0)
		if change(s); Digest(s) == want {
			t.Errorf("%s makes no difference", name)
		}
	}
}

// cached encodes only a part of itself.
type cached struct{ kept, lookups byte }

func (c cached) GobEncode() ([]byte, error) { return []byte{c.kept, c.lookups}, nil }

func (c *cached) GobDecode(b []byte) error {
	c.kept = b[0]
	return nil
}

func TestDigestsSeeIntoSimpleTypesThatEncodeThemselves(t *testing.T) {
	type state struct {
		Source *rand.PCG
		Caches map[int]cached
		Began  time.Time
	}
	of := func(seed uint64, c cached, began int64) uint64 {
		return Digest(&state{rand.NewPCG(seed, 0), map[int]cached{0: c}, time.Unix(began, 0)})
	}
	want := of(1, cached{1, 1}, 1)
	if of(1, cached{1, 2}, 2) != want {
		t.Error("a time, or a field that is not decoded, makes a difference")
	}
	if of(2, cached{1, 1}, 1) == want || of(1, cached{2, 1}, 1) == want {
		t.Error("a field that is decoded makes no difference")
	}
}
