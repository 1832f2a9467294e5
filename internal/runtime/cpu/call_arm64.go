//go:build linux || darwin || windows

package cpu

// switchCode calls x5 on the stack in x4. It stores nothing, since Go keeps a frame pointer below its own stack pointer.
const switchCode = "\xf3\x03\x00\x91" + // mov x19, sp
	"\xf4\x03\x1e\xaa" + // mov x20, lr
	"\x9f\x00\x00\x91" + // mov sp, x4
	"\xa0\x00\x3f\xd6" + // blr x5
	"\x7f\x02\x00\x91" + // mov sp, x19
	"\xfe\x03\x14\xaa" + // mov lr, x20
	"\xc0\x03\x5f\xd6" // ret
