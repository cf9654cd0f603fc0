package ft_test

import (
	"errors"
	"math"
	"testing"

	"github.com/muster-ft/muster/ft"
)

func TestAMisusedExactSumIsNaN(t *testing.T) {
	var none *ft.ExactSum
	var short, long, empty ft.ExactSum
	one := []float64{1}
	none.Add(1)
	none.Dot(one, one)
	none.Dot(one, nil)
	short.Dot(one, nil)
	long.Dot(nil, one)
	for i, s := range []*ft.ExactSum{none, &short, &long} {
		if bits := math.Float64bits(s.Float64()); bits != 0x7ff8<<48 {
			t.Errorf("sum %d is %#x", i, bits)
		}
	}
	for i, err := range []error{
		errorOf(none.MarshalBinary()), none.UnmarshalBinary(make([]byte, 280)),
		empty.UnmarshalBinary(make([]byte, 279)), empty.UnmarshalBinary(make([]byte, 281)),
	} {
		if !errors.Is(err, ft.ErrInvalid) {
			t.Errorf("call %d gave %v", i, err)
		}
	}
	if empty.Dot(nil, nil); empty != (ft.ExactSum{}) {
		t.Errorf("a sum of nothing is %v", empty.Float64())
	}
}

func TestAnExactSumAllocatesNothing(t *testing.T) {
	many := make([]float64, 5000)
	if n := testing.AllocsPerRun(10, func() {
		var s ft.ExactSum
		s.Add(1)
		s.Add(many...)
		s.Dot(many, many)
		many[0] = s.Float64()
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

// Checkpoints hold these bytes.
func TestAnExactSumsBytesAreFrozen(t *testing.T) {
	c := alone(t).World()
	for term, want := range map[float64][280]byte{
		0x1p-1074: {0: 1}, 1: {1074 / 8: 1 << (1074 % 8)}, math.Inf(1): {272: 1}, math.Inf(-1): {272: 2}, math.NaN(): {272: 3},
		-0x1p1022: {262: 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff},
	} {
		var s ft.ExactSum
		var sent [280]byte
		s.Add(term)
		marshalled, err := s.MarshalBinary()
		err = errors.Join(err, c.Send(t.Context(), ft.Value(&s), 0, 0), errorOf(c.Recv(t.Context(), ft.Slice(sent[:]), 0, 0)))
		if err != nil || sent != want || string(marshalled) != string(want[:]) {
			t.Errorf("%v is sent as %x and marshalled as %x: %v", term, sent, marshalled, err)
		}
		travels(t, c, struct{ Norm ft.ExactSum }{s})
		travels(t, c, map[string]*ft.ExactSum{"norm": &s})
	}
}
