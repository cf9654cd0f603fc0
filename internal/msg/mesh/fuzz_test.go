package mesh

import (
	"encoding/json"
	"testing"
)

func FuzzPlace(f *testing.F) {
	f.Add([]byte(`{"host":"boot net:[1]","domain":"rack","pool":7,"cores":2}`), []byte(`{"host":"boot net:[2]"}`))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		a, okA := PlaceOf(first)
		b, okB := PlaceOf(second)
		if !okA && a != (Place{}) || okA && !json.Valid(first) {
			t.Fatalf("%q gave %+v, %v", first, a, okA)
		}
		if okA && okB && a.Host == b.Host && a.Machine != b.Machine {
			t.Fatalf("%q and %q are one host on two machines", first, second)
		}
	})
}
