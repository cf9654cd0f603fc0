package span

import (
	"testing"

	"pgregory.net/rapid"
)

func TestAddCountsEachByteOnce(t *testing.T) {
	const size = 60
	rapid.Check(t, func(t *rapid.T) {
		var set Set
		var seen [size]bool
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				start := rapid.IntRange(0, size).Draw(t, "start")
				s, fresh := Span{start, rapid.IntRange(start, size).Draw(t, "end")}, 0
				for i := s.Start; i < s.End; i++ {
					if !seen[i] {
						seen[i] = true
						fresh++
					}
				}
				if got := set.Add(s); got != fresh {
					t.Fatalf("Add(%v) = %d, want %d", s, got, fresh)
				}
			},
			"reset": func(*rapid.T) { set.Reset(); seen = [size]bool{} },
			"": func(t *rapid.T) {
				for i := 1; i < len(set.spans); i++ {
					if set.spans[i-1].End >= set.spans[i].Start {
						t.Fatalf("spans that touch were not merged: %v", set.spans)
					}
				}
			},
		})
	})
}
