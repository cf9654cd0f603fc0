package datatype

import (
	"math"
	"reflect"
)

type (
	integer interface {
		int | int8 | int16 | int32 | int64 | uint | uint8 | uint16 | uint32 | uint64 | uintptr
	}
	float interface{ float32 | float64 }
)

func portableKernels() [scalarKinds]kernelSet {
	return [scalarKinds]kernelSet{
		reflect.Int: integerKernels[int](), reflect.Uint: integerKernels[uint](),
		reflect.Int8: integerKernels[int8](), reflect.Uint8: integerKernels[uint8](),
		reflect.Int16: integerKernels[int16](), reflect.Uint16: integerKernels[uint16](),
		reflect.Int32: integerKernels[int32](), reflect.Uint32: integerKernels[uint32](),
		reflect.Int64: integerKernels[int64](), reflect.Uint64: integerKernels[uint64](),
		reflect.Uintptr: integerKernels[uintptr](),
		reflect.Float32: floatKernels[float32](), reflect.Float64: floatKernels[float64](),
		reflect.Complex64: complexKernels[float32](), reflect.Complex128: complexKernels[float64](),
		float16Kind: halfKernels(float16Kind), bfloat16Kind: halfKernels(bfloat16Kind),
		exactSumKind: {Sum: addExactSums},
	}
}

func integerKernels[T integer]() kernelSet {
	return kernelSet{
		Sum: typed(sum[T]), Prod: typed(product[T]), Min: typed(least[T]), Max: typed(greatest[T]),
		BitAnd: typed(and[T]), BitOr: typed(or[T]), BitXor: typed(xor[T]),
	}
}

func floatKernels[T float]() kernelSet {
	return kernelSet{
		Sum: typed(floatSum[T]), Prod: typed(floatProduct[T]), Min: typed(floatLeast[T]), Max: typed(floatGreatest[T]),
	}
}

// complexKernels takes the type of a number's two parts.
func complexKernels[T float]() kernelSet {
	return kernelSet{Sum: typed(floatSum[T]), Prod: typed(complexProduct[T])}
}

// typed relies on the CPU to load and store numbers at any address, as amd64 and arm64 do.
func typed[T integer | float](loop func(out, low, high []T)) Kernel {
	return func(out, low, high []byte) { loop(Cast[T](out), Cast[T](low), Cast[T](high)) }
}

// Each operator has a loop of its own, because a call for each element costs more than the arithmetic.

func sum[T integer](out, low, high []T) {
	for i := range out {
		out[i] = low[i] + high[i]
	}
}

func product[T integer](out, low, high []T) {
	for i := range out {
		out[i] = low[i] * high[i]
	}
}

func least[T integer](out, low, high []T) {
	for i := range out {
		out[i] = min(low[i], high[i])
	}
}

func greatest[T integer](out, low, high []T) {
	for i := range out {
		out[i] = max(low[i], high[i])
	}
}

func and[T integer](out, low, high []T) {
	for i := range out {
		out[i] = low[i] & high[i]
	}
}

func or[T integer](out, low, high []T) {
	for i := range out {
		out[i] = low[i] | high[i]
	}
}

func xor[T integer](out, low, high []T) {
	for i := range out {
		out[i] = low[i] ^ high[i]
	}
}

func floatSum[T float](out, low, high []T) {
	for i := range out {
		result := low[i] + high[i]
		if result != result {
			result = chooseNaN(low[i], high[i])
		}
		out[i] = result
	}
}

func floatProduct[T float](out, low, high []T) {
	for i := range out {
		result := low[i] * high[i]
		if result != result {
			result = chooseNaN(low[i], high[i])
		}
		out[i] = result
	}
}

func floatLeast[T float](out, low, high []T) {
	for i := range out {
		result := min(low[i], high[i])
		if result != result {
			result = chooseNaN(low[i], high[i])
		}
		out[i] = result
	}
}

func floatGreatest[T float](out, low, high []T) {
	for i := range out {
		result := max(low[i], high[i])
		if result != result {
			result = chooseNaN(low[i], high[i])
		}
		out[i] = result
	}
}

func complexProduct[T float](out, low, high []T) {
	for i := 0; i+1 < len(out); i += 2 {
		a, b, c, d := float64(low[i]), float64(low[i+1]), float64(high[i]), float64(high[i+1])
		// Converting each product keeps the compiler from fusing it with the addition on some CPUs.
		parts := [2]T{T(float64(a*c) - float64(b*d)), T(float64(a*d) + float64(b*c))}
		for n, part := range parts {
			if part != part {
				parts[n] = chooseNaN(low[i], low[i+1], high[i], high[i+1])
			}
		}
		out[i], out[i+1] = parts[0], parts[1]
	}
}

// chooseNaN gives the first operand that is a NaN, made quiet, or else a negative NaN with no payload.
// That is what x86's vector instructions do. Other CPUs differ, and the compiler may swap operands.
func chooseNaN[T float](operands ...T) T {
	const quiet32, quiet64 = 1 << 22, 1 << 51
	chosen := T(math.Inf(-1))
	for _, x := range operands {
		if x != x {
			chosen = x
			break
		}
	}
	if single, ok := any(chosen).(float32); ok {
		return T(math.Float32frombits(math.Float32bits(single) | quiet32))
	}
	return T(math.Float64frombits(math.Float64bits(float64(chosen)) | quiet64))
}
