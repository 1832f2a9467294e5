package onnx

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// concat joins tensors. As in ONNX Runtime, one that is empty along the axis may have any sizes along the others: a cache
// that starts empty, or the output of a loop of no steps, seldom has the right ones.
func (n *node) concat(xs []*tensor, which int64) *tensor {
	xs = n.withoutPlaceholders(xs)
	axis := n.axis(which, xs[0].Rank())
	if slices.ContainsFunc(xs, func(x *tensor) bool { return x.Rank() != xs[0].Rank() || x.DType != xs[0].DType }) {
		return n.Concat(axis, xs...) // which reports the mismatch
	}
	if filled := slices.DeleteFunc(slices.Clone(xs), func(x *tensor) bool { return x.Shape[axis] == dim.Zero }); len(filled) > 0 {
		xs = filled
	}
	shape := slices.Clone(xs[0].Shape)
	for _, other := range hlo.Others(len(shape), []int{axis}) {
		shape[other] = commonSize(xs, axis, other)
	}
	parts := make([]*tensor, len(xs))
	for i, x := range xs {
		parts[i] = n.conformUnlessEmpty(x, shape.With(axis, x.Shape[axis]), axis)
	}
	return n.Concat(axis, parts...)
}

// withoutPlaceholders drops the vectors from among tensors of a greater rank. PyTorch lets a tensor of shape [0] join any.
func (n *node) withoutPlaceholders(xs []*tensor) []*tensor {
	if !slices.ContainsFunc(xs, func(x *tensor) bool { return x.Rank() > 1 }) {
		return xs
	}
	return slices.DeleteFunc(slices.Clone(xs), func(x *tensor) bool {
		if x.Rank() == 1 {
			n.RequireEqual(x.Shape[0], dim.Zero, "a vector of {} elements cannot join tensors of a greater rank", x.Shape[0])
		}
		return x.Rank() == 1
	})
}

// commonSize returns the size, along another axis, of the tensors that are not empty along the axis that joins them. If all
// are, it is that of the first. A size that is fixed is taken as it is.
func commonSize(xs []*tensor, axis, other int) dim.Expr {
	first := xs[0].Shape[other]
	if !slices.ContainsFunc(xs, func(x *tensor) bool { return x.Shape[other] != first }) {
		return first
	}
	if i := slices.IndexFunc(xs, func(x *tensor) bool { return dim.One.AtMost(x.Shape[axis]) }); i >= 0 {
		return xs[i].Shape[other]
	}
	if i := slices.IndexFunc(xs, func(x *tensor) bool { return x.Shape[other].IsConst() }); i >= 0 {
		return xs[i].Shape[other]
	}
	size, total := dim.Zero, dim.Zero
	for _, x := range xs {
		size, total = dim.Max(size, x.Shape[other].Mul(dim.Less(dim.Zero, x.Shape[axis]))), total.Add(x.Shape[axis])
	}
	return dim.Max(size, first.Mul(dim.LessEq(total, dim.Zero)))
}

// conformUnlessEmpty returns x under a shape that it must have at run time, unless it is empty along an axis.
func (n *node) conformUnlessEmpty(x *tensor, shape dim.Shape, axis int) *tensor {
	for other, size := range shape {
		if size != x.Shape[other] {
			n.Require(dim.Or(dim.Equal(x.Shape[other], size), dim.LessEq(x.Shape[axis], dim.Zero)),
				fmt.Sprintf("the tensors to join have sizes {} and {} along axis %d", other), x.Shape[other], size)
		}
	}
	whole := hlo.SliceAttr{Start: make(dim.Shape, len(shape)), Step: ones(len(shape))}
	return n.Emit(hlo.Slice, hlo.Type{DType: x.DType, Shape: shape}, whole, x)
}
