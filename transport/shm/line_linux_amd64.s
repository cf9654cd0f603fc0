#include "textflag.h"

// func storeWord(s *slot, word uint64)
TEXT ·storeWord(SB), NOSPLIT, $0-16
	MOVQ s+0(FP), AX
	MOVQ word+8(FP), BX
	MOVQ BX, (AX)

	// A locked instruction is a cheaper full fence than MFENCE.
	LOCK
	ORQ $0, word+8(FP)
	RET

// func prefetch(at *byte)
TEXT ·prefetch(SB), NOSPLIT, $0-8
	MOVQ       at+0(FP), AX
	PREFETCHT0 (AX)
	RET
