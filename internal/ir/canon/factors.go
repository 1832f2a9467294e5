package canon

import (
	"slices"

	"github.com/tenon/tenon/internal/ir/eval"
	"github.com/tenon/tenon/internal/ir/hlo"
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
	labels := dot.Attr.(hlo.DotAttr).Labels(side)
	depth := slices.DeleteFunc(hlo.Range(len(labels)), func(axis int) bool { return labels[axis] < dot.Rank() })
	wide := &hlo.Value{Op: hlo.Convert, Type: hlo.Type{DType: dot.DType, Shape: weights.Shape}, Args: []*hlo.Value{weights}}
	x, ok := eval.Constant(wide)
	if !ok {
		return nil
	}
	scratch := hlo.NewBuilder("sums", nil)
	sums, ok := eval.Constant(scratch.Reduce(hlo.Add, scratch.Const(x), depth...))
	if !ok {
		return nil
	}
	return b.Broadcast(b.Const(sums), dot.Shape, hlo.Pick(labels, hlo.Others(len(labels), depth)))
}
