package compose

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// NumPy builds the operations that ONNX and package graph both take from NumPy. Unlike hlo.Builder's, its arithmetic
// broadcasts.
type NumPy struct {
	*hlo.Builder
	jointSizes map[dim.Expr][]dim.Expr // see JointShape
}

// NewNumPy returns a NumPy that adds its values with b.
func NewNumPy(b *hlo.Builder) *NumPy { return &NumPy{b, map[dim.Expr][]dim.Expr{}} }

// JointShape returns the shape that two broadcast to.
//
// Where two sizes meet that may differ, their joint size is a formula. Networks meet the same sizes again at every
// layer, so b remembers what each formula was made of, to keep it from growing.
func (b *NumPy) JointShape(s, t dim.Shape) dim.Shape {
	if len(s) < len(t) {
		s, t = t, s
	}
	shape := slices.Clone(s)
	for i, size := range t {
		axis := len(s) - len(t) + i
		shape[axis] = b.jointSize(s[axis], size)
	}
	return shape
}

func (b *NumPy) jointSize(x, y dim.Expr) dim.Expr {
	joint := hlo.BroadcastShapes(dim.Shape{x}, dim.Shape{y})[0]
	if joint == x || joint == y {
		return joint
	}
	partsOf := func(size dim.Expr) []dim.Expr {
		if parts := b.jointSizes[size]; parts != nil {
			return parts
		}
		return []dim.Expr{size}
	}
	xs, ys := partsOf(x), partsOf(y)
	more := slices.DeleteFunc(slices.Clone(ys), func(size dim.Expr) bool { return slices.Contains(xs, size) })
	switch {
	case len(more) == 0:
		return x
	case len(xs)+len(more) == len(ys):
		return y
	}
	b.jointSizes[joint] = slices.Concat(xs, more)
	return joint
}

// Apply applies an elementwise op to tensors that broadcast as NumPy's do.
func (b *NumPy) Apply(op hlo.Op, xs ...*hlo.Value) *hlo.Value {
	var shape dim.Shape
	for _, x := range xs {
		shape = b.JointShape(shape, x.Shape)
	}
	args := make([]*hlo.Value, len(xs))
	for i, x := range xs {
		args[i] = b.BroadcastTo(x, shape)
	}
	return b.Map(op, args...)
}

// Widen converts a narrow float to F32, and leaves any other type alone.
func (b *NumPy) Widen(x *hlo.Value) *hlo.Value {
	if x.DType.IsNarrowFloat() {
		return b.Convert(x, dtype.F32)
	}
	return x
}

// Unsqueeze adds axes of size 1, at the given positions in the result.
func (b *NumPy) Unsqueeze(x *hlo.Value, axes ...int) *hlo.Value {
	shape := slices.Repeat(dim.Shape{dim.One}, x.Rank()+len(axes))
	for i, axis := range hlo.Others(len(shape), axes) {
		shape[axis] = x.Shape[i]
	}
	return b.Reshape(x, shape)
}

// Squeeze drops axes of size 1.
func (b *NumPy) Squeeze(x *hlo.Value, axes ...int) *hlo.Value {
	return b.Reshape(x, x.Shape.Drop(axes))
}

// Stack joins tensors along a new axis.
func (b *NumPy) Stack(axis int, xs ...*hlo.Value) *hlo.Value {
	parts := make([]*hlo.Value, len(xs))
	for i, x := range xs {
		if x.Rank() != xs[0].Rank() {
			b.Failf("cannot stack %v and %v, whose ranks differ", xs[0].Type, x.Type)
		}
		parts[i] = b.Unsqueeze(x, axis)
	}
	return b.Concat(axis, parts...)
}

// PadAxis pads one axis with a scalar.
func (b *NumPy) PadAxis(x, scalar *hlo.Value, axis int, low, high dim.Expr) *hlo.Value {
	none := make(dim.Shape, x.Rank())
	return b.Pad(x, scalar, none.With(axis, low), none.With(axis, high), nil)
}

// Steps returns how many of 0, step, 2*step... come before distance.
func Steps(distance, step dim.Expr) dim.Expr {
	forwards := dim.Less(dim.Zero, step)
	stride := dim.Max(dim.Max(step, step.Neg()), dim.One)
	return dim.Max(dim.Select(forwards, distance, distance.Neg()), dim.Zero).CeilDiv(stride)
}
