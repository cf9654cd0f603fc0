package resilient

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/checkpoint/layout"
)

// FuzzNotes reads the same bytes as each of the small things that ranks tell each other in Run and Map.
func FuzzNotes(f *testing.F) {
	const tasks = 4
	f.Add([]byte(noteOf(3, ErrDataLost)))
	f.Add([]byte(noteOf(0, ft.ErrRevoked)))
	f.Add([]byte(noteOfLosses([]int{2, 300})))
	f.Add(attempt{task: 3, deaths: 2}.header())
	f.Add(attempt{task: -2}.header())
	f.Add(append(wire.AppendNumbers(append(wire.AppendNumbers(nil, 1, 2), "ab"...), 3, 5), "three"...))
	f.Fuzz(func(t *testing.T, b []byte) {
		if remote, ok := errors.AsType[*remoteError](errorOf(string(b))); ok && !bytes.HasSuffix(b, []byte(remote.text)) {
			t.Fatalf("%q gave %v", b, remote)
		}
		if lost := lossesOf(string(b)); len(lost) > len(b) || !slices.Equal(lossesOf(noteOfLosses(lost)), lost) {
			t.Fatalf("%q gave the losses %v", b, lost)
		}
		if a := attemptOf(b); a.task != noTask && (a.task < 0 || !bytes.Equal(a.header(), b)) {
			t.Fatalf("%q gave %+v", b, a)
		}
		m := mapping{results: make([][]byte, tasks)}
		if m.recordAll(b) != nil {
			return
		}
		var encoded []byte
		for task, result := range m.results {
			if result != nil {
				encoded = append(wire.AppendNumbers(encoded, task, len(result)), result...)
			}
		}
		again := mapping{results: make([][]byte, tasks)}
		if err := again.recordAll(encoded); err != nil || len(encoded) > len(b) || !slices.EqualFunc(again.results, m.results, bytes.Equal) {
			t.Fatalf("the results %q came back as %q, %v", m.results, again.results, err)
		}
	})
}

var someChunks = []layout.Chunk{{Name: "a", Type: "i64", Element: 8, Box: layout.Box{Start: []int{1}, Size: []int{2}}}}

func FuzzReport(f *testing.F) {
	f.Add((&report{step: -1, request: request{someChunks, []bool{true}}, standing: standing{holdings: []holding{{segments: [2][]int{{1}}}}}}).encode())
	f.Fuzz(func(t *testing.T, encoded []byte) {
		if r, err := decodeReport(encoded); err == nil {
			if again, err := decodeReport(r.encode()); err != nil || !reflect.DeepEqual(again, r) {
				t.Fatalf("%+v came back as %+v, %v", r, again, err)
			}
		}
	})
}

func FuzzDescription(f *testing.F) {
	p := newPlacement([][]int{{0, 1, 2}}, 2, 1)
	p.startedAs = []int{0, 1, 5}
	l := &layer{scheme: &scheme{parts: [][]layout.Chunk{someChunks, nil, nil}, placement: p}}
	f.Add((&version{step: -1, layers: [2]*layer{l, l}}).describe())
	f.Fuzz(func(t *testing.T, description []byte) {
		var v, again version
		if v.learn(description) != nil {
			return
		}
		if err := again.learn(v.describe()); err != nil || !bytes.Equal(again.describe(), v.describe()) {
			t.Fatalf("%x came back as %x, %v", v.describe(), again.describe(), err)
		}
	})
}
