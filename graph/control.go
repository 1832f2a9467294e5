package graph

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// For makes the program repeat body count times, with an Int64 that counts from 0.
//
// Body is called once, now, to build the loop. List the address of each variable that it assigns to, and that the next step
// or the code after the loop reads. Each keeps its element type and its shape.
func (g *Graph) For(count any, body func(i Value), variables ...*Value) {
	g.do(func(s *scope) {
		limit, counter := s.wrap(s.integer(count, "the count")), s.wrap(s.Int(dtype.I64, 0))
		s.while(func() Value { return counter.Lt(limit) }, func() {
			body(counter)
			counter = counter.Add(1)
		}, append(slices.Clip(variables), &counter))
	})
}

// While makes the program repeat body for as long as condition gives a true scalar. It takes variables as For does.
func (g *Graph) While(condition func() Value, body func(), variables ...*Value) {
	g.do(func(s *scope) { s.while(condition, body, variables) })
}

func (s *scope) while(condition func() Value, body func(), variables []*Value) {
	s.requireVariables(variables)
	initial := make([]*hlo.Value, len(variables))
	for i, v := range variables {
		initial[i] = s.tensor(*v)
	}
	s.assign(variables, s.While(initial, func(carried []*hlo.Value) *hlo.Value {
		var holds Value
		inner := s.nested()
		inner.assign(variables, carried)
		inner.run(func() { holds = condition() })
		return inner.condition(holds)
	}, func(carried []*hlo.Value) []*hlo.Value {
		inner := s.nested()
		inner.assign(variables, carried)
		inner.run(body)
		next := make([]*hlo.Value, len(variables))
		for i, v := range variables {
			x := inner.term(*v)
			if x.Rank() != initial[i].Rank() || !x.untyped && x.DType != initial[i].DType {
				s.Failf("variable %d is %v before the loop, and %v after a step", i, initial[i].Type, x.Type)
			}
			next[i] = inner.as(initial[i].DType, x)
		}
		return next
	}))
}

// If makes the program run yes if a Bool scalar is true, and otherwise no. Either may be nil.
//
// Both are called now, to build the branch, unless the condition is a constant. List the address of each variable that either
// assigns to, and that the code after the branch reads. Each must end both with one element type and one rank.
func (g *Graph) If(condition Value, yes, no func(), variables ...*Value) {
	g.do(func(s *scope) {
		s.requireVariables(variables)
		before := make([]Value, len(variables))
		for i, v := range variables {
			before[i] = *v
		}
		branch := func(body func()) func() []*hlo.Value {
			return func() []*hlo.Value {
				inner, after := s.nested(), make([]*hlo.Value, len(variables))
				if body != nil {
					inner.run(body)
				}
				for i, v := range variables {
					if v.scope == nil {
						s.Failf("variable %d has no value in one branch", i)
					} else if v.term.untyped && before[i].scope != nil && !before[i].term.untyped {
						after[i] = inner.as(before[i].term.DType, inner.term(*v))
					} else {
						after[i] = inner.tensor(*v)
					}
					*v = before[i]
				}
				return after
			}
		}
		s.assign(variables, s.If(s.condition(condition), branch(yes), branch(no)))
	})
}

func (s *scope) condition(x Value) *hlo.Value {
	condition := s.tensor(x)
	if !condition.Type.Equal(hlo.Scalar(dtype.Bool)) {
		s.Failf("the condition is %v, and must be a bool scalar: reduce it with All or Any, or choose elements with Where", condition.Type)
	}
	return condition
}

func (s *scope) requireVariables(variables []*Value) {
	for i, v := range variables {
		if v == nil || slices.Contains(variables[:i], v) {
			s.Failf("variable %d is nil, or is listed twice", i)
		}
	}
}

func (s *scope) assign(variables []*Value, values []*hlo.Value) {
	for i, v := range variables {
		*v = s.wrap(values[i])
	}
}
