package canon

import (
	"math"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// JAX has no erfc to export, so its exact GELU and its normal distribution arrive as three polynomials and the choices
// between them. These rules put the function back, which is both cheaper and more accurate.

// A pattern says whether a value has some form.
type pattern func(*hlo.Value) bool

func is(x *hlo.Value) pattern { return func(v *hlo.Value) bool { return v == x } }

func number(want float64) pattern { return numberIn(want, want) }

func numberIn(lo, hi float64) pattern {
	return func(v *hlo.Value) bool { c := v.Splat(); return c != nil && lo <= c.Float(0) && c.Float(0) <= hi }
}

func form(op hlo.Op, args ...pattern) pattern {
	return func(v *hlo.Value) bool {
		if v.Op != op {
			return false
		}
		for i, arg := range args {
			if !arg(v.Args[i]) {
				return op.Is(hlo.Commutative) && args[0](v.Args[1]) && args[1](v.Args[0])
			}
		}
		return true
	}
}

// horner returns the polynomial in z that v is, or nil.
func horner(v *hlo.Value, z pattern) func(float64) float64 {
	if c := v.Splat(); c != nil {
		return func(float64) float64 { return c.Float(0) }
	}
	if v.Op != hlo.Add && v.Op != hlo.Mul {
		return nil
	}
	for i, x := range v.Args {
		c := x.Splat()
		if v.Op == hlo.Add && c == nil || v.Op == hlo.Mul && !z(x) {
			continue
		}
		switch rest := horner(v.Args[1-i], z); {
		case rest == nil:
			return nil
		case v.Op == hlo.Add:
			return func(z float64) float64 { return rest(z) + c.Float(0) }
		default:
			return func(z float64) float64 { return rest(z) * z }
		}
	}
	return nil
}

// fitted matches a polynomial in z that, at argument(a), is want(a) to the precision of F32 for a from lo to hi.
func fitted(z pattern, lo, hi float64, argument, want func(a float64) float64) pattern {
	const samples, tolerance = 256, 0x1p-21
	return func(v *hlo.Value) bool {
		p := horner(v, z)
		for i := 1; p != nil && i <= samples; i++ {
			if a := lo + (hi-lo)*float64(i)/samples; !(math.Abs(p(argument(a))/want(a)-1) <= tolerance) {
				return false
			}
		}
		return p != nil
	}
}

// magnitudeBelow returns x if v is a Select on |x| being less than something, and otherwise nil.
func magnitudeBelow(v *hlo.Value, bound pattern) *hlo.Value {
	if test := v.Args[0]; test.Op == hlo.Lt && test.Args[0].Op == hlo.Abs && bound(test.Args[1]) {
		return test.Args[0].Args[0]
	}
	return nil
}

// recogniseErfc finds 1 - x P(x²) for |x| below 1, and beyond that exp(-x²) / |x| times a polynomial in 1/x², taken from 2
// where x is negative. It goes by what the polynomials compute, not by their coefficients.
func recogniseErfc(b *hlo.Builder, v *hlo.Value) *hlo.Value {
	one, x := number(1), magnitudeBelow(v, number(1))
	if x == nil || v.DType != dtype.F32 {
		return nil
	}
	const vanishes = 9.4 // erfc is subnormal in F32 from here on
	a, square := form(hlo.Abs, is(x)), form(hlo.Mul, is(x), is(x))
	near := fitted(square, 0, 1, func(a float64) float64 { return a * a }, func(a float64) float64 { return math.Erf(a) / a })
	far := func(lo, hi float64) pattern {
		return fitted(form(hlo.Div, one, square), lo, hi, func(a float64) float64 { return 1 / (a * a) },
			func(a float64) float64 { return math.Erfc(a) * a * math.Exp(a*a) })
	}
	exponent := form(hlo.Neg, square)
	tail := form(hlo.Select, form(hlo.Lt, exponent, numberIn(-90, -vanishes*vanishes)), number(0),
		form(hlo.Mul, form(hlo.Mul, form(hlo.Exp, exponent), form(hlo.Div, one, a)),
			form(hlo.Select, form(hlo.Lt, a, number(2)), far(1, 2), far(2, vanishes))))
	if !form(hlo.Sub, one, form(hlo.Mul, is(x), near))(v.Args[1]) ||
		!form(hlo.Select, form(hlo.Lt, is(x), number(0)), form(hlo.Sub, number(2), tail), tail)(v.Args[2]) {
		return nil
	}
	return b.Map(hlo.Erfc, x)
}

// mergeErfc finds erfc(-x) written as 1 + erf(x) near zero, and from erfc(|x|) further out.
func mergeErfc(b *hlo.Builder, v *hlo.Value) *hlo.Value {
	x := magnitudeBelow(v, numberIn(0, 1))
	if x == nil {
		return nil
	}
	tail := form(hlo.Erfc, form(hlo.Abs, is(x)))
	if !form(hlo.Add, number(1), form(hlo.Erf, is(x)))(v.Args[1]) ||
		!form(hlo.Select, form(hlo.Lt, number(0), is(x)), form(hlo.Sub, number(2), tail), tail)(v.Args[2]) {
		return nil
	}
	return b.Map(hlo.Erfc, b.Map(hlo.Neg, x))
}
