package maths_test

import (
	"math"
	"math/big"

	"github.com/tenon/tenon/internal/ir/hlo"
)

// This file computes the functions from their series, since Go's own are no better than those under test in F64.

// precision leaves room for erfc's least result to be a difference from 1, and for the greatest angle.
const precision = 1200

func number(x float64) *big.Float    { return big.NewFloat(x).SetPrec(precision) }
func add(x, y *big.Float) *big.Float { return new(big.Float).Add(x, y) }
func sub(x, y *big.Float) *big.Float { return new(big.Float).Sub(x, y) }
func mul(x, y *big.Float) *big.Float { return new(big.Float).Mul(x, y) }
func quo(x, y *big.Float) *big.Float { return new(big.Float).Quo(x, y) }

// short drops the precision that only cancellation needs.
func short(x *big.Float) *big.Float { return new(big.Float).SetPrec(128).Set(x) }

// series sums terms from first on, where the k'th is the one before times x × p / q.
func series(first, x *big.Float, ratio func(k float64) (p, q float64)) *big.Float {
	sum, term := first, first
	for k := 1.0; term.Sign() != 0 && term.MantExp(nil) > sum.MantExp(nil)-int(sum.Prec()); k++ {
		p, q := ratio(k)
		term = quo(mul(mul(term, x), big.NewFloat(p)), big.NewFloat(q))
		sum = add(sum, term)
	}
	return sum
}

var (
	one    = big.NewFloat(1)
	halfPi = mul(number(2), arctangent(number(1)))
	ln2    = areaTangent(quo(one, number(3)))
)

// arctangent is Euler's series, for |x| ≤ 1.
func arctangent(x *big.Float) *big.Float {
	d := add(one, mul(x, x))
	return series(quo(x, d), quo(mul(x, x), d), func(k float64) (p, q float64) { return 2 * k, 2*k + 1 })
}

// areaTangent is 2 atanh x.
func areaTangent(x *big.Float) *big.Float {
	return series(add(x, x), mul(x, x), func(k float64) (p, q float64) { return 2*k - 1, 2*k + 1 })
}

func expMinusOne(x *big.Float) *big.Float {
	f, _ := x.Float64()
	if math.Abs(f) > 1 {
		return sub(exponential(x), one)
	}
	return series(x, x, func(k float64) (p, q float64) { return 1, k + 1 })
}

func exponential(x *big.Float) *big.Float {
	f, _ := x.Float64()
	if math.Abs(f) > 2000 {
		return exponential(short(number(math.Copysign(2000, f))))
	}
	n := math.Round(f / math.Ln2)
	y := add(one, expMinusOne(sub(x, mul(ln2, big.NewFloat(n))).SetPrec(x.Prec())))
	return y.SetMantExp(y, int(n))
}

func logarithm(x *big.Float) *big.Float {
	exponent := mul(x, big.NewFloat(math.Sqrt2)).MantExp(nil) - 1
	m := new(big.Float).SetMantExp(x, -exponent)
	return short(add(areaTangent(short(quo(sub(m, one), add(m, one)))), mul(ln2, big.NewFloat(float64(exponent)))))
}

func sine(x *big.Float) *big.Float {
	pi := add(halfPi, halfPi)
	n, _ := add(quo(x, pi), big.NewFloat(0.5*float64(x.Sign()))).Int(nil)
	r := short(sub(x, mul(pi, new(big.Float).SetInt(n))))
	if n.Bit(0) == 1 {
		r.Neg(r)
	}
	return series(r, mul(r, r), func(k float64) (p, q float64) { return -1, 2 * k * (2*k + 1) })
}

func errorFunction(x float64) *big.Float {
	a := number(max(min(x, 28), -28))
	a.SetPrec(uint(128 + 1.45*min(x*x, 28*28)))
	square := mul(a, a)
	sum := series(add(a, a), square, func(k float64) (p, q float64) { return 2, 2*k + 1 })
	return quo(sum, mul(exponential(square), new(big.Float).Sqrt(add(halfPi, halfPi))))
}

// oracle takes arguments for which they and the result are finite and not zero.
func oracle(op hlo.Op, f, g float64) *big.Float {
	x, sign := short(number(f)), big.NewFloat(math.Copysign(1, f))
	switch op {
	case hlo.Exp:
		return exponential(x)
	case hlo.Expm1:
		return expMinusOne(x)
	case hlo.Log:
		return logarithm(x)
	case hlo.Log1p:
		return logarithm(add(one, number(f)))
	case hlo.Logistic:
		return quo(exponential(x), add(one, exponential(x)))
	case hlo.Tanh:
		return quo(expMinusOne(add(x, x)), add(one, exponential(add(x, x))))
	case hlo.Erf:
		return errorFunction(max(min(f, 7), -7))
	case hlo.Erfc:
		return sub(one, errorFunction(max(f, -7)))
	case hlo.Sin:
		return sine(x)
	case hlo.Cos:
		return sine(add(x, halfPi))
	case hlo.Tan:
		return quo(sine(x), sine(add(x, halfPi)))
	case hlo.Cbrt:
		return mul(sign, exponential(quo(logarithm(mul(sign, x)), big.NewFloat(3))))
	case hlo.Pow:
		if math.Mod(g, 2) == 0 {
			return exponential(mul(logarithm(mul(sign, x)), big.NewFloat(g)))
		}
		return mul(sign, exponential(mul(logarithm(mul(sign, x)), big.NewFloat(g))))
	}
	switch y := big.NewFloat(g); {
	case math.Abs(f) > math.Abs(g):
		return sub(mul(sign, halfPi), arctangent(quo(y, x)))
	case g < 0:
		return add(mul(sign, add(halfPi, halfPi)), arctangent(quo(x, y)))
	default:
		return arctangent(quo(x, y))
	}
}
