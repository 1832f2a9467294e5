package stablehlo

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

func contractionRules() table {
	return table{
		"dot": single(2, func(n *node) *hlo.Value {
			n.require(n.args[0].Rank() > 0 && n.args[1].Rank() > 0, "is not defined on scalars")
			return n.dot(0, []int{n.args[0].Rank() - 1}, []int{0})
		}),
		"dot_general": single(2, dotGeneral),
		"convolution": single(2, func(n *node) *hlo.Value {
			return n.convolve(exprs(n.attrs().countedOr("padding", 2*n.spatialRank(), 0)))
		}),
		"dynamic_conv": single(3, func(n *node) *hlo.Value { return n.convolve(n.perAxis(n.args[2], 2*n.spatialRank())) }),
	}
}

// factors returns the two operands in one element type, and the type to sum their products in.
func (n *node) factors() (left, right *hlo.Value, sum dtype.Type) {
	left, right, sum = n.args[0], n.args[1], n.elements()
	for _, t := range []dtype.Type{left.DType, right.DType} {
		// A result that is narrower than an operand is rounded once, at the end.
		if t.Is(dtype.Inexact) && t != sum && t.Bits() >= sum.Bits() {
			if sum = t; t.IsNarrowFloat() {
				sum = dtype.F32
			}
		}
	}
	if left.DType != right.DType {
		left, right = n.Convert(left, sum), n.Convert(right, sum)
	}
	return left, right, sum
}

func dotGeneral(n *node) *hlo.Value {
	a := attrs{n: n}
	if n.attrs().has("dot_dimension_numbers") {
		a = n.attrs().fields("dot_dimension_numbers")
	}
	left := a.axes(n.args[0].Rank(), "lhs_batching_dimensions", "lhs_contracting_dimensions")
	right := a.axes(n.args[1].Rank(), "rhs_batching_dimensions", "rhs_contracting_dimensions")
	batch := len(a.integers("lhs_batching_dimensions"))
	n.require(len(left) == len(right) && batch == len(a.integers("rhs_batching_dimensions")),
		"the two sides must have equal numbers of batching axes, and of contracting axes")
	return n.dot(batch, left, right)
}

// shortSum is the most complex products that are added one by one, in the source's order. A Dot is compiled as four
// real ones, which round differently and pay off only over a longer sum.
const shortSum = 8

// dot pairs some axes of the operands: first those of the batch, and then those that are summed over.
func (n *node) dot(batch int, leftPaired, rightPaired []int) *hlo.Value {
	left, right, sum := n.factors()
	rank, free := left.Rank()+right.Rank()+batch-2*len(leftPaired), batch
	label := func(x *hlo.Value, paired []int) []int {
		labels := make([]int, x.Rank())
		for axis := range labels {
			switch i := slices.Index(paired, axis); {
			case i < 0:
				labels[axis], free = free, free+1
			case i < batch:
				labels[axis] = i
			default:
				labels[axis] = rank + i - batch
			}
		}
		return labels
	}
	labels := hlo.DotAttr{Left: label(left, leftPaired), Right: label(right, rightPaired)}
	if sizes := labels.Sizes(left.Shape, right.Shape); sum.Is(dtype.Complex) && sizes[rank:].Count().AtMost(dim.Const(shortSum)) {
		spread := func(x *hlo.Value, axes []int) *hlo.Value {
			return n.Broadcast(n.Convert(n.Conform(x, sizes.Pick(axes)), sum), sizes, axes)
		}
		products := n.Mul(spread(left, labels.Left), spread(right, labels.Right))
		return n.Convert(n.Reduce(hlo.Add, products, hlo.Range(len(sizes))[rank:]...), n.elements())
	}
	return n.Convert(n.Dot(sum, rank, left, labels.Left, right, labels.Right), n.elements())
}

func (n *node) spatialRank() int {
	n.require(n.args[0].Rank() >= 2, "the input needs an axis of batch and one of features, but is %v", n.args[0].Type)
	return n.args[0].Rank() - 2
}

func (n *node) convolve(padding []dim.Expr) *hlo.Value {
	a, spatial := n.attrs(), n.spatialRank()
	layout := func(names ...string) []int {
		order := a.fields("dimension_numbers").axes(spatial+2, names...)
		n.require(len(order) == spatial+2, "%v must name %d axes", names, spatial+2)
		return order
	}
	perAxis := func(name string, otherwise int64) []int64 {
		// Some converters expand a constant of one value to a list that is too long.
		if values := a.integers(name); len(values) > spatial && slices.Min(values) == slices.Max(values) {
			return values[:spatial]
		}
		return a.countedOr(name, spatial, otherwise)
	}
	x, weights, sum := n.factors()
	x = n.Transpose(x, layout("input_batch_dimension", "input_feature_dimension", "input_spatial_dimensions")...)
	x = n.pad(window{spacing: perAxis("lhs_dilation", 1), padding: padding}, x, n.Int(x.DType, 0))
	weights = n.Transpose(weights, layout("kernel_output_feature_dimension", "kernel_input_feature_dimension", "kernel_spatial_dimensions")...)
	for i, reversed := range perAxis("window_reversal", 0) {
		if reversed != 0 {
			weights = n.Reverse(weights, 2+i)
		}
	}
	groups := a.integerOr("feature_group_count", 1)
	if batches := a.integerOr("batch_group_count", 1); batches != 1 {
		n.require(batches > 1 && groups == 1, "cannot have %d groups of the batch and %d of features", batches, groups)
		// Moving the batch's groups beside the features makes them groups of features.
		batch := x.Shape[0].Div(dim.Const(batches))
		split := n.Reshape(x, slices.Concat(dim.Shape{dim.Const(batches), batch}, x.Shape[1:]))
		split = n.Transpose(split, append([]int{1, 0}, hlo.Range(split.Rank())[2:]...)...)
		x, groups = n.Reshape(split, x.Shape.With(0, batch).With(1, x.Shape[1].Times(batches))), batches
	}
	y := n.Conv(sum, x, weights, groups, perAxis("window_strides", 1), perAxis("rhs_dilation", 1))
	y = n.Transpose(y, hlo.Inverse(layout("output_batch_dimension", "output_feature_dimension", "output_spatial_dimensions"))...)
	return n.Convert(y, n.elements())
}
