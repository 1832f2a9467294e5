package onnx

import (
	"math"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

func poolOperators() []operator {
	return []operator{
		{"AveragePool", 1, inF32(func(n *node) *tensor { return n.averagePool(n.atLeast(0, 3)) })},
		{"GlobalAveragePool", 1, inF32(globalPool(meanOf))},
		{"GlobalLpPool", 1, inF32(globalPool(poolNorm))},
		{"GlobalMaxPool", 1, globalPool(combining(hlo.Max))},
		{"LpPool", 1, inF32(lpPool)},
		{"MaxPool", 1, maxPool},
		{"MaxUnpool", 9, maxUnpool},
	}
}

func globalPool(f reduction) builder {
	return func(n *node) *tensor {
		x := n.atLeast(0, 2)
		axes := span(2, x.Rank())
		return n.Unsqueeze(f(n, x, axes...), axes...)
	}
}

// poolWindow returns the window that the attributes declare, and the one to slide. Under ceil_mode that has more
// padding at the end: enough for one more window, provided it starts before the input ends.
func (n *node) poolWindow(x *tensor) (declared, actual window) {
	n.required("kernel_shape")
	declared = n.window(x.Shape, exprsOf(n.perAxis("kernel_shape", x.Rank()-2, 1)))
	actual = declared
	if n.flag("ceil_mode") && !strings.HasPrefix(n.autoPad(), "SAME") {
		actual.high = slices.Clone(declared.high)
		for i, stride := range declared.strides {
			actual.high[2+i] = dim.Min(declared.high[2+i].Plus(stride-1), declared.reach(i).Plus(-1))
		}
	}
	return declared, actual
}

func (n *node) averagePool(x *tensor) *tensor {
	declared, w := n.poolWindow(x)
	zero := n.like(x, 0)
	windows, axes := n.windows(x, zero, w)
	sum := n.Reduce(hlo.Add, windows, axes...)

	// The divisor is the same pooling of ones, over the input and any padding that counts.
	counted := n.Fill(n.like(x, 1), slices.Concat(ones(2), x.Shape[2:]))
	if n.flag("count_include_pad") {
		counted = n.Fill(n.like(x, 1), n.padded(counted, zero, declared).Shape)
		w.low, w.high = make([]dim.Expr, x.Rank()), slices.Clone(w.high)
		for axis, high := range declared.high {
			w.high[axis] = w.high[axis].Sub(high)
		}
	}
	if !w.isPadded() {
		return n.Div(sum, n.Size(x.DType, w.taps.Count()))
	}
	windows, _ = n.windows(counted, zero, w)
	return n.div(sum, n.Reduce(hlo.Add, windows, axes...))
}

func poolNorm(n *node, x *tensor, axes ...int) *tensor { return n.pNorm(x, n.float("p", 2), axes) }

func lpPool(n *node) *tensor {
	x := n.atLeast(0, 3)
	_, w := n.poolWindow(x)
	windows, axes := n.windows(x, n.like(x, 0), w)
	return poolNorm(n, windows, axes...)
}

func maxPool(n *node) *tensor {
	x := n.atLeast(0, 3)
	_, w := n.poolWindow(x)
	windows, axes := n.windows(x, n.Const(hlo.Identity(hlo.Max, x.DType)), w)
	if columnMajor := n.flag("storage_order"); n.wants(1) {
		positions := n.arange(dtype.I64, x.Shape.Count())
		labels, _ := n.windows(n.Reshape(positions, x.Shape), n.index(math.MaxInt64), w)
		indices := n.WhereExtreme(hlo.Max, windows, labels, false, axes...)
		if columnMajor {
			order := hlo.Range(x.Rank())
			slices.Reverse(order[2:])
			indices = n.Take(n.flatten(n.Transpose(n.Reshape(positions, x.Shape.Pick(order)), order...)), 0, indices)
		}
		n.set(1, indices)
	}
	return n.Reduce(hlo.Max, windows, axes...)
}

// maxUnpool takes the indices as positions in the result, as ONNX Runtime and PyTorch do. ONNX's reference takes
// them as positions in the default shape even when output_shape is given, which MaxPool's indices are not.
func maxUnpool(n *node) *tensor {
	x := n.atLeast(0, 3)
	w, _ := n.poolWindow(x)
	shape := slices.Clone(x.Shape)
	if n.has(2) {
		shape = n.counts(n.in(2))
		n.requireLength("sizes in output_shape", len(shape), x.Rank())
	} else {
		for i, stride := range w.strides {
			shape[2+i] = shape[2+i].Plus(-1).Times(stride).Add(w.reach(i)).Sub(w.low[2+i]).Sub(w.high[2+i])
		}
		n.RequireShape(shape)
	}
	indices := n.indices(n.flatten(n.Conform(n.in(1), x.Shape)), shape.Count())
	return n.Reshape(n.Scatter(n.zeros(x.DType, dim.Shape{shape.Count()}), n.flatten(x), hlo.Along(1, 0), nil, indices), shape)
}
