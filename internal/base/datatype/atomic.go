package datatype

import (
	"encoding/binary"
	"reflect"
	"sync/atomic"
)

// IsWord reports whether the processor can update memory in one step.
func IsWord(memory []byte) bool {
	n := uintptr(len(memory))
	return (n == 8 || n == 4) && Address(memory)&(n-1) == 0
}

// LoadWord returns 4 or 8 bytes as a number.
func LoadWord(b []byte) uint64 {
	if len(b) == 8 {
		return binary.NativeEndian.Uint64(b)
	}
	return uint64(binary.NativeEndian.Uint32(b))
}

// StoreWord undoes LoadWord.
func StoreWord(b []byte, word uint64) {
	if len(b) == 8 {
		binary.NativeEndian.PutUint64(b, word)
	} else {
		binary.NativeEndian.PutUint32(b, uint32(word))
	}
}

// Update is an atomic change of one word, which other processes may be updating too.
type Update struct {
	// Op combines Operand into the word. The zero Op stores it if the word equals Compare.
	Op               Op
	Operand, Compare uint64
	// Old is what Apply found.
	Old uint64

	kernels *kernelSet
	given   Kernel // by SetKernel
	// integer is the size of the element's numbers, if they are integers that can be a word.
	integer int
	// A kernel's operands are here because they would escape from the stack.
	low, high [8]byte
}

// SetType says what the word consists of.
func (u *Update) SetType(t *Type) {
	u.kernels, u.given, u.integer = &kernels[t.scalar], nil, 0
	switch t.scalar {
	case reflect.Int32, reflect.Uint32:
		u.integer = 4
	case reflect.Int64, reflect.Uint64:
		u.integer = 8
	case reflect.Int, reflect.Uint, reflect.Uintptr:
		u.integer = intType.size
	}
}

// SetKernel is for a word whose type is known only at run time, and sets Op too. If the kernel adds integers, they have
// so many bytes.
func (u *Update) SetKernel(kernel Kernel, integer int) {
	u.Op, u.given, u.integer = Sum, kernel, integer
}

// Takes reports whether Op.Kernel would succeed for the type.
func (u *Update) Takes(op Op) bool { return op == Overwrite || op < Overwrite && u.kernels[op] != nil }

// Apply updates memory for which IsWord holds. The result has the same bits as the operator's Kernel gives.
func (u *Update) Apply(word []byte) {
	switch {
	case u.Op != Sum || u.integer != len(word):
		u.retry(word)
	case len(word) == 8:
		u.Old = atomic.AddUint64(&Cast[uint64](word)[0], u.Operand) - u.Operand
	default:
		u.Old = uint64(atomic.AddUint32(&Cast[uint32](word)[0], uint32(u.Operand)) - uint32(u.Operand))
	}
}

// retry goes round again only when another update has succeeded.
func (u *Update) retry(word []byte) {
	for done := false; !done; {
		if len(word) == 8 {
			at := &Cast[uint64](word)[0]
			u.Old = atomic.LoadUint64(at)
			done = atomic.CompareAndSwapUint64(at, u.Old, u.result(8))
		} else {
			at := &Cast[uint32](word)[0]
			u.Old = uint64(atomic.LoadUint32(at))
			done = atomic.CompareAndSwapUint32(at, uint32(u.Old), uint32(u.result(4)))
		}
	}
}

// result returns what a word of so many bytes becomes, if it is Old.
func (u *Update) result(size int) uint64 {
	switch {
	case u.Op == Overwrite, u.Op == 0 && u.Old == u.Compare:
		return u.Operand
	case u.Op == 0:
		return u.Old
	}
	low, high := u.low[:size], u.high[:size]
	StoreWord(low, u.Old)
	StoreWord(high, u.Operand)
	if u.given != nil {
		u.given(low, low, high)
	} else {
		u.kernels[u.Op](low, low, high)
	}
	return LoadWord(low)
}
