package onnx

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/frontend/compose"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

func sliceOperators() []operator {
	return []operator{
		{"CenterCropPad", 18, centerCropPad},
		{"Pad", 1, padByAttribute("paddings")},
		{"Pad", 2, padByAttribute("pads")},
		{"Pad", 11, pad},
		{"ReverseSequence", 10, reverseSequence},
		{"Slice", 1, sliceByAttributes},
		{"Slice", 10, slice},
		{"Split", 1, split},
		{"Trilu", 14, trilu},
	}
}

// axesOrFirst returns the given axes of x, or if there are none its first count.
func (n *node) axesOrFirst(list []int64, count int, x *tensor) []int {
	if len(list) > 0 {
		return n.axes(list, x.Rank())
	}
	return hlo.Range(min(count, x.Rank()))
}

func sliceByAttributes(n *node) *tensor {
	starts := exprsOf(n.ints("starts"))
	return n.slice(n.in(0), n.ints("axes"), starts, exprsOf(n.ints("ends")), ones(len(starts)))
}

func slice(n *node) *tensor {
	axes := n.knownInts(3, "the axes")
	starts := n.sizes(n.in(1))
	strides := ones(len(starts))
	if n.has(4) {
		strides = n.sizes(n.in(4))
	}
	return n.slice(n.in(0), axes, starts, n.sizes(n.in(2)), strides)
}

func (n *node) slice(x *tensor, axisList []int64, starts, ends, strides []dim.Expr) *tensor {
	axes := n.axesOrFirst(axisList, len(starts), x)
	n.requireLength("starts", len(starts), len(axes))
	n.requireLength("ends", len(ends), len(axes))
	n.requireLength("steps", len(strides), len(axes))
	start, step, shape := make([]dim.Expr, x.Rank()), ones(x.Rank()), slices.Clone(x.Shape)
	for i, axis := range axes {
		size := x.Shape[axis]
		n.Require(dim.Not(dim.Equal(strides[i], dim.Zero)), "a step is 0")
		// Going backwards, a slice starts at the last element at most, and may end before the first.
		back := dim.Less(strides[i], dim.Zero)
		first := n.sliceBound(starts[i], size, dim.Zero, size.Sub(back))
		last := n.sliceBound(ends[i], size, back.Neg(), size.Sub(back))
		start[axis], step[axis], shape[axis] = first, strides[i], compose.Steps(last.Sub(first), strides[i])
		if !strides[i].IsConst() {
			start[axis], shape[axis] = n.symbol(first), n.symbol(shape[axis])
		}
		if count, ok := shape[axis].Value(); ok && count <= 1 {
			step[axis] = dim.One
		}
	}
	return n.Slice(x, start, step, shape)
}

// farAway is the least of the numbers by which exporters say "to the end".
const farAway = 1_000_000_000

// sliceBound resolves a position that may count from the end of an axis, and clamps it.
func (n *node) sliceBound(position, size, lo, hi dim.Expr) dim.Expr {
	number, ok := position.Value()
	if !ok || size.IsConst() || max(number, -number) < farAway {
		return dim.Clamp(position.Add(dim.Less(position, dim.Zero).Mul(size)), lo, hi)
	}
	if max(number, -number) < dim.MaxSize {
		n.Require(dim.Less(size, dim.Const(max(number, -number))), "an axis of size {} is too long to slice", size)
	}
	if number < 0 {
		return dim.Min(lo, hi)
	}
	return hi
}

func split(n *node) *tensor {
	x := n.in(0)
	axis := n.axisOf(x, 0)
	size := x.Shape[axis]
	parts := exprsOf(n.ints("split"))
	if n.has(1) {
		parts = n.counts(n.Convert(n.in(1), dtype.I64))
	}
	if len(parts) == 0 {
		n.requireLength("outputs", len(n.outputs), int(n.int("num_outputs", int64(len(n.outputs)))))
		count := dim.Const(len(n.outputs))
		if n.opset < 18 {
			n.RequireEqual(size.Mod(count), dim.Zero, "an axis of size {} does not split into {} equal parts", size, count)
		}
		each := size.CeilDiv(count)
		for i := range int64(len(n.outputs)) {
			parts = append(parts, dim.Clamp(size.Sub(each.Times(i)), dim.Zero, each))
		}
		if n.opset < 18 {
			parts = slices.Repeat([]dim.Expr{size.Div(count)}, len(n.outputs))
		}
	}
	n.requireLength("sizes", len(parts), len(n.outputs))
	for i, part := range n.split(x, axis, parts) {
		n.set(i, part)
	}
	return nil
}

func (n *node) split(x *tensor, axis int, sizes []dim.Expr) []*tensor {
	starts := []dim.Expr{dim.Zero}
	for i, size := range sizes {
		starts = append(starts, starts[i].Add(size))
	}
	total := starts[len(sizes)]
	n.RequireEqual(total, x.Shape[axis], "the parts add up to {}, but the axis has size {}", total, x.Shape[axis])
	parts := make([]*tensor, len(sizes))
	for i, size := range sizes {
		parts[i] = n.SliceAxis(x, axis, starts[i], size)
	}
	return parts
}

func padByAttribute(name string) builder {
	return func(n *node) *tensor {
		x := n.in(0)
		return n.pad(x, n.like(x, n.float("value", 0)), hlo.Range(x.Rank()), exprsOf(n.ints(name)))
	}
}

func pad(n *node) *tensor {
	x := n.in(0)
	axes := n.axesOrFirst(n.knownInts(3, "the axes"), x.Rank(), x)
	fill := n.Int(x.DType, 0)
	if n.has(2) && n.in(2).Shape.Count() != dim.Zero {
		fill = n.Convert(n.scalar(2), x.DType)
	}
	return n.pad(x, fill, axes, n.sizes(n.in(1)))
}

func (n *node) pad(x, fill *tensor, axes []int, amounts []dim.Expr) *tensor {
	n.requireLength("pads", len(amounts), 2*len(axes))
	low, high := make([]dim.Expr, x.Rank()), make([]dim.Expr, x.Rank())
	for i, axis := range axes {
		low[axis], high[axis] = amounts[i], amounts[len(axes)+i]
	}
	mode := n.choice("mode", "constant", "reflect", "edge", "wrap")
	if mode == "constant" {
		return n.Pad(x, fill, low, high, nil)
	}
	for _, axis := range axes {
		if low[axis] != dim.Zero || high[axis] != dim.Zero {
			x = n.extend(x, axis, low[axis], high[axis], mode)
		}
	}
	return x
}

// extend pads one axis with elements of x. Negative amounts remove theirs first.
func (n *node) extend(x *tensor, axis int, low, high dim.Expr, mode string) *tensor {
	total := x.Shape[axis].Add(low).Add(high)
	cut := dim.Max(low.Neg(), dim.Zero)
	size := x.Shape[axis].Sub(cut).Add(dim.Min(high, dim.Zero))
	x = n.SliceAxis(x, axis, cut, size)
	n.RequireShape(dim.Shape{total})
	before, after := dim.Max(low, dim.Zero), dim.Max(high, dim.Zero)
	positions := func(first, count dim.Expr) *tensor {
		return n.Add(n.arange(dtype.I64, count), n.Size(dtype.I64, first))
	}
	source := func(position *tensor) *tensor {
		switch mode {
		case "wrap":
			return n.floorMod(position, n.Size(dtype.I64, dim.Max(size, dim.One)))
		case "reflect":
			last := n.Size(dtype.I64, size.Plus(-1))
			if position = n.Map(hlo.Abs, position); !dim.Max(low, high).Plus(1).AtMost(size) {
				position = n.Map(hlo.Rem, position, n.Size(dtype.I64, dim.Max(size.Plus(-1).Times(2), dim.One)))
			}
			return n.Sub(last, n.Map(hlo.Abs, n.Sub(position, last)))
		}
		return position // Take clamps, which is the mode "edge".
	}
	// A signal of one channel would be gathered sample by sample, so only its padding is.
	if axis == x.Rank()-1 && x.Shape.With(0, dim.One).With(axis, dim.One).Count() == dim.One && before.Add(size).Add(after) == total {
		return n.Concat(axis, n.Take(x, axis, source(positions(before.Neg(), before))), x, n.Take(x, axis, source(positions(size, after))))
	}
	return n.Take(x, axis, source(positions(before.Neg(), total)))
}

func centerCropPad(n *node) *tensor {
	x, sizes := n.in(0), n.counts(n.in(1))
	axes := n.axesOrFirst(n.ints("axes"), x.Rank(), x)
	n.requireLength("sizes", len(sizes), len(axes))
	two := dim.Const(2)
	for i, axis := range axes {
		more := sizes[i].Sub(x.Shape[axis])
		low := dim.Max(more, dim.Zero).Div(two).Sub(dim.Max(more.Neg(), dim.Zero).Div(two))
		x = n.PadAxis(x, n.Int(x.DType, 0), axis, low, more.Sub(low))
	}
	return x
}

func reverseSequence(n *node) *tensor {
	x := n.atLeast(0, 2)
	axes := n.axes([]int64{n.int("time_axis", 0), n.int("batch_axis", 1)}, 2)
	time, batch := axes[0], axes[1]
	lengths := n.Conform(n.Convert(n.integers(n.in(1)), dtype.I64), dim.Shape{x.Shape[batch]})
	n.CheckRange(lengths, dim.Zero, x.Shape[time], "the length {} is outside 0 to {}", x.Shape[time])
	return n.reverseWithin(x, time, n.along(lengths, batch, x.Rank()))
}

// reverseWithin reverses the first elements along an axis. The lengths have x's rank.
func (n *node) reverseWithin(x *tensor, axis int, lengths *tensor) *tensor {
	position := n.along(n.arange(dtype.I64, x.Shape[axis]), axis, x.Rank())
	position = n.where(n.lt(position, lengths), n.sub(n.plus(lengths, -1), position), position)
	return n.Gather(x, x.Shape, hlo.Along(x.Rank(), axis), position)
}

func trilu(n *node) *tensor {
	x := n.atLeast(0, 2)
	diagonal, k := n.diagonal(x.Shape[x.Rank()-2:]), n.scalarOr(1, dtype.I64, 0)
	if n.int("upper", 1) != 0 {
		return n.orZero(n.le(k, diagonal), x)
	}
	return n.orZero(n.le(diagonal, k), x)
}
