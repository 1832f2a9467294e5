package graph

import (
	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// Value is a tensor of a graph, or a scalar or a vector of a kernel. It never changes: each method returns another.
// A negative axis counts from the last.
type Value struct {
	graph *Graph
	scope *scope // nil after a mistake
	term  term
}

// Graph returns the graph that x belongs to.
func (x Value) Graph() *Graph { return x.graph }

// typ is that of a Float32 scalar after a mistake, so that code which asks can carry on.
func (x Value) typ() hlo.Type {
	switch {
	case x.scope == nil:
		return hlo.Scalar(dtype.F32)
	case x.term.untyped:
		return hlo.Scalar(settledType(x.term.DType))
	}
	return x.term.Type
}

// DType returns the type of the elements.
func (x Value) DType() tenon.DType { return tenon.DType(x.typ().DType) }

// Rank returns the number of axes.
func (x Value) Rank() int { return x.typ().Rank() }

// Size returns the size of an axis, as an untyped integer.
func (x Value) Size(axis int) Value {
	return x.graph.term(func(s *scope) term {
		s.requireVisible(x)
		size := x.term.Shape[s.axis(axis, x.Rank())]
		if x.scope.node != s.node && !size.IsConst() {
			s.Failf("the definition of an operator can use only the sizes of the node's inputs")
		}
		return term{s.Size(dtype.I64, size), true}
	})
}

// Shape returns the size of each axis: an int where it is fixed, and otherwise a Value.
func (x Value) Shape() []any {
	shape := make([]any, x.Rank())
	for axis, size := range x.typ().Shape {
		if n, fixed := size.Value(); fixed {
			shape[axis] = int(n)
		} else {
			shape[axis] = x.Size(axis)
		}
	}
	return shape
}

// String describes the type, as in "f32[batch, 3]".
func (x Value) String() string {
	if x.scope == nil {
		return "invalid"
	}
	return x.typ().String()
}

// As converts the elements to another type. A float becomes an integer by truncating and saturating, and NaN becomes 0.
func (x Value) As(t tenon.DType) Value {
	return x.graph.value(func(s *scope) *hlo.Value { return s.Convert(s.term(x).Value, s.dtype(t)) })
}

// Bitcast gives the bits of each element another type of the same width.
func (x Value) Bitcast(t tenon.DType) Value {
	return x.graph.value(func(s *scope) *hlo.Value { return s.Bitcast(s.tensor(x), s.dtype(t)) })
}
