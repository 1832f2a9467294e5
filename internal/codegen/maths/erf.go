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
	a := x.Float(math.Sqrt(0.75 * expLimit(x))).Min(x.Abs())
	p := polynomial(a.Div(a.Add(x.Float(3))).Sub(x.Float(0.5)), constantsFor(x).erfc...)
	return preciseExp(exactProduct(a.Neg(), a)).Div(a.MulAdd(x.Float(2), a.MulAdd(p, x.Float(1))))
}
