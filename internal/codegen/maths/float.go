package maths

import (
	"math"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/kernel"
)

func formatOf(x value) dtype.FloatFormat { return x.Type.Elem.Format() }

// bitsOf returns x's bits as an unsigned integer, and asFloat is its inverse.
func bitsOf(x value) value  { return x.Bitcast(dtype.Of(dtype.Unsigned, x.Type.Elem.Bits())) }
func asFloat(n value) value { return n.Bitcast(dtype.Of(dtype.Float, n.Type.Elem.Bits())) }

// pattern returns the constant of x's type that has the given bits.
func pattern(x value, bits uint64) value { return x.Builder().Bits(x.Type, bits) }

func shiftLeft(n value, count int) value  { return n.Shl(n.Int(int64(count))) }
func shiftRight(n value, count int) value { return n.Shr(n.Int(int64(count))) }

func infinity(x value) value { return x.Float(math.Inf(1)) }
func nan(x value) value      { return x.Float(math.NaN()) }

// twoTo returns the constant 2^n in x's type.
func twoTo(x value, n int) value { return x.Float(math.Ldexp(1, n)) }

func signBit(x value) value { return bitsOf(x).And(pattern(bitsOf(x), formatOf(x).SignBit())) }

// isNegative also holds for minus zero.
func isNegative(x value) value {
	n := x.Bitcast(dtype.Of(dtype.Signed, x.Type.Elem.Bits()))
	return n.Lt(n.Int(0))
}

// timesSign negates x where y has its sign bit set.
func timesSign(x, y value) value { return asFloat(bitsOf(x).Xor(signBit(y))) }

// clamp keeps a NaN.
func clamp(x value, lo, hi float64) value { return x.Float(hi).Min(x.Float(lo).Max(x)) }

func signum(x value) value { return x.Float(0).Lt(x.Abs()).Select(timesSign(x.Float(1), x), x) }

// isNumber reports whether x is a constant other than NaN.
func isNumber(x value) bool { return x.Op == kernel.Const && !math.IsNaN(x.Type.Elem.Decode(x.Imm)) }

// maximum and minimum rely on the kernel's ops giving their second operand when either is NaN.
func maximum(x, y value) value {
	switch {
	case isNumber(x):
		return x.Max(y)
	case isNumber(y):
		return y.Max(x)
	}
	n := bitsOf(y.Max(x))
	return asFloat(n.Or(y.Ne(y).Select(n.Int(-1), n.Int(0)))) // every bit set is a NaN
}

func minimum(x, y value) value {
	switch {
	case isNumber(x):
		return x.Min(y)
	case isNumber(y):
		return y.Min(x)
	}
	return asFloat(bitsOf(x.Min(y)).Or(bitsOf(y.Min(x)))) // a NaN stays one when more of its bits are set
}

func roundEven(x value) value {
	if x.Builder().Features.Rounding {
		return x.Unary(kernel.RoundEven)
	}
	// From this power of two on, a float has no room for a fraction.
	a, whole := x.Abs(), twoTo(x, formatOf(x).Mantissa)
	return a.Lt(whole).Select(timesSign(a.Add(whole).Sub(whole), x), x)
}

func floor(x value) value {
	if x.Builder().Features.Rounding {
		return x.Unary(kernel.Floor)
	}
	nearest := roundEven(x)
	return nearest.Sub(x.Lt(nearest).Select(x.Float(1), x.Float(0)))
}

func ceil(x value) value {
	if x.Builder().Features.Rounding {
		return x.Unary(kernel.Ceil)
	}
	return floor(x.Neg()).Neg()
}

func roundAway(x value) value {
	// A whole half would carry the float just below it up to 1.
	almostHalf := pattern(x, x.Type.Elem.Encode(0.5)-1)
	return timesSign(floor(x.Abs().Add(almostHalf)), x)
}

// nearestMultiple rounds x × scale to an integer n, whose magnitude must be below a quarter of 2^Mantissa. The low
// bits of the second result are n + offset.
func nearestMultiple(x value, scale float64, offset int) (n, bits value) {
	shifter := x.Float(shifterFor(x, offset))
	shifted := x.MulAdd(x.Float(scale), shifter)
	return shifted.Sub(shifter), bitsOf(shifted)
}

// shifterFor returns the number whose sum with a small one is rounded to an integer, which is in its low bits with an offset.
func shifterFor(x value, offset int) float64 {
	return math.Ldexp(1.5, formatOf(x).Mantissa) + float64(offset)
}

// fromExponent returns the power of two whose exponent field is the low bits of n: 0 if they are zero.
func fromExponent(n value) value { return asFloat(shiftLeft(n, formatOf(asFloat(n)).Mantissa)) }

func divide(x, y value) value {
	if x.Builder().Features.RoughDiv && x.Type.Elem == dtype.F32 {
		return refineQuotient(x.Div(y), x, y)
	}
	return x.Div(y)
}

// refineQuotient corrects a q that is near x / y, so that 6 / 3 is 2 and its floor is not 1. A q that is correctly rounded
// stays. So does any q for which the correction may have underflowed or overflowed.
func refineQuotient(q, x, y value) value {
	step, tiny := residual(x, q, y).Div(y), twoTo(x, -70)
	sound := tiny.Lt(q.Abs().Min(x.Abs())).And(step.Abs().Lt(q.Abs()))
	return sound.Select(q.Add(step), q)
}

// fmod is the exact remainder, by long division of the significands.
func fmod(x, y value) value {
	b, f := x.Builder(), formatOf(x)
	split := func(a value) (significand, exponent value) {
		n := bitsOf(a)
		exponent = shiftRight(n, f.Mantissa).Max(n.Int(1))
		return n.Sub(shiftLeft(exponent.Sub(n.Int(1)), f.Mantissa)), exponent
	}
	defined := x.Abs().Lt(infinity(x)).And(x.Float(0).Lt(y.Abs()))
	divides := defined.And(y.Abs().Le(x.Abs()))
	dividend, high := split(divides.Select(x.Abs(), x.Float(1)))
	divisor, low := split(divides.Select(y.Abs(), x.Float(1)))

	rest, places := b.Variable(dividend), b.Variable(high.Sub(low))
	b.While(func() value {
		step := places.Get().Min(low.Int(int64(f.Exponent))) // as many bits as the integer has to spare
		rest.Set(rest.Get().Shl(step).Rem(divisor))
		places.Set(places.Get().Sub(step))
		return anyLane(places.Get().Ne(low.Int(0)))
	}, func() {})

	magnitude := rest.Get().Convert(x.Type.Elem).Mul(twoTo(x, -f.Mantissa)).Mul(fromExponent(low))
	return divides.Select(timesSign(magnitude, x), defined.Select(x, nan(x)))
}
