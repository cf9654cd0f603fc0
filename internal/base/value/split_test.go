package value

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"math/big"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

type Inner struct {
	Text  string
	Words []int32
}

type sample struct {
	Inner
	Bytes   []byte
	Grid    [][]float64
	Table   map[string][]string
	Array   [20]uint16
	Records []struct{ A, B int }
	Next    *Inner
}

// wrapped has what rapid cannot make.
type wrapped struct {
	Sample  sample
	Boxes   []any
	When    time.Time
	Ignored func()
	hidden  int
}

func init() {
	gob.Register(&Inner{})
	gob.Register(sample{})
}

// through sends v in pieces of a given size, and receives a U.
func through[U, T any](v T, piece int) (got U, err error) {
	encoded, err := encode(context.Background(), &v, piece)
	if err == nil {
		err = Decode(encoded, &got)
	}
	return got, err
}

func sameAsGob[U, T any](t *rapid.T, v T, piece int) {
	want, wantErr := through[U](v, 1<<30)
	got, err := through[U](v, piece)
	if (err == nil) != (wantErr == nil) || err == nil && !reflect.DeepEqual(got, want) {
		t.Fatalf("in pieces: %#v, %v\nwhole: %#v, %v", got, err, want, wantErr)
	}
}

func TestPiecesGiveWhatGobGives(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, piece := rapid.Make[sample]().Draw(t, "sample"), rapid.IntRange(64, 600).Draw(t, "piece")
		v := wrapped{Sample: s, Boxes: []any{s.Text, &s.Inner, s, 7}, When: time.Unix(5, 0).UTC(), Ignored: func() {}, hidden: 1}
		sameAsGob[wrapped](t, v, piece)
		sameAsGob[*struct{ When time.Time }](t, v, piece)
		sameAsGob[any, any](t, s, piece)
		sameAsGob[struct {
			Inner struct{ Words []int64 }
			Array [20]uint
		}](t, &s, piece)
		sameAsGob[string](t, s.Text, piece)
		sameAsGob[struct{ Other int }](t, s, piece)
		sameAsGob[[]string](t, s.Words, piece)
		sameAsGob[[19]uint16](t, s.Array, piece)
		sameAsGob[int](t, s.Table, piece)
	})
}

// longestMessage is the most that gob has had to copy at once.
func longestMessage(stream []byte) (longest int) {
	for len(stream) > 0 {
		n, width := int(stream[0]), 1
		if n >= 0x80 {
			width, n = 1+256-n, 0
			for _, b := range stream[1:width] {
				n = n<<8 | int(b)
			}
		}
		longest, stream = max(longest, n), stream[width+n:]
	}
	return longest
}

func TestNoPieceOfAHeavyValueIsLong(t *testing.T) {
	const size = pieceBytes + 1000
	text := strings.Repeat("x", size)
	v := wrapped{
		Sample: sample{Bytes: []byte(text), Table: map[string][]string{"a": {"b", text}}, Grid: [][]float64{make([]float64, size)}},
		Boxes:  []any{&Inner{Text: text}},
	}
	encoded, err := Encode(&v)
	if err != nil {
		t.Fatal(err)
	}
	if n := longestMessage(encoded[len(gobValue):]); n > pieceBytes+100 {
		t.Errorf("gob was given %d bytes at once", n)
	}
	var got wrapped
	if err := Decode(encoded, &got); err != nil || !bytes.Equal(got.Sample.Bytes, v.Sample.Bytes) || len(got.Sample.Grid[0]) != size ||
		!reflect.DeepEqual(got.Boxes, v.Boxes) || !reflect.DeepEqual(got.Sample.Table, v.Sample.Table) {
		t.Errorf("another value came back, with the error %v", err)
	}
}

func TestALongListTravels(t *testing.T) {
	type link struct {
		N    int
		Next *link
	}
	var list *link
	for n := range 3 * maxDepth {
		list = &link{n, list}
	}
	if got, err := through[*link](list, 64); err != nil || !reflect.DeepEqual(got, list) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestEncodingAHeavyValueEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	v := make([]byte, 2*pieceBytes)
	if _, err := EncodeContext(ctx, &v); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestACutStreamIsAnError(t *testing.T) {
	v := sample{Bytes: make([]byte, 100), Table: map[string][]string{"a": {strings.Repeat("x", 100)}}}
	encoded, err := encode(t.Context(), &v, 40)
	if err != nil {
		t.Fatal(err)
	}
	for n := range encoded {
		if Decode(encoded[:n], new(sample)) == nil {
			t.Errorf("%d of %d bytes were taken for a value", n, len(encoded))
		}
	}
}

func TestAHeavyStructFitsATypeThatHasOnlyItsEmptyFields(t *testing.T) {
	if _, err := through[struct{ Text string }](Inner{Words: make([]int32, 100)}, 64); err != nil {
		t.Error(err)
	}
}

func TestAHeavyArrayOfPointersTravelsInAnInterface(t *testing.T) {
	type node struct{ Children [2]*Inner }
	gob.Register(node{})
	child := &Inner{Text: strings.Repeat("x", 100)}
	want := node{[2]*Inner{child, child}}
	if got, err := through[any, any](want, 64); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestPointersToTypesThatEncodeThemselves(t *testing.T) {
	type record struct {
		Text  string
		Count *big.Int
	}
	n := big.NewInt(7)
	if got, err := through[*big.Int](n, pieceBytes); err != nil || got.Cmp(n) != 0 {
		t.Errorf("a pointer came back as %v, %v", got, err)
	}
	if got, err := through[**big.Int](&n, pieceBytes); err != nil || (*got).Cmp(n) != 0 {
		t.Errorf("a pointer to one came back as %v, %v", got, err)
	}
	if got, err := through[record](record{"a text of more than one piece", n}, 20); err != nil || got.Count.Cmp(n) != 0 {
		t.Errorf("a field of a heavy value came back as %v, %v", got, err)
	}
}
