package datatype

import "reflect"

// A halfFormat converts slices of one kind of half, which are of one length.
type halfFormat struct {
	kind    reflect.Kind
	vectors bool
}

// halvesPerVector is the step of the assembly.
const halvesPerVector = 8

func halvesOf[H ~uint16](s []H) (halfFormat, []uint16) {
	b := Slice(s)
	return halfFormat{b.typ.scalar, convertsVectors}, Cast[uint16](b.Extent())
}

// Widen is copy from one of the types given to DeclareHalves.
func Widen[H ~uint16](dst []float32, src []H) int {
	n := min(len(dst), len(src))
	format, halves := halvesOf(src)
	inPieces(n, func(from, to int) { format.widen(dst[from:to], halves[from:to]) })
	return n
}

// Narrow is copy to one of the types given to DeclareHalves.
func Narrow[H ~uint16](dst []H, src []float32) int {
	n := min(len(dst), len(src))
	format, halves := halvesOf(dst)
	inPieces(n, func(from, to int) { format.narrow(halves[from:to], src[from:to]) })
	return n
}

// inPieces lets the runtime preempt, as Copy does.
func inPieces(n int, convert func(from, to int)) {
	const piece = longestCall / 4
	for from := 0; from < n; from += piece {
		convert(from, min(n, from+piece))
	}
}

func (f halfFormat) widen(dst []float32, src []uint16) {
	if whole := len(src) &^ (halvesPerVector - 1); f.vectors && whole > 0 {
		widenVectors(dst[:whole], src, f.kind == bfloat16Kind)
		dst, src = dst[whole:], src[whole:]
	}
	if f.kind == bfloat16Kind {
		for i, h := range src {
			dst[i] = WidenBFloat16(h)
		}
		return
	}
	for i, h := range src {
		dst[i] = WidenFloat16(h)
	}
}

func (f halfFormat) narrow(dst []uint16, src []float32) {
	if whole := len(src) &^ (halvesPerVector - 1); f.vectors && whole > 0 {
		narrowVectors(dst[:whole], src, f.kind == bfloat16Kind)
		dst, src = dst[whole:], src[whole:]
	}
	if f.kind == bfloat16Kind {
		for i, x := range src {
			dst[i] = NarrowBFloat16(x)
		}
		return
	}
	for i, x := range src {
		dst[i] = NarrowFloat16(x)
	}
}
