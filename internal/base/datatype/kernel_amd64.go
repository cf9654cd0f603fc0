package datatype

import (
	"reflect"

	"golang.org/x/sys/cpu"
)

func bestLevel() level {
	switch x := &cpu.X86; {
	case !x.HasAVX2 || !x.HasF16C:
		return portable
	case x.HasAVX512F && x.HasAVX512BW && x.HasAVX512DQ:
		return avx512
	}
	return avx2
}

var vectorLoops = [scalarKinds]loopSet{
	reflect.Int8:       integerLoops(sum8, product8, leastInt8, greatestInt8),
	reflect.Int16:      integerLoops(sum16, product16, leastInt16, greatestInt16),
	reflect.Int32:      integerLoops(sum32, product32, leastInt32, greatestInt32),
	reflect.Int64:      integerLoops(sum64, product64, leastInt64, greatestInt64),
	reflect.Uint8:      integerLoops(sum8, product8, leastUint8, greatestUint8),
	reflect.Uint16:     integerLoops(sum16, product16, leastUint16, greatestUint16),
	reflect.Uint32:     integerLoops(sum32, product32, leastUint32, greatestUint32),
	reflect.Uint64:     integerLoops(sum64, product64, leastUint64, greatestUint64),
	reflect.Int:        integerLoops(sum64, product64, leastInt64, greatestInt64),
	reflect.Uint:       integerLoops(sum64, product64, leastUint64, greatestUint64),
	reflect.Uintptr:    integerLoops(sum64, product64, leastUint64, greatestUint64),
	reflect.Float32:    {Sum: sumFloat32, Prod: productFloat32, Min: leastFloat32, Max: greatestFloat32},
	reflect.Float64:    {Sum: sumFloat64, Prod: productFloat64, Min: leastFloat64, Max: greatestFloat64},
	reflect.Complex64:  {Sum: sumFloat32},
	reflect.Complex128: {Sum: sumFloat64},
	float16Kind:        {Sum: sumFloat16, Prod: productFloat16, Min: leastFloat16, Max: greatestFloat16},
	bfloat16Kind:       {Sum: sumBFloat16, Prod: productBFloat16, Min: leastBFloat16, Max: greatestBFloat16},
}

func integerLoops(sum, product, least, greatest vectorLoop) loopSet {
	return loopSet{Sum: sum, Prod: product, Min: least, Max: greatest, BitAnd: andBits, BitOr: orBits, BitXor: xorBits}
}

func sum8(out, low, high []byte, wide bool)
func sum16(out, low, high []byte, wide bool)
func sum32(out, low, high []byte, wide bool)
func sum64(out, low, high []byte, wide bool)
func product8(out, low, high []byte, wide bool)
func product16(out, low, high []byte, wide bool)
func product32(out, low, high []byte, wide bool)
func product64(out, low, high []byte, wide bool)
func leastInt8(out, low, high []byte, wide bool)
func leastInt16(out, low, high []byte, wide bool)
func leastInt32(out, low, high []byte, wide bool)
func leastInt64(out, low, high []byte, wide bool)
func leastUint8(out, low, high []byte, wide bool)
func leastUint16(out, low, high []byte, wide bool)
func leastUint32(out, low, high []byte, wide bool)
func leastUint64(out, low, high []byte, wide bool)
func greatestInt8(out, low, high []byte, wide bool)
func greatestInt16(out, low, high []byte, wide bool)
func greatestInt32(out, low, high []byte, wide bool)
func greatestInt64(out, low, high []byte, wide bool)
func greatestUint8(out, low, high []byte, wide bool)
func greatestUint16(out, low, high []byte, wide bool)
func greatestUint32(out, low, high []byte, wide bool)
func greatestUint64(out, low, high []byte, wide bool)
func andBits(out, low, high []byte, wide bool)
func orBits(out, low, high []byte, wide bool)
func xorBits(out, low, high []byte, wide bool)
func sumFloat32(out, low, high []byte, wide bool)
func productFloat32(out, low, high []byte, wide bool)
func leastFloat32(out, low, high []byte, wide bool)
func greatestFloat32(out, low, high []byte, wide bool)
func sumFloat64(out, low, high []byte, wide bool)
func productFloat64(out, low, high []byte, wide bool)
func leastFloat64(out, low, high []byte, wide bool)
func greatestFloat64(out, low, high []byte, wide bool)
func sumFloat16(out, low, high []byte, wide bool)
func productFloat16(out, low, high []byte, wide bool)
func leastFloat16(out, low, high []byte, wide bool)
func greatestFloat16(out, low, high []byte, wide bool)
func sumBFloat16(out, low, high []byte, wide bool)
func productBFloat16(out, low, high []byte, wide bool)
func leastBFloat16(out, low, high []byte, wide bool)
func greatestBFloat16(out, low, high []byte, wide bool)
