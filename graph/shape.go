package graph

import (
	"slices"

	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// Reshape gives the elements, in row-major order, other sizes. One of those may be -1, for what is left.
func (x Value) Reshape(shape ...any) Value {
	return x.graph.value(func(s *scope) *hlo.Value {
		x, sizes, open := s.tensor(x), make(dim.Shape, len(shape)), -1
		for axis, size := range shape {
			if sizes[axis] = s.size(size); sizes[axis] == dim.Const(-1) {
				if open >= 0 {
					s.Failf("only one size can be -1")
				}
				open = axis
			}
		}
		if open >= 0 {
			sizes[open] = x.Shape.Count().Div(sizes.Drop([]int{open}).Count())
		}
		return s.Reshape(x, sizes)
	})
}

// Transpose reorders the axes: axis i of the result is axis order[i] of x. With no order it reverses them.
func (x Value) Transpose(order ...int) Value {
	return x.over(order, func(s *scope, x *hlo.Value, axes []int) *hlo.Value {
		if len(order) == 0 {
			slices.Reverse(axes)
		}
		return s.Transpose(x, axes...)
	})
}

// ExpandDims adds axes of size 1, at the given places in the result.
func (x Value) ExpandDims(axes ...int) Value {
	return x.graph.value(func(s *scope) *hlo.Value { return s.Unsqueeze(s.tensor(x), s.axes(axes, x.Rank()+len(axes))...) })
}

// BroadcastTo repeats x to fill the given sizes.
func (x Value) BroadcastTo(shape ...any) Value {
	return x.graph.value(func(s *scope) *hlo.Value { return s.BroadcastTo(s.tensor(x), s.shape(shape)) })
}

// Pad puts copies of a scalar at the ends of an axis. The sizes before and after are their numbers.
func (x Value) Pad(axis int, before, after, scalar any) Value {
	return x.along(axis, func(s *scope, x *hlo.Value, axis int) *hlo.Value {
		amounts := s.shape([]any{before, after})
		return s.PadAxis(x, s.as(x.DType, s.term(scalar)), axis, amounts[0], amounts[1])
	})
}

// Windows slides a window of some size along an axis, step elements at a time. That axis comes to count the windows, and a new
// last axis runs within each. Pooling is a reduction of those.
func (x Value) Windows(axis, size, step int) Value {
	return x.along(axis, func(s *scope, x *hlo.Value, axis int) *hlo.Value {
		s.requireCounts("the size and the step", []int{size, step}, 2, 1)
		return s.Window(x, hlo.WindowAttr{{Axis: axis, Stride: int64(step), Dilation: 1}}, dim.Static(size))
	})
}

// Concat joins tensors along an axis that they have.
func Concat(axis int, xs ...Value) Value {
	return graphOf(xs...).value(func(s *scope) *hlo.Value {
		parts := s.tensors(operands(xs)...)
		return s.Concat(s.axis(axis, parts[0].Rank()), parts...)
	})
}

// Stack joins tensors of one shape along a new axis.
func Stack(axis int, xs ...Value) Value {
	return graphOf(xs...).value(func(s *scope) *hlo.Value {
		parts := s.tensors(operands(xs)...)
		for i, x := range parts {
			parts[i] = s.Conform(x, parts[0].Shape)
		}
		return s.Stack(s.axis(axis, parts[0].Rank()+1), parts...)
	})
}
