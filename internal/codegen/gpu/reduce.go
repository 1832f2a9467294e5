package gpu

import (
	"slices"

	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/codegen/maths"
	"github.com/tenon/tenon/internal/dtype"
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
		whole := func() { g.holdOrElse(w, points[0], func() { g.descend(w, points, w.Depth, finish) }) }
		switch {
		case !w.Chunked:
			whole()
		case w.folds():
			g.foldChunks(w, points[0], tile, chunk, finish)
		default:
			g.If([]dim.Expr{w.isWhole().Plus(-1)}, whole, func() { g.reduceChunks(w, points, tile, chunk, everyChunk, finish) })
		}
	})
}

// reduceChunks reduces one chunk of some rows into the scratch, in the pass of each reduction. Later passes combine the chunks'
// totals, and the last runs finish.
func (g *emitter) reduceChunks(w *Rows, points []loops.Point, tile, chunk dim.Expr, everyChunk team, finish func()) {
	partials, side, parts := g.Memory[g.Interface.Scratch], g.thread.Mod(dim.Const(w.Width)), g.column(w.Width)
	var from func(k int)
	from = func(k int) {
		if k == len(w.Reductions) {
			finish()
			return
		}
		n := w.Reductions[k]
		slot := func(chunk dim.Expr) dim.Expr {
			return w.partials().Flatten([]dim.Expr{dim.Const(k), tile, chunk, side, dim.Zero})
		}
		g.inPass(k, func() {
			totals := g.combine(w.Width, n.Op, n.DType, g.reduceShare(n, points, everyChunk, false)...)
			g.onLeader(parts, func() { g.storeVector(partials, slot(chunk), totals) })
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
}

// holdOrElse runs holdRow for the first of the sizes in Held that the row fits, or else tooLong. A row without elements has
// nothing to store.
func (g *emitter) holdOrElse(w *Rows, p loops.Point, tooLong func()) {
	if w.Held == nil {
		tooLong()
		return
	}
	vectors := count(w.Results.Loops).Div(dim.Const(w.HeldVector))
	var longerThan func(length int, forms []int)
	longerThan = func(length int, forms []int) {
		g.If([]dim.Expr{below(dim.Const(length), vectors)}, func() {
			if len(forms) == 0 {
				tooLong()
				return
			}
			room := forms[0] * g.size
			g.If([]dim.Expr{dim.Const(room).Sub(vectors)}, func() { g.holdRow(w, p, forms[0], length/g.size) }, func() { longerThan(room, forms[1:]) })
		}, nil)
	}
	longerThan(0, w.Held)
}

// holdRow does a row of which each invocation keeps so many vectors in registers, the first few of them known to be within it.
// Its loops are unrolled and its loads are under no branch, so the generator reuses what it has loaded and computed. Past the
// end of the row, an invocation repeats the last vector and drops the result.
func (g *emitter) holdRow(w *Rows, p loops.Point, held, within int) {
	vector := w.HeldVector
	total := count(w.Results.Loops).Div(dim.Const(vector))
	eachVector := func(p loops.Point, axes []loops.Axis, body func(points []loops.Point, inside []dim.Expr)) {
		for step := range held {
			if i := g.thread.Plus(int64(step * g.size)); step < within {
				body(vectorAt(p, axes, vector, i), nil)
			} else if inside, possible := g.Undecided([]dim.Expr{below(i, total)}); possible {
				body(vectorAt(p, axes, vector, dim.Min(i, total.Plus(-1))), inside)
			}
		}
	}
	for _, n := range w.Reductions {
		sum := g.Identity(n.Op, n.DType)
		g.HoistReductions(n.Args[0], []loops.Point{p.Only(n.Free)})
		eachVector(p.Only(n.Free), g.schedule.reduction(n).Loops, func(points []loops.Point, inside []dim.Expr) {
			g.loadVectors(n.Args[0], points)
			before := sum
			for _, p := range points {
				sum = g.Accumulate(n, p, sum)
			}
			sum = g.Test(inside).Select(sum, before)
		})
		g.Define(n, p, g.combine(1, n.Op, n.DType, sum)[0])
	}
	g.HoistReductions(g.Region.Body, []loops.Point{p})
	eachVector(p, w.Results.Loops, func(points []loops.Point, inside []dim.Expr) { g.If(inside, func() { g.storeResults(points) }, nil) })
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
			g.Define(n, points[0], g.foldTogether(n, points[0], w.Width))
		default:
			g.defineAll(n, points, g.combine(w.Width, n.Op, n.DType, g.reduceShare(n, points, g.column(w.Width), w.AlongReduction)...))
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
		g.onLeader(t, func() { g.storeResults(points) })
		return
	}
	g.HoistReductions(r.Body, points)
	count, do := g.vectors(points[0], w.Results.Loops, w.Results.Vector, g.storeResults)
	g.stride(t, count, do)
}

func (g *emitter) defineAll(n *formula.Node, points []loops.Point, values []*kernel.Value) {
	for i, p := range points {
		g.Define(n, p, values[i])
	}
}

func (g *emitter) totals(n *formula.Node, b loops.Blocks, count int) loops.Totals {
	return g.NewTotals(b, slices.Repeat([]*kernel.Value{g.Identity(n.Op, n.DType)}, count))
}

// reduceShare combines, for each of some neighbouring rows, the elements that fall to this member of a team. Its vectors run
// across the rows, unless there is only one or along is set.
func (g *emitter) reduceShare(n *formula.Node, rows []loops.Point, t team, along bool) []*kernel.Value {
	s := g.schedule.reduction(n)
	element, totals, axes := n.Args[0], g.totals(n, s.Blocks, len(rows)), s.Loops
	outside := make([]loops.Point, len(rows))
	for i, p := range rows {
		outside[i] = p.Only(n.Free)
	}
	g.HoistReductions(element, outside)
	if len(rows) == 1 || along {
		g.strideSum(t, vectorsOf(axes, s.Vector).Count(), s.Blocks, s.Unroll, totals, func(i dim.Expr) {
			for j, p := range outside {
				_, do := g.vectors(p, axes, s.Vector, func(points []loops.Point) { g.addVector(s, points, totals.Running[j:j+1]) })
				do(i)
			}
		})
		return totals.Get()
	}
	g.strideSum(t, count(axes), s.Blocks, s.Unroll, totals, func(i dim.Expr) {
		points := make([]loops.Point, len(rows))
		for j, p := range outside {
			points[j] = locate(p, axes, i)
		}
		g.addVector(s, points, totals.Running)
	})
	return totals.Get()
}

// addVector combines the elements at some points into one total, or each into its own.
func (g *emitter) addVector(s *Reduction, points []loops.Point, totals loops.Variables) {
	g.HoistReductions(s.Node.Args[0], points)
	g.loadVectors(s.Node.Args[0], points)
	if s.Scaled != nil {
		sum := g.Identity(s.Node.Op, s.Node.DType)
		for _, p := range points {
			sum = g.Eval(s.Scaled.Other, p).LooseMulAdd(g.unscaled(s.Scaled, p), sum)
		}
		totals[0].Set(sum.LooseMulAdd(g.Eval(s.Scaled.Scale, points[0]), totals[0].Get()))
		return
	}
	for i, p := range points {
		total := totals[i%len(totals)]
		total.Set(g.Accumulate(s.Node, p, total.Get()))
	}
}

// unscaled computes a Weight. An integer in the low bits of 2²³ is added to it, exactly.
func (g *emitter) unscaled(s *Scaled, p loops.Point) *kernel.Value {
	if s.Integer == nil {
		return g.Eval(s.Weight, p)
	}
	zero := g.Eval(s.Zero, p)
	shifter := zero.Float(1 << 23)
	return g.Eval(s.Integer, p).Convert(dtype.U32).Or(shifter.Bitcast(dtype.U32)).Bitcast(dtype.F32).Sub(zero.Add(shifter))
}

// strideSum is stride for the terms of a reduction. Each member carries its totals after every block of its own steps.
func (g *emitter) strideSum(t team, count dim.Expr, b loops.Blocks, unroll int, totals loops.Totals, body func(i dim.Expr)) {
	take := func(int) {}
	if most := int(b.Steps); most > 0 && !count.AtMost(t.size.Times(b.Steps)) {
		taken := g.B.Variable(g.B.Index(0))
		take = func(steps int) {
			g.B.If(g.B.Index(most-steps).Lt(taken.Get()), func() {
				totals.Carry()
				taken.Set(g.B.Index(0))
			}, nil)
			taken.Set(taken.Get().Add(g.B.Index(steps)))
		}
	}
	g.strideUnrolled(t, count, unroll, take, body)
}

// reduceSerially is loops.Config.Reduce. It takes no help from other invocations.
func (g *emitter) reduceSerially(n *formula.Node, points []loops.Point) {
	s := g.schedule.reduction(n)
	if len(points) == 1 && s.Alone {
		g.defineAll(n, points, g.reduceShare(n, points, team{dim.Zero, dim.One}, false))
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
