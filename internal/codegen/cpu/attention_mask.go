package cpu

import (
	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// keysOfPanel returns a range of keys outside which none of a panel's queries gives any weight.
func (a *attention) keysOfPanel(queries []loops.Point) (from, to *kernel.Value) {
	all, none := a.Index(a.Keys.Extent), a.B.Index(0)
	from, to = all, none
	for _, p := range queries {
		first, end := a.KeyRange(p)
		if p.Mask != nil {
			first, end = p.Mask.Select(first, all), p.Mask.Select(end, none)
		}
		from, to = from.Min(first.FoldLanes((*kernel.Value).Min)), to.Max(end.FoldLanes((*kernel.Value).Max))
	}
	if a.SkipsMasked {
		to = a.trimMasked(queries, from, to)
	}
	return from, to
}

// trimMasked lowers the end of a range of keys past those that are masked from all the queries. A query that a finite mask hides
// from every key weighs them all equally, so nothing is trimmed unless every query sees the first key of the range.
func (a *attention) trimMasked(queries []loops.Point, from, to *kernel.Value) *kernel.Value {
	b, end := a.B, a.B.Variable(to)
	anyQuery := func(key *kernel.Value, masked bool) *kernel.Value {
		found := b.Int(kernel.Type{Elem: dtype.Bool, Lanes: a.Lanes}, 0)
		for _, p := range a.Keys.Bind(queries, a.Symbol(key, dim.Zero, a.Keys.Extent.Plus(-1))) {
			lanes := a.IsMasked(a.Attention.Attention, p)
			if !masked {
				lanes = lanes.Not()
			}
			if p.Mask != nil {
				lanes = lanes.And(p.Mask)
			}
			found = found.Or(lanes)
		}
		return loops.AnyLane(found)
	}
	last := func() *kernel.Value { return end.Get().Sub(b.Index(1)) }
	b.If(from.Lt(to), a.Scoped(func() {
		b.If(anyQuery(from, true).Not(), a.Scoped(func() {
			// The first key ends the loop, if no later one does.
			a.While(func() *kernel.Value { return anyQuery(last(), false).Not() }, func() { end.Set(last()) })
		}), nil)
	}), nil)
	return end.Get()
}
