package graph

import (
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/frontend/compose"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// over applies a function of some axes, which by default are all.
func (x Value) over(axes []int, f func(s *scope, x *hlo.Value, axes []int) *hlo.Value) Value {
	return x.graph.value(func(s *scope) *hlo.Value {
		if len(axes) == 0 {
			axes = hlo.Range(x.Rank())
		}
		return f(s, s.tensor(x), s.axes(axes, x.Rank()))
	})
}

// along applies a function of one axis.
func (x Value) along(axis int, f func(s *scope, x *hlo.Value, axis int) *hlo.Value) Value {
	return x.graph.value(func(s *scope) *hlo.Value { return f(s, s.tensor(x), s.axis(axis, x.Rank())) })
}

func (x Value) reduce(combine hlo.Op, axes []int) Value {
	return x.over(axes, func(s *scope, x *hlo.Value, axes []int) *hlo.Value {
		switch combine {
		case hlo.Add, hlo.Mul:
			x = s.countable(x)
		case hlo.And, hlo.Or:
			x = s.Convert(x, dtype.Bool)
		}
		return s.Reduce(combine, x, axes...)
	})
}

func (s *scope) countable(x *hlo.Value) *hlo.Value {
	if x.DType == dtype.Bool {
		return s.Convert(x, dtype.I64)
	}
	return x
}

// inFloats applies a function of several steps, in F32 where x is narrower, so that the result is rounded once.
func (s *scope) inFloats(x *hlo.Value, f func(x *hlo.Value) *hlo.Value) *hlo.Value {
	if !x.DType.Is(dtype.Inexact) {
		s.Failf("the elements are %v, and must be floats: convert them with As", x.DType)
	}
	return s.Convert(f(s.Widen(x)), x.DType)
}

// Sum adds up the elements along some axes, and drops those. With no axes it takes them all, as every reduction does. Bools
// are counted, in an Int64.
func (x Value) Sum(axes ...int) Value { return x.reduce(hlo.Add, axes) }

// Prod multiplies the elements along some axes.
func (x Value) Prod(axes ...int) Value { return x.reduce(hlo.Mul, axes) }

// Max returns the greatest element along some axes.
func (x Value) Max(axes ...int) Value { return x.reduce(hlo.Max, axes) }

// Min returns the least element along some axes.
func (x Value) Min(axes ...int) Value { return x.reduce(hlo.Min, axes) }

// All returns whether every element along some axes is true, or not 0.
func (x Value) All(axes ...int) Value { return x.reduce(hlo.And, axes) }

// Any returns whether some element along some axes is true, or not 0.
func (x Value) Any(axes ...int) Value { return x.reduce(hlo.Or, axes) }

// Mean averages floats along some axes.
func (x Value) Mean(axes ...int) Value {
	return x.over(axes, func(s *scope, x *hlo.Value, axes []int) *hlo.Value {
		return s.inFloats(x, func(x *hlo.Value) *hlo.Value { return s.Mean(x, axes...) })
	})
}

// ArgMax returns the Int64 position of the first greatest element along an axis, or of the first NaN.
func (x Value) ArgMax(axis int) Value { return x.argExtreme(hlo.Max, axis) }

// ArgMin returns the Int64 position of the first least element along an axis, or of the first NaN.
func (x Value) ArgMin(axis int) Value { return x.argExtreme(hlo.Min, axis) }

func (x Value) argExtreme(op hlo.Op, axis int) Value {
	return x.along(axis, func(s *scope, x *hlo.Value, axis int) *hlo.Value {
		s.Require(dim.Less(dim.Zero, x.Shape[axis]), "the axis is empty")
		return s.ArgExtreme(op, x, axis, false)
	})
}

// CumSum returns each element added to all before it along an axis.
func (x Value) CumSum(axis int) Value {
	return x.along(axis, func(s *scope, x *hlo.Value, axis int) *hlo.Value { return s.Prefix(hlo.Add, s.countable(x), axis) })
}

// Softmax returns exp(x) over its sum along an axis, without overflowing.
func (x Value) Softmax(axis int) Value {
	return x.along(axis, func(s *scope, x *hlo.Value, axis int) *hlo.Value {
		return s.inFloats(x, func(x *hlo.Value) *hlo.Value { return s.Softmax(x, axis) })
	})
}

// LogSoftmax returns the logarithm of Softmax, accurately where that is near 0.
func (x Value) LogSoftmax(axis int) Value {
	return x.along(axis, func(s *scope, x *hlo.Value, axis int) *hlo.Value {
		return s.inFloats(x, func(x *hlo.Value) *hlo.Value { return s.LogSoftmax(x, axis) })
	})
}

// ArgSort returns the Int64 positions that put the elements along an axis in ascending order. Equal elements keep their
// order, and NaN comes last.
func (x Value) ArgSort(axis int) Value {
	return x.along(axis, func(s *scope, x *hlo.Value, axis int) *hlo.Value {
		return compose.TopK(s.Builder, x, axis, x.Shape[axis], false)
	})
}

// TopK returns the greatest elements along an axis in descending order, and their Int64 positions. The size k is their number.
func (x Value) TopK(axis int, k any) (values, positions Value) {
	positions = x.along(axis, func(s *scope, x *hlo.Value, axis int) *hlo.Value {
		return compose.TopK(s.Builder, x, axis, s.size(k), true)
	})
	return x.TakeAlong(axis, positions), positions
}
