package hlo

import (
	"slices"

	"github.com/tenon/tenon/internal/ir/dim"
)

// Gather picks elements of x for a result of the given shape. See IndexAttr.
func (b *Builder) Gather(x *Value, shape dim.Shape, index IndexAttr, starts ...*Value) *Value {
	v := &Value{Op: Gather, Type: Type{x.DType, shape}, Attr: index, Args: b.withStarts(shape, starts, x), Loc: b.Loc}
	v.check()
	b.RequireShape(shape)
	for axis, part := range index {
		window := dim.One
		if part.Offset != None {
			window = shape[part.Offset]
		}
		b.Require(dim.Or(dim.LessEq(window, x.Shape[axis]), dim.LessEq(shape.Count(), dim.Zero)),
			"cannot take {} elements from an axis of size {}", window, x.Shape[axis])
	}
	return b.Insert(v)
}

// withStarts appends starts to args, each conformed to shape along the axes where its size is not 1.
func (b *Builder) withStarts(shape dim.Shape, starts []*Value, args ...*Value) []*Value {
	for _, start := range starts {
		if start.Rank() == 0 {
			start = b.Reshape(start, ones(len(shape)))
		}
		want := slices.Clone(shape)
		for axis, size := range start.Shape {
			if size == dim.One && axis < len(want) {
				want[axis] = size
			}
		}
		args = append(args, b.Conform(start, want))
	}
	return args
}

// Take replaces one axis of x by the axes of positions, which are clamped.
func (b *Builder) Take(x *Value, axis int, positions *Value) *Value {
	b.requireAxis(x, axis)
	index := Along(x.Rank(), axis)
	for after := axis + 1; after < x.Rank(); after++ {
		index[after].Offset += positions.Rank() - 1
	}
	start := b.Reshape(positions, slices.Concat(ones(axis), positions.Shape, ones(x.Rank()-axis-1)))
	return b.Gather(x, slices.Concat(x.Shape[:axis], positions.Shape, x.Shape[axis+1:]), index, start)
}

// TakeAlong gives each element of positions, which has x's rank, the element of x at that position along an axis.
func (b *Builder) TakeAlong(x *Value, axis int, positions *Value) *Value {
	b.requireAxis(x, axis)
	return b.Gather(x, positions.Shape, Along(x.Rank(), axis), positions)
}

// Along returns the index that takes one axis from the only start, and each other from the same axis.
func Along(rank, axis int) IndexAttr {
	index := make(IndexAttr, rank)
	for i := range index {
		index[i] = Index{None, i}
	}
	index[axis] = Index{0, None}
	return index
}

// DynamicSlice takes a slice of the given shape, from one scalar start for each axis, clamped so that it fits.
func (b *Builder) DynamicSlice(x *Value, shape dim.Shape, starts ...*Value) *Value {
	index := make(IndexAttr, len(starts))
	for axis := range index {
		index[axis] = Index{axis, axis}
	}
	return b.Gather(x, shape, index, starts...)
}

// Update returns x with a patch in place, at one start for each axis, clamped so that it fits. A start is a scalar, or has x's
// rank and varies only along axes that the patch spans, such as that of a batch. So no two elements of the patch meet.
func (b *Builder) Update(x, patch *Value, starts ...*Value) *Value {
	for axis := range min(x.Rank(), patch.Rank()) {
		b.Require(dim.LessEq(patch.Shape[axis], x.Shape[axis]),
			"cannot put {} elements into an axis of size {}", patch.Shape[axis], x.Shape[axis])
	}
	return b.Emit(Update, x.Type, nil, slices.Concat([]*Value{x, patch}, starts)...)
}

// UpdateAlong is Update for a patch that spans all axes but one.
func (b *Builder) UpdateAlong(x, patch *Value, axis int, start *Value) *Value {
	starts := slices.Repeat([]*Value{b.Int(start.DType, 0)}, x.Rank())
	starts[axis] = start
	return b.Update(x, patch, starts...)
}

// Extend returns a cache with the first entries of x along an axis, and a size there that is at least x's. The I64 tensor used
// counts those entries, and has x's rank. The other entries are zeros, unless x is an input whose memory the caller has also
// given for the output: they then stay as they are, so that nothing is copied.
func (b *Builder) Extend(x, used *Value, axis int, size dim.Expr) *Value {
	return b.Emit(Extend, Type{x.DType, x.Shape.With(axis, size)}, axis, x, used)
}

// Scatter returns x with each of updates combined into the element that index maps it to. A nil combine replaces.
func (b *Builder) Scatter(x, updates *Value, index IndexAttr, combine func(old, update *Value) *Value, starts ...*Value) *Value {
	args := b.withStarts(updates.Shape, starts, x, updates)
	block := b.Block(scalarTypes(args[:2]), func(params []*Value) []*Value {
		if combine == nil {
			return params[1:]
		}
		return []*Value{combine(params[0], params[1])}
	})
	return b.Insert(&Value{Op: Scatter, Type: x.Type, Attr: index, Args: args, Blocks: []*Block{block}})
}
