package maths

import (
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/kernel"
)

func logic(op hlo.Op, x, y value) value {
	switch op {
	case hlo.Not:
		return x.Not()
	case hlo.Or, hlo.Add, hlo.Max:
		return x.Or(y)
	case hlo.And, hlo.Mul, hlo.Min:
		return x.And(y)
	case hlo.Xor:
		return x.Xor(y)
	case hlo.Lt:
		return x.Not().And(y)
	case hlo.Le:
		return x.Not().Or(y)
	}
	return nil
}

func integerOp(op hlo.Op, x, y value) value {
	t := x.Type.Elem
	switch op {
	case hlo.Abs:
		return x.Lt(x.Int(0)).Select(x.Neg(), x)
	case hlo.Sign:
		return x.Lt(x.Int(0)).Select(x.Int(-1), x.Min(x.Int(1)))
	case hlo.Not, hlo.And, hlo.Or, hlo.Xor:
		return logic(op, x, y)
	case hlo.Popcount:
		return x.Unary(kernel.Popcount)
	case hlo.LeadingZeros:
		return x.Unary(kernel.LeadingZeros)
	case hlo.Max:
		return x.Max(y)
	case hlo.Min:
		return x.Min(y)
	case hlo.Div:
		return y.Eq(y.Int(0)).Select(x.Int(-1), x.Div(safeDivisor(x, y)))
	case hlo.Rem:
		return y.Eq(y.Int(0)).Select(x, x.Rem(safeDivisor(x, y)))
	case hlo.Pow:
		return integerPower(x, y)
	case hlo.ShiftLeft, hlo.ShiftRightLogical, hlo.ShiftRightSigned:
		return shift(op, bitsOf(x), bitsOf(y)).Bitcast(t)
	}
	return nil
}

// safeDivisor replaces y by 1 where dividing by it would trap.
func safeDivisor(x, y value) value {
	traps := y.Eq(y.Int(0))
	if least, _ := x.Type.Elem.IntRange(); least < 0 {
		traps = traps.Or(x.Eq(x.Int(least)).And(y.Eq(y.Int(-1))))
	}
	return traps.Select(y.Int(1), y)
}

// shift takes unsigned arguments, among which a negative count is a large one.
func shift(op hlo.Op, x, count value) value {
	width := x.Type.Elem.Bits()
	last := count.Int(int64(width - 1))
	switch op {
	case hlo.ShiftLeft:
		return count.Le(last).Select(x.Shl(count.And(last)), x.Int(0))
	case hlo.ShiftRightLogical:
		return count.Le(last).Select(x.Shr(count.And(last)), x.Int(0))
	}
	signed := dtype.Of(dtype.Signed, width)
	return x.Bitcast(signed).Shr(count.Min(last).Bitcast(signed))
}

func integerPower(x, y value) value {
	b, zero, one := x.Builder(), x.Int(0), x.Int(1)
	// Only 1 and -1 have whole inverses, and for them the exponent's last bit is all that matters.
	negative := y.Lt(zero)
	result := b.Variable(negative.And(x.Ne(one)).And(x.Ne(x.Int(-1))).Select(zero, one))
	base, exponent := b.Variable(x), b.Variable(negative.Select(y.And(one), y))
	b.While(func() value { return anyLane(exponent.Get().Ne(zero)) }, func() {
		factor := base.Get()
		result.Set(result.Get().Mul(isOdd(exponent.Get()).Select(factor, one)))
		base.Set(factor.Mul(factor))
		exponent.Set(shiftRight(exponent.Get(), 1))
	})
	return result.Get()
}
