package datatype

import "reflect"

// halfKernels reduce as float32s. Those have enough bits that rounding twice gives the nearest half.
func halfKernels(kind reflect.Kind) (set kernelSet) {
	for _, op := range []Op{Sum, Prod, Min, Max} {
		set[op] = typed(func(out, low, high []uint16) { halfFormat{kind: kind}.reduce(op, out, low, high) })
	}
	return set
}

// reduce calls the loops by name, or its arrays would escape to the heap.
func (f halfFormat) reduce(op Op, out, low, high []uint16) {
	var lows, highs [32]float32
	for len(out) > 0 {
		n := min(len(out), len(lows))
		a, b := lows[:n], highs[:n]
		f.widen(a, low[:n])
		f.widen(b, high[:n])
		switch op {
		case Sum:
			floatSum(a, a, b)
		case Prod:
			floatProduct(a, a, b)
		case Min:
			floatLeast(a, a, b)
		default:
			floatGreatest(a, a, b)
		}
		f.narrow(out[:n], a)
		out, low, high = out[n:], low[n:], high[n:]
	}
}
