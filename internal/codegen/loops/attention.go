package loops

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// Attention is an Attention region taken apart.
type Attention struct {
	Score, Value                     *formula.Node
	Product                          *formula.Node // the product of Query and Key under Score, or nil if there is none
	Query, Key                       *formula.Node
	Queries, Keys, Features, Columns Axis
}

// SplitAttention finds the parts of an Attention region.
func SplitAttention(r *formula.Region) Attention {
	lastRow := len(r.Loops) - r.Columns - 1
	a := Attention{
		Score: r.Product.Args[0], Value: r.Product.Args[1],
		Queries: NewAxis(r.Loops[lastRow]), Keys: NewAxis(r.Product.Vars...), Columns: NewAxis(r.Loops[lastRow+1:]...), Features: NewAxis(),
	}
	for _, n := range formula.Unconditional(a.Score) {
		if n.Kind != formula.Reduce || n.Op != hlo.Add || n.Args[0].Op != hlo.Mul {
			continue
		}
		for i, factor := range n.Args[0].Args {
			if other := n.Args[0].Args[1-i]; !factor.DependsOn(a.Keys.Vars...) && !other.DependsOn(a.Queries.Vars...) {
				a.Product, a.Query, a.Key, a.Features = n, factor, other, NewAxis(n.Vars...)
			}
		}
	}
	return a
}

// MaskedScore is the score, or the term of a score, at and below which a key is taken to have no weight.
const MaskedScore = -1e30

// MaskTest returns a function that says, without the product, whether a score is masked. It returns nil if the scores
// have no mask: neither a choice of a constant nor an added term.
func (a Attention) MaskTest(g *Generator) func(Point) *kernel.Value {
	n := a.Score
	isMasked := func(x *formula.Node, p Point) *kernel.Value {
		score := g.Eval(x, p)
		return score.Le(g.B.Float(kernel.Type{Elem: dtype.F32, Lanes: g.Lanes}, MaskedScore))
	}
	needsProduct := func(x *formula.Node) bool { return slices.Contains(slices.Collect(formula.Walk(x)), a.Product) }
	switch {
	case a.Product == nil || n.Kind != formula.Apply:
	case n.Op == hlo.Add:
		if i := slices.IndexFunc(n.Args, func(x *formula.Node) bool { return !needsProduct(x) }); i >= 0 {
			return func(p Point) *kernel.Value { return isMasked(n.Args[i], p) }
		}
	case n.Op == hlo.Select && !needsProduct(n.Args[0]):
		if i := slices.IndexFunc(n.Args[1:], func(x *formula.Node) bool { return !needsProduct(x) }); i >= 0 {
			return func(p Point) *kernel.Value {
				chosen := g.Eval(n.Args[0], p)
				if i == 1 {
					chosen = chosen.Not()
				}
				return chosen.And(isMasked(n.Args[1+i], p))
			}
		}
	}
	return nil
}
