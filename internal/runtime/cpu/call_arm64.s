//go:build linux || darwin || windows

#include "textflag.h"

// Kernels are compiled to leave alone x28, where Go's signal handlers find the goroutine, and x18, which macOS and
// Windows keep for themselves. So a signal may arrive at any point.

// func callKernel(entry uintptr, buffers *uintptr, sizes *int64, part, parts int64, top stack)
TEXT ·callKernel(SB), NOSPLIT, $0-48
	MOVD buffers+8(FP), R0
	MOVD sizes+16(FP), R1
	MOVD part+24(FP), R2
	MOVD parts+32(FP), R3
	MOVD top+40(FP), R4
	MOVD entry+0(FP), R5
	MOVD ·switcher(SB), R6
	CALL (R6)
	RET

// func pause()
TEXT ·pause(SB), NOSPLIT|NOFRAME, $0-0
	ISB $15 // YIELD takes no time on most cores.
	RET
