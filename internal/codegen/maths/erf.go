package maths

import (
	"math"

	"github.com/tenon/tenon/internal/dtype"
)

// erf is x + x P(x²) below 1, and beyond that comes from erfc.
func erf(x value) value {
	if x.Type.Elem == dtype.F32 {
		return erf32(x)
	}
	near := x.MulAdd(polynomial(x.Mul(x), double.erf...), x)
	return x.Abs().Lt(x.Float(1)).Select(near, timesSign(x.Float(1).Sub(erfcOfMagnitude(x)), x))
}

// erf32 is -expm1(-a - a P(a)) for a = |x|, which serves the whole range in F32.
func erf32(x value) value {
	a := x.Float(4.25).Min(x.Abs())
	rest, scale := shortExp(a.MulAdd(polynomial(a, single.erf...), a).Neg())
	return timesSign(scale.Neg().MulAdd(rest, x.Float(1).Sub(scale)), x)
}

func erfc(x value) value {
	y := erfcOfMagnitude(x)
	return isNegative(x).Select(x.Float(2).Sub(y), y)
}

// erfcOfMagnitude is exp(-a²) / (1 + 2a + a P(u - ½)), where a = |x| and u = a / (a + 3). So little is left to the
// polynomial that its rounding errors hardly count.
func erfcOfMagnitude(x value) value {
	c, bias := constantsFor(x), formatOf(x).Bias
	a := x.Float(math.Sqrt(0.75 * expLimit(x))).Min(x.Abs())
	centred := a.Div(a.Add(x.Float(3))).Sub(x.Float(0.5))
	denominator := func(lift int) value { // times 2^lift
		p := make([]float64, len(c.erfc))
		for k, coefficient := range c.erfc {
			p[k] = math.Ldexp(coefficient, lift)
		}
		return a.MulAdd(twoTo(x, lift+1), a.MulAdd(polynomial(centred, p...), twoTo(x, lift)))
	}
	if !x.Builder().Features.FMA {
		return preciseExp(exactProduct(a.Neg(), a)).Div(denominator(0))
	}
	// The exponential is (1 + rest) × 2^n, and the last multiply-add saves a rounding. Both sides of the quotient are lifted, so
	// that the power is a normal number.
	square, lift := exactProduct(a, a), (bias+1)/2
	n, exponent := nearestMultiple(square.hi, -1/math.Ln2, bias+lift)
	r := n.MulAdd(x.Float(-c.ln2[0]), square.hi.Neg()).Sub(n.MulAdd(x.Float(c.ln2[1]), square.lo))
	rest := r.Mul(r).MulAdd(polynomial(r, c.expm1...), r)
	quotient := fromExponent(exponent).Div(denominator(lift))
	return rest.MulAdd(quotient, quotient)
}
