package legalize

import (
	"math"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// A term is a real or Bool tensor whose methods let a formula read from left to right.
type term struct {
	b *hlo.Builder
	v *hlo.Value
}

func (x term) apply(op hlo.Op, others ...term) term {
	args := []*hlo.Value{x.v}
	for _, y := range others {
		args = append(args, y.v)
	}
	return term{x.b, x.b.Map(op, args...)}
}

// constant returns a scalar of x's type.
func (x term) constant(c float64) term { return term{x.b, x.b.Float(x.v.DType, c)} }

func (x term) as(t dtype.Type) term { return term{x.b, x.b.Convert(x.v, t)} }

func (x term) neg() term             { return x.apply(hlo.Neg) }
func (x term) abs() term             { return x.apply(hlo.Abs) }
func (x term) plus(y term) term      { return x.apply(hlo.Add, y) }
func (x term) minus(y term) term     { return x.apply(hlo.Sub, y) }
func (x term) times(y term) term     { return x.apply(hlo.Mul, y) }
func (x term) over(y term) term      { return x.apply(hlo.Div, y) }
func (x term) squared() term         { return x.times(x) }
func (x term) scaled(c float64) term { return x.times(x.constant(c)) }
func (x term) offset(c float64) term { return x.plus(x.constant(c)) }

func (x term) equals(c float64) term { return x.apply(hlo.Eq, x.constant(c)) }
func (x term) below(c float64) term  { return x.apply(hlo.Lt, x.constant(c)) }
func (x term) above(c float64) term  { return x.constant(c).apply(hlo.Lt, x) }
func (x term) isNaN() term           { return x.apply(hlo.Ne, x) }
func (x term) isInfinite() term      { return x.abs().equals(math.Inf(1)) }
func (x term) isFinite() term        { return x.abs().below(math.Inf(1)) }

func (x term) not() term                { return x.apply(hlo.Not) }
func (x term) and(y term) term          { return x.apply(hlo.And, y) }
func (x term) or(y term) term           { return x.apply(hlo.Or, y) }
func (x term) choose(yes, no term) term { return x.apply(hlo.Select, yes, no) }

// signedAs returns x's magnitude with y's sign bit.
func (x term) signedAs(y term) term {
	bits := term{y.b, y.b.Bitcast(y.v, dtype.Of(dtype.Signed, y.v.DType.Bits()))}
	return bits.below(0).choose(x.abs().neg(), x.abs())
}

// stretched returns x times a positive factor. A zero stays, even if the factor has overflowed.
func (x term) stretched(factor term) term { return x.equals(0).choose(x, x.times(factor)) }

// hyperbolic returns sinh |x| and cosh x, which overflow only where they must.
func (x term) hyperbolic() (sinh, cosh term) {
	a := x.abs()
	u, root := a.apply(hlo.Expm1), a.scaled(0.5).apply(hlo.Exp)
	far, both := a.above(40), root.scaled(0.5).times(root)
	ratio := u.over(u.offset(1))
	return far.choose(both, u.plus(ratio).scaled(0.5)), far.choose(both, u.times(ratio).scaled(0.5).offset(1))
}
