package gpu

import (
	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/codegen/maths"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// prefix emits a Prefix.
func (g *emitter) prefix(s *Prefix) {
	r, t, chunks := g.Region, g.Region.Body.DType, s.Chunks
	outer, along := s.Outer, s.Along
	if chunks == dim.Zero {
		g.eachThread(count(outer), func(i dim.Expr) { g.PrefixRow(g.locateOnce(loops.Point{}, outer, i), along, s.Blocks) })
		return
	}
	totalOf := func(count dim.Expr, element func(i dim.Expr) *kernel.Value) *kernel.Value {
		totals := g.NewTotals(s.Blocks, []*kernel.Value{g.Identity(r.Combine, t)})
		g.strideSum(g.everyThread(), count, s.Blocks, 1, totals, func(i dim.Expr) {
			totals.Running[0].Set(maths.Apply(r.Combine, t, t, totals.Running[0].Get(), element(i)))
		})
		return g.combine(1, r.Combine, t, totals.Get()...)[0]
	}
	work := dim.Shape{count(outer), chunks}
	g.eachGroup(work.Count(), func(i dim.Expr) {
		index, span := g.Delinearize(work, i), along.Extent.CeilDiv(chunks)
		row, start := g.locateOnce(loops.Point{}, outer, index[0]), index[1].Mul(span)
		elements := g.Materialize(dim.Clamp(along.Extent.Sub(start), dim.Zero, span), span.Plus(1))
		at := func(j dim.Expr) loops.Point { return row.With(along.Vars, start.Add(j)) }
		if !s.Chunked {
			g.scan(s, g.Identity(r.Combine, t), elements, at)
			return
		}
		partials := g.Memory[g.Interface.Scratch]
		g.inPass(0, func() {
			total := totalOf(elements, func(j dim.Expr) *kernel.Value { return g.Eval(r.Body, at(j)) })
			g.onLeader(g.everyThread(), func() { g.Store(partials, i, total, nil) })
		}, func() {
			g.scan(s, totalOf(index[1], func(j dim.Expr) *kernel.Value { return g.Load(partials, index[0].Mul(chunks).Add(j), nil) }), elements, at)
		})
	})
}

// scan stores the prefixes of some elements, after a total of those before them. A workgroup takes one element for each
// invocation at a time, and doubles the distance that each has combined, after Hillis and Steele.
func (g *emitter) scan(s *Prefix, before *kernel.Value, elements dim.Expr, at func(i dim.Expr) loops.Point) {
	r, b, t := g.Region, g.B, g.Region.Body.DType
	combine := func(x, y *kernel.Value) *kernel.Value { return maths.Apply(r.Combine, t, t, x, y) }
	m, thread := g.shared(t, 0, g.size), g.Index(g.thread)
	earlier := g.NewTotals(s.Blocks, []*kernel.Value{g.Identity(r.Combine, t)}) // Each tile is a block.
	running := earlier.Running[0]
	running.Set(before)
	g.For(elements.CeilDiv(dim.Const(g.size)), func(tile dim.Expr) {
		earlier.Carry()
		i := tile.Times(int64(g.size)).Add(g.thread)
		inside, x := []dim.Expr{elements.Plus(-1).Sub(i)}, b.Variable(g.Identity(r.Combine, t))
		g.If(inside, func() { x.Set(g.Eval(r.Body, at(i))) }, nil)
		distance := b.Variable(b.Index(1))
		g.While(func() *kernel.Value {
			b.Store(m, thread, x.Get(), nil)
			b.Barrier()
			return distance.Get().Lt(b.Index(g.size))
		}, func() {
			d := distance.Get()
			b.If(d.Le(thread), func() { x.Set(combine(b.Load(m, thread.Sub(d), 1, nil), x.Get())) }, nil)
			b.Barrier()
			distance.Set(d.Add(d))
		})
		g.If(inside, func() { g.StoreResult(at(i), combine(earlier.Get()[0], x.Get())) }, nil)
		running.Set(combine(running.Get(), b.Load(m, b.Index(g.size-1), 1, nil)))
		b.Barrier()
	})
}
