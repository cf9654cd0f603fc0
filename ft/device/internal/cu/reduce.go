package cu

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/host/accel"
)

// The kernels are PTX, which the driver compiles, so they need no toolkit. They give the host's bits: each operation
// is rounded by itself, denormals are kept, and a NaN is chosen as package datatype chooses it.

// number is a type of PTX: its letter, which is s, u or f, and its width.
type number struct {
	letter byte
	bits   int
}

var numbers = map[reflect.Kind]number{
	reflect.Int8: {'s', 8}, reflect.Int16: {'s', 16}, reflect.Int32: {'s', 32}, reflect.Int64: {'s', 64}, reflect.Int: {'s', 64},
	reflect.Uint8: {'u', 8}, reflect.Uint16: {'u', 16}, reflect.Uint32: {'u', 32}, reflect.Uint64: {'u', 64}, reflect.Uint: {'u', 64},
	reflect.Uintptr: {'u', 64}, reflect.Float32: {'f', 32}, reflect.Float64: {'f', 64},
	reflect.Complex64: {'f', 32}, reflect.Complex128: {'f', 64},
}

var (
	integerInstructions = map[datatype.Op]string{
		datatype.Sum: "add", datatype.Prod: "mul.lo", datatype.Min: "min", datatype.Max: "max",
		datatype.BitAnd: "and", datatype.BitOr: "or", datatype.BitXor: "xor",
	}
	floatInstructions = map[datatype.Op]string{datatype.Sum: "add.rn", datatype.Prod: "mul.rn", datatype.Min: "min", datatype.Max: "max"}
)

type reduction struct {
	op datatype.Op
	number
}

func (r reduction) name() string { return fmt.Sprintf("%v_%c%d", r.op, r.letter, r.bits) }

// kernelText takes the name, the bits of a register, the bytes of a number, its type in memory, and the code that
// sets %r from %a and %b.
const kernelText = `
.visible .entry %[1]s(.param .u64 out, .param .u64 low, .param .u64 high, .param .u64 size) {
	.reg .pred %%p;
	.reg .b32 %%thread, %%threads, %%block, %%blocks;
	.reg .b64 %%out, %%low, %%high, %%size, %%at, %%step, %%address;
	.reg .b%[2]d %%a, %%b, %%r;
	ld.param.u64 %%out, [out];
	ld.param.u64 %%low, [low];
	ld.param.u64 %%high, [high];
	ld.param.u64 %%size, [size];
	mov.u32 %%thread, %%tid.x;
	mov.u32 %%threads, %%ntid.x;
	mov.u32 %%block, %%ctaid.x;
	mov.u32 %%blocks, %%nctaid.x;
	mad.lo.u32 %%thread, %%block, %%threads, %%thread;
	mul.lo.u32 %%threads, %%blocks, %%threads;
	mul.wide.u32 %%at, %%thread, %[3]d;
	mul.wide.u32 %%step, %%threads, %[3]d;
NEXT:
	setp.ge.u64 %%p, %%at, %%size;
	@%%p ret;
	add.u64 %%address, %%low, %%at;
	ld.global.%[4]s %%a, [%%address];
	add.u64 %%address, %%high, %%at;
	ld.global.%[4]s %%b, [%%address];
	%[5]s
	add.u64 %%address, %%out, %%at;
	st.global.%[4]s [%%address], %%r;
	add.u64 %%at, %%at, %%step;
	bra NEXT;
}
`

// nanText takes the bits, the NaN of an invalid operation, and the quiet bit. The first operand wins, so it goes last.
const nanText = `
	testp.notanumber.f%[1]d %%p, %%r;
	@%%p mov.b%[1]d %%r, %#[2]x;
	testp.notanumber.f%[1]d %%p, %%b;
	@%%p or.b%[1]d %%r, %%b, %#[3]x;
	testp.notanumber.f%[1]d %%p, %%a;
	@%%p or.b%[1]d %%r, %%a, %#[3]x;`

func (r reduction) ptx(instruction string) string {
	register, letter := max(r.bits, 32), r.letter
	if r.op >= datatype.BitAnd {
		letter = 'b'
	}
	code := fmt.Sprintf("%s.%c%d %%r, %%a, %%b;", instruction, letter, register)
	switch r.number {
	case number{'f', 32}:
		code += fmt.Sprintf(nanText, 32, 0xffc0<<16, 1<<22)
	case number{'f', 64}:
		code += fmt.Sprintf(nanText, 64, uint64(0xfff8<<48), 1<<51)
	}
	return fmt.Sprintf(kernelText, r.name(), register, r.bits/8, fmt.Sprintf("%c%d", r.letter, r.bits), code)
}

// loadKernels loads them all at once. Loading one later would wait for the program's own kernels.
func (d *Driver) loadKernels() error {
	var text strings.Builder
	text.WriteString(".version 6.0\n.target sm_50\n.address_size 64\n")
	d.kernels = map[reduction]uintptr{}
	// The order is fixed, so that the driver finds the text in its cache of compiled code.
	for kind := reflect.Int; kind <= reflect.Float64; kind++ {
		instructions := integerInstructions
		if numbers[kind].letter == 'f' {
			instructions = floatInstructions
		}
		for _, op := range slices.Sorted(maps.Keys(instructions)) {
			r := reduction{op, numbers[kind]}
			if _, written := d.kernels[r]; !written {
				d.kernels[r] = 0
				text.WriteString(r.ptx(instructions[op]))
			}
		}
	}
	if err := api.ModuleLoadData(&d.module, text.String()).of("cuModuleLoadData"); err != nil {
		return err
	}
	for r := range d.kernels {
		var function uintptr
		if err := api.ModuleGetFunction(&function, d.module, r.name()).of("cuModuleGetFunction"); err != nil {
			return err
		}
		d.kernels[r] = function
	}
	return nil
}

// Reduces implements accel.Reducer. Only the sum of complex numbers is that of their parts.
func (d *Driver) Reduces(op datatype.Op, scalar reflect.Kind) bool {
	return d.kernels[reduction{op, numbers[scalar]}] != 0 && (scalar < reflect.Complex64 || op == datatype.Sum)
}

func (d *Driver) Reduce(op datatype.Op, scalar reflect.Kind, out, low, high accel.Place, size int) error {
	const threads, mostBlocks = 256, 4096
	r := reduction{op, numbers[scalar]}
	blocks := min(size/(r.bits/8)/threads+1, mostBlocks)
	arguments := [...]*uintptr{new(address(out)), new(address(low)), new(address(high)), new(uintptr(size))}
	return d.do(func() error {
		return api.LaunchKernel(d.kernels[r], uint32(blocks), 1, 1, threads, 1, 1, 0, d.copies, &arguments[0], 0).of("cuLaunchKernel")
	})
}
