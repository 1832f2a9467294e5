package cpu

import (
	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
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
	return from, to
}

// trimMasked lowers the end of a panel's range of keys past those that are masked from all its queries, to within a vector.
// A query that a finite mask hides from every key weighs them all equally, so then the panel keeps the whole range.
// That cannot be if earlier passes have shown each query some key.
func (a *attention) trimMasked(p loops.Point, panel, nth dim.Expr, from, to *kernel.Value) *kernel.Value {
	b, lanes, needed := a.B, a.B.Index(a.Lanes), a.B.Variable(to)
	top := panel.Times(int64(a.width()))
	query := func(i dim.Expr) loops.Point {
		return p.With(a.Queries.Vars, a.Materialize(dim.Min(top.Add(i), a.Queries.Extent.Plus(-1)), a.Queries.Extent))
	}
	// search lowers end by a vector of keys at a time, until one of so many queries from the first on sees one of those keys.
	search := func(end kernel.Variable, first dim.Expr, count int) {
		a.While(func() *kernel.Value {
			keys := a.Symbol(end.Get().Sub(lanes).Max(from), dim.Zero, a.Keys.Extent.Plus(int64(-a.Lanes))).Add(a.Lane)
			hidden := b.Int(kernel.Type{Elem: dtype.Bool, Lanes: a.Lanes}, 1)
			for i := range int64(count) {
				hidden = hidden.And(a.IsMasked(a.Attention.Attention, query(first.Plus(i)).With(a.Keys.Vars, keys)))
			}
			return from.Lt(end.Get()).And(loops.AnyLane(hidden.Not()).Not())
		}, func() { end.Set(end.Get().Sub(lanes)) })
	}
	b.If(from.Add(lanes).Lt(to), a.Scoped(func() {
		search(needed, dim.Zero, a.width())
		least := a.Load(a.maxima, a.slot(nth, 0), nil)
		for j := 1; j < a.vectors; j++ {
			least = least.Min(a.Load(a.maxima, a.slot(nth, j), nil))
		}
		b.If(loops.AnyLane(least.Le(least.Float(loops.MaskedScore/2))), a.Scoped(func() {
			a.For(dim.Min(a.Queries.Extent.Sub(top), dim.Const(a.width())), func(i dim.Expr) {
				own := b.Variable(needed.Get())
				search(own, i, 1)
				needed.Set(from.Lt(own.Get()).Select(needed.Get(), to))
			})
		}), nil)
	}), nil)
	return needed.Get().Max(b.Index(0))
}

// stagedType is that of a transposed input in memory. A Bool takes a whole lane, as a mask does in a register.
func stagedType(n *formula.Node) dtype.Type {
	if n.DType == dtype.Bool {
		return dtype.I32
	}
	return kernel.Storage(n.DType)
}

// transposeInputs fills a.inputs for a panel and some keys. Queries past the end repeat the last.
func (a *attention) transposeInputs(p loops.Point, panel, start, length dim.Expr) {
	if len(a.Transposed) == 0 {
		return
	}
	lanes := dim.Const(a.Lanes)
	square := func(vector, group dim.Expr, mask *kernel.Value) {
		keys := p.With(a.Keys.Vars, start.Add(group.Mul(lanes)).Add(a.Lane))
		keys.Mask = mask
		for i, n := range a.Transposed {
			rows := make([]*kernel.Value, a.Lanes)
			for j := range rows {
				query := dim.Min(panel.Times(int64(a.width())).Add(vector.Mul(lanes)).Plus(int64(j)), a.Queries.Extent.Plus(-1))
				rows[j] = a.Eval(n, keys.With(a.Queries.Vars, a.Materialize(query, a.Queries.Extent))).Convert(stagedType(n)).Splat(a.Lanes)
			}
			for j, column := range kernel.Transpose(rows) {
				a.Store(a.inputs[i], a.slot(group.Mul(lanes).Plus(int64(j)), 0).Add(vector.Mul(lanes)), column, nil)
			}
		}
	}
	a.For(dim.Const(a.vectors), func(vector dim.Expr) {
		whole := length.Div(lanes)
		a.For(whole, func(group dim.Expr) { square(vector, group, nil) })
		rest := length.Mod(lanes).Plus(-1)
		a.If([]dim.Expr{rest}, func() { square(vector, whole, a.Test([]dim.Expr{rest.Sub(a.Lane)})) }, nil)
	})
}

// defineInputs gives the transposed inputs their values at p, from a slot.
func (a *attention) defineInputs(p loops.Point, slot dim.Expr) {
	for i, n := range a.Transposed {
		x := a.Load(a.inputs[i], slot, nil)
		if n.DType == dtype.Bool {
			x = x.Ne(x.Int(0))
		}
		a.Define(n, p, x)
	}
}
