package datatype

import (
	"strconv"
	"testing"
	"time"

	"github.com/muster-ft/muster/internal/base/exact"
)

// These stand for the types of package ft.
type (
	float16  uint16
	bfloat16 uint16
	exactSum struct{ exact.Sum }
)

func init() { DeclareHalves[float16, bfloat16]() }

// Stored checkpoints hold these names. None may ever change.
func TestPortableNamesAreFrozen(t *testing.T) {
	type (
		norm     exactSum
		pixel    [4]float16
		particle struct {
			_    struct{}
			Kind uint8
			At   [3]float32
			_    int16
		}
	)
	word := strconv.Itoa(strconv.IntSize)
	for typ, want := range map[*Type]string{
		typeOf[int8](): "i8", typeOf[int16](): "i16", typeOf[int32](): "i32", typeOf[int64](): "i64",
		typeOf[uint8](): "u8", typeOf[uint16](): "u16", typeOf[uint32](): "u32", typeOf[uint64](): "u64",
		typeOf[int](): "i" + word, typeOf[uint](): "u" + word, typeOf[uintptr](): "u" + word,
		typeOf[float16](): "f16", typeOf[bfloat16](): "bf16", typeOf[float32](): "f32", typeOf[float64](): "f64",
		typeOf[complex64](): "c64", typeOf[complex128](): "c128", typeOf[bool](): "bool",
		typeOf[exactSum](): "exactsum", typeOf[norm](): "exactsum", typeOf[time.Duration](): "i64",

		typeOf[pixel]():                "[4]f16",
		typeOf[[2][0]exactSum]():       "[2][0]exactsum",
		typeOf[struct{}]():             "{;0}",
		typeOf[struct{ s exactSum }](): "{0:exactsum;280}",
		typeOf[particle]():             "{0:u8,4:[3]f32,16:i16;20}",
		typeOf[[2]struct {
			p particle
			h bfloat16
		}](): "[2]{0:{0:u8,4:[3]f32,16:i16;20},20:bf16;24}",

		typeOf[string](): "", typeOf[struct{ p *int }](): "", Value[int](nil).Type(): "",
	} {
		if got := typ.Portable(); got != want {
			t.Errorf("%v is named %q, want %q", typ, got, want)
		}
	}
}
