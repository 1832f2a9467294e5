package gpu

import (
	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// sort merges neighbouring sorted runs in each pass. Each invocation fills one place of the result, which it finds by a
// binary search along the merge path. For a top-k, a run keeps only its first k positions. Whatever the comparison answers,
// every place gets a position within the row.
func (g *emitter) sort() {
	r, b := g.Region, g.B
	outer, along := loops.RowLoops(r)
	size, words := r.Pair[0].Extent(), g.Memory[g.Interface.Scratch]
	work := dim.Shape{count(outer), size}
	g.Bounded(size.Times(2))
	g.eachThread(work.Count(), func(item dim.Expr) {
		index := g.Delinearize(work, item)
		s := loops.SortRow{Generator: g.Generator, Row: g.locateOnce(loops.Point{}, outer, index[0]), Along: along}
		zero, one, pass, n, kept := b.Index(0), b.Index(1), g.Index(formula.Pass), g.Index(size), g.Bounded(along.Extent)
		half := func(pass *kernel.Value) *kernel.Value {
			return pass.And(one).Mul(g.Index(work.Count())).Add(g.Index(index[0].Mul(size)))
		}
		read := func(place *kernel.Value) *kernel.Value {
			place = place.Min(n.Sub(one))
			return pass.Eq(zero).Select(place, b.Load(words, half(pass.Sub(one)).Add(place), 1, pass.Ne(zero)))
		}
		width, place := one.Shl(pass), g.Index(index[1])
		rank := place.And(width.Add(width).Sub(one))
		b.If(rank.Lt(kept), g.Scoped(func() {
			left := place.Sub(rank)
			right := left.Add(width).Min(n)
			lefts, rights := right.Sub(left).Min(kept), n.Sub(right).Min(width).Min(kept)
			lo, hi := b.Variable(rank.Sub(rights).Max(zero)), b.Variable(rank.Min(lefts))
			g.While(func() *kernel.Value { return lo.Get().Lt(hi.Get()) }, func() {
				middle := lo.Get().Add(hi.Get()).Shr(one)
				fewer := s.Before(read(right.Add(rank).Sub(middle).Sub(one)), read(left.Add(middle)))
				lo.Set(fewer.Select(lo.Get(), middle.Add(one)))
				hi.Set(fewer.Select(middle, hi.Get()))
			})
			i := lo.Get()
			j := rank.Sub(i)
			x, y := read(left.Add(i.Min(lefts.Sub(one)))), read(right.Add(j.Min(rights.Sub(one))))
			chosen := lefts.Le(i).Or(j.Lt(rights).And(s.Before(y, x))).Select(y, x)
			b.If(width.Add(width).Lt(n), func() { b.Store(words, half(pass).Add(place), chosen, nil) }, g.Scoped(func() {
				b.Store(g.Memory[r.Output()], s.Slot(place), chosen.Convert(dtype.I64), nil)
			}))
		}), nil)
	})
}
