package maths

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
)

//go:generate python3 ../../../tools/fit_maths.py fitted.go

// constants is what differs between F32 and F64.
type constants struct {
	// These are sums, greatest part first. The first part of ln2 times any exponent is exact.
	ln2, halfPi, third []float64
	// twoOverPi has digits of half the float's width. The first is before the point.
	twoOverPi []uint64

	// The rest are polynomials P, lowest power first.
	exp   []float64 // exp x = 1 + x + x² P(x), for |x| ≤ ln 2
	expm1 []float64 // the same, for |x| ≤ ln 2 / 2
	tanh  []float64 // tanh x = x + x³ P(x²), for |x| ≤ ln 2 / 4
	log   []float64 // log(1+x) = x + x² P(x), for 1+x from √½ to √2
	atanh []float64 // atanh x = x + x³/3 + x⁵ P(x²), for |x| ≤ 3 - √8
	sin   []float64 // sin x = x + x³ P(x²), for |x| ≤ π/4
	cos   []float64 // cos x = 1 + x² P(x²), likewise
	tan   []float64 // tan x = x + x³ P(x²), likewise
	atan  []float64 // atan x = x + x³ P(x²), for |x| ≤ 1
	exp2  []float64 // 2^x = 1 + x P(x), for |x| ≤ ½

	erf, erfc, gelu []float64 // see the functions
	shortExpm1      []float64 // expm1 with a term fewer, for erf32
}

func constantsFor(x value) *constants { return pick(x, &single, &double) }

// pick chooses by whether x is an F32 or an F64.
func pick[T any](x value, single, double T) T {
	if x.Type.Elem == dtype.F32 {
		return single
	}
	return double
}

// polynomial evaluates the sum of coefficients[k] × x^k.
func polynomial(x value, coefficients ...float64) value {
	last := len(coefficients) - 1
	sum := x.Float(coefficients[last])
	for _, c := range slices.Backward(coefficients[:last]) {
		sum = sum.MulAdd(x, x.Float(c))
	}
	return sum
}
