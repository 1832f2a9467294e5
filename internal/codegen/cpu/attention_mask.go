package cpu

import (
	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// unmaskedKeys returns how many keys there are up to the last that any of the queries attends to. A query that is
// masked from all keys weighs them equally, so nothing is left out unless every query attends to the first.
func (a *attention) unmaskedKeys(queries []loops.Point) *kernel.Value {
	count := a.B.Variable(a.Index(a.Keys.Extent))
	masked := a.MaskTest(a.Generator)
	if masked == nil {
		return count.Get()
	}
	anyQuery := func(key dim.Expr, isMasked bool) *kernel.Value {
		found := a.B.Int(kernel.Type{Elem: dtype.Bool, Lanes: a.Lanes}, 0)
		for _, p := range a.Keys.Bind(queries, key) {
			lanes := masked(p)
			if !isMasked {
				lanes = lanes.Not()
			}
			if p.Mask != nil {
				lanes = lanes.And(p.Mask)
			}
			found = found.Or(lanes)
		}
		return loops.AnyLane(found)
	}
	a.If([]dim.Expr{a.Keys.Extent.Plus(-1)}, func() {
		a.B.If(anyQuery(dim.Zero, true).Not(), a.Scoped(func() {
			// The first key ends the loop, if no later one does.
			a.B.While(func() (more *kernel.Value) {
				a.Scoped(func() {
					more = anyQuery(a.Symbol(count.Get().Sub(a.B.Index(1)), dim.Zero, a.Keys.Extent.Plus(-1)), false).Not()
				})()
				return more
			}, func() { count.Set(count.Get().Sub(a.B.Index(1))) })
		}), nil)
	}, nil)
	return count.Get()
}
