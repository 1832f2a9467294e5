package stablehlo

import (
	"bytes"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

func reductionRules() table {
	return table{
		"reduce": several(variadic, func(n *node) []*hlo.Value {
			r := n.reduction(n.args, n.combiner(0, len(n.args), len(n.args)/2))
			return r.over(r.xs, n.attrs().axes(r.xs[0].Rank(), "dimensions"))
		}),
		"reduce_window": several(variadic, func(n *node) []*hlo.Value {
			r := n.reduction(n.args, n.combiner(0, len(n.args), len(n.args)/2))
			return r.overWindows(n.window(r.xs[0].Rank()))
		}),
		"@stablehlo.dynamic_reduce_window": several(variadic, dynamicReduceWindow),
		"select_and_scatter":               single(3, selectAndScatter),
	}
}

// A reduction combines the elements of tensors of one shape.
type reduction struct {
	combiner
	xs, initial []*hlo.Value
}

func (n *node) reduction(args []*hlo.Value, combine combiner) reduction {
	count := len(args) / 2
	n.require(count > 0 && len(args) == 2*count, "takes inputs, and an initial value for each")
	r := reduction{combine, combine.widen(args[:count]), combine.widen(args[count:])}
	for i, initial := range r.initial {
		n.require(initial.Rank() == 0, "an initial value is %v, not a scalar", initial.Type)
		r.xs[i] = n.Conform(r.xs[i], r.xs[0].Shape)
	}
	return r
}

// startsFromIdentity reports whether the initial value is known to change nothing.
func (r reduction) startsFromIdentity(op hlo.Op) bool {
	x := r.initial[0].Splat()
	return x != nil && bytes.Equal(x.Data, hlo.Identity(op, x.DType).Data)
}

func (r reduction) over(xs []*hlo.Value, axes []int) []*hlo.Value {
	op, ok := r.primitive()
	if !ok {
		return r.n.Fold(xs, r.initial, axes, func(accumulated, elements []*hlo.Value) []*hlo.Value {
			return r.apply(slices.Concat(accumulated, elements)...)
		})
	}
	result := r.n.Reduce(op, xs[0], axes...)
	if !r.startsFromIdentity(op) {
		result = r.n.Map(op, r.initial[0], result)
	}
	return []*hlo.Value{result}
}

func (r reduction) overWindows(w window) []*hlo.Value {
	n, x := r.n, r.xs[0]
	if op, ok := r.primitive(); ok && r.startsFromIdentity(op) {
		// JAX writes cumulative sums as windows that are as long as the axis, which would take quadratic time.
		switch axis, direction := w.cumulative(x.Shape); direction {
		case +1:
			return []*hlo.Value{n.Prefix(op, x, axis)}
		case -1:
			return []*hlo.Value{n.Reverse(n.Prefix(op, n.Reverse(x, axis), axis), axis)}
		}
	}
	windows := make([]*hlo.Value, len(r.xs))
	for i, x := range r.xs {
		windows[i] = n.slide(w, x, r.initial[i])
	}
	return r.over(windows, hlo.Range(windows[0].Rank())[x.Rank():])
}

// dynamicReduceWindow has the attributes of reduce_window as its last five operands.
func dynamicReduceWindow(n *node) []*hlo.Value {
	n.requireArgs(7)
	args, geometry := n.args[:len(n.args)-5], n.args[len(n.args)-5:]
	r, rank := n.reduction(args, n.calledCombiner(len(args), len(args)/2)), args[0].Rank()
	return r.overWindows(window{
		sizes:     n.perAxis(geometry[0], rank),
		strides:   n.constants(geometry[1], rank, "the strides"),
		spacing:   n.constants(geometry[2], rank, "the base dilations"),
		dilations: n.constants(geometry[3], rank, "the window dilations"),
		padding:   n.perAxis(geometry[4], 2*rank),
	})
}

// A window says how to spread out and pad a tensor, and then how to slide over it. It has an entry for each axis.
type window struct {
	sizes                       dim.Shape
	strides, spacing, dilations []int64
	padding                     []dim.Expr // before and after each axis in turn
}

func (n *node) window(rank int) window {
	a := n.attrs()
	return window{
		sizes:     exprs(a.countedOr("window_dimensions", rank, 1)),
		strides:   a.countedOr("window_strides", rank, 1),
		spacing:   a.countedOr("base_dilations", rank, 1),
		dilations: a.countedOr("window_dilations", rank, 1),
		padding:   exprs(a.countedOr("padding", 2*rank, 0)),
	}
}

// pad spreads out the last axes of x, one for each of w's, and pads them.
func (n *node) pad(w window, x, scalar *hlo.Value) *hlo.Value {
	skipped := x.Rank() - len(w.spacing)
	low, high, interior := make(dim.Shape, skipped), make(dim.Shape, skipped), make(dim.Shape, skipped)
	for i, spacing := range w.spacing {
		low, high, interior = append(low, w.padding[2*i]), append(high, w.padding[2*i+1]), append(interior, dim.Const(spacing-1))
	}
	return n.Pad(x, scalar, low, high, interior)
}

// slide returns the windows of x. The axes within them come last, and leave out those along which nothing moves.
func (n *node) slide(w window, x, scalar *hlo.Value) *hlo.Value {
	n.RequireShape(w.sizes)
	var slides hlo.WindowAttr
	var sizes dim.Shape
	for axis, size := range w.sizes {
		if size != dim.One || w.strides[axis] != 1 {
			slides, sizes = append(slides, hlo.Slide{Axis: axis, Stride: w.strides[axis], Dilation: w.dilations[axis]}), append(sizes, size)
		}
	}
	if x = n.pad(w, x, scalar); len(slides) == 0 {
		return x
	}
	return n.Window(x, slides, sizes)
}

// cumulative returns the one axis along which each window holds an element and all before it (direction +1) or
// all after it (-1). For other windows the direction is 0.
func (w window) cumulative(shape dim.Shape) (axis, direction int) {
	for i, size := range w.sizes {
		low, high, reach := w.padding[2*i], w.padding[2*i+1], size.Plus(-1)
		switch {
		case w.strides[i] != 1 || w.spacing[i] != 1 || w.dilations[i] != 1:
			return 0, 0
		case size == dim.One && low == dim.Zero && high == dim.Zero:
		case direction != 0 || !shape[i].AtMost(size):
			return 0, 0
		case low == reach && high == dim.Zero:
			axis, direction = i, +1
		case high == reach && low == dim.Zero:
			axis, direction = i, -1
		default:
			return 0, 0
		}
	}
	return axis, direction
}

// selectAndScatter finds the position that wins each window, and scatters the source to those positions.
func selectAndScatter(n *node) *hlo.Value {
	keeps, combine := n.combiner(0, 2, 1), n.combiner(1, 2, 1)
	x, source, initial := n.args[0], combine.widen(n.args[1:2])[0], combine.widen(n.args[2:])[0]
	w, anything, nowhere := n.window(x.Rank()), n.Int(x.DType, 0), n.Int(dtype.I64, -1)
	windows := []*hlo.Value{n.slide(w, x, anything), n.slide(w, n.positions(x.Shape), nowhere)}
	winners := n.Fold(windows, []*hlo.Value{anything, nowhere}, hlo.Range(windows[0].Rank())[x.Rank():], func(best, next []*hlo.Value) []*hlo.Value {
		keep := n.term(next[1]).below(0).or(n.term(best[1]).atLeast(0).and(n.term(keeps.holds(best[0], next[0])))).Value
		return []*hlo.Value{n.Select(keep, best[0], next[0]), n.Select(keep, best[1], next[1])}
	})[1]
	flat := n.Scatter(n.Fill(initial, dim.Shape{x.Shape.Count()}), n.Conform(source, winners.Shape), hlo.IndexAttr{{Start: 0, Offset: hlo.None}},
		func(old, update *hlo.Value) *hlo.Value { return combine.apply(old, update)[0] }, winners)
	return n.Reshape(flat, x.Shape)
}
