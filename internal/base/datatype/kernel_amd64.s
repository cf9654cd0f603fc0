#include "textflag.h"

// KERNEL is the body of a vectorLoop. A step finds low in register 0 and high in register 1, and leaves
// its result in 0. Both are loaded before the store, so out may be either.
#define KERNEL(step512, step256) \
	MOVQ    out_base+0(FP), DI;   \
	MOVQ    out_len+8(FP), CX;    \
	MOVQ    low_base+24(FP), SI;  \
	MOVQ    high_base+48(FP), DX; \
	XORL    AX, AX;               \
	CMPB    wide+72(FP), $0;      \
	JEQ     narrow;               \
	MOVQ    CX, BX;               \
	ANDQ    $-64, BX;             \
	JEQ     narrow;               \
	PCALIGN $32;                  \
loop512:                          \
	VMOVUPS (SI)(AX*1), Z0;       \
	VMOVUPS (DX)(AX*1), Z1;       \
	step512;                      \
	VMOVUPS Z0, (DI)(AX*1);       \
	ADDQ    $64, AX;              \
	CMPQ    AX, BX;               \
	JB      loop512;              \
	JMP     narrow;               \
	PCALIGN $32;                  \
loop256:                          \
	VMOVUPS (SI)(AX*1), Y0;       \
	VMOVUPS (DX)(AX*1), Y1;       \
	step256;                      \
	VMOVUPS Y0, (DI)(AX*1);       \
	ADDQ    $32, AX;              \
narrow:                           \
	CMPQ    AX, CX;               \
	JB      loop256;              \
	VZEROUPPER;                   \
	RET

// low is the instruction's first source, whose NaN wins.
#define ZMM(op) op Z1, Z0, Z0
#define YMM(op) op Y1, Y0, Y0
#define SIMPLE(op) KERNEL(ZMM(op), YMM(op))

// No instruction multiplies bytes, so the odd and the even ones are multiplied as words.
#define PRODUCT8(a, b, odd, scratch) \
	VPSRLW  $8, a, odd;        \
	VPSRLW  $8, b, scratch;    \
	VPMULLW scratch, odd, odd; \
	VPSLLW  $8, odd, odd;      \
	VPMULLW b, a, a;           \
	VPSLLW  $8, a, a;          \
	VPSRLW  $8, a, a;          \
	VPADDW  odd, a, a

// AVX2 multiplies only halves of 64-bit integers.
#define PRODUCT64 \
	VPSRLQ   $32, Y0, Y2; \
	VPSRLQ   $32, Y1, Y3; \
	VPMULUDQ Y1, Y2, Y2;  \
	VPMULUDQ Y0, Y3, Y3;  \
	VPADDQ   Y3, Y2, Y2;  \
	VPSLLQ   $32, Y2, Y2; \
	VPMULUDQ Y1, Y0, Y0;  \
	VPADDQ   Y2, Y0, Y0

// AVX2 has no 64-bit minimum or maximum. These give ifAbove where low > high. The blend reads sign
// bits only, and an unsigned comparison is the opposite of a signed one where the signs differ.
#define PICK_SIGNED(ifAbove, otherwise) \
	VPCMPGTQ  Y1, Y0, Y2; \
	VBLENDVPD Y2, ifAbove, otherwise, Y0

#define PICK_UNSIGNED(ifAbove, otherwise) \
	VPCMPGTQ  Y1, Y0, Y2; \
	VPXOR     Y0, Y2, Y2; \
	VPXOR     Y1, Y2, Y2; \
	VBLENDVPD Y2, ifAbove, otherwise, Y0

// VMIN and VMAX give their second source for two zeros and for any NaN. Merging both orders settles the
// sign of a zero, and where the operands are unordered their sum is the right NaN.
#define UNORDERED $3

#define EXTREME512(pick, merge, compare, add) \
	pick    Z1, Z0, Z2;            \
	pick    Z0, Z1, Z3;            \
	merge   Z3, Z2, Z2;            \
	compare UNORDERED, Z1, Z0, K1; \
	add     Z1, Z0, K1, Z2;        \
	VMOVAPS Z2, Z0

#define EXTREME256(pick, merge, compare, add) \
	pick      Y1, Y0, Y2;            \
	pick      Y0, Y1, Y3;            \
	merge     Y3, Y2, Y2;            \
	compare   UNORDERED, Y1, Y0, Y3; \
	add       Y1, Y0, Y0;            \
	VBLENDVPS Y3, Y0, Y2, Y0

#define EXTREME(pick, merge, compare, add) \
	KERNEL(EXTREME512(pick, merge, compare, add), EXTREME256(pick, merge, compare, add))

// A vector of binary16s is two of float32s, its lower and its upper part, and a float32 step is done on each.
#define FLOAT16_STEP(step, a, b, partA, partB, upperA, upperB, lower, extract) \
	extract   $1, a, upperA; \
	extract   $1, b, upperB; \
	VCVTPH2PS partA, a;      \
	VCVTPH2PS partB, b;      \
	step;                    \
	VCVTPS2PH $0, a, lower;  \
	VCVTPH2PS upperA, a;     \
	VCVTPH2PS upperB, b;     \
	step;                    \
	VCVTPS2PH $0, a, partA

#define FLOAT16_512(step) \
	FLOAT16_STEP(step, Z0, Z1, Y0, Y1, Y4, Y5, Y6, VEXTRACTI64X4); \
	VINSERTI64X4 $1, Y0, Z6, Z0

#define FLOAT16_256(step) \
	FLOAT16_STEP(step, Y0, Y1, X0, X1, X4, X5, X6, VEXTRACTI128); \
	VINSERTI128 $1, X0, Y6, Y0

#define FLOAT16(step512, step256) KERNEL(FLOAT16_512(step512), FLOAT16_256(step256))

// ROUND leaves the nearest bfloat16 in the upper bits of a. A step's NaN has no lower bits, so it stays as it is.
#define ROUND(a, scratch, belowHalf) \
	VPSLLD $15, a, scratch;       \
	VPSRLD $31, scratch, scratch; \
	VPADDD belowHalf, a, a;       \
	VPADDD scratch, a, a

// A vector of bfloat16s is two of float32s too: its even numbers shifted up, and its odd ones masked.
#define BFLOAT16_STEP(step, a, b, oddA, oddB, even, upperBits, belowHalf) \
	VANDPS  upperBits, a, oddA; \
	VANDPS  upperBits, b, oddB; \
	VPSLLD  $16, a, a;          \
	VPSLLD  $16, b, b;          \
	step;                       \
	ROUND(a, b, belowHalf);     \
	VPSRLD  $16, a, even;       \
	VMOVAPS oddA, a;            \
	VMOVAPS oddB, b;            \
	step;                       \
	ROUND(a, b, belowHalf);     \
	VANDPS  upperBits, a, a;    \
	VORPS   even, a, a

#define BFLOAT16(step512, step256) \
	VPCMPEQD     Y7, Y7, Y7;      \
	VPSRLD       $17, Y7, Y8;     \
	VPSLLD       $16, Y7, Y7;     \
	CMPB         wide+72(FP), $0; \
	JEQ          3(PC);           \
	VPBROADCASTD X7, Z7;          \
	VPBROADCASTD X8, Z8;  \
	KERNEL(BFLOAT16_STEP(step512, Z0, Z1, Z4, Z5, Z6, Z7, Z8), BFLOAT16_STEP(step256, Y0, Y1, Y4, Y5, Y6, Y7, Y8))

TEXT ·sum8(SB), NOSPLIT, $0-73
	SIMPLE(VPADDB)

TEXT ·sum16(SB), NOSPLIT, $0-73
	SIMPLE(VPADDW)

TEXT ·sum32(SB), NOSPLIT, $0-73
	SIMPLE(VPADDD)

TEXT ·sum64(SB), NOSPLIT, $0-73
	SIMPLE(VPADDQ)

TEXT ·product8(SB), NOSPLIT, $0-73
	KERNEL(PRODUCT8(Z0, Z1, Z2, Z3), PRODUCT8(Y0, Y1, Y2, Y3))

TEXT ·product16(SB), NOSPLIT, $0-73
	SIMPLE(VPMULLW)

TEXT ·product32(SB), NOSPLIT, $0-73
	SIMPLE(VPMULLD)

TEXT ·product64(SB), NOSPLIT, $0-73
	KERNEL(ZMM(VPMULLQ), PRODUCT64)

TEXT ·leastInt8(SB), NOSPLIT, $0-73
	SIMPLE(VPMINSB)

TEXT ·leastInt16(SB), NOSPLIT, $0-73
	SIMPLE(VPMINSW)

TEXT ·leastInt32(SB), NOSPLIT, $0-73
	SIMPLE(VPMINSD)

TEXT ·leastInt64(SB), NOSPLIT, $0-73
	KERNEL(ZMM(VPMINSQ), PICK_SIGNED(Y1, Y0))

TEXT ·leastUint8(SB), NOSPLIT, $0-73
	SIMPLE(VPMINUB)

TEXT ·leastUint16(SB), NOSPLIT, $0-73
	SIMPLE(VPMINUW)

TEXT ·leastUint32(SB), NOSPLIT, $0-73
	SIMPLE(VPMINUD)

TEXT ·leastUint64(SB), NOSPLIT, $0-73
	KERNEL(ZMM(VPMINUQ), PICK_UNSIGNED(Y1, Y0))

TEXT ·greatestInt8(SB), NOSPLIT, $0-73
	SIMPLE(VPMAXSB)

TEXT ·greatestInt16(SB), NOSPLIT, $0-73
	SIMPLE(VPMAXSW)

TEXT ·greatestInt32(SB), NOSPLIT, $0-73
	SIMPLE(VPMAXSD)

TEXT ·greatestInt64(SB), NOSPLIT, $0-73
	KERNEL(ZMM(VPMAXSQ), PICK_SIGNED(Y0, Y1))

TEXT ·greatestUint8(SB), NOSPLIT, $0-73
	SIMPLE(VPMAXUB)

TEXT ·greatestUint16(SB), NOSPLIT, $0-73
	SIMPLE(VPMAXUW)

TEXT ·greatestUint32(SB), NOSPLIT, $0-73
	SIMPLE(VPMAXUD)

TEXT ·greatestUint64(SB), NOSPLIT, $0-73
	KERNEL(ZMM(VPMAXUQ), PICK_UNSIGNED(Y0, Y1))

TEXT ·andBits(SB), NOSPLIT, $0-73
	SIMPLE(VANDPS)

TEXT ·orBits(SB), NOSPLIT, $0-73
	SIMPLE(VORPS)

TEXT ·xorBits(SB), NOSPLIT, $0-73
	SIMPLE(VXORPS)

TEXT ·sumFloat32(SB), NOSPLIT, $0-73
	SIMPLE(VADDPS)

TEXT ·productFloat32(SB), NOSPLIT, $0-73
	SIMPLE(VMULPS)

TEXT ·leastFloat32(SB), NOSPLIT, $0-73
	EXTREME(VMINPS, VORPS, VCMPPS, VADDPS)

TEXT ·greatestFloat32(SB), NOSPLIT, $0-73
	EXTREME(VMAXPS, VANDPS, VCMPPS, VADDPS)

TEXT ·sumFloat64(SB), NOSPLIT, $0-73
	SIMPLE(VADDPD)

TEXT ·productFloat64(SB), NOSPLIT, $0-73
	SIMPLE(VMULPD)

TEXT ·leastFloat64(SB), NOSPLIT, $0-73
	EXTREME(VMINPD, VORPS, VCMPPD, VADDPD)

TEXT ·greatestFloat64(SB), NOSPLIT, $0-73
	EXTREME(VMAXPD, VANDPS, VCMPPD, VADDPD)

TEXT ·sumFloat16(SB), NOSPLIT, $0-73
	FLOAT16(ZMM(VADDPS), YMM(VADDPS))

TEXT ·productFloat16(SB), NOSPLIT, $0-73
	FLOAT16(ZMM(VMULPS), YMM(VMULPS))

TEXT ·leastFloat16(SB), NOSPLIT, $0-73
	FLOAT16(EXTREME512(VMINPS, VORPS, VCMPPS, VADDPS), EXTREME256(VMINPS, VORPS, VCMPPS, VADDPS))

TEXT ·greatestFloat16(SB), NOSPLIT, $0-73
	FLOAT16(EXTREME512(VMAXPS, VANDPS, VCMPPS, VADDPS), EXTREME256(VMAXPS, VANDPS, VCMPPS, VADDPS))

TEXT ·sumBFloat16(SB), NOSPLIT, $0-73
	BFLOAT16(ZMM(VADDPS), YMM(VADDPS))

TEXT ·productBFloat16(SB), NOSPLIT, $0-73
	BFLOAT16(ZMM(VMULPS), YMM(VMULPS))

TEXT ·leastBFloat16(SB), NOSPLIT, $0-73
	BFLOAT16(EXTREME512(VMINPS, VORPS, VCMPPS, VADDPS), EXTREME256(VMINPS, VORPS, VCMPPS, VADDPS))

TEXT ·greatestBFloat16(SB), NOSPLIT, $0-73
	BFLOAT16(EXTREME512(VMAXPS, VANDPS, VCMPPS, VADDPS), EXTREME256(VMAXPS, VANDPS, VCMPPS, VADDPS))
