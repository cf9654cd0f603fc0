#include "textflag.h"

#define ARGUMENTS \
	MOVQ dst_base+0(FP), DI;  \
	MOVQ dst_len+8(FP), CX;   \
	MOVQ src_base+24(FP), SI; \
	XORL AX, AX

#define UNTIL_DONE(loop) \
	ADDQ $8, AX; \
	CMPQ AX, CX; \
	JB   loop;   \
	VZEROUPPER;  \
	RET

#define CONSTANT(value, register) \
	MOVL         $value, BX; \
	VMOVD        BX, X0;     \
	VPBROADCASTD X0, register

TEXT ·widenVectors(SB), NOSPLIT, $0-49
	ARGUMENTS
	CMPB brain+48(FP), $0
	JNE  bfloat16

float16:
	VCVTPH2PS (SI)(AX*2), Y0
	VMOVUPS   Y0, (DI)(AX*4)
	UNTIL_DONE(float16)

bfloat16:
	VPMOVZXWD (SI)(AX*2), Y0
	VPSLLD    $16, Y0, Y0
	VMOVUPS   Y0, (DI)(AX*4)
	UNTIL_DONE(bfloat16)

TEXT ·narrowVectors(SB), NOSPLIT, $0-49
	ARGUMENTS
	CMPB brain+48(FP), $0
	JEQ  float16
	CONSTANT(1, Y4)
	CONSTANT(0x7fff, Y5)
	CONSTANT(0x400000, Y6)

	// The instruction that some CPUs have for this flushes subnormals to zero.
bfloat16:
	VMOVUPS      (SI)(AX*4), Y0
	VPSRLD       $16, Y0, Y1
	VPAND        Y4, Y1, Y1
	VPADDD       Y5, Y1, Y1
	VPADDD       Y0, Y1, Y1
	VCMPPS       $3, Y0, Y0, Y2 // NaNs are made quiet, not rounded
	VPOR         Y6, Y0, Y0
	VBLENDVPS    Y2, Y0, Y1, Y0
	VPSRLD       $16, Y0, Y0
	VEXTRACTI128 $1, Y0, X1
	VPACKUSDW    X1, X0, X0
	VMOVDQU      X0, (DI)(AX*2)
	UNTIL_DONE(bfloat16)

float16:
	VMOVUPS   (SI)(AX*4), Y0
	VCVTPS2PH $0, Y0, X0
	VMOVDQU   X0, (DI)(AX*2)
	UNTIL_DONE(float16)
