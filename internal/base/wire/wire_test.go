package wire

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"testing"
)

// codec is a type with its decoder and encoder.
type codec[T comparable] struct {
	decode func(*T, []byte) error
	encode func(*T) []byte
	// valid is what every decoded value must satisfy.
	valid func(*T) bool
}

// fuzz checks that the examples survive the wire, and that so does whatever the decoder accepts.
func (c codec[T]) fuzz(f *testing.F, examples ...T) {
	survives := func(t testing.TB, value T) {
		var again T
		if err := c.decode(&again, c.encode(&value)); err != nil || again != value || c.valid != nil && !c.valid(&value) {
			t.Fatalf("%+v came back as %+v, %v, or is not valid", value, again, err)
		}
	}
	for _, example := range examples {
		survives(f, example)
		b := c.encode(&example)
		if c.decode(new(T), b[:len(b)-1]) == nil || c.decode(new(T), append(slices.Clone(b), 0)) == nil {
			f.Fatalf("%+v was accepted at a wrong length", example)
		}
		f.Add(b)
		for i := range b {
			f.Add(slices.Concat(b[:i], []byte{0xff}, b[i+1:]))
		}
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		var value T
		if c.decode(&value, b) == nil {
			survives(t, value)
		}
	})
}

var envelope = Envelope{Context: math.MaxUint64, Source: 7, Tag: math.MaxInt32, Meta: math.MaxUint32, Space: 2}

func FuzzEnvelope(f *testing.F) {
	codec[Envelope]{
		decode: (*Envelope).Decode,
		encode: func(e *Envelope) []byte { var b [EnvelopeSize]byte; e.Encode(&b, KindEager); return b[:] },
		valid:  func(e *Envelope) bool { return int32(e.Source) >= 0 && int32(e.Tag) >= 0 },
	}.fuzz(f, envelope)
}

func FuzzOffer(f *testing.F) {
	codec[Offer]{
		decode: func(o *Offer, b []byte) error { return o.Decode(b, RegionSize) },
		encode: func(o *Offer) []byte { var b [OfferSize]byte; o.Encode(&b); return b[:] },
		valid: func(o *Offer) bool {
			return o.Carries == CarriesRegion && o.Size >= 0 || o.Carries == CarriesData && o.Size == RegionSize
		},
	}.fuzz(f,
		Offer{Envelope: envelope, ID: 1 << 40, Size: 3 << 30, Carries: CarriesRegion, Attended: true},
		Offer{Size: RegionSize, Carries: CarriesData})
}

func FuzzControl(f *testing.F) {
	codec[Control]{
		decode: (*Control).Decode,
		encode: func(c *Control) []byte { var b [ControlSize]byte; c.Encode(&b); return b[:] },
		valid: func(c *Control) bool {
			return c.Kind > KindRTS && c.Kind <= KindEvict && c.Offset >= 0 && c.Length >= 0 && c.Length <= math.MaxInt-c.Offset
		},
	}.fuzz(f, Control{Kind: KindCTS, Code: 3, ID: 1 << 40, Offset: 3 << 30, Length: math.MaxInt - 3<<30})
}

func FuzzHello(f *testing.F) {
	codec[Hello]{
		decode: (*Hello).Decode, encode: (*Hello).Encode,
		valid: func(h *Hello) bool { return len(h.Rail) <= MaxRailName },
	}.fuzz(f, Hello{Probe: true, Run: [16]byte{1, 15: 2}, From: 3, To: 4, Nonce: [16]byte{5, 15: 6}, Rail: "eth0"})
}

func FuzzReply(f *testing.F) {
	codec[Reply]{decode: (*Reply).Decode, encode: (*Reply).Encode}.fuzz(f, Reply{Verdict: 2, Nonce: [16]byte{5, 15: 6}})
}

func FuzzReader(f *testing.F) {
	f.Add(append(AppendInts(AppendUint(AppendUint(nil, math.MaxUint64), 9), []int{0, 300}), "rest"...))
	f.Add(AppendUint([]byte{0, 0}, 1<<40))
	f.Add([]byte{0, 10, 0})
	f.Fuzz(func(t *testing.T, b []byte) {
		r := NewReader(b)
		number, digit, list, rest := r.Uint(), r.Below(10), r.Ints(), r.Rest()
		if digit > 9 || cap(list) > len(b) || slices.ContainsFunc(list, func(v int) bool { return v < 0 }) {
			t.Fatalf("%d bytes gave %d and %v", len(b), digit, list)
		}
		if r.Err() != nil {
			return
		}
		r = NewReader(append(AppendInts(AppendUint(nil, number), list), rest...))
		if r.Uint() != number || !slices.Equal(r.Ints(), list) || r.More() != (r.Err() != nil) || !bytes.Equal(r.Rest(), rest) {
			t.Fatalf("%d, %v and %q did not survive", number, list, rest)
		}
	})
}

func TestAForeignPreambleIsNamed(t *testing.T) {
	for want, at := range map[string]int{"does not speak": 0, "wire version": 4, "byte order": 6} {
		preamble := Preamble()
		preamble[at]++
		if err := CheckPreamble(preamble); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
