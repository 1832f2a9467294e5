package hlo

import (
	"slices"

	"github.com/tenon/tenon/internal/ir/dim"
)

// Fill broadcasts a scalar.
func (b *Builder) Fill(scalar *Value, shape dim.Shape) *Value { return b.Broadcast(scalar, shape, nil) }

// Broadcast maps each axis of x to one of shape, in any order, where its size must be the same or 1.
func (b *Builder) Broadcast(x *Value, shape dim.Shape, axes []int) *Value {
	if len(axes) != x.Rank() || !distinctAxes(axes, len(shape)) {
		b.Failf("cannot broadcast %v to %v along axes %v", x.Shape, shape, axes)
	}
	for i, axis := range axes {
		from, to := x.Shape[i], shape[axis]
		if from != to && from != dim.One {
			b.Require(dim.Or(dim.Equal(from, to), dim.Equal(from, dim.One)),
				"cannot broadcast "+placeholders(x.Shape)+" to "+placeholders(shape), slices.Concat(x.Shape, shape)...)
		}
	}
	order := Range(len(axes))
	slices.SortFunc(order, func(i, j int) int { return axes[i] - axes[j] })
	if x = b.Transpose(x, order...); x.Shape.Equal(shape) {
		return x
	}
	return b.Emit(Broadcast, Type{x.DType, shape}, Pick(axes, order), x)
}

// BroadcastTo broadcasts x as NumPy does, lining up the last axes.
func (b *Builder) BroadcastTo(x *Value, shape dim.Shape) *Value {
	if x.Rank() > len(shape) {
		b.Failf("cannot broadcast %v to %v", x.Shape, shape)
	}
	return b.Broadcast(x, shape, Range(len(shape))[len(shape)-x.Rank():])
}

// BroadcastAll broadcasts values to one shape as NumPy does.
func (b *Builder) BroadcastAll(values ...*Value) []*Value {
	var shape dim.Shape
	for _, v := range values {
		shape = BroadcastShapes(shape, v.Shape)
	}
	all := make([]*Value, len(values))
	for i, v := range values {
		all[i] = b.BroadcastTo(v, shape)
	}
	return all
}

// BroadcastShapes returns the shape that two broadcast to, if they do. BroadcastTo checks that.
func BroadcastShapes(s, t dim.Shape) dim.Shape {
	if len(s) < len(t) {
		s, t = t, s
	}
	shape := slices.Clone(s)
	for i, size := range t {
		axis := len(s) - len(t) + i
		shape[axis] = broadcastSizes(s[axis], size)
	}
	return shape
}

func broadcastSizes(x, y dim.Expr) dim.Expr {
	// dominates reports whether a is 1 only where b is too.
	dominates := func(a, b dim.Expr) bool {
		_, isSymbol := a.Name()
		return b == dim.One || dim.Equal(a, dim.One) == dim.Zero || isSymbol && b.Substitute(dim.Bindings{a: dim.One}) == dim.One
	}
	switch {
	case y.IsConst() && y != dim.One:
		return y
	case x == y || dominates(x, y):
		return x
	case dominates(y, x):
		return y
	}
	// The greater, unless one is zero.
	return dim.Max(x, y).Mul(dim.Min(dim.Min(x, y), dim.One))
}

// Transpose reorders axes: the result's axis i is x's axis order[i].
func (b *Builder) Transpose(x *Value, order ...int) *Value {
	if len(order) != x.Rank() || !distinctAxes(order, x.Rank()) {
		b.Failf("%v is not an order of the axes of %v", order, x.Type)
	}
	if slices.IsSorted(order) {
		return x
	}
	return b.Emit(Transpose, Type{x.DType, x.Shape.Pick(order)}, order, x)
}

// Reshape gives the elements of x, in row-major order, another shape.
func (b *Builder) Reshape(x *Value, shape dim.Shape) *Value {
	if x.Shape.Equal(shape) {
		return x
	}
	b.RequireShape(shape)
	b.RequireEqual(x.Shape.Count(), shape.Count(),
		"cannot reshape "+placeholders(x.Shape)+" to "+placeholders(shape), slices.Concat(x.Shape, shape)...)
	return b.Emit(Reshape, Type{x.DType, shape}, nil, x)
}

// Conform returns x under a shape that it must have at run time.
func (b *Builder) Conform(x *Value, shape dim.Shape) *Value {
	if x.Rank() != len(shape) {
		b.Failf("the shapes %v and %v differ", x.Shape, shape)
	}
	for axis, size := range shape {
		b.RequireEqual(x.Shape[axis], size,
			"the shapes "+placeholders(x.Shape)+" and "+placeholders(shape)+" differ", slices.Concat(x.Shape, shape)...)
	}
	return b.assume(x, shape)
}

// assume is Conform after the checks.
func (b *Builder) assume(x *Value, shape dim.Shape) *Value {
	if x.Shape.Equal(shape) {
		return x
	}
	return b.Emit(Slice, Type{x.DType, shape}, SliceAttr{make([]dim.Expr, x.Rank()), ones(x.Rank())}, x)
}

func ones(n int) []dim.Expr { return slices.Repeat([]dim.Expr{dim.One}, n) }

// Slice takes shape[axis] elements along each axis, from start and step apart. A nil step is 1.
func (b *Builder) Slice(x *Value, start, step []dim.Expr, shape dim.Shape) *Value {
	if step == nil {
		step = ones(x.Rank())
	}
	if len(start) != x.Rank() || len(step) != x.Rank() || len(shape) != x.Rank() {
		b.Failf("a slice of %v needs %d starts, steps and sizes", x.Type, x.Rank())
	}
	b.RequireShape(shape)
	for axis, count := range shape {
		size, first := x.Shape[axis], start[axis]
		last := first.Add(count.Plus(-1).Mul(step[axis]))
		fits := dim.LessEq(dim.Zero, first).Mul(dim.Less(last, size))
		if !step[axis].NonNegative() {
			fits = dim.Min(fits, dim.LessEq(dim.Zero, last).Mul(dim.Less(first, size)))
		}
		b.Require(dim.Or(fits, dim.LessEq(count, dim.Zero)),
			"a slice from {} to {} is outside an axis of size {}", first, last, size)
	}
	return b.Emit(Slice, Type{x.DType, shape}, SliceAttr{start, step}, x)
}

// SliceAxis takes count elements along one axis.
func (b *Builder) SliceAxis(x *Value, axis int, start, count dim.Expr) *Value {
	b.requireAxis(x, axis)
	return b.Slice(x, make(dim.Shape, x.Rank()).With(axis, start), nil, x.Shape.With(axis, count))
}

// Repeat has each element along an axis so many times in a row.
func (b *Builder) Repeat(x *Value, axis int, times dim.Expr) *Value {
	shape := slices.Insert(slices.Clone(x.Shape), axis+1, times)
	return b.Reshape(b.Broadcast(x, shape, Others(len(shape), []int{axis + 1})), x.Shape.With(axis, x.Shape[axis].Mul(times)))
}

// Reverse flips x along some axes.
func (b *Builder) Reverse(x *Value, axes ...int) *Value {
	start, step := make([]dim.Expr, x.Rank()), ones(x.Rank())
	for _, axis := range axes {
		b.requireAxis(x, axis)
		start[axis], step[axis] = x.Shape[axis].Plus(-1), dim.Const(-1)
	}
	return b.Emit(Slice, x.Type, SliceAttr{start, step}, x)
}

// Pad puts a scalar before, after and between the elements along each axis. A negative low or high removes
// elements, and a nil interior is 0.
func (b *Builder) Pad(x, scalar *Value, low, high, interior []dim.Expr) *Value {
	if interior == nil {
		interior = make([]dim.Expr, x.Rank())
	}
	if len(low) != x.Rank() || len(high) != x.Rank() || len(interior) != x.Rank() {
		b.Failf("padding %v needs %d amounts of each kind", x.Type, x.Rank())
	}
	shape, step := make(dim.Shape, x.Rank()), make([]dim.Expr, x.Rank())
	for axis, size := range x.Shape {
		b.Require(dim.LessEq(dim.Zero, interior[axis]), "the padding between elements is {}", interior[axis])
		gaps := dim.Max(size.Plus(-1), dim.Zero).Mul(interior[axis])
		shape[axis], step[axis] = size.Add(gaps).Add(low[axis]).Add(high[axis]), interior[axis].Plus(1)
	}
	b.RequireShape(shape)
	return b.Emit(Pad, Type{x.DType, shape}, PadAttr{low, step}, x, scalar)
}

// Window slides a window of the given sizes over x, to each position where it fits. See WindowAttr.
func (b *Builder) Window(x *Value, slides WindowAttr, sizes dim.Shape) *Value {
	if len(slides) != len(sizes) {
		b.Failf("a window of %v cannot slide along %d axes", sizes, len(slides))
	}
	shape := slices.Concat(x.Shape, sizes)
	for i, s := range slides {
		if b.requireAxis(x, s.Axis); s.Stride < 1 || s.Dilation < 1 {
			b.Failf("a window's stride and dilation must be positive, not %d and %d", s.Stride, s.Dilation)
		}
		reach := dim.Max(sizes[i].Plus(-1).Times(s.Dilation).Plus(1), dim.Zero)
		shape[s.Axis] = dim.Max(x.Shape[s.Axis].Sub(reach).Div(dim.Const(s.Stride)).Plus(1), dim.Zero)
	}
	return b.Emit(Window, Type{x.DType, shape}, slides, x)
}

// Concat joins tensors along an axis.
func (b *Builder) Concat(axis int, xs ...*Value) *Value {
	if len(xs) == 0 {
		b.Failf("there is nothing to concatenate")
	}
	total, parts := dim.Zero, make([]*Value, len(xs))
	for i, x := range xs {
		b.requireAxis(xs[0], axis)
		b.requireAxis(x, axis)
		parts[i], total = b.Conform(x, xs[0].Shape.With(axis, x.Shape[axis])), total.Add(x.Shape[axis])
	}
	return b.Emit(Concat, Type{xs[0].DType, xs[0].Shape.With(axis, total)}, axis, parts...)
}

func (b *Builder) requireAxis(x *Value, axis int) {
	if axis < 0 || axis >= x.Rank() {
		b.Failf("%v has no axis %d", x.Type, axis)
	}
}
