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
