package value

import "testing"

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
