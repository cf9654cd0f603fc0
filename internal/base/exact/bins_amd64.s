#include "textflag.h"

// Each of a step's eight terms has its own copy of the bins, or terms of one magnitude would each wait for the last
// one's store. The copies of a bin lie together, in 128 bytes of the frame from DI on. BX points to scratch memory.
#define TABLE 8192

#define EXPONENT  Y15
#define MAGNITUDE Y14
#define ONE       Y13 // in the exponent's place
#define SHIFTS    Y12
#define THIRTYTWO Y11
#define OFFSETS   Y10
#define ZERO      Y9
#define GREATEST  Y8 // of the exponents so far

#define CONSTANT(value, register) \
	MOVQ         $value, AX; \
	VMOVQ        AX, X0;     \
	VPBROADCASTQ X0, register

// DEPOSIT adds the halves of a term to the bin whose offset is in the scratch memory.
#define DEPOSIT(halves, term) \
	MOVL    (8*(term))(BX), AX;                    \
	VPADDQ  (16*(term))(DI)(AX*1), halves, halves; \
	VMOVDQA halves, (16*(term))(DI)(AX*1)

// FOUR takes the terms in Y0. Y1 becomes their positions, Y2 their signs, Y3 their low halves and Y0 their high ones.
#define FOUR(first) \
	VPAND        EXPONENT, Y0, Y1;       \
	VPMAXUW      Y1, GREATEST, GREATEST; \
	VPSUBUSW     ONE, Y1, Y1;            \
	VPSRLQ       $50, Y1, Y4;            \
	VPAND        OFFSETS, Y4, Y4;        \
	VMOVDQA      Y4, (8*first)(BX);      \
	VPCMPGTQ     Y0, ZERO, Y2;           \
	VPAND        MAGNITUDE, Y0, Y0;      \
	VPSUBQ       Y1, Y0, Y0;             \
	VPSRLQ       $52, Y1, Y1;            \
	VPAND        SHIFTS, Y1, Y1;         \
	VPSLLVQ      Y1, Y0, Y3;             \
	VPBLENDD     $0xaa, ZERO, Y3, Y3;    \
	VPSUBQ       Y1, THIRTYTWO, Y1;      \
	VPSRLVQ      Y1, Y0, Y0;             \
	VPXOR        Y2, Y3, Y3;             \
	VPSUBQ       Y2, Y3, Y3;             \
	VPXOR        Y2, Y0, Y0;             \
	VPSUBQ       Y2, Y0, Y0;             \
	VPUNPCKLQDQ  Y0, Y3, Y4;             \
	VPUNPCKHQDQ  Y0, Y3, Y5;             \
	VEXTRACTI128 $1, Y4, X6;             \
	VEXTRACTI128 $1, Y5, X7;             \
	DEPOSIT(X4, first);                  \
	DEPOSIT(X5, first+1);                \
	DEPOSIT(X6, first+2);                \
	DEPOSIT(X7, first+3)

// The frame has the table, the scratch memory, and room to align them.
TEXT ·fillVectors(SB), 0, $8320-57
	MOVQ x_base+8(FP), SI
	MOVQ x_len+16(FP), CX
	MOVQ y_base+32(FP), DX
	LEAQ 63(SP), DI
	ANDQ $-64, DI
	LEAQ TABLE(DI), BX
	CONSTANT(0x7ff0000000000000, EXPONENT)
	CONSTANT(0x7fffffffffffffff, MAGNITUDE)
	CONSTANT(0x0010000000000000, ONE)
	CONSTANT(31, SHIFTS)
	CONSTANT(32, THIRTYTWO)
	CONSTANT(0x1f80, OFFSETS)
	VPXOR ZERO, ZERO, ZERO
	VPXOR GREATEST, GREATEST, GREATEST
	MOVQ  DI, AX

clear:
	VMOVDQA ZERO, (AX)
	VMOVDQA ZERO, 32(AX)
	VMOVDQA ZERO, 64(AX)
	VMOVDQA ZERO, 96(AX)
	ADDQ    $128, AX
	CMPQ    AX, BX
	JB      clear
	TESTQ   DX, DX
	JNE     products

terms:
	VMOVUPD (SI), Y0
	FOUR(0)
	VMOVUPD 32(SI), Y0
	FOUR(4)
	ADDQ    $64, SI
	SUBQ    $8, CX
	JNE     terms
	JMP     filled

products:
	VMOVUPD (SI), Y0
	VMULPD  (DX), Y0, Y0
	FOUR(0)
	VMOVUPD 32(SI), Y0
	VMULPD  32(DX), Y0, Y0
	FOUR(4)
	ADDQ    $64, SI
	ADDQ    $64, DX
	SUBQ    $8, CX
	JNE     products

filled:
	MOVQ b+0(FP), SI

collect:
	VMOVDQA      (DI), Y0
	VPADDQ       32(DI), Y0, Y0
	VPADDQ       64(DI), Y0, Y0
	VPADDQ       96(DI), Y0, Y0
	VEXTRACTI128 $1, Y0, X1
	VPADDQ       X1, X0, X0
	VMOVDQU      X0, (SI)
	ADDQ         $16, SI
	ADDQ         $128, DI
	CMPQ         DI, BX
	JB           collect

	VPCMPEQQ EXPONENT, GREATEST, Y0
	VPTEST   Y0, Y0
	SETEQ    finite+56(FP)
	VZEROUPPER
	RET
