package simplify

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/internal/ir/canon"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/eval"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// RearrangeWeights evaluates the views between a constant and a Dot, if no strides describe them. That is so where a Reshape joins
// axes that were not neighbours, as it does for a transposed convolution.
//
// It assumes that factors have their narrowest types. Afterwards package pack can lay out those weights. No result changes.
func RearrangeWeights(f *hlo.Func) *hlo.Func {
	return hlo.Rewrite(f, canon.Rule, func(r *hlo.Rewriter, v *hlo.Value) *hlo.Value {
		if v.Op != hlo.Dot {
			return nil
		}
		args := r.NewAll(v.Args)
		for side, x := range args {
			if !canon.IsWeights(x) || x.DType.Bits() < 8 || !isScattered(x) {
				continue
			}
			if rearranged, ok := eval.Constant(x); ok {
				args[side] = r.Const(rearranged)
				return r.Clone(v, args, nil)
			}
		}
		return nil
	})
}

// isScattered reports whether a view of a constant, and no more than twice as large, has an axis with no constant stride.
func isScattered(view *hlo.Value) bool {
	vars := make([]dim.Expr, view.Rank())
	for _, axis := range view.Shape.NonUnit() {
		vars[axis] = dim.Index(fmt.Sprint("$i", axis), view.Shape[axis])
	}
	x, index := view, vars
	for ; x.IsPlainView(); x = x.Args[0] {
		index = x.SourceIndex(index)
	}
	padded := x.Op == hlo.Pad
	if padded {
		for x = x.Args[0]; x.IsPlainView(); {
			x = x.Args[0]
		}
	}
	if x.Op != hlo.Const || !view.Shape.Count().AtMost(x.Shape.Count().Times(2)) {
		return false
	}
	return padded || slices.ContainsFunc(view.Shape.NonUnit(), func(axis int) bool {
		_, strided := x.Shape.Flatten(index).Stride(vars[axis])
		return !strided
	})
}
