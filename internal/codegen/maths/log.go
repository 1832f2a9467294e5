package maths

import "math"

// normalise writes a positive finite x as (1 + fraction) × 2^exponent, with the first factor from √½ to √2.
func normalise(x value) (fraction, exponent value) {
	f, t := formatOf(x), x.Type.Elem
	subnormal := x.Lt(twoTo(x, 1-f.Bias))
	n := bitsOf(subnormal.Select(x.Mul(twoTo(x, f.Mantissa)), x))
	least := t.Encode(math.Sqrt2 / 2)
	n = n.Add(pattern(n, t.Encode(1)-least)) // carries into the exponent from √2 on
	fraction = asFloat(n.And(pattern(n, 1<<f.Mantissa-1)).Add(pattern(n, least))).Sub(x.Float(1))

	// In the low bits of this power of two an integer becomes a float, on chips that cannot convert wide ones too.
	whole := math.Ldexp(1, f.Mantissa)
	biased := asFloat(shiftRight(n, f.Mantissa).Or(bitsOf(x.Float(whole))))
	bias := whole + float64(f.Bias)
	return fraction, biased.Sub(subnormal.Select(x.Float(bias+float64(f.Mantissa)), x.Float(bias)))
}

// logPlus returns log x, plus a correction far below it unless that is nil.
func logPlus(x, correction value) value {
	c := constantsFor(x)
	f, e := normalise(x)
	small := e.Mul(x.Float(c.ln2[1]))
	if correction != nil {
		small = small.Add(correction)
	}
	y := e.MulAdd(x.Float(c.ln2[0]), f.Add(f.Mul(f).MulAdd(polynomial(f, c.log...), small)))
	y = x.Lt(infinity(x)).Select(y, x)
	return x.Le(x.Float(0)).Select(x.Eq(x.Float(0)).Select(x.Float(math.Inf(-1)), nan(x)), y)
}

func log(x value) value { return logPlus(x, nil) }

func log1p(x value) value {
	sum := orderedSum(x.Float(1), x)
	return x.Abs().Lt(twoTo(x, -formatOf(x).Mantissa-2)).Select(x, logPlus(sum.hi, sum.lo.Div(sum.hi)))
}

// preciseLog has the dozen extra bits that an exponential of it needs. x is positive and finite.
func preciseLog(x value) pair {
	c, two := constantsFor(x), x.Float(2)
	f, e := normalise(x)
	// log(1 + f) = 2 atanh s
	s := pair{f, x.Float(0)}.over(orderedSum(two, f))
	square := s.times(s)
	factor := orderedSum(x.Float(c.third[0]), square.hi.MulAdd(polynomial(square.hi, c.atanh...), x.Float(c.third[1])))
	tail := s.times(square).times(factor)
	half := orderedSum(s.hi, tail.hi).plus(s.lo.Add(tail.lo))

	sum := orderedSum(e.Mul(x.Float(c.ln2[0])), half.hi.Mul(two))
	return orderedSum(sum.hi, e.MulAdd(x.Float(c.ln2[1]), half.lo.MulAdd(two, sum.lo)))
}

// pow has the special cases of C's. A result that the type can hold exactly, such as 3², comes out exactly.
func pow(x, y value) value {
	zero, one, a := x.Float(0), x.Float(1), x.Abs()
	// A greater exponent overflows or underflows with every base but 1, as this one does.
	huge := math.Ldexp(1, x.Type.Elem.Bits()+2)
	exponent := clamp(y, -huge, huge)
	power := preciseLog(a).times(pair{exponent, zero})

	regular := zero.Lt(a).And(a.Lt(infinity(x))).And(power.hi.Abs().Lt(x.Float(0.75 * expLimit(x))))
	grows := a.Sub(one).Mul(exponent)
	extreme := zero.Lt(grows).Select(infinity(x), grows.Lt(zero).Select(zero, nan(x)))
	magnitude := regular.Select(preciseExp(power), extreme)

	half := exponent.Mul(x.Float(0.5))
	whole := roundEven(exponent).Eq(exponent)
	result := whole.And(roundEven(half).Ne(half)).Select(timesSign(magnitude, x), magnitude)
	result = x.Lt(zero).And(a.Lt(infinity(x))).And(whole.Not()).Select(nan(x), result)
	return y.Eq(zero).Or(x.Eq(one)).Select(one, result)
}

// cbrt takes one step of Newton's method from a good guess.
func cbrt(x value) value {
	a, third := x.Abs(), x.Float(1.0/3)
	guess := exp(log(a).Mul(third))
	square := exactProduct(guess, guess)
	quotient := a.Div(square.hi)
	excess := quotient.Sub(guess).Sub(square.lo.Div(guess))
	return x.Float(0).Lt(a).And(a.Lt(infinity(x))).Select(timesSign(excess.MulAdd(third, guess), x), x)
}
