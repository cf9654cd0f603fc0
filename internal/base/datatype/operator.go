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
	// OnCaller has a blocking collective always call it on its own goroutine, however long that takes.
	OnCaller bool

	element     *Type // nil if it takes plain bytes
	size        int   // of an element
	code        int
	commutative bool
	fn          func(in, inout []byte) // nil if NewOperator was given no function
	kernel      Kernel                 // in place of fn
}

// NewOperator wraps a function that sets inout to in op inout.
func NewOperator[T any](fn func(in, inout []T), commutative bool) Operator {
	element := typeOf[T]()
	c := &Custom{Function: reflect.ValueOf(fn).Pointer(), element: element, size: element.size, commutative: commutative}
	if fn != nil {
		c.fn = func(in, inout []byte) { fn(Cast[T](in), Cast[T](inout)) }
	}
	return Operator{Custom: c}
}

// NewBytesOperator is NewOperator for buffers of bytes, whose elements have a size that is known only at run time.
// function identifies the code behind fn.
func NewBytesOperator(fn func(in, inout []byte), function uintptr, size int, commutative bool) Operator {
	return Operator{Custom: &Custom{Function: function, OnCaller: true, size: max(size, 1), commutative: commutative, fn: fn}}
}

// NewKernelOperator is NewBytesOperator for a kernel that commutes, is as quick as a built-in one and never blocks,
// so that it may run under the engine's lock. Its positive code is the same in every process.
func NewKernelOperator(kernel Kernel, size, code int) Operator {
	return Operator{Custom: &Custom{size: size, code: code, commutative: true, kernel: kernel}}
}

// Callback returns the function that must run without the engine's lock, or nil if there is a kernel.
func (o Operator) Callback() *Custom {
	if o.Custom == nil || o.Custom.kernel != nil {
		return nil
	}
	return o.Custom
}

// ElementSize returns the bytes of what a buffer must not be cut within.
func (o Operator) ElementSize(b Buffer) int {
	if o.Custom != nil && o.Custom.element == nil {
		return o.Custom.size
	}
	return b.ElementSize()
}

// Apply calls the user's function, which may block or panic.
func (c *Custom) Apply(in, inout []byte) { c.fn(in, inout) }

// ElementSize returns the bytes of what the operands must not be cut within.
func (c *Custom) ElementSize() int { return c.size }

// Commutes reports whether the operands may be taken in any order.
func (o Operator) Commutes() bool { return o.Custom == nil || o.Custom.commutative }

// Code tells operators apart, as far as that is possible between processes.
func (o Operator) Code() int {
	switch {
	case o.Custom == nil:
		return int(o.Builtin)
	case o.Custom.kernel != nil:
		return o.Custom.code
	case o.Custom.commutative:
		return -1
	}
	return -2
}

// Reduction checks the operator for a collective on a buffer's elements. A callback has no kernel.
func (o Operator) Reduction(b Buffer) (Kernel, error) {
	switch c := o.Custom; {
	case o.Builtin == Overwrite:
		return nil, fault.Invalid("Overwrite is for windows only")
	case c == nil:
		return o.Builtin.Kernel(b.Type())
	case c.element == nil && b.Size()%c.size != 0:
		return nil, fault.Invalid("the operator takes elements of %d bytes, and the buffer holds %d", c.size, b.Size())
	case c.element == nil:
		return c.kernel, nil
	case c.fn == nil:
		return nil, fault.Invalid("NewOp was given a nil function")
	case c.element != b.Type() && b.Size() > 0:
		return nil, fault.Invalid("the operator takes %v, and the buffer holds %v", c.element, b.Type())
	}
	return nil, nil
}
