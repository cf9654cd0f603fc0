#include "textflag.h"

// func storeWord(s *slot, word uint64, later *slot)
TEXT ·storeWord(SB), NOSPLIT, $0-24
	MOVQ s+0(FP), AX
	MOVQ word+8(FP), BX
	MOVQ later+16(FP), CX
	MOVQ BX, (AX)
	BYTE $0x0f; BYTE $0x0d; BYTE $0x09 // PREFETCHW (CX)

	// A locked instruction is a cheaper full fence than MFENCE.
	LOCK
	ORQ $0, later+16(FP)
	RET

// func prefetch(s *slot)
TEXT ·prefetch(SB), NOSPLIT, $0-8
	MOVQ       s+0(FP), AX
	PREFETCHT0 (AX)
	RET
