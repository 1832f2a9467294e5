package vm

import (
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format"
)

// arithmetic applies one of the binary opcodes on scalars of type t.
func arithmetic(op format.Opcode, t dtype.Type, x, y int64) int64 {
	switch op {
	case format.OpAdd:
		if t == dtype.Bool {
			return x | y
		}
		return t.Wrap(x + y)
	case format.OpSub:
		return t.Wrap(x - y)
	case format.OpMul:
		return t.Wrap(x * y)
	case format.OpDiv:
		quotient, _ := divide(t, x, y)
		return t.Wrap(quotient)
	case format.OpRem:
		_, remainder := divide(t, x, y)
		return remainder
	case format.OpMin, format.OpMax:
		if less(t, x, y) == (op == format.OpMin) {
			return x
		}
		return y
	case format.OpAnd:
		return x & y
	case format.OpOr:
		return x | y
	case format.OpXor:
		return x ^ y
	case format.OpEq:
		return bit(x == y)
	case format.OpLt:
		return bit(less(t, x, y))
	}
	panic("vm: no code for " + op.String())
}

// U64 is the one type whose values do not keep their order in a register.
func less(t dtype.Type, x, y int64) bool {
	if t == dtype.U64 {
		return uint64(x) < uint64(y)
	}
	return x < y
}

func divide(t dtype.Type, x, y int64) (quotient, remainder int64) {
	switch {
	case y == 0:
		return -1, x
	case t == dtype.U64:
		return int64(uint64(x) / uint64(y)), int64(uint64(x) % uint64(y))
	}
	return x / y, x % y
}

func bit(b bool) int64 {
	if b {
		return 1
	}
	return 0
}
