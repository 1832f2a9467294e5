package partition

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/canon"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// maxRectifierDistance is how many ops before a product its ReLU is looked for.
const maxRectifierDistance = 12

// isSparse decides formula.Region.Sparse.
func isSparse(d *product) bool {
	weights := d.factors[1]
	for weights.IsPlainView() || weights.Op == hlo.Convert && weights.Args[0].DType.Bits() <= weights.DType.Bits() {
		weights = weights.Args[0]
	}
	return d.factors[0].DType == dtype.F32 && weights.Op == hlo.Const && isRectified(d.factors[0], maxRectifierDistance) && canon.Finite(weights.Literal())
}

// isRectified reports whether v has the zeros of a ReLU, going by so many of the ops before it. It is a guess, on which no result
// depends.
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
