package onnx

import (
	"slices"

	"github.com/tenon/tenon/internal/dim"
	"github.com/tenon/tenon/internal/hlo"
)

// jointShape returns the shape that two broadcast to.
//
// Where two sizes meet that may differ, their joint size is a formula. Networks meet the same sizes again at every
// layer, so the importer remembers what each formula was made of, to keep it from growing.
func (im *importer) jointShape(s, t dim.Shape) dim.Shape {
	if len(s) < len(t) {
		s, t = t, s
	}
	shape := slices.Clone(s)
	for i, size := range t {
		axis := len(s) - len(t) + i
		shape[axis] = im.jointSize(s[axis], size)
	}
	return shape
}

func (im *importer) jointSize(x, y dim.Expr) dim.Expr {
	joint := hlo.BroadcastShapes(dim.Shape{x}, dim.Shape{y})[0]
	if joint == x || joint == y {
		return joint
	}
	partsOf := func(size dim.Expr) []dim.Expr {
		if parts := im.jointSizes[size]; parts != nil {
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
	im.jointSizes[joint] = slices.Concat(xs, more)
	return joint
}

// apply applies an elementwise op to tensors that broadcast as NumPy's do.
func (im *importer) apply(op hlo.Op, xs ...*tensor) *tensor {
	var shape dim.Shape
	for _, x := range xs {
		shape = im.jointShape(shape, x.Shape)
	}
	args := make([]*tensor, len(xs))
	for i, x := range xs {
		args[i] = im.BroadcastTo(x, shape)
	}
	return im.Map(op, args...)
}
