package format

import "fmt"

// An immediate is what an instruction's Imm stands for.
type immediate uint8

const (
	immNone immediate = iota
	immNumber
	immSize    // not negative
	immInteger // an integer type or Bool
	immScalar  // a type that fits a register
	immTarget
	immMessage
	immConstant
	immKernel
	immFunction
	immImport
	immDerived
)

// An arity is a number of registers: exactly n, or at least n.
type arity struct {
	n    int
	more bool
}

func (a arity) allows(n int) bool { return n == a.n || a.more && n > a.n }

var (
	zero, one, two, three, four = arity{n: 0}, arity{n: 1}, arity{n: 2}, arity{n: 3}, arity{n: 4}
	several, oneOrMore          = arity{0, true}, arity{1, true}
)

var opcodes = [numOpcodes]struct {
	name          string
	imm           immediate
	ints, buffers arity
}{
	OpConst:      {"const", immNumber, one, zero},
	OpCopy:       {"copy", immNone, two, zero},
	OpAddSize:    {"add_size", immNone, three, zero},
	OpMulSize:    {"mul_size", immNone, three, zero},
	OpDivSize:    {"div_size", immNone, three, zero},
	OpAdd:        {"add", immInteger, three, zero},
	OpSub:        {"sub", immInteger, three, zero},
	OpMul:        {"mul", immInteger, three, zero},
	OpDiv:        {"div", immInteger, three, zero},
	OpRem:        {"rem", immInteger, three, zero},
	OpMin:        {"min", immInteger, three, zero},
	OpMax:        {"max", immInteger, three, zero},
	OpAnd:        {"and", immInteger, three, zero},
	OpOr:         {"or", immInteger, three, zero},
	OpXor:        {"xor", immInteger, three, zero},
	OpEq:         {"eq", immInteger, three, zero},
	OpLt:         {"lt", immInteger, three, zero},
	OpWrap:       {"wrap", immInteger, two, zero},
	OpSelect:     {"select", immNone, four, zero},
	OpEntropy:    {"entropy", immNone, one, zero},
	OpJump:       {"jump", immTarget, zero, zero},
	OpJumpIfZero: {"jump_if_zero", immTarget, one, zero},
	OpCheck:      {"check", immMessage, oneOrMore, zero},
	OpConstant:   {"constant", immConstant, zero, one},
	OpAlloc:      {"alloc", immSize, several, one},
	OpOutput:     {"output", immSize, several, one},
	OpShare:      {"share", immNone, zero, two},
	OpMove:       {"move", immNone, zero, two},
	OpRelease:    {"release", immNone, zero, several},
	OpOwn:        {"own", immNone, zero, one},
	OpLoad:       {"load", immScalar, one, one},
	OpStore:      {"store", immScalar, one, one},
	OpDispatch:   {"dispatch", immKernel, oneOrMore, several},
	OpCall:       {"call", immFunction, several, several},
	OpImport:     {"import", immImport, several, several},
	OpReturn:     {"return", immNone, several, several},
	OpDerived:    {"derived", immDerived, zero, one},
}

func (op Opcode) valid() bool { return op > OpInvalid && op < numOpcodes }

func (op Opcode) String() string {
	if !op.valid() {
		return fmt.Sprintf("opcode(%d)", uint8(op))
	}
	return opcodes[op].name
}
