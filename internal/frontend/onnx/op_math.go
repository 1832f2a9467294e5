package onnx

import (
	"math"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/hlo"
)

func mathOperators() []operator {
	return []operator{
		{"Abs", 1, unary(hlo.Abs)},
		{"Acos", 7, formula(acos)},
		{"Acosh", 9, formula(acosh)},
		{"Add", 1, binary(hlo.Add)},
		{"And", 1, binary(hlo.And)},
		{"Asin", 7, formula(asin)},
		{"Asinh", 9, formula(asinh)},
		{"Atan", 7, formula(atan)},
		{"Atanh", 9, formula(atanh)},
		{"BitShift", 11, bitShift},
		{"BitwiseAnd", 18, binary(hlo.And)},
		{"BitwiseNot", 18, unary(hlo.Not)},
		{"BitwiseOr", 18, binary(hlo.Or)},
		{"BitwiseXor", 18, binary(hlo.Xor)},
		{"Ceil", 1, rounding(hlo.Ceil)},
		{"Clip", 1, clipByAttributes},
		{"Clip", 11, clip},
		{"Cos", 7, unary(hlo.Cos)},
		{"Cosh", 9, formula(cosh)},
		{"Div", 1, binary(hlo.Div)},
		{"Equal", 1, binary(hlo.Eq)},
		{"Erf", 9, erf},
		{"Exp", 1, unary(hlo.Exp)},
		{"Floor", 1, rounding(hlo.Floor)},
		{"Greater", 1, swapped(hlo.Lt)},
		{"GreaterOrEqual", 12, swapped(hlo.Le)},
		{"IsInf", 10, isInf},
		{"IsNaN", 9, func(n *node) *tensor { return n.isNaN(n.in(0)) }},
		{"Less", 1, binary(hlo.Lt)},
		{"LessOrEqual", 12, binary(hlo.Le)},
		{"Log", 1, unary(hlo.Log)},
		{"Max", 1, variadic(hlo.Max)},
		{"Mean", 1, inF32(meanOfInputs)},
		{"Min", 1, variadic(hlo.Min)},
		{"Mod", 10, mod},
		{"Mul", 1, binary(hlo.Mul)},
		{"Neg", 1, unary(hlo.Neg)},
		{"Not", 1, unary(hlo.Not)},
		{"Or", 1, binary(hlo.Or)},
		{"Pow", 1, inF32(pow)},
		{"Reciprocal", 1, func(n *node) *tensor { return n.reciprocal(n.in(0)) }},
		{"Round", 11, rounding(hlo.RoundEven)},
		{"Sign", 9, unary(hlo.Sign)},
		{"Sin", 7, unary(hlo.Sin)},
		{"Sinh", 9, formula(sinh)},
		{"Sqrt", 1, unary(hlo.Sqrt)},
		{"Sub", 1, binary(hlo.Sub)},
		{"Sum", 1, inF32(variadic(hlo.Add))},
		{"Tan", 7, unary(hlo.Tan)},
		{"Where", 9, func(n *node) *tensor { return n.where(n.in(0), n.in(1), n.in(2)) }},
		{"Xor", 1, binary(hlo.Xor)},
	}
}

func unary(op hlo.Op) builder { return func(n *node) *tensor { return n.Map(op, n.in(0)) } }

// formula is for a function of one input that takes several steps.
func formula(f func(n *node, x *tensor) *tensor) builder {
	return inF32(func(n *node) *tensor { return f(n, n.in(0)) })
}

func rounding(op hlo.Op) builder {
	return func(n *node) *tensor {
		if x := n.in(0); x.DType.Is(dtype.Integer) {
			return x
		}
		return n.Map(op, n.in(0))
	}
}

// operands returns the two inputs. Before opset 7, an attribute may say where the second one's axes lie.
func (n *node) operands() (x, y *tensor) {
	x, y = n.in(0), n.in(1)
	if n.opset < 7 && n.attribute("axis") != nil && n.flag("broadcast") {
		after := max(x.Rank()-n.axisOf(x, 0)-y.Rank(), 0)
		y = n.Reshape(y, slices.Concat(y.Shape, ones(after)))
	}
	return x, y
}

func binary(op hlo.Op) builder {
	return func(n *node) *tensor {
		x, y := n.operands()
		return n.Apply(op, x, y)
	}
}

func swapped(op hlo.Op) builder {
	return func(n *node) *tensor {
		x, y := n.operands()
		return n.Apply(op, y, x)
	}
}

func variadic(op hlo.Op) builder {
	return func(n *node) *tensor {
		xs := n.all()
		y := xs[0]
		for _, x := range xs[1:] {
			y = n.Apply(op, y, x)
		}
		return y
	}
}

func meanOfInputs(n *node) *tensor {
	sum := variadic(hlo.Add)(n)
	return n.Div(sum, n.like(sum, float64(len(n.inputs))))
}

func bitShift(n *node) *tensor {
	n.required("direction")
	switch x := n.in(0); {
	case n.choice("direction", "LEFT", "RIGHT") == "LEFT":
		return n.Apply(hlo.ShiftLeft, x, n.in(1))
	case x.DType.Is(dtype.Signed):
		return n.Apply(hlo.ShiftRightSigned, x, n.in(1))
	default:
		return n.Apply(hlo.ShiftRightLogical, x, n.in(1))
	}
}

func clipByAttributes(n *node) *tensor {
	x := n.in(0)
	if n.attribute("min") != nil {
		x = n.max(x, n.like(x, n.float("min", 0)))
	}
	if n.attribute("max") != nil {
		x = n.min(x, n.like(x, n.float("max", 0)))
	}
	return x
}

func clip(n *node) *tensor {
	x := n.in(0)
	if lo := n.scalar(1); lo != nil {
		x = n.max(x, lo)
	}
	if hi := n.scalar(2); hi != nil {
		x = n.min(x, hi)
	}
	return x
}

// viaFloat applies a function of floats to a tensor that may hold integers.
func (n *node) viaFloat(x *tensor, f func(*tensor) *tensor) *tensor {
	if x.DType.Is(dtype.Float) {
		return f(x)
	}
	return n.Convert(f(n.Convert(x, dtype.F64)), x.DType)
}

func erf(n *node) *tensor {
	return n.viaFloat(n.in(0), func(x *tensor) *tensor { return n.Map(hlo.Erf, x) })
}

func isInf(n *node) *tensor {
	x := n.Widen(n.in(0))
	found := n.zeros(dtype.Bool, x.Shape)
	if n.int("detect_positive", 1) != 0 {
		found = n.eq(x, n.like(x, math.Inf(1)))
	}
	if n.int("detect_negative", 1) != 0 {
		found = n.or(found, n.eq(x, n.like(x, math.Inf(-1))))
	}
	return found
}

func mod(n *node) *tensor {
	if n.flag("fmod") {
		return n.Apply(hlo.Rem, n.in(0), n.in(1))
	}
	return n.floorMod(n.in(0), n.in(1))
}

// floorMod returns the remainder that has the sign of the divisor.
func (im *importer) floorMod(x, y *tensor) *tensor {
	r := im.Apply(hlo.Rem, x, y)
	if x.DType.Is(dtype.Unsigned) {
		return r
	}
	if x.DType.Is(dtype.Float) { // That goes for a zero too.
		r = im.where(im.eq(r, im.like(r, 0)), im.where(im.negative(y), im.like(r, math.Copysign(0, -1)), im.like(r, 0)), r)
	}
	wrongSign := im.and(im.ne(r, im.like(r, 0)), im.ne(im.negative(r), im.negative(y)))
	return im.where(wrongSign, im.add(r, y), r)
}

func pow(n *node) *tensor {
	x, y := n.operands()
	if x.DType.Is(dtype.Integer) && y.DType.Is(dtype.Integer) {
		return n.Apply(hlo.Pow, x, n.Convert(y, x.DType))
	}
	return n.viaFloat(x, func(x *tensor) *tensor { return n.Apply(hlo.Pow, x, n.Convert(y, x.DType)) })
}

// cosineFromSine returns the root of 1-x², factored so that it stays accurate near 1.
func cosineFromSine(n *node, x *tensor) *tensor {
	return n.Map(hlo.Sqrt, n.Mul(n.oneMinus(x), n.plus(x, 1)))
}

func asin(n *node, x *tensor) *tensor { return n.Map(hlo.Atan2, x, cosineFromSine(n, x)) }
func acos(n *node, x *tensor) *tensor { return n.Map(hlo.Atan2, cosineFromSine(n, x), x) }
func atan(n *node, x *tensor) *tensor { return n.Map(hlo.Atan2, x, n.like(x, 1)) }

// halfExp returns exp(x)/2, which is finite for some x where exp(x) is not.
func halfExp(n *node, x *tensor) *tensor {
	root := n.Map(hlo.Exp, n.times(x, 0.5))
	return n.Mul(n.times(root, 0.5), root)
}

func cosh(n *node, x *tensor) *tensor {
	half := halfExp(n, n.Map(hlo.Abs, x))
	return n.Add(half, n.Div(n.like(x, 0.25), half))
}

func sinh(n *node, x *tensor) *tensor {
	a := n.Map(hlo.Abs, x)
	e := n.Map(hlo.Expm1, a)
	near := n.times(n.Add(e, n.Div(e, n.plus(e, 1))), 0.5)
	return n.Mul(n.Map(hlo.Sign, x), n.where(n.lt(a, n.like(x, 20)), near, halfExp(n, a)))
}

// orLogOfTwice returns near for a moderate x, and log(2x) where x² might overflow and the two agree.
func orLogOfTwice(n *node, x, near *tensor) *tensor {
	return n.where(n.lt(x, n.like(x, 1<<30)), near, n.plus(n.Map(hlo.Log, x), math.Ln2))
}

func asinh(n *node, x *tensor) *tensor {
	a := n.Map(hlo.Abs, x)
	root := n.Map(hlo.Sqrt, n.plus(n.square(a), 1))
	near := n.Map(hlo.Log1p, n.Add(a, n.Div(n.square(a), n.plus(root, 1))))
	return n.Mul(n.Map(hlo.Sign, x), orLogOfTwice(n, a, near))
}

func acosh(n *node, x *tensor) *tensor {
	t := n.plus(x, -1)
	return orLogOfTwice(n, x, n.Map(hlo.Log1p, n.Add(t, n.Mul(n.Map(hlo.Sqrt, t), n.Map(hlo.Sqrt, n.plus(x, 1))))))
}

func atanh(n *node, x *tensor) *tensor {
	return n.times(n.Sub(n.Map(hlo.Log1p, x), n.Map(hlo.Log1p, n.Map(hlo.Neg, x))), 0.5)
}
