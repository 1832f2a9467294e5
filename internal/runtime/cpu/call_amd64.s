//go:build linux || darwin || windows

#include "textflag.h"

// Go's signal handlers run on a stack of their own and find the goroutine through TLS, so a signal may arrive at
// any point. They do not know the kernel's PC, so they neither preempt it nor unwind through it. Go's wrapper for
// an assembly function restores R14 and X15, and the C convention keeps BX and BP.

// func callKernel(entry uintptr, buffers *uintptr, sizes *int64, part, parts int64, top stack)
TEXT ·callKernel(SB), NOSPLIT|NOFRAME, $0-48
	MOVQ entry+0(FP), AX
	MOVQ buffers+8(FP), DI
	MOVQ sizes+16(FP), SI
	MOVQ part+24(FP), DX
	MOVQ parts+32(FP), CX
	MOVQ top+40(FP), R8
	MOVQ ·switcher(SB), R9
	CALL R9

	// Go's code uses SSE, which is slow while the upper halves of the vector registers are in use.
	CMPB ·hasAVX(SB), $0
	JEQ  done
	VZEROUPPER

done:
	RET

// func pause()
TEXT ·pause(SB), NOSPLIT|NOFRAME, $0-0
	PAUSE
	RET
