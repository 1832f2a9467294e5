package onnx

import (
	"math"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

func linearOperators() []operator {
	return []operator{
		{"Det", 11, inF32(determinant)},
		{"Einsum", 12, func(n *node) *tensor { return n.Einsum(string(n.required("equation").GetS()), n.all()...) }},
		{"Gemm", 1, gemm},
		{"MatMul", 1, func(n *node) *tensor { return n.MatMul(n.in(0).DType, n.in(0), n.in(1)) }},
	}
}

func gemm(n *node) *tensor {
	a, b := n.in(0), n.ranked(1, 2)
	if a.Rank() == 1 {
		a = n.Unsqueeze(a, 0) // as in ONNX Runtime, for a batch of 1 that a Squeeze with no axes has dropped
	} else {
		a = n.ranked(0, 2)
	}
	left, right := []int{0, 2}, []int{2, 1}
	if n.flag("transA") {
		slices.Reverse(left)
	}
	if n.flag("transB") {
		slices.Reverse(right)
	}
	scaled := func(x *tensor, factor float64) *tensor {
		if factor == math.Trunc(factor) {
			return n.times(x, factor)
		}
		return n.viaFloat(x, func(x *tensor) *tensor { return n.times(x, factor) })
	}
	y := scaled(n.Dot(sumType(a), 2, a, left, b, right), n.float("alpha", 1))
	if c, beta := n.optional(2), n.float("beta", 1); c != nil && beta != 0 {
		y = n.Add(y, n.BroadcastTo(scaled(n.Widen(c), beta), y.Shape))
	}
	return n.Convert(y, a.DType)
}

// sumType is the type in which products of x's elements are summed.
func sumType(x *tensor) dtype.Type {
	if x.DType.IsNarrowFloat() {
		return dtype.F32
	}
	return x.DType
}

// determinant eliminates one column at each step, with the greatest element left in it as the pivot.
func determinant(n *node) *tensor {
	x := n.atLeast(0, 2)
	batch, size := x.Shape[:x.Rank()-2], x.Shape[x.Rank()-1]
	x = n.reshape(n.Conform(x, x.Shape.With(x.Rank()-2, size)), batch.Count(), size, size)
	product := n.Fill(n.like(x, 1), dim.Shape{batch.Count(), dim.One, dim.One})
	if size == dim.Zero {
		return n.Reshape(product, batch)
	}
	row := n.along(n.arange(dtype.I64, size), 1, 3)
	last := n.repeat(loop{trips: n.Size(dtype.I64, size), carried: valuesOf(x, product), body: func(k *tensor, carried []value) step {
		x, product := carried[0].tensor, carried[1].tensor
		kth := func(x *tensor, axis int) *tensor { return n.Take(x, axis, n.Unsqueeze(k, 0)) }
		magnitudes := n.where(n.le(k, row), n.Map(hlo.Abs, kth(x, 2)), n.like(x, -1))
		best := n.Unsqueeze(n.ArgExtreme(hlo.Max, magnitudes, 1, false), 1)
		x = n.Gather(x, x.Shape, hlo.Along(3, 1), n.where(n.eq(row, k), best, n.where(n.eq(row, best), k, row)))
		pivot := kth(kth(x, 1), 2)
		factors := n.orZero(n.and(n.lt(k, row), n.ne(pivot, n.like(x, 0))), n.div(kth(x, 2), pivot))
		signed := n.where(n.eq(best, k), pivot, n.Map(hlo.Neg, pivot))
		return step{carried: valuesOf(n.Sub(x, n.mul(factors, kth(x, 1))), n.Mul(product, signed))}
	}})
	return n.Reshape(last.carried[1].tensor, batch)
}
