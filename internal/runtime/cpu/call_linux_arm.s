#include "textflag.h"

// Go's signal handlers find the goroutine in r10, which clang cannot be told to leave alone. A kernel gives it back,
// so signals wait until then. A fault in a kernel therefore ends the process with no report from Go.

#define SYS_rt_sigprocmask 175
#define SIG_SETMASK 2

// SWAP_MASK exchanges the thread's blocked signals for the set at an offset in the frame, and stores the old at another.
#define SWAP_MASK(new, old) \
	MOVW $SIG_SETMASK, R0        \
	ADD  $new, R13, R1           \
	ADD  $old, R13, R2           \
	MOVW $8, R3                  \
	MOVW $SYS_rt_sigprocmask, R7 \
	SWI  $0

// func callKernel(entry uintptr, buffers *uintptr, sizes *int64, part, parts int64, top stack)
TEXT ·callKernel(SB), NOSPLIT, $16-32
	MOVW $-1, R0
	MOVW R0, 4(R13)
	MOVW R0, 8(R13)
	SWAP_MASK(4, 12)

	// The registers are full after part, so parts goes on the kernel's stack.
	MOVW      top+28(FP), R4
	MOVW      parts_lo+20(FP), R0
	MOVW      parts_hi+24(FP), R1
	MOVM.DB.W [R0-R1], (R4)
	MOVW      buffers+4(FP), R0
	MOVW      sizes+8(FP), R1
	MOVW      part_lo+12(FP), R2
	MOVW      part_hi+16(FP), R3
	MOVW      entry+0(FP), R5
	MOVW      ·switcher(SB), R6
	BL        (R6)

	SWAP_MASK(12, 4)
	RET

// func pause()
TEXT ·pause(SB), NOSPLIT|NOFRAME, $0-0
	WORD $0xe320f001 // YIELD
	RET
