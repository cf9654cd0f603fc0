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

// A step is too long for the CPU to look many ahead by itself. A prefetch beyond the terms does not fault.
#define FETCH(terms) PREFETCHT0 2048(terms)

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

// EIGHT is FOUR for the terms in Z0. It can shift with a sign, and so negates the mantissas whole.
#define EIGHT \
	VPANDQ        Z15, Z0, Z1;    \
	VPMAXUW       Z1, Z8, Z8;     \
	VPSUBUSW      Z13, Z1, Z1;    \
	VPSRLQ        $50, Z1, Z4;    \
	VPANDQ        Z10, Z4, Z4;    \
	VMOVDQA64     Z4, (BX);       \
	VPMOVQ2M      Z0, K1;         \
	VPANDQ        Z14, Z0, Z0;    \
	VPSUBQ        Z1, Z0, Z0;     \
	VPSUBQ        Z0, Z9, K1, Z0; \
	VPSRLQ        $52, Z1, Z1;    \
	VPANDQ        Z12, Z1, Z1;    \
	VPSLLVD.Z     Z1, Z0, K2, Z3; \
	VPSUBQ        Z1, Z11, Z1;    \
	VPSRAVQ       Z1, Z0, Z0;     \
	VPUNPCKLQDQ   Z0, Z3, Z4;     \
	VPUNPCKHQDQ   Z0, Z3, Z5;     \
	VEXTRACTI32X4 $1, Z4, X0;     \
	VEXTRACTI32X4 $1, Z5, X1;     \
	VEXTRACTI32X4 $2, Z4, X2;     \
	VEXTRACTI32X4 $2, Z5, X3;     \
	VEXTRACTI32X4 $3, Z4, X6;     \
	VEXTRACTI32X4 $3, Z5, X7;     \
	DEPOSIT(X4, 0);               \
	DEPOSIT(X5, 1);               \
	DEPOSIT(X0, 2);               \
	DEPOSIT(X1, 3);               \
	DEPOSIT(X2, 4);               \
	DEPOSIT(X3, 5);               \
	DEPOSIT(X6, 6);               \
	DEPOSIT(X7, 7)

// The frame has the table, the scratch memory, and room to align them.
TEXT ·fillVectors(SB), 0, $8320-65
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
	CMPB  wide+56(FP), $0
	JNE   clear512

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
	FETCH(SI)
	VMOVUPD (SI), Y0
	FOUR(0)
	VMOVUPD 32(SI), Y0
	FOUR(4)
	ADDQ    $64, SI
	SUBQ    $8, CX
	JNE     terms
	JMP     filled

products:
	FETCH(SI)
	FETCH(DX)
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
	JMP     filled

clear512:
	VMOVDQA64    Z9, (AX)
	VMOVDQA64    Z9, 64(AX)
	ADDQ         $128, AX
	CMPQ         AX, BX
	JB           clear512
	VPBROADCASTQ X10, Z10
	VPBROADCASTQ X11, Z11
	VPBROADCASTQ X12, Z12
	VPBROADCASTQ X13, Z13
	VPBROADCASTQ X14, Z14
	VPBROADCASTQ X15, Z15
	MOVL         $0x5555, AX // the low half of each term
	KMOVW        AX, K2
	TESTQ        DX, DX
	JNE          products512

terms512:
	FETCH(SI)
	VMOVUPD (SI), Z0
	EIGHT
	ADDQ    $64, SI
	SUBQ    $8, CX
	JNE     terms512
	JMP     filled512

products512:
	FETCH(SI)
	FETCH(DX)
	VMOVUPD (SI), Z0
	VMULPD  (DX), Z0, Z0
	EIGHT
	ADDQ    $64, SI
	ADDQ    $64, DX
	SUBQ    $8, CX
	JNE     products512

filled512:
	VEXTRACTI64X4 $1, Z8, Y0
	VPMAXUW       Y0, GREATEST, GREATEST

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
	SETEQ    finite+64(FP)
	VZEROUPPER
	RET
