package schedule

import (
	"slices"

	"github.com/tenon/tenon/internal/codegen/maths"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/kernel"
)

func (g *group) reduceRows(w rows) {
	work := dim.Shape{w.tiles(), w.chunks}
	g.eachGroup(work.Count(), func(i dim.Expr) {
		index, total := g.settleAll(work, i), runsOf(w.axes, w.run).Count()
		tile, chunk, side, parts := index[0], index[1], g.thread.Mod(dim.Const(w.width)), g.parts(w.width)
		// An invocation that is past the last row does that again, since it must take part in the barriers.
		row := tile.Times(int64(w.width)).Add(side)
		points := runAt(point{}, w.axes, w.run, g.settle(dim.Min(row, total.Plus(-1)), total))
		everyChunk := team{chunk.Mul(parts.size).Add(parts.member), parts.size.Mul(w.chunks)}
		finish := func() {
			g.branch([]dim.Expr{total.Plus(-1).Sub(row)}, func() { g.storeRow(points, w.loops, everyChunk) }, nil)
		}
		if g.region.Scratch == nil {
			g.descend(w, points, w.loops, finish)
			return
		}
		var from func(k int)
		from = func(k int) {
			if k == len(w.reductions) {
				finish()
				return
			}
			n, partials := w.reductions[k], g.memory[g.region.Scratch]
			slot := func(chunk dim.Expr) dim.Expr {
				return w.partials().Flatten([]dim.Expr{dim.Const(k), tile, chunk, side, dim.Zero})
			}
			g.inPass(k, func() {
				totals := g.combine(w.width, n.Op, n.DType, g.reduceShare(n, points, everyChunk)...)
				g.first(parts, func() { g.storeRun(partials, slot(chunk), totals) })
			}, func() {
				totals := g.totals(n, w.run)
				g.stride(parts, w.chunks, func(chunk dim.Expr) {
					for j, x := range g.loadRun(partials, slot(chunk), w.run) {
						totals[j].Set(maths.Apply(n.Op, n.DType, n.DType, totals[j].Get(), x))
					}
				})
				g.defineAll(n, points, g.combine(w.width, n.Op, n.DType, totals.get()...))
				from(k + 1)
			})
		}
		from(0)
	})
}

// descend does the reductions that need so many of the region's loops. If others need more, the whole workgroup goes
// through those loops; otherwise finish stores the results.
func (g *group) descend(w rows, points []point, depth int, finish func()) {
	r, next := g.region, len(g.region.Loops)+1
	for _, n := range w.reductions {
		switch d := depthIn(r.Loops, n); {
		case d > depth:
			next = min(next, d)
		case d < depth:
		case n.Kind == formula.Fold:
			g.define(n, points[0], g.foldTogether(n, points[0].only(n.Free), w.width))
		default:
			g.defineAll(n, points, g.combine(w.width, n.Op, n.DType, g.reduceShare(n, points, g.parts(w.width))...))
		}
	}
	if next > len(r.Loops) {
		finish()
		return
	}
	g.nest(merge(r.Loops[depth:next], r.Body, r.Target), points, func(points []point) {
		g.descend(w, points, next, func() { g.storeRow(points, next, g.everyThread()) })
	})
}

// storeRow shares between a team the loops after the first so many.
func (g *group) storeRow(points []point, loops int, t team) {
	r := g.region
	if loops == len(r.Loops) {
		g.first(t, func() { g.writeRun(points) })
		return
	}
	g.hoist(r.Body, points)
	axes := merge(r.Loops[loops:], r.Body, r.Target)
	count, do := g.runs(points[0], axes, g.mapRun(axes), g.writeRun)
	g.stride(t, count, do)
}

func (g *group) defineAll(n *formula.Node, points []point, values []*kernel.Value) {
	for i, p := range points {
		g.define(n, p, values[i])
	}
}

func (g *group) totals(n *formula.Node, count int) variables {
	return g.variables(slices.Repeat([]*kernel.Value{g.identity(n.Op, n.DType)}, count))
}

// reduceShare combines, for each of a run of rows, the elements that fall to this member of a team.
func (g *group) reduceShare(n *formula.Node, rows []point, t team) []*kernel.Value {
	element, totals, axes := n.Args[0], g.totals(n, len(rows)), merge(n.Vars, n.Args[0])
	outside := make([]point, len(rows))
	for i, p := range rows {
		outside[i] = p.only(n.Free)
	}
	g.hoist(element, outside)
	// add takes a run along the rows, or along the one row.
	add := func(points []point) {
		g.hoist(element, points)
		g.widen(element, points)
		for i, p := range points {
			total := totals[i%len(totals)]
			total.Set(g.accumulate(n, p, total.Get()))
		}
	}
	if len(rows) == 1 {
		count, do := g.runs(outside[0], axes, runLength(usualRun, axes, element), add)
		g.stride(t, count, do)
		return totals.get()
	}
	g.stride(t, count(axes), func(i dim.Expr) {
		points := make([]point, len(rows))
		for j, p := range outside {
			points[j] = locate(p, axes, i)
		}
		add(points)
	})
	return totals.get()
}

// reduceAlone defines a Reduce at some points, with no help from other invocations.
func (g *group) reduceAlone(n *formula.Node, points []point) {
	if len(points) == 1 && length(n).Mod(dim.Const(usualRun)) == dim.Zero {
		g.defineAll(n, points, g.reduceShare(n, points, team{dim.Zero, dim.One}))
		return
	}
	totals := g.totals(n, len(points))
	add := func(points []point) {
		g.widen(n.Args[0], points)
		for i, p := range points {
			totals[i].Set(g.accumulate(n, p, totals[i].Get()))
		}
	}
	last := newAxis(n.Vars[len(n.Vars)-1])
	if taps, static := last.extent.Value(); static && taps <= maxTaps && !g.reduces[n.Args[0]] {
		g.nest(merge(n.Vars[:len(n.Vars)-1], n.Args[0]), points, func(points []point) {
			for tap := range taps {
				add(last.bind(points, dim.Const(tap)))
			}
		})
	} else {
		g.nest(merge(n.Vars, n.Args[0]), points, add)
	}
	g.defineAll(n, points, totals.get())
}

// foldTogether gives each of a team of parts a stretch of a Fold's elements, and folds the results in order.
func (g *group) foldTogether(n *formula.Node, p point, width int) *kernel.Value {
	f, parts, total := n.Folding(), g.parts(width), length(n)
	for _, arg := range n.Args {
		g.hoist(arg, []point{p})
	}
	axes, stretch := merge(n.Vars, f.Elements...), dim.Max(total.CeilDiv(parts.size), dim.One)
	elements := func(i dim.Expr) []*kernel.Value { return g.valuesAt(f.Elements, locate(p, axes, i)) }
	step := func(state, elements []*kernel.Value) []*kernel.Value {
		return g.step(f, locate(p, axes, dim.Zero), state, elements)
	}

	first, start := g.valuesAt(f.First, p), parts.member.Mul(stretch)
	state := g.variables(first)
	g.branch([]dim.Expr{total.Plus(-1).Sub(start)}, func() {
		state.set(elements(g.settle(start, total)))
		g.loop(start.Plus(1), dim.Min(start.Add(stretch), total), total, func(i dim.Expr) { state.set(step(state.get(), elements(i))) })
	}, nil)
	all := g.tree(width, state.get(), total.CeilDiv(stretch), step)
	return g.either([]dim.Expr{total.Plus(-1)}, first, func() []*kernel.Value { return step(first, all) }, nil)[n.Bits]
}
