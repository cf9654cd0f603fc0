package datatype

import (
	"bytes"
	"math"
	"math/rand/v2"
	"testing"
)

func TestUpdateGivesTheBitsOfTheKernel(t *testing.T) {
	special := []uint64{0, 1, math.MaxUint32, math.MaxUint64, 1 << 31, 1 << 63, math.Float64bits(math.NaN()), math.Float64bits(math.Inf(1))}
	random := rand.New(rand.NewPCG(1, 2))
	draw := func() uint64 {
		if random.IntN(2) == 0 {
			return random.Uint64()
		}
		return special[random.IntN(len(special))]
	}
	for _, typ := range []*Type{
		typeOf[int8](), typeOf[uint16](), typeOf[int32](), typeOf[uint32](), typeOf[int](), typeOf[int64](), typeOf[uint64](), typeOf[uintptr](),
		typeOf[float16](), typeOf[[2]bfloat16](), typeOf[[4]float16](),
		typeOf[float32](), typeOf[float64](), typeOf[complex64](), typeOf[[2]int32](), typeOf[bool](), typeOf[struct{ a, b int16 }](),
	} {
		var u Update
		u.SetType(typ)
		for u.Op = range Overwrite + 1 {
			kernel, err := u.Op.Kernel(typ)
			if u.Takes(u.Op) != (err == nil) {
				t.Fatalf("%v on %v: Takes disagrees with the error %v", u.Op, typ, err)
			}
			for i := 0; i < 400 && err == nil; i++ {
				size := max(typ.size, 4<<(i%2))
				memory := Slice([]uint64{draw(), draw()}).Extent()
				want, operand, old := bytes.Clone(memory), make([]byte, size), LoadWord(memory[:size])
				StoreWord(operand, draw())
				kernel(want[:size], want[:size], operand)
				u.Operand = LoadWord(operand)
				if u.Apply(memory[:size]); u.Old != old || !bytes.Equal(memory, want) {
					t.Fatalf("%v on %v: %#x with %x gave %x and found %#x; want %x", u.Op, typ, old, operand, memory, u.Old, want)
				}
			}
		}
	}
}

func TestOnlyAlignedWordsAreWords(t *testing.T) {
	memory := Slice(make([]uint64, 4)).Extent()
	for offset := range 16 {
		for size := range 17 {
			if got := IsWord(memory[offset:][:size]); got != ((size == 4 || size == 8) && offset%size == 0) {
				t.Errorf("%d bytes at %d: %v", size, offset, got)
			}
		}
	}
}
