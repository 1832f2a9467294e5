package eval

import (
	"math/bits"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/hlo"
)

func decodeInt(t dtype.Type, x element) int64 { return t.Wrap(int64(x.bits)) }

func encodeInt(t dtype.Type, n int64) element {
	return element{bits: uint64(t.Wrap(n)) & (1<<(8*t.Size()) - 1)}
}

// integerOp returns an op on integers or Bools.
func integerOp(op hlo.Op, t dtype.Type) scalarFunc {
	if t.Is(dtype.Signed) {
		return integerOpAs[int64](op, t)
	}
	return integerOpAs[uint64](op, t)
}

func integerOpAs[T int64 | uint64](op hlo.Op, t dtype.Type) scalarFunc {
	if op.Is(hlo.Comparison) {
		return func(x, y element) element { return compare(op, T(decodeInt(t, x)), T(decodeInt(t, y))) }
	}
	if t == dtype.Bool && op == hlo.Add {
		op = hlo.Or
	}
	width := t.Bits()
	return func(x, y element) element {
		return encodeInt(t, int64(integerArithmetic(op, width, T(decodeInt(t, x)), T(decodeInt(t, y)))))
	}
}

func compare[T int64 | uint64 | float64](op hlo.Op, x, y T) element {
	switch op {
	case hlo.Eq:
		return truth(x == y)
	case hlo.Ne:
		return truth(x != y)
	case hlo.Lt:
		return truth(x < y)
	}
	return truth(x <= y)
}

// integerArithmetic returns a result that is right in its low width bits.
func integerArithmetic[T int64 | uint64](op hlo.Op, width int, x, y T) T {
	spare := 64 - width
	unsigned := uint64(x) << spare >> spare
	switch op {
	case hlo.Neg:
		return -x
	case hlo.Abs:
		return x * sign(x)
	case hlo.Sign:
		return sign(x)
	case hlo.Not:
		return ^x
	case hlo.Popcount:
		return T(bits.OnesCount64(unsigned))
	case hlo.LeadingZeros:
		return T(width - bits.Len64(unsigned))
	case hlo.Add:
		return x + y
	case hlo.Sub:
		return x - y
	case hlo.Mul:
		return x * y
	case hlo.Div:
		if y == 0 {
			return ^T(0)
		}
		return x / y
	case hlo.Rem:
		if y == 0 {
			return x
		}
		return x % y
	case hlo.Pow:
		return power(x, y)
	case hlo.Max:
		return max(x, y)
	case hlo.Min:
		return min(x, y)
	case hlo.And:
		return x & y
	case hlo.Or:
		return x | y
	case hlo.Xor:
		return x ^ y
	case hlo.ShiftLeft:
		return x << uint64(y)
	case hlo.ShiftRightSigned:
		return T(int64(x) << spare >> spare >> uint64(y))
	case hlo.ShiftRightLogical:
		return T(unsigned >> uint64(y))
	}
	panic("eval: no " + op.String() + " of integers")
}

func sign[T int64 | uint64](x T) T {
	if x < 0 {
		return ^T(0)
	}
	return min(x, 1)
}

func power[T int64 | uint64](x, y T) T {
	if y < 0 && x != 1 && x != ^T(0) {
		return 0
	}
	result := T(1)
	for n := uint64(y); n != 0; n >>= 1 {
		if n&1 != 0 {
			result *= x
		}
		x *= x
	}
	return result
}
