#include "textflag.h"

// func moveString(dst, src *byte, n int)
TEXT ·moveString(SB), NOSPLIT, $0-24
	MOVQ dst+0(FP), DI
	MOVQ src+8(FP), SI
	MOVQ n+16(FP), CX
	REP
	MOVSB
	RET

// func streamWords(dst, src *byte, count, block, stride int)
TEXT ·streamWords(SB), NOSPLIT, $0-40
	MOVQ dst+0(FP), DI
	MOVQ src+8(FP), BX
	MOVQ count+16(FP), DX
	MOVQ stride+32(FP), R8

block:
	MOVQ  BX, SI
	MOVQ  block+24(FP), CX
	TESTQ $8, DI
	JZ    line

word:
	MOVQ    (SI), AX
	MOVNTIQ AX, (DI)
	ADDQ    $8, SI
	ADDQ    $8, DI
	SUBQ    $8, CX

line:
	CMPQ       CX, $64
	JB         pair
	PREFETCHT0 2048(SI)
	MOVOU      (SI), X0
	MOVOU      16(SI), X1
	MOVOU      32(SI), X2
	MOVOU      48(SI), X3
	MOVNTO     X0, (DI)
	MOVNTO     X1, 16(DI)
	MOVNTO     X2, 32(DI)
	MOVNTO     X3, 48(DI)
	ADDQ       $64, SI
	ADDQ       $64, DI
	SUBQ       $64, CX
	JMP        line

pair:
	CMPQ   CX, $16
	JB     rest
	MOVOU  (SI), X0
	MOVNTO X0, (DI)
	ADDQ   $16, SI
	ADDQ   $16, DI
	SUBQ   $16, CX
	JMP    pair

rest:
	TESTQ CX, CX
	JNZ   word
	ADDQ  R8, BX
	DECQ  DX
	JNZ   block
	SFENCE
	RET
