package stablehlo

import (
	"math"

	"github.com/tenon/tenon/internal/ir/hlo"
)

// Lanczos's approximation with g = 7: Γ(z+1) = √(2π)·t^(z+½)·exp(-t)·(c₀ + Σ cₖ/(z+k)), where t = z + g + ½.
const lanczosShift = 7.5

var lanczos = []float64{
	0.99999999999980993, 676.5203681218851, -1259.1392167224028, 771.32342877765313, -176.61502916214059,
	12.507343278686905, -0.13857109526572012, 9.9843695780195716e-6, 1.5056327351493116e-7,
}

// lanczosTerms returns the parts of the approximation of Γ(x), or below ½ of Γ(1-x), with the sum's derivative.
func lanczosTerms(x term) (z, t, logT, sum, slope term) {
	z = x.below(0.5).choose(x.neg(), x.minus(1))
	sum, slope = z.constant(lanczos[0]), z.constant(0)
	for k, c := range lanczos[1:] {
		pole := z.plus(k + 1)
		sum, slope = sum.plus(pole.under(c)), slope.minus(pole.times(pole).under(c))
	}
	return z, z.plus(lanczosShift), z.over(lanczosShift).log1p().plus(math.Log(lanczosShift)), sum, slope
}

// halfTurns returns π·x less the nearest multiple of π, which is subtracted before rounding can matter.
func halfTurns(x term) term { return x.minus(x.apply(hlo.RoundEven)).times(math.Pi) }

func lgamma(x term) term {
	z, t, logT, sum, _ := lanczosTerms(x)
	y := z.plus(0.5).minus(t.over(logT)).times(logT).plus(math.Log(2*math.Pi) / 2).plus(sum.log())
	reflected := halfTurns(x).abs().apply(hlo.Sin).log().from(math.Log(math.Pi)).minus(y)
	return x.abs().equals(math.Inf(1)).choose(math.Inf(1), x.below(0.5).choose(reflected, y))
}

func digamma(x term) term {
	_, t, logT, sum, slope := lanczosTerms(x)
	y := logT.plus(slope.over(sum)).minus(t.under(lanczosShift - 0.5))
	angle := halfTurns(x)
	reflected := y.minus(angle.apply(hlo.Cos).times(math.Pi).over(angle.apply(hlo.Sin)))
	return x.atMost(0).and(isWhole(x)).choose(math.NaN(), x.below(0.5).choose(reflected, y))
}

func isWhole(x term) term { return x.equals(x.apply(hlo.Floor)) }

func polygamma(order, x term) term {
	sign := order.apply(hlo.Rem, 2).times(2).minus(1)
	y := sign.times(lgamma(order.plus(1)).exp()).times(zeta(order.plus(1), x))
	return isWhole(order).and(order.atLeast(0)).choose(order.equals(0).choose(digamma(x), y), y.constant(math.NaN()))
}

// zeta is Hurwitz's Σ (q+k)⁻ˢ. It adds the first terms, and takes the rest from the Euler–Maclaurin formula.
func zeta(s, q term) term {
	const direct = 10
	bernoulli := []float64{1.0 / 6, -1.0 / 30, 1.0 / 42, -1.0 / 30, 5.0 / 66, -691.0 / 2730, 7.0 / 6, -3617.0 / 510, 43867.0 / 798}
	a := q.plus(direct)
	var tail term
	for i := len(bernoulli) - 1; i >= 0; i-- {
		coefficient := s.constant(bernoulli[i] / math.Gamma(float64(2*i+3)))
		if i < len(bernoulli)-1 {
			coefficient = tail.times(s.plus(2*i + 1).over(a)).times(s.plus(2*i + 2).over(a)).plus(coefficient)
		}
		tail = coefficient
	}
	sum := a.apply(hlo.Pow, s.neg()).times(tail.times(s).over(a).plus(0.5).plus(a.over(s.minus(1))))
	for k := direct - 1; k >= 0; k-- {
		sum = sum.plus(q.plus(k).apply(hlo.Pow, s.neg()))
	}
	pole := q.atMost(0).and(isWhole(q))
	undefined := s.below(1).or(q.atMost(0).and(isWhole(s).apply(hlo.Not))).or(pole.and(s.apply(hlo.Rem, 2).equals(1)))
	return s.equals(1).choose(math.Inf(1), undefined.choose(math.NaN(), pole.choose(math.Inf(1), sum)))
}
