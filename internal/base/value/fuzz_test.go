package value

import (
	"context"
	"reflect"
	"runtime/metrics"
	"testing"
)

// record has each kind of thing that the splitter takes apart. It has no floats, since a NaN equals nothing.
type record struct {
	Inner
	Bytes []byte
	Rows  [][]int16
	Table map[string][]string
	Array [3]uint16
	Next  *record
	Box   any
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func FuzzDecode(f *testing.F) {
	inner := Inner{Text: "a text of more than one piece", Words: []int32{1, -2, 3, 4, 5, 6, 7}}
	for _, example := range []*record{
		nil,
		{Inner: inner, Array: [3]uint16{1, 2, 3}},
		{Bytes: make([]byte, 30), Rows: [][]int16{{1}, make([]int16, 20)}},
		{Table: map[string][]string{"a": {"b", inner.Text}}, Next: &record{Box: &inner}},
	} {
		for _, piece := range []int{20, 100, pieceBytes} {
			encoded, err := encode(context.Background(), &example, piece)
			if err != nil {
				f.Fatal(err)
			}
			f.Add(encoded)
		}
	}
	f.Fuzz(func(t *testing.T, encoded []byte) {
		// gob believes a length up to 10 MiB, once for each map or list that is open.
		const allowance, perByte = 128 << 20, 4 << 10
		var got *record
		before := allocated()
		err := Decode(encoded, &got)
		if spent := allocated() - before; spent > uint64(allowance+perByte*len(encoded)) {
			t.Fatalf("%d bytes took %d MiB to decode", len(encoded), spent>>20)
		}
		if err != nil || got == nil {
			return
		}
		// gob turns what is empty into nil, so the comparison begins after one trip.
		for r := got; r != nil; r = r.Next {
			r.Box = nil // it may hold a NaN
		}
		whole, err := through[*record](got, pieceBytes)
		if err != nil {
			t.Fatalf("%+v cannot be sent on: %v", got, err)
		}
		if split, err := through[*record](whole, 20); err != nil || !reflect.DeepEqual(split, whole) {
			t.Fatalf("%+v came back in pieces as %+v, %v", whole, split, err)
		}
	})
}
