package datatype

import (
	"reflect"

	"github.com/muster-ft/muster/internal/base/fault"
)

// Operator is a built-in reduction or a user's. The zero Operator is invalid.
type Operator struct {
	Builtin Op
	Custom  *Custom
}

// Custom is a user's reduction.
type Custom struct {
	Pace Pace
	// Function is the address of the user's code. Operators that share it may share its state too.
	Function uintptr

	element     *Type
	commutative bool
	fn          func(in, inout []byte) // nil if NewOperator was given no function
}

// NewOperator wraps a function that sets inout to in op inout.
func NewOperator[T any](fn func(in, inout []T), commutative bool) Operator {
	c := &Custom{Function: reflect.ValueOf(fn).Pointer(), element: typeOf[T](), commutative: commutative}
	if fn != nil {
		c.fn = func(in, inout []byte) { fn(Cast[T](in), Cast[T](inout)) }
	}
	return Operator{Custom: c}
}

// Apply calls the user's function, which may block or panic.
func (c *Custom) Apply(in, inout []byte) { c.fn(in, inout) }

// ElementSize returns the bytes of what the operands must not be cut within.
func (c *Custom) ElementSize() int { return c.element.size }

// Commutes reports whether the operands may be taken in any order.
func (o Operator) Commutes() bool { return o.Custom == nil || o.Custom.commutative }

// Code tells operators apart, as far as that is possible between processes.
func (o Operator) Code() int {
	switch {
	case o.Custom == nil:
		return int(o.Builtin)
	case o.Custom.commutative:
		return -1
	}
	return -2
}

// Reduction checks the operator for a collective on a buffer's elements. Only a built-in one has a kernel.
func (o Operator) Reduction(b Buffer) (Kernel, error) {
	switch c := o.Custom; {
	case o.Builtin == Overwrite:
		return nil, fault.Invalid("Overwrite is for windows only")
	case c == nil:
		return o.Builtin.Kernel(b.Type())
	case c.fn == nil:
		return nil, fault.Invalid("NewOp was given a nil function")
	case c.element != b.Type() && b.Size() > 0:
		return nil, fault.Invalid("the operator takes %v, and the buffer holds %v", c.element, b.Type())
	}
	return nil, nil
}
