package maths

import (
	"math"
	"slices"
	"sort"

	"github.com/tenon/tenon/internal/ir/kernel"
)

// These are the two forms of GELU in F32. Each takes about two thirds of the instructions of its formula, and is more accurate.

// Gelu is x (1 + erf(x c)) / 2, where c is 1/√2 or near it. Where that underflows to -0, this gives 0.
//
// With u = |x| / 2, it is max(x, 0) - u erfc(2 c u), and that erfc is 2^(u P(u)).
func Gelu(x *kernel.Value, c float64) *kernel.Value {
	coefficients, bias := make([]float64, len(single.gelu)), formatOf(x).Bias
	for k, coefficient := range single.gelu {
		coefficients[k] = coefficient * math.Pow(c*math.Sqrt2, float64(k+1))
	}
	half := x.Mul(x.Float(0.5))
	rectified := half.Add(half.Abs())                                   // Unlike a maximum, this is NaN for -∞, as the formula is.
	u := x.Float(reaches(coefficients, -float64(bias))).Min(half.Abs()) // where the scale is zero
	p, shifter := polynomial(u, coefficients...), x.Float(shifterFor(x, bias))
	shifted := u.MulAdd(p, shifter)
	r := u.MulAdd(p, shifter.Sub(shifted))
	scaled := u.Mul(fromExponent(bitsOf(shifted))).Neg()
	return scaled.MulAdd(exp2OfFraction(r), rectified)
}

// reaches returns about the u at which u P(u), which falls from 0, comes down to y.
func reaches(p []float64, y float64) float64 {
	const step, steps = 0x1p-12, 1 << 15
	return step * float64(sort.Search(steps, func(i int) bool {
		u, sum := step*float64(i), 0.0
		for _, coefficient := range slices.Backward(p) {
			sum = (sum + coefficient) * u
		}
		return sum <= y
	}))
}

// TanhGelu is x (1 + tanh(y c)) / 2, which is x / (1 + exp(-2 y c)).
func TanhGelu(x, y *kernel.Value, c float64) *kernel.Value {
	bias := formatOf(x).Bias
	q := clamp(y.Mul(y.Float(-2*c/math.Ln2)), -float64(bias), float64(bias+1)) // The scale then runs from zero to infinity.
	shifter := q.Float(shifterFor(q, bias))
	shifted := q.Add(shifter)
	return x.Div(exp2OfFraction(q.Sub(shifted.Sub(shifter))).MulAdd(fromExponent(bitsOf(shifted)), q.Float(1)))
}

// exp2OfFraction is 2^x for |x| ≤ ½.
func exp2OfFraction(x value) value { return polynomial(x, slices.Concat([]float64{1}, single.exp2)...) }
