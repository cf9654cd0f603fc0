package datatype

// A level is an instruction set. Every level gives the same bits, so ranks on different CPUs agree.
type level uint8

const (
	portable level = iota
	avx2
	avx512
)

// A kernelSet holds the reductions of one kind of number.
type kernelSet [BitXor + 1]Kernel

// A vectorLoop is a Kernel for a multiple of vectorBytes. It uses AVX-512 if wide, and else AVX2.
type vectorLoop func(out, low, high []byte, wide bool)

const vectorBytes = 32

type loopSet [BitXor + 1]vectorLoop

var kernels = kernelsAt(bestLevel())

func kernelsAt(l level) [scalarKinds]kernelSet {
	sets := portableKernels()
	for kind := range sets {
		for op, loop := range vectorLoops[kind] {
			if loop != nil && l != portable {
				sets[kind][op] = vectorized(loop, l == avx512, sets[kind][op])
			}
		}
	}
	return sets
}

// vectorized gives whole vectors to loop, and what is left to tail.
func vectorized(loop vectorLoop, wide bool, tail Kernel) Kernel {
	var kernel Kernel
	kernel = func(out, low, high []byte) {
		// As in Copy, each call of a Go function lets the runtime preempt.
		for ; len(out) > longestCall; out, low, high = out[longestCall:], low[longestCall:], high[longestCall:] {
			kernel(out[:longestCall], low, high)
		}
		low, high = low[:len(out)], high[:len(out)] // the assembly checks no bounds
		whole := len(out) &^ (vectorBytes - 1)
		if whole > 0 {
			loop(out[:whole], low, high, wide)
		}
		if whole < len(out) {
			tail(out[whole:], low[whole:], high[whole:])
		}
	}
	return kernel
}
