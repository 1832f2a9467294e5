package onnx

import (
	"math"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

func reduceOperators() []operator {
	sumOf := func(f func(n *node, x *tensor) *tensor) reduction {
		return func(n *node, x *tensor, axes ...int) *tensor { return n.Reduce(hlo.Add, f(n, x), axes...) }
	}
	return []operator{
		{"ArgMax", 1, argReduce(hlo.Max)},
		{"ArgMin", 1, argReduce(hlo.Min)},
		{"CumProd", 26, inF32(cumulative(hlo.Mul))},
		{"CumSum", 11, inF32(cumulative(hlo.Add))},
		{"ReduceL1", 1, inF32(reduce(18, sumOf(func(n *node, x *tensor) *tensor { return n.Map(hlo.Abs, x) })))},
		{"ReduceL2", 1, inF32(reduce(18, inFloats((*node).l2Norm)))},
		{"ReduceLogSum", 1, inF32(reduce(18, inFloats(logSum)))},
		{"ReduceLogSumExp", 1, inF32(reduce(18, inFloats(logSumExp)))},
		{"ReduceMax", 1, reduce(18, combining(hlo.Max))},
		{"ReduceMean", 1, inF32(reduce(18, meanOf))},
		{"ReduceMin", 1, reduce(18, combining(hlo.Min))},
		{"ReduceProd", 1, inF32(reduce(18, combining(hlo.Mul)))},
		{"ReduceSum", 1, inF32(reduce(13, combining(hlo.Add)))},
		{"ReduceSumSquare", 1, inF32(reduce(18, sumOf((*node).square)))},
	}
}

// A reduction drops some axes of x.
type reduction func(n *node, x *tensor, axes ...int) *tensor

// reduce is for an operator whose axes became an input at the given opset.
func reduce(opset int, f reduction) builder {
	return func(n *node) *tensor {
		x := n.in(0)
		axes := n.axes(n.axesFrom(opset), x.Rank())
		if !n.flag("noop_with_empty_axes") && len(axes) == 0 {
			axes = hlo.Range(x.Rank())
		}
		return n.keepDims(f(n, x, axes...), axes...)
	}
}

func (n *node) keepDims(y *tensor, axes ...int) *tensor {
	if n.int("keepdims", 1) == 0 {
		return y
	}
	return n.Unsqueeze(y, axes...)
}

func combining(op hlo.Op) reduction {
	return func(n *node, x *tensor, axes ...int) *tensor { return n.Reduce(op, x, axes...) }
}

func inFloats(f reduction) reduction {
	return func(n *node, x *tensor, axes ...int) *tensor {
		return n.viaFloat(x, func(x *tensor) *tensor { return f(n, x, axes...) })
	}
}

func meanOf(n *node, x *tensor, axes ...int) *tensor {
	if x.DType.Is(dtype.Integer) && x.DType.Bits() < 64 {
		return n.Convert(n.Mean(n.Convert(x, dtype.I64), axes...), x.DType)
	}
	return n.Mean(x, axes...)
}

func (n *node) l2Norm(x *tensor, axes ...int) *tensor {
	return n.Map(hlo.Sqrt, n.Reduce(hlo.Add, n.square(x), axes...))
}

func logSum(n *node, x *tensor, axes ...int) *tensor {
	return n.Map(hlo.Log, n.Reduce(hlo.Add, x, axes...))
}

func logSumExp(n *node, x *tensor, axes ...int) *tensor {
	// Shifting by an infinite maximum would turn the answer, which is that infinity, into NaN.
	top := n.Reduce(hlo.Max, x, axes...)
	top = n.orZero(n.lt(n.Map(hlo.Abs, top), n.like(x, math.Inf(1))), top)
	return n.Add(logSum(n, n.Map(hlo.Exp, n.Sub(x, n.Restore(top, x, axes))), axes...), top)
}

func argReduce(op hlo.Op) builder {
	return func(n *node) *tensor {
		x := n.in(0)
		axis := n.axisOf(x, 0)
		n.Require(dim.Or(dim.Less(dim.Zero, x.Shape[axis]), dim.Equal(x.Shape.Drop([]int{axis}).Count(), dim.Zero)), "the axis is empty")
		return n.keepDims(n.ArgExtreme(op, x, axis, n.flag("select_last_index")), axis)
	}
}

func cumulative(op hlo.Op) builder {
	return func(n *node) *tensor {
		x := n.in(0)
		axis := n.axis(n.knownInt(1, "the axis"), x.Rank())
		var flipped []int
		if n.flag("reverse") {
			flipped = []int{axis}
		}
		x = n.Reverse(x, flipped...)
		if n.flag("exclusive") {
			x = n.PadAxis(x, n.Const(hlo.Identity(op, x.DType)), axis, dim.One, minusOne)
		}
		return n.Reverse(n.Prefix(op, x, axis), flipped...)
	}
}
