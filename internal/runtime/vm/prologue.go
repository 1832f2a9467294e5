package vm

import (
	"slices"

	"github.com/tenon/tenon/internal/format"
)

// A function is bytecode in two parts. Most of a host program is constants and arithmetic on the sizes of its
// inputs, which seldom change from one call to the next, or ever from one step of a loop to the next.
type function struct {
	*format.Function
	prologue []format.Instr // what depends on the integer arguments alone
	body     []format.Instr // the rest
}

// split moves to the prologue each pure instruction that is the only one to write its register, and reads only
// such registers and arguments that nothing writes.
func split(f *format.Function) function {
	writes := make([]int, f.Ints)
	for i := range f.Code {
		for _, r := range written(&f.Code[i]) {
			writes[r]++
		}
	}
	settled := make([]bool, f.Ints)
	for r := range f.IntArgs {
		settled[r] = writes[r] == 0
	}
	varies := func(r int32) bool { return !settled[r] }

	parts := function{Function: f}
	moved := make([]int64, len(f.Code)) // where in the body a jump to each instruction lands
	for pc, in := range f.Code {
		moved[pc] = int64(len(parts.body))
		if pure(in.Op) && int(in.I[0]) >= f.IntArgs && writes[in.I[0]] == 1 && !slices.ContainsFunc(in.I[1:], varies) {
			settled[in.I[0]], parts.prologue = true, append(parts.prologue, in)
		} else {
			parts.body = append(parts.body, in)
		}
	}
	parts.prologue = append(parts.prologue, format.Instr{Op: format.OpReturn})
	for i := range parts.body {
		if in := &parts.body[i]; in.Op == format.OpJump || in.Op == format.OpJumpIfZero {
			in.Imm = moved[in.Imm]
		}
	}
	return parts
}

// pure reports whether op only computes I0 from its other integer registers.
func pure(op format.Opcode) bool { return op >= format.OpConst && op <= format.OpSelect }

// written returns the integer registers that an instruction may write.
func written(in *format.Instr) []int32 {
	switch {
	case pure(in.Op), in.Op == format.OpEntropy, in.Op == format.OpLoad:
		return in.I[:1]
	case in.Op == format.OpCall, in.Op == format.OpImport:
		return in.I // The arguments too, which costs a little speed and saves telling them from the results.
	}
	return nil
}
