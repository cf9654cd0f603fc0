package ft

import "github.com/muster-ft/muster/internal/base/datatype"

// An Op is a reduction.
type Op struct{ op datatype.Operator }

// The built-in reductions, which take arrays number by number. Sum and Prod take any numbers, Min and
// Max any but complex ones, and the bitwise ones integers. [Float16] and [BFloat16] are floats, and Sum
// also takes an [ExactSum]. Overwrite takes any type, in windows only.
var (
	Sum       = builtin(datatype.Sum)
	Prod      = builtin(datatype.Prod)
	Min       = builtin(datatype.Min)
	Max       = builtin(datatype.Max)
	BitAnd    = builtin(datatype.BitAnd)
	BitOr     = builtin(datatype.BitOr)
	BitXor    = builtin(datatype.BitXor)
	Overwrite = builtin(datatype.Overwrite)
)

func builtin(op datatype.Op) Op { return Op{datatype.Operator{Builtin: op}} }

// NewOp makes a reduction for collectives. fn sets inout[i] to in[i] op inout[i], and must be
// associative. Unless it is commutative, in comes from lower ranks than inout.
//
// fn is given copies of any pieces of the buffers, one call at a time, perhaps on another goroutine.
// It must not change in or keep its arguments. It holds up only the collectives that use the same
// function, and may still be running after one has failed. If it panics, the collective fails with
// [ErrInvalid].
//
// Make an Op once and keep it: one that has proved to be brief costs blocking calls less.
func NewOp[T any](fn func(in, inout []T), commutative bool) Op {
	return Op{datatype.NewOperator(fn, commutative)}
}
