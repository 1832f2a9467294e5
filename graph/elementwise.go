package graph

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// apply applies an elementwise op.
func apply(op hlo.Op, xs ...any) Value {
	return graphOf(xs...).term(func(s *scope) term {
		terms := s.terms(xs)
		t, untyped := commonType(terms)
		if untyped && t.Is(dtype.Integer) && !op.Accepts(t) {
			t = dtype.F64 // as for the root of a size
		}
		// What the running program must compute is not left in a type as wide as F64.
		if untyped && !t.Is(dtype.Integer) && slices.ContainsFunc(terms, func(x term) bool { return x.Literal() == nil }) {
			t, untyped = settledType(t), false
		}
		if op == hlo.ShiftRightSigned && t.Is(dtype.Unsigned) {
			op = hlo.ShiftRightLogical
		}
		y := s.Apply(op, s.allAs(t, terms)...)
		return term{y, untyped && y.DType != dtype.Bool}
	})
}

// Where returns yes where a Bool condition holds, and no elsewhere.
func Where(condition Value, yes, no any) Value {
	return graphOf[any](condition, yes, no).value(func(s *scope) *hlo.Value {
		sides := s.tensors(yes, no)
		return s.Apply(hlo.Select, s.tensor(condition), sides[0], sides[1])
	})
}

// Add returns x + y. Integers wrap around, here and in all arithmetic.
func (x Value) Add(y any) Value { return apply(hlo.Add, x, y) }

// Sub returns x - y.
func (x Value) Sub(y any) Value { return apply(hlo.Sub, x, y) }

// Mul returns x * y.
func (x Value) Mul(y any) Value { return apply(hlo.Mul, x, y) }

// Div returns x / y. As in Go, a quotient of integers is truncated; one by 0 has every bit set.
func (x Value) Div(y any) Value { return apply(hlo.Div, x, y) }

// Rem returns x % y, which has the sign of x.
func (x Value) Rem(y any) Value { return apply(hlo.Rem, x, y) }

// Pow returns x to the power y.
func (x Value) Pow(y any) Value { return apply(hlo.Pow, x, y) }

// Maximum returns the greater of x and y, or NaN if either is.
func (x Value) Maximum(y any) Value { return apply(hlo.Max, x, y) }

// Minimum returns the lesser of x and y, or NaN if either is.
func (x Value) Minimum(y any) Value { return apply(hlo.Min, x, y) }

// Atan2 returns the angle whose tangent is x / y.
func (x Value) Atan2(y any) Value { return apply(hlo.Atan2, x, y) }

// Eq returns x == y.
func (x Value) Eq(y any) Value { return apply(hlo.Eq, x, y) }

// Ne returns x != y.
func (x Value) Ne(y any) Value { return apply(hlo.Ne, x, y) }

// Lt returns x < y.
func (x Value) Lt(y any) Value { return apply(hlo.Lt, x, y) }

// Le returns x <= y.
func (x Value) Le(y any) Value { return apply(hlo.Le, x, y) }

// Gt returns x > y.
func (x Value) Gt(y any) Value { return apply(hlo.Lt, y, x) }

// Ge returns x >= y.
func (x Value) Ge(y any) Value { return apply(hlo.Le, y, x) }

// And returns x && y, or x & y of integers.
func (x Value) And(y any) Value { return apply(hlo.And, x, y) }

// Or returns x || y, or x | y of integers.
func (x Value) Or(y any) Value { return apply(hlo.Or, x, y) }

// Xor returns x != y, or x ^ y of integers.
func (x Value) Xor(y any) Value { return apply(hlo.Xor, x, y) }

// Shl returns x << y.
func (x Value) Shl(y any) Value { return apply(hlo.ShiftLeft, x, y) }

// Shr returns x >> y, which keeps the sign of a signed integer.
func (x Value) Shr(y any) Value { return apply(hlo.ShiftRightSigned, x, y) }

// Clip returns x limited to between lo and hi.
func (x Value) Clip(lo, hi any) Value { return x.Maximum(lo).Minimum(hi) }

// Not returns !x, or ^x of integers.
func (x Value) Not() Value { return apply(hlo.Not, x) }

// Neg returns -x.
func (x Value) Neg() Value { return apply(hlo.Neg, x) }

// Abs returns the magnitude of x.
func (x Value) Abs() Value { return apply(hlo.Abs, x) }

// Sign returns -1, 0 or 1.
func (x Value) Sign() Value { return apply(hlo.Sign, x) }

// Floor returns the greatest whole number that is at most x.
func (x Value) Floor() Value { return apply(hlo.Floor, x) }

// Ceil returns the least whole number that is at least x.
func (x Value) Ceil() Value { return apply(hlo.Ceil, x) }

// Round returns the nearest whole number, and the even one at a tie.
func (x Value) Round() Value { return apply(hlo.RoundEven, x) }

// Sqrt returns the square root of x.
func (x Value) Sqrt() Value { return apply(hlo.Sqrt, x) }

// Exp returns e to the power x.
func (x Value) Exp() Value { return apply(hlo.Exp, x) }

// Expm1 returns exp(x) - 1, accurately near 0.
func (x Value) Expm1() Value { return apply(hlo.Expm1, x) }

// Log returns the natural logarithm of x.
func (x Value) Log() Value { return apply(hlo.Log, x) }

// Log1p returns log(1 + x), accurately near 0.
func (x Value) Log1p() Value { return apply(hlo.Log1p, x) }

// Sin returns the sine of x.
func (x Value) Sin() Value { return apply(hlo.Sin, x) }

// Cos returns the cosine of x.
func (x Value) Cos() Value { return apply(hlo.Cos, x) }

// Tan returns the tangent of x.
func (x Value) Tan() Value { return apply(hlo.Tan, x) }

// Tanh returns the hyperbolic tangent of x.
func (x Value) Tanh() Value { return apply(hlo.Tanh, x) }

// Sigmoid returns 1 / (1 + exp(-x)).
func (x Value) Sigmoid() Value { return apply(hlo.Logistic, x) }

// Erf returns the error function of x.
func (x Value) Erf() Value { return apply(hlo.Erf, x) }

// Real returns the real part of a complex x.
func (x Value) Real() Value { return apply(hlo.Real, x) }

// Imag returns the imaginary part of a complex x.
func (x Value) Imag() Value { return apply(hlo.Imag, x) }
