package format

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/tenon/tenon/internal/dtype"
)

func (d Dim) String() string {
	switch {
	case d.Size != Dynamic:
		return strconv.FormatInt(d.Size, 10)
	case d.Name != "":
		return Printable(d.Name)
	}
	return "?"
}

// Type spells p's type, as in "f32[batch,3]" or "optional sequence of i64[?]".
func (p Param) Type() string {
	sizes := make([]string, len(p.Dims))
	for i, d := range p.Dims {
		sizes[i] = d.String()
	}
	text := p.DType.String() + "[" + strings.Join(sizes, ",") + "]"
	if p.Sequence {
		text = "sequence of " + text
	}
	if p.Optional {
		text = "optional " + text
	}
	return text
}

// String spells the types alone, as in "(f32[n], i32[]) -> (f32[n])".
func (s Signature) String() string {
	types := func(params []Param) string {
		texts := make([]string, len(params))
		for i, p := range params {
			texts[i] = p.Type()
		}
		return "(" + strings.Join(texts, ", ") + ")"
	}
	return types(s.Inputs) + " -> " + types(s.Outputs)
}

// Printable returns a name from a model as it is, or quoted if it holds anything that a terminal would act on.
func Printable(name string) string {
	if quoted := strconv.Quote(name); quoted[1:len(quoted)-1] != name {
		return quoted
	}
	return name
}

// Disassemble lists the bytecode of one of m's programs, with each instruction's source where that changes.
// The module must be valid.
func (m *Module) Disassemble(p *Program) string {
	var b strings.Builder
	for i, f := range p.Functions {
		if i > 0 {
			b.WriteByte('\n')
		}
		fmt.Fprintf(&b, "func %s: takes %v of %v\n", Printable(f.Name), f.args(), registers{f.Ints, f.Buffers})
		var shown *Loc
		for pc, in := range f.Code {
			if loc := p.LocOf(&in); loc != nil && loc != shown {
				shown = loc
				fmt.Fprintf(&b, "      ; %s\n", strings.Join(loc.Stack(), ", in "))
			}
			fmt.Fprintf(&b, "%5d %s\n", pc, strings.TrimSpace(fmt.Sprintf("%-12v %s", in.Op, m.operands(p, in))))
		}
	}
	return b.String()
}

// LocOf returns where an instruction came from, or nil.
func (p *Program) LocOf(in *Instr) *Loc {
	if in.Loc == NoLoc {
		return nil
	}
	return p.Locs[in.Loc]
}

// Stack describes l and then each inlined call that led to it. A nil Loc has none.
func (l *Loc) Stack() []string {
	var stack []string
	for ; l != nil; l = l.Caller {
		if text := l.String(); text != "" {
			stack = append(stack, text)
		}
	}
	return stack
}

func (m *Module) operands(p *Program, in Instr) string {
	var words []string
	switch opcodes[in.Op].imm {
	case immNumber, immSize:
		words = append(words, strconv.FormatInt(in.Imm, 10))
	case immInteger, immScalar:
		words = append(words, dtype.Type(in.Imm).String())
	case immTarget:
		words = append(words, fmt.Sprintf("@%d", in.Imm))
	case immMessage:
		words = append(words, strconv.Quote(p.Messages[in.Imm]))
	case immConstant:
		words = append(words, fmt.Sprintf("#%d (%d bytes)", in.Imm, len(m.Constants[in.Imm])))
	case immDerived:
		words = append(words, fmt.Sprintf("#%d (%d bytes)", in.Imm, p.Derived[in.Imm].Size))
	case immKernel:
		words = append(words, Printable(p.Kernels[in.Imm].Name))
	case immFunction:
		words = append(words, Printable(p.Functions[in.Imm].Name))
	case immImport:
		words = append(words, Printable(m.Imports[in.Imm].Name))
	}
	for _, r := range in.I {
		words = append(words, fmt.Sprintf("i%d", r))
	}
	for _, r := range in.B {
		words = append(words, fmt.Sprintf("b%d", r))
	}
	return strings.Join(words, " ")
}
