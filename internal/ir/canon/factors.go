package canon

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/eval"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
)

// IsRearrangement reports whether each element of v is an element of its first argument, or else its padding.
func IsRearrangement(v *hlo.Value) bool { return v.Op.Is(hlo.View) && v.Op != hlo.Concat }

// MapUnderViews applies an elementwise function to v. It does so beneath the views that v is made of, and to their padding, so
// that each element is computed once, and what is stored is the function's result.
func MapUnderViews(b *hlo.Builder, v *hlo.Value, f func(*hlo.Value) *hlo.Value) *hlo.Value {
	if !IsRearrangement(v) {
		return f(v)
	}
	args := make([]*hlo.Value, len(v.Args))
	for i, x := range v.Args {
		args[i] = MapUnderViews(b, x, f)
	}
	return b.Emit(v.Op, hlo.Type{DType: args[0].DType, Shape: v.Shape}, v.Attr, args...)
}

// SumOverDepth returns, for each element of an integer Dot, the sum of the weights that go into it. The weights are the
// argument on the given side. It returns nil if they are not constant.
func SumOverDepth(b *hlo.Builder, dot *hlo.Value, side int, weights *hlo.Value) *hlo.Value {
	sums := CombineOverDepth(dot, side, weights, 0, func(sum, w int64) int64 { return sum + w })
	if sums == nil {
		return nil
	}
	return SpreadOverResult(b, dot, side, b.Convert(b.Const(sums), dot.DType))
}

// CombineOverDepth folds the constant integer weights of a Dot along its depth, into an I64 tensor. It returns nil if they
// are not constant.
func CombineOverDepth(dot *hlo.Value, side int, weights *hlo.Value, first int64, step func(total, w int64) int64) *literal.Tensor {
	x, ok := eval.Constant(weights)
	if !ok {
		return nil
	}
	depth := dot.DepthAxes(side)
	shape := hlo.Pick(x.Shape, hlo.Others(len(x.Shape), depth))
	totals := slices.Repeat([]int64{first}, literal.Count(shape))
	for i, column := range x.Without(depth) {
		totals[column] = step(totals[column], x.Int(i))
	}
	return literal.Ints(dtype.I64, totals, shape...)
}

// SpreadOverResult broadcasts to a Dot's result a tensor that has the axes of one argument, less the depth.
func SpreadOverResult(b *hlo.Builder, dot *hlo.Value, side int, x *hlo.Value) *hlo.Value {
	labels := dot.Attr.(hlo.DotAttr).Labels(side)
	return b.Broadcast(x, dot.Shape, hlo.Pick(labels, hlo.Others(len(labels), dot.DepthAxes(side))))
}

// WeightsSide returns which of a Dot's arguments is weights. If both are or neither is, it returns 1.
func WeightsSide(args []*hlo.Value) int {
	if args[0].IsConstant() && !args[1].IsConstant() {
		return 0
	}
	return 1
}

// IsRectified reports whether v has the zeros of a ReLU, going by the few ops before it. It is a guess, good only for choosing
// between ways to compute something.
func IsRectified(v *hlo.Value) bool {
	const maxDistance = 12
	return isRectified(v, maxDistance)
}

func isRectified(v *hlo.Value, ops int) bool {
	before := func(x *hlo.Value) bool { return ops > 1 && isRectified(x, ops-1) }
	switch {
	case v.Op == hlo.Max:
		return slices.ContainsFunc(v.Args, func(x *hlo.Value) bool { return x.Splat() != nil && x.Splat().Float(0) == 0 })
	case v.Op == hlo.Min, v.Op == hlo.Mul, v.Op == hlo.Concat:
		return slices.ContainsFunc(v.Args, before)
	case v.Op == hlo.Convert, v.Op == hlo.Div, v.Op.Is(hlo.View):
		return before(v.Args[0])
	}
	return false
}
