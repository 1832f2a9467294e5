package schedule

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// maskedScore is the score, or the term of a score, at and below which a key is taken to have no weight.
const maskedScore = -1e30

// unmaskedKeys returns how many keys there are up to the last that any of the queries attends to. A query that is
// masked from all keys weighs them equally, so nothing is left out unless every query attends to the first.
func (a *attention) unmaskedKeys(queries []point) *kernel.Value {
	count := a.b.Variable(a.index(a.key.extent))
	masked := a.maskTest(a.generator)
	if masked == nil {
		return count.Get()
	}
	anyQuery := func(key dim.Expr, isMasked bool) *kernel.Value {
		found := a.b.Int(kernel.Type{Elem: dtype.Bool, Lanes: a.lanes}, 0)
		for _, p := range a.key.bind(queries, key) {
			lanes := masked(p)
			if !isMasked {
				lanes = lanes.Not()
			}
			if p.mask != nil {
				lanes = lanes.And(p.mask)
			}
			found = found.Or(lanes)
		}
		return anyLane(found)
	}
	a.branch([]dim.Expr{a.key.extent.Plus(-1)}, func() {
		a.b.If(anyQuery(dim.Zero, true).Not(), a.scoped(func() {
			// The first key ends the loop, if no later one does.
			a.b.While(func() (more *kernel.Value) {
				a.scoped(func() {
					more = anyQuery(a.name(count.Get().Sub(a.b.Index(1)), dim.Zero, a.key.extent.Plus(-1)), false).Not()
				})()
				return more
			}, func() { count.Set(count.Get().Sub(a.b.Index(1))) })
		}), nil)
	}, nil)
	return count.Get()
}

// maskTest returns a function that says, without the product, whether a score is masked. It returns nil if the scores
// have no mask: neither a choice of a constant nor an added term.
func (a attending) maskTest(g *generator) func(point) *kernel.Value {
	n := a.score
	isMasked := func(x *formula.Node, p point) *kernel.Value {
		score := g.value(x, p)
		return score.Le(g.b.Float(kernel.Type{Elem: dtype.F32, Lanes: g.lanes}, maskedScore))
	}
	needsProduct := func(x *formula.Node) bool { return slices.Contains(slices.Collect(formula.Walk(x)), a.product) }
	switch {
	case a.product == nil || n.Kind != formula.Apply:
	case n.Op == hlo.Add:
		if i := slices.IndexFunc(n.Args, func(x *formula.Node) bool { return !needsProduct(x) }); i >= 0 {
			return func(p point) *kernel.Value { return isMasked(n.Args[i], p) }
		}
	case n.Op == hlo.Select && !needsProduct(n.Args[0]):
		if i := slices.IndexFunc(n.Args[1:], func(x *formula.Node) bool { return !needsProduct(x) }); i >= 0 {
			return func(p point) *kernel.Value {
				chosen := g.value(n.Args[0], p)
				if i == 1 {
					chosen = chosen.Not()
				}
				return chosen.And(isMasked(n.Args[1+i], p))
			}
		}
	}
	return nil
}
