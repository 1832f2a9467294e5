package stablehlo

import (
	"math"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// This file has the hyperbolic and inverse functions. The complex inverses follow Kahan's "Branch cuts for
// complex elementary functions", so the sign of a zero chooses the side of a cut.

// large is where 1 + x² is x² in every type, and x² still does not overflow.
const large = 1e9

// inverse makes f work in C128 on C64, in which its chain of roots, products and logarithms would lose several bits.
func inverse(f func(term) term) func(term) term {
	return func(z term) term {
		if z.DType == dtype.C64 {
			return f(z.convert(dtype.C128)).convert(dtype.C64)
		}
		return f(z)
	}
}

func complexOf(re, im term) term { return re.apply(hlo.Complex, im) }

// turned returns i·z, and unturned returns -i·z.
func turned(z term) term   { return complexOf(z.imag().neg(), z.real()) }
func unturned(z term) term { return complexOf(z.imag(), z.real().neg()) }

// root returns the parts of the square root of re + i·im.
func root(re, im term) (term, term) {
	z := complexOf(re, im).sqrt()
	return z.real(), z.imag()
}

func asin(z term) term {
	if !z.isComplex() {
		return z.apply(hlo.Atan2, z.from(1).times(z.plus(1)).sqrt())
	}
	x, y := z.real(), z.imag()
	a, b := root(x.from(1), y.neg())
	c, d := root(x.plus(1), y)
	return complexOf(x.apply(hlo.Atan2, a.times(c).minus(b.times(d))), asinh(a.times(d).minus(b.times(c))))
}

func acos(z term) term {
	if !z.isComplex() {
		return z.from(1).times(z.plus(1)).sqrt().apply(hlo.Atan2, z)
	}
	x, y := z.real(), z.imag()
	a, b := root(x.from(1), y.neg())
	c, d := root(x.plus(1), y)
	return complexOf(a.apply(hlo.Atan2, c).times(2), asinh(b.times(c).minus(a.times(d))))
}

func atan(z term) term {
	if z.isComplex() {
		return unturned(atanh(turned(z)))
	}
	return z.apply(hlo.Atan2, 1)
}

func asinh(z term) term {
	if z.isComplex() {
		return turned(asin(unturned(z)))
	}
	a := z.abs()
	square := a.times(a)
	moderate := a.plus(square.over(square.plus(1).sqrt().plus(1))).log1p()
	return a.above(large).choose(a.log().plus(math.Ln2), moderate).signedAs(z)
}

func acosh(z term) term {
	if !z.isComplex() {
		below := z.minus(1).sqrt()
		return z.above(large).choose(z.log().plus(math.Ln2), below.times(below.plus(z.plus(1).sqrt())).log1p())
	}
	x, y := z.real(), z.imag()
	a, b := root(x.minus(1), y)
	c, d := root(x.plus(1), y)
	return complexOf(asinh(a.times(c).plus(b.times(d))), b.apply(hlo.Atan2, c).times(2))
}

func atanh(z term) term {
	if !z.isComplex() {
		return z.log1p().minus(z.neg().log1p()).times(0.5)
	}
	x, y := z.real().abs(), z.imag()
	gap, square := x.from(1), y.times(y)
	re := x.times(4).over(gap.times(gap).plus(square)).log1p().times(0.25)
	im := y.times(2).apply(hlo.Atan2, gap.times(x.plus(1)).minus(square)).times(0.5)
	// Far out, the squares overflow, and the result is 1/z ± iπ/2.
	size := z.abs()
	far := size.above(large * large)
	re = far.choose(size.equals(math.Inf(1)).choose(0, x.over(size).over(size)), re)
	return complexOf(re.signedAs(z.real()), far.choose(y.constant(math.Pi/2).signedAs(y), im))
}

// halfExp returns exp(a)/2, even where exp(a) itself overflows.
func halfExp(a term) term {
	root := a.times(0.5).exp()
	return a.below(80).choose(a.exp().times(0.5), root.times(0.5).times(root))
}

func sinh(z term) term {
	if z.isComplex() {
		x, y := z.real(), z.imag()
		return complexOf(sinh(x).times(y.apply(hlo.Cos)), y.equals(0).choose(y, cosh(x).times(y.apply(hlo.Sin))))
	}
	a := z.abs()
	t := a.apply(hlo.Expm1)
	return a.below(20).choose(t.plus(t.over(t.plus(1))).times(0.5), halfExp(a)).signedAs(z)
}

func cosh(z term) term {
	if z.isComplex() {
		x, y := z.real(), z.imag()
		return complexOf(cosh(x).times(y.apply(hlo.Cos)), y.equals(0).choose(y.signedAs(x), sinh(x).times(y.apply(hlo.Sin))))
	}
	half := halfExp(z.abs())
	return half.plus(half.under(0.25))
}
