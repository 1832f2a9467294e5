package legalize

import (
	"math"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// A number is a complex tensor.
type number struct{ re, im term }

var unaryFunctions = map[hlo.Op]func(z number) number{
	hlo.Sign:     number.sign,
	hlo.Sqrt:     number.sqrt,
	hlo.Cbrt:     number.cbrt,
	hlo.Exp:      number.exp,
	hlo.Expm1:    number.expm1,
	hlo.Log:      number.log,
	hlo.Log1p:    number.log1p,
	hlo.Logistic: number.logistic,
	hlo.Tanh:     number.tanh,
	hlo.Sin:      number.sin,
	hlo.Cos:      number.cos,
	hlo.Tan:      func(z number) number { return z.timesI().tanh().overI() },
}

var binaryFunctions = map[hlo.Op]func(z, w number) number{hlo.Div: number.over, hlo.Pow: number.pow, hlo.Atan2: number.atan2}

// complexOp builds an elementwise op that mixes real parts with imaginary ones.
func complexOp(b *hlo.Builder, op hlo.Op, args ...parts) parts {
	if op == hlo.Complex {
		return flatten(args)
	}
	x, y := args[0], args[len(args)-1]
	z, w := number{term{b, x[0]}, term{b, x[1]}}, number{term{b, y[0]}, term{b, y[1]}}
	// A part of a function's value can be the small difference of large terms, so the functions work in F64.
	t := x[0].DType
	switch op {
	case hlo.Real:
		return x[:1]
	case hlo.Imag:
		return x[1:]
	case hlo.Abs:
		return parts{z.as(dtype.F64).abs().as(t).v}
	case hlo.Eq:
		return parts{z.equals(w).v}
	case hlo.Ne:
		return parts{z.equals(w).not().v}
	case hlo.Lt, hlo.Le:
		return parts{z.precedes(op, w).v}
	case hlo.Max:
		return z.unless(w.precedes(hlo.Lt, z).not(), w).parts()
	case hlo.Min:
		return z.unless(z.precedes(hlo.Lt, w).not(), w).parts()
	case hlo.Mul:
		return z.times(w).parts()
	case hlo.Div, hlo.Pow, hlo.Atan2:
		return binaryFunctions[op](z.as(dtype.F64), w.as(dtype.F64)).as(t).parts()
	}
	return unaryFunctions[op](z.as(dtype.F64)).as(t).parts()
}

func (z number) parts() parts            { return parts{z.re.v, z.im.v} }
func (z number) as(t dtype.Type) number  { return number{z.re.as(t), z.im.as(t)} }
func (z number) real(c float64) number   { return number{z.re.constant(c), z.re.constant(0)} }
func (z number) offset(c float64) number { return number{z.re.offset(c), z.im} }
func (z number) timesI() number          { return number{z.im.neg(), z.re} }
func (z number) overI() number           { return number{z.im, z.re.neg()} }
func (z number) plus(w number) number    { return number{z.re.plus(w.re), z.im.plus(w.im)} }
func (z number) scaled(c term) number    { return number{z.re.times(c), z.im.times(c)} }

func (z number) times(w number) number {
	return number{z.re.times(w.re).minus(z.im.times(w.im)), z.re.times(w.im).plus(z.im.times(w.re))}
}

func (z number) equals(w number) term { return z.re.apply(hlo.Eq, w.re).and(z.im.apply(hlo.Eq, w.im)) }
func (z number) isZero() term         { return z.equals(z.real(0)) }
func (z number) hasNaN() term         { return z.re.isNaN().or(z.im.isNaN()) }
func (z number) isInfinite() term     { return z.re.isInfinite().or(z.im.isInfinite()) }
func (z number) isFinite() term       { return z.re.isFinite().and(z.im.isFinite()) }

// precedes is Lt or Le in lexicographic order.
func (z number) precedes(op hlo.Op, w number) term {
	return z.re.apply(hlo.Lt, w.re).or(z.re.apply(hlo.Eq, w.re).and(z.im.apply(op, w.im)))
}

func choose(condition term, yes, no number) number {
	return number{condition.choose(yes.re, no.re), condition.choose(yes.im, no.im)}
}

// unless returns z, or w where z loses. Whichever has a NaN wins.
func (z number) unless(loses term, w number) number {
	return choose(loses.or(w.hasNaN()).and(z.hasNaN().not()), w, z)
}

// balanced returns z times a power of four at which the squares of its parts are in range, and that power's root.
func (z number) balanced() (w number, root term) {
	size, c := z.re.abs().apply(hlo.Max, z.im.abs()), z.re.constant
	root = size.above(0x1p500).choose(c(0x1p-300), size.below(0x1p-500).choose(c(0x1p300), c(1)))
	return z.scaled(root.squared()), root
}

// norm is the magnitude of a balanced number.
func (z number) norm() term {
	return z.isInfinite().choose(z.re.constant(math.Inf(1)), z.re.squared().plus(z.im.squared()).apply(hlo.Sqrt))
}

func (z number) abs() term {
	w, root := z.balanced()
	return w.norm().over(root.squared())
}

func (z number) phase() term { return z.im.apply(hlo.Atan2, z.re) }

func (z number) sign() number {
	w, _ := z.balanced()
	return choose(z.isZero(), z, number{w.re.over(w.norm()), w.im.over(w.norm())})
}

// over is Smith's division, with C's results for zeros and infinities.
func (z number) over(w number) number {
	// Dividing both by i makes the divisor's real part the greater.
	steep := w.re.abs().apply(hlo.Lt, w.im.abs())
	n, d := choose(steep, z.overI(), z), choose(steep, w.overI(), w)
	ratio := d.im.over(d.re)
	divisor := d.re.plus(ratio.times(d.im))
	q := number{n.re.plus(n.im.times(ratio)).over(divisor), n.im.minus(n.re.times(ratio)).over(divisor)}

	infinity := z.re.constant(math.Inf(1))
	direction := func(z number) number {
		unit := func(x term) term { return x.isInfinite().as(x.v.DType).signedAs(x) }
		return number{unit(z.re), unit(z.im)}
	}
	conjugate := func(z number) number { return number{z.re, z.im.neg()} }
	limit := choose(w.isZero(), z.scaled(infinity.signedAs(w.re)),
		choose(z.isInfinite().and(w.isFinite()), direction(z).times(conjugate(w)).scaled(infinity),
			choose(z.isFinite().and(w.isInfinite()), z.scaled(z.re.constant(0)).times(conjugate(direction(w))), q)))
	return choose(q.re.isNaN().and(q.im.isNaN()), limit, q)
}

func (z number) sqrt() number {
	w, root := z.balanced()
	greater := w.re.abs().plus(w.norm()).scaled(0.5).apply(hlo.Sqrt).over(root)
	lesser := z.im.isInfinite().choose(z.im, z.im.equals(0).choose(z.im, z.im.over(greater.scaled(2))))
	return choose(z.re.below(0), number{lesser.abs(), greater.signedAs(z.im)}, number{greater, lesser})
}

func (z number) cbrt() number {
	angle := z.phase().over(z.re.constant(3))
	return number{angle.apply(hlo.Cos), angle.apply(hlo.Sin)}.scaled(z.abs().apply(hlo.Cbrt))
}

func (z number) exp() number {
	// An infinite real part decides the magnitude whatever the angle.
	angle := z.re.equals(math.Inf(-1)).and(z.im.isFinite().not()).choose(z.re.constant(0), z.im)
	// Near overflow the magnitude is applied in two halves, since a part may still be finite.
	large := z.re.above(700)
	first := large.choose(z.re.scaled(0.5), z.re).apply(hlo.Exp)
	second := large.choose(first, z.re.constant(1))
	re := angle.apply(hlo.Cos).times(first).times(second)
	return number{z.re.equals(math.Inf(1)).and(re.isNaN()).choose(z.re, re), angle.apply(hlo.Sin).stretched(first).stretched(second)}
}

func (z number) expm1() number {
	w := z.exp()
	near := z.re.apply(hlo.Expm1).times(z.im.apply(hlo.Cos)).minus(z.im.scaled(0.5).apply(hlo.Sin).squared().scaled(2))
	return number{z.re.abs().below(1).choose(near, w.re.offset(-1)), w.im}
}

func (z number) log() number {
	w, root := z.balanced()
	greater, lesser := z.re.abs().apply(hlo.Max, z.im.abs()), z.re.abs().apply(hlo.Min, z.im.abs())
	near := greater.offset(-1).times(greater.offset(1)).plus(lesser.squared()).apply(hlo.Log1p).scaled(0.5)
	far := w.norm().apply(hlo.Log).minus(root.apply(hlo.Log).scaled(2))
	return number{greater.above(0.5).and(greater.below(2)).choose(near, far), z.phase()}
}

func (z number) log1p() number {
	w := z.offset(1).log()
	near := z.re.scaled(2).plus(z.im.squared()).plus(z.re.squared()).apply(hlo.Log1p).scaled(0.5)
	return number{z.re.abs().below(0.5).and(z.im.abs().below(2)).choose(near, w.re), w.im}
}

func (z number) logistic() number {
	return z.real(1).over(number{z.re.neg(), z.im.neg()}.exp().offset(1))
}

func (z number) pow(w number) number {
	power := choose(z.isZero().and(w.re.above(0)), z.real(0), w.times(z.log()).exp())
	return choose(w.isZero(), z.real(1), power)
}

// atan2 is -i log((w + iz) / sqrt(w² + z²)).
func (z number) atan2(w number) number {
	return w.plus(z.timesI()).over(w.times(w).plus(z.times(z)).sqrt()).log().overI()
}

// timesSinh returns x sinh y, given sinh |y|.
func (x term) timesSinh(y, magnitude term) term {
	return x.stretched(magnitude).times(y.constant(1).signedAs(y))
}

func (z number) sin() number {
	sinh, cosh := z.im.hyperbolic()
	return number{z.re.apply(hlo.Sin).stretched(cosh), z.re.apply(hlo.Cos).timesSinh(z.im, sinh)}
}

func (z number) cos() number {
	sinh, cosh := z.im.hyperbolic()
	return number{z.re.apply(hlo.Cos).stretched(cosh), z.re.apply(hlo.Sin).neg().timesSinh(z.im, sinh)}
}

// tanh divides sinh 2x + i sin 2y by cosh 2x + cos 2y, written as a sum of squares that cannot cancel.
func (z number) tanh() number {
	angle := z.re.isInfinite().and(z.im.isFinite().not()).choose(z.re.constant(0), z.im)
	sin, cos := angle.apply(hlo.Sin), angle.apply(hlo.Cos)
	sinh, cosh := z.re.hyperbolic()
	divisor := sinh.squared().plus(cos.squared())
	near := number{sinh.times(cosh).over(divisor), sin.times(cos).over(divisor)}
	far := number{sin.scaled(0).offset(1), sin.times(cos).scaled(4).times(z.re.abs().scaled(-2).apply(hlo.Exp))}
	w := choose(z.re.abs().above(40), far, near)
	return number{w.re.signedAs(z.re), w.im}
}
