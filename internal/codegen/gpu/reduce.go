package gpu

import (
	"slices"

	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/codegen/maths"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// reduceRows emits Rows.
func (g *emitter) reduceRows(w *Rows) {
	work := dim.Shape{w.tiles(), w.Chunks}
	g.eachGroup(work.Count(), func(i dim.Expr) {
		index, total := g.Delinearize(work, i), vectorsOf(w.Axes, w.Vector).Count()
		tile, chunk, side, parts := index[0], index[1], g.thread.Mod(dim.Const(w.Width)), g.column(w.Width)
		// An invocation that is past the last row does that again, since it must take part in the barriers.
		row := tile.Times(int64(w.Width)).Add(side)
		points := vectorAt(loops.Point{}, w.Axes, w.Vector, g.Materialize(dim.Min(row, total.Plus(-1)), total))
		everyChunk := team{chunk.Mul(parts.size).Add(parts.member), parts.size.Mul(w.Chunks)}
		finish := func() {
			g.If([]dim.Expr{total.Plus(-1).Sub(row)}, func() { g.storeRow(w, points, everyChunk) }, nil)
		}
		if !w.Chunked {
			g.descend(w, points, w.Depth, finish)
			return
		}
		var from func(k int)
		from = func(k int) {
			if k == len(w.Reductions) {
				finish()
				return
			}
			n, partials := w.Reductions[k], g.Memory[g.Interface.Scratch]
			slot := func(chunk dim.Expr) dim.Expr {
				return w.partials().Flatten([]dim.Expr{dim.Const(k), tile, chunk, side, dim.Zero})
			}
			g.inPass(k, func() {
				totals := g.combine(w.Width, n.Op, n.DType, g.reduceShare(n, points, everyChunk)...)
				g.first(parts, func() { g.storeVector(partials, slot(chunk), totals) })
			}, func() {
				totals := g.totals(n, loops.Blocks{}, w.Vector).Running
				g.stride(parts, w.Chunks, func(chunk dim.Expr) {
					for j, x := range g.loadVector(partials, slot(chunk), w.Vector) {
						totals[j].Set(maths.Apply(n.Op, n.DType, n.DType, totals[j].Get(), x))
					}
				})
				g.defineAll(n, points, g.combine(w.Width, n.Op, n.DType, totals.Get()...))
				from(k + 1)
			})
		}
		from(0)
	})
}

// descend does the reductions that need so many of the region's loops. If others need more, the whole workgroup goes
// through those loops; otherwise finish stores the results.
func (g *emitter) descend(w *Rows, points []loops.Point, depth int, finish func()) {
	r, next := g.Region, len(g.Region.Loops)+1
	for _, n := range w.Reductions {
		switch d := depthIn(r.Loops, n); {
		case d > depth:
			next = min(next, d)
		case d < depth:
		case n.Kind == formula.Fold:
			g.Define(n, points[0], g.foldTogether(n, points[0].Only(n.Free), w.Width))
		default:
			g.defineAll(n, points, g.combine(w.Width, n.Op, n.DType, g.reduceShare(n, points, g.column(w.Width))...))
		}
	}
	if next > len(r.Loops) {
		finish()
		return
	}
	g.Nest(loops.Coalesce(r.Loops[depth:next], r.Body, r.Target), points, func(points []loops.Point) {
		g.descend(w, points, next, func() { g.storeRow(w, points, g.everyThread()) })
	})
}

// storeRow divides the results of a row between a team.
func (g *emitter) storeRow(w *Rows, points []loops.Point, t team) {
	r := g.Region
	if len(w.Results.Loops) == 0 {
		g.first(t, func() { g.storeResults(points) })
		return
	}
	g.HoistReductions(r.Body, points)
	count, do := g.vectors(points[0], w.Results.Loops, w.Results.Vector, g.storeResults)
	g.stride(t, count, do)
}

func (g *emitter) reduction(n *formula.Node) Reduction {
	all := g.schedule.Reductions
	return all[slices.IndexFunc(all, func(s Reduction) bool { return s.Node == n })]
}

func (g *emitter) defineAll(n *formula.Node, points []loops.Point, values []*kernel.Value) {
	for i, p := range points {
		g.Define(n, p, values[i])
	}
}

func (g *emitter) totals(n *formula.Node, b loops.Blocks, count int) loops.Totals {
	return g.NewTotals(b, slices.Repeat([]*kernel.Value{g.Identity(n.Op, n.DType)}, count))
}

// reduceShare combines, for each of some neighbouring rows, the elements that fall to this member of a team.
func (g *emitter) reduceShare(n *formula.Node, rows []loops.Point, t team) []*kernel.Value {
	s := g.reduction(n)
	element, totals, axes := n.Args[0], g.totals(n, s.Blocks, len(rows)), s.Loops
	outside := make([]loops.Point, len(rows))
	for i, p := range rows {
		outside[i] = p.Only(n.Free)
	}
	g.HoistReductions(element, outside)
	// add takes a vector along the rows, or along the one row.
	add := func(points []loops.Point) {
		g.HoistReductions(element, points)
		g.loadVectors(element, points)
		for i, p := range points {
			total := totals.Running[i%len(rows)]
			total.Set(g.Accumulate(n, p, total.Get()))
		}
	}
	if len(rows) == 1 {
		count, do := g.vectors(outside[0], axes, s.Vector, add)
		g.strideSum(t, count, s.Blocks, totals, do)
		return totals.Get()
	}
	g.strideSum(t, count(axes), s.Blocks, totals, func(i dim.Expr) {
		points := make([]loops.Point, len(rows))
		for j, p := range outside {
			points[j] = locate(p, axes, i)
		}
		add(points)
	})
	return totals.Get()
}

// strideSum is stride for the terms of a reduction. Each member carries its totals after every block of its own steps.
func (g *emitter) strideSum(t team, count dim.Expr, b loops.Blocks, totals loops.Totals, body func(i dim.Expr)) {
	if b.Steps == 0 || count.AtMost(t.size.Times(b.Steps)) {
		g.stride(t, count, body)
		return
	}
	steps := g.B.Variable(g.B.Index(0))
	g.stride(t, count, func(i dim.Expr) {
		g.B.If(steps.Get().Eq(g.B.Index(int(b.Steps))), func() {
			totals.Carry()
			steps.Set(g.B.Index(0))
		}, nil)
		body(i)
		steps.Set(steps.Get().Add(g.B.Index(1)))
	})
}

// reduceSerially is loops.Config.Reduce. It takes no help from other invocations.
func (g *emitter) reduceSerially(n *formula.Node, points []loops.Point) {
	s := g.reduction(n)
	if len(points) == 1 && s.Alone {
		g.defineAll(n, points, g.reduceShare(n, points, team{dim.Zero, dim.One}))
		return
	}
	totals := g.totals(n, s.Serial.Blocks, len(points))
	add := func(points []loops.Point) {
		g.loadVectors(n.Args[0], points)
		for i, p := range points {
			totals.Running[i].Set(g.Accumulate(n, p, totals.Running[i].Get()))
		}
	}
	taps, _ := s.Serial.Taps.Extent.Value()
	g.NestSum(s.Serial, totals, points, func(points []loops.Point) {
		for tap := range taps {
			add(s.Serial.Taps.Bind(points, dim.Const(tap)))
		}
	})
	g.defineAll(n, points, totals.Get())
}

// foldTogether gives each invocation of a column a consecutive range of a Fold's elements, and folds their results in order.
func (g *emitter) foldTogether(n *formula.Node, p loops.Point, width int) *kernel.Value {
	f, parts, total := n.Folding(), g.column(width), n.Length()
	for _, arg := range n.Args {
		g.HoistReductions(arg, []loops.Point{p})
	}
	axes, share := loops.Coalesce(n.Vars, f.Elements...), dim.Max(total.CeilDiv(parts.size), dim.One)
	elements := func(i dim.Expr) []*kernel.Value { return g.EvalAll(f.Elements, locate(p, axes, i)) }
	step := func(state, elements []*kernel.Value) []*kernel.Value {
		return g.FoldStep(f, locate(p, axes, dim.Zero), state, elements)
	}

	first, start := g.EvalAll(f.First, p), parts.member.Mul(share)
	state := g.NewVariables(first)
	g.If([]dim.Expr{total.Plus(-1).Sub(start)}, func() {
		state.Set(elements(g.Materialize(start, total)))
		g.ForRange(start.Plus(1), dim.Min(start.Add(share), total), total, func(i dim.Expr) { state.Set(step(state.Get(), elements(i))) })
	}, nil)
	all := g.tree(width, state.Get(), total.CeilDiv(share), step)
	return g.either([]dim.Expr{total.Plus(-1)}, first, func() []*kernel.Value { return step(first, all) }, nil)[n.Bits]
}
