package maths

import (
	"math"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// expLimit is the argument beyond which quadruplings' scale reaches the end of the exponent's range: at its negative
// the scale is exactly zero, so a masked softmax meets no subnormal number.
func expLimit(x value) float64 { return 2 * math.Ln2 * float64(formatOf(x).Bias) }

// quadruplings writes exp(sign × x) as p × scale², for |x| up to expLimit. Counting in powers of four costs a term or
// two of the polynomial, but lets one scale, applied twice, reach both the subnormal numbers and infinity.
func quadruplings(x value, sign float64) (p, scale value) {
	c := constantsFor(x)
	n, exponent := nearestMultiple(x, sign/(2*math.Ln2), formatOf(x).Bias)
	r := n.MulAdd(x.Float(-2*sign*c.ln2[1]), n.MulAdd(x.Float(-2*sign*c.ln2[0]), x))
	coefficients := slices.Concat([]float64{1, 1}, c.exp)
	for k := 1; k < len(coefficients); k += 2 {
		coefficients[k] *= sign
	}
	if !x.Builder().Features.FMA {
		// Horner's last steps would round two large products, so the leading terms are added exactly.
		head := orderedSum(x.Float(1), r.Mul(x.Float(sign)))
		return head.plus(r.Mul(r).Mul(polynomial(r, coefficients[2:]...))).rounded(), fromExponent(exponent)
	}
	return polynomial(r, coefficients...), fromExponent(exponent)
}

func exp(x value) value {
	p, scale := quadruplings(clamp(x, -expLimit(x), 0.75*expLimit(x)), 1)
	return p.Mul(scale).Mul(scale)
}

// shortExp writes exp x, for an F32 that is not positive, as (1 + rest) × scale. At -127 ln 2 the scale is zero.
func shortExp(x value) (rest, scale value) {
	n, exponent := nearestMultiple(x, 1/math.Ln2, formatOf(x).Bias)
	r := n.MulAdd(x.Float(-math.Ln2), x)
	return r.Mul(r).MulAdd(polynomial(r, single.shortExpm1...), r), fromExponent(exponent)
}

// Weight is exp x for an F32 that is not positive, as a softmax needs it: within 2⁻²³ of the weight 1 beside which it
// stands, in fewer steps than one that is as accurate for its own size. Below about -87.7 it is zero.
// For an F64 it is the usual exp.
func Weight(x *kernel.Value) *kernel.Value {
	if x.Type.Elem == dtype.F64 {
		return exp(x)
	}
	rest, scale := shortExp(x.Float(-math.Ln2 * float64(formatOf(x).Bias)).Max(x))
	return rest.MulAdd(scale, scale)
}

// logistic is 1 / (1 + p × scale²), with both sides divided by the scale so that neither overflows.
func logistic(x value) value {
	p, scale := quadruplings(clamp(x, -expLimit(x), 40), -1)
	inverse := asFloat(bitsOf(twoTo(x, formatOf(x).Bias)).Sub(bitsOf(scale)))
	return inverse.Div(p.MulAdd(scale, inverse))
}

// doublings writes exp x as (1 + r.hi + r.lo) × 2^n, where the sum is good to a small fraction of its last place.
// The low bits of the second result are n + offset.
func doublings(x pair, offset int) (r pair, bits value) {
	c := constantsFor(x.hi)
	n, bits := nearestMultiple(x.hi, 1/math.Ln2, offset)
	// Where these are out of order, both are too small for the error to matter.
	r = orderedSum(n.MulAdd(n.Float(-c.ln2[0]), x.hi), n.MulAdd(n.Float(-c.ln2[1]), x.lo))
	return pair{r.hi, r.hi.Mul(r.hi).MulAdd(polynomial(r.hi, c.expm1...), r.lo.MulAdd(r.hi, r.lo))}, bits
}

// preciseExp is within little more than half a unit in the last place, for |x| below expLimit.
func preciseExp(x pair) value {
	r, bits := doublings(x, 2*formatOf(x.hi).Bias)
	half := shiftRight(bits, 1)
	return orderedSum(r.hi.Float(1), r.hi).plus(r.lo).rounded().Mul(fromExponent(half)).Mul(fromExponent(bits.Sub(half)))
}

func expm1(x value) value {
	f := formatOf(x)
	// The scale is half of 2^n, which could overflow by itself.
	r, bits := doublings(pair{clamp(x, -40, math.Ln2*(float64(f.Bias)+1.25)), x.Float(0)}, f.Bias-1)
	scale := fromExponent(bits)
	whole := exactSum(scale, x.Float(-0.5))
	half := orderedSum(whole.hi, scale.Mul(r.hi)).plus(scale.MulAdd(r.lo, whole.lo)).rounded()
	return x.Abs().Lt(twoTo(x, -f.Mantissa-2)).Select(x, half.Add(half))
}

// tanh adds two angles: n ln 2 / 2, whose tanh is (2^n - 1) / (2^n + 1), and a small rest.
func tanh(x value) value {
	limit, one := pick(x, 10.0, 20.0), x.Float(1)
	x = clamp(x, -limit, limit)
	n, exponent := nearestMultiple(x, 2/math.Ln2, formatOf(x).Bias)
	r := n.MulAdd(x.Float(-math.Ln2/2), x)
	rest := r.Mul(polynomial(r.Mul(r), slices.Concat([]float64{1}, constantsFor(x).tanh)...))
	// Subtracting 1 - 2^n keeps the sign of a zero, where adding 2^n - 1 would not.
	sum, difference := fromExponent(exponent).Add(one), one.Sub(fromExponent(exponent)).Neg()
	return sum.MulAdd(rest, difference).Div(difference.MulAdd(rest, sum))
}
