//go:build linux || darwin || windows

package cpu

// switchCode calls AX on the stack in R8.
const switchCode = "\x48\x89\xe3" + // mov  rbx, rsp
	"\x4c\x89\xc4" + // mov  rsp, r8
	"\xff\xd0" + // call rax
	"\x48\x89\xdc" + // mov  rsp, rbx
	"\xc3" // ret

// hasAVX tells callKernel that VZEROUPPER exists.
var hasAVX = features["avx"] //nolint:unused // It is read by assembly.
