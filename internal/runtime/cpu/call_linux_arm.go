package cpu

// switchCode calls r5 on the stack in r4.
const switchCode = "\x0d\x80\xa0\xe1" + // mov r8, sp
	"\x0e\x90\xa0\xe1" + // mov r9, lr
	"\x04\xd0\xa0\xe1" + // mov sp, r4
	"\x35\xff\x2f\xe1" + // blx r5
	"\x08\xd0\xa0\xe1" + // mov sp, r8
	"\x19\xff\x2f\xe1" // bx  r9
