package schedule

import (
	"slices"

	"github.com/tenon/tenon/internal/dim"
	"github.com/tenon/tenon/internal/formula"
	"github.com/tenon/tenon/internal/kernel"
	"github.com/tenon/tenon/internal/kernel/maths"
)

const (
	maxLoneRow    = 32      // the length up to which one invocation reduces a row
	manyOutputs   = 1 << 16 // they fill a device with one invocation each
	manyGroups    = 512     // they fill a device
	columnWidth   = 16      // the results that a workgroup reduces side by side
	chunkElements = 8192    // the least that is worth a workgroup of its own, and a dispatch more
	maxChunks     = 256

	// Where neighbouring invocations read neighbouring elements, each takes a longer reduction alone. A column that is not
	// a product's then keeps its order, and so rounds as it does on a CPU, which shows in a variance taken as E[x²] - E[x]².
	maxLoneDepth, maxLoneColumn = 128, 512
)

// rows is how a workgroup shares the long reductions of a Map:
//
//	for each row                        (shared between workgroups)
//		reduce it, all invocations together
//		for each element of the row     (shared between invocations)
//			store the result
//
// A row is a value of the loops that the reductions depend on. Where its elements are far apart and those of the next row
// lie beside them, a workgroup takes several rows side by side. Where rows are few and long, each is cut into chunks, and
// each reduction takes a pass of its own, which leaves the total of each chunk in the scratch.
type rows struct {
	reductions []*formula.Node // each after those that it uses
	axes       []axis          // of the rows
	loops      int             // how many of the region's loops those are
	width, run int             // the invocations side by side, and the rows of each
	chunks     dim.Expr
}

func length(reduction *formula.Node) dim.Expr { return formula.Extents(reduction.Vars).Count() }

// depthIn returns how many of some loops must be entered before n can be computed.
func depthIn(loops []dim.Expr, n *formula.Node) int {
	depth := len(loops)
	for depth > 0 && !n.DependsOn(loops[depth-1]) {
		depth--
	}
	return depth
}

// longReductions lists those that are always computed, outside the loops of any other.
func longReductions(root *formula.Node) (found []*formula.Node) {
	seen := map[*formula.Node]bool{}
	var visit func(n *formula.Node, hidden []dim.Expr)
	visit = func(n *formula.Node, hidden []dim.Expr) {
		if seen[n] || n.Kind == formula.Choose {
			return
		}
		free := !n.DependsOn(hidden...)
		seen[n] = free
		for _, arg := range n.Args {
			if slices.ContainsFunc(slices.Collect(formula.Walk(arg)), (*formula.Node).Loops) {
				visit(arg, slices.Concat(hidden, n.Vars))
			}
		}
		if free && !atMost(length(n), maxLoneRow) {
			found = append(found, n)
		}
	}
	visit(root, nil)
	return found
}

// planRows returns rows with no reductions if each invocation had better work alone.
func planRows(r *formula.Region) rows {
	w := rows{reductions: longReductions(r.Body), loops: len(r.Loops), width: 1, run: 1, chunks: dim.One}
	if len(w.reductions) == 0 || r.Guard != nil || r.Unrolled > 0 {
		return rows{}
	}
	for _, n := range w.reductions {
		w.loops = min(w.loops, depthIn(r.Loops, n))
	}
	w.axes = merge(r.Loops[:w.loops], r.Body, r.Target)
	if w.loops < len(r.Loops) {
		return w
	}
	along, across := 0, 0
	for _, n := range w.reductions {
		own := merge(n.Vars, n.Args...)
		for _, load := range loads(n.Args...) {
			// What neighbouring rows share costs nothing either way.
			if len(w.axes) == 0 || !load.DependsOn(n.Vars...) || !load.DependsOn(w.axes[len(w.axes)-1].vars...) {
				continue
			}
			if follows(load, w.axes) {
				across++
			} else if follows(load, own) {
				along++
			}
		}
	}
	switch {
	case across <= along && (along > 0 || !atLeast(count(w.axes), manyOutputs)):
		return w
	case atLeast(count(w.axes), manyOutputs) || atMost(length(w.reductions[0]), maxLoneDepth),
		r.Kind == formula.Map && atMost(length(w.reductions[0]), maxLoneColumn):
		return rows{}
	}
	if divides(usualRun, w.axes) && !w.folds() && r.Target.DType.Size() <= 4 {
		w.run = runLength(usualRun, w.axes, w.reductions...)
	}
	w.width = columnWidth / w.run
	return w
}

func (w rows) folds() bool {
	return slices.ContainsFunc(w.reductions, func(n *formula.Node) bool { return n.Kind == formula.Fold })
}

// tiles is how many workgroups the rows are for.
func (w rows) tiles() dim.Expr { return runsOf(w.axes, w.run).Count().CeilDiv(dim.Const(w.width)) }

// threads is the size of workgroup that leaves each invocation a few runs.
func (w rows) threads() int {
	threads := maxLoneRow
	for threads < usualGroup && !atMost(length(w.reductions[0]).Times(int64(w.width)), 2*usualRun*threads) {
		threads *= 2
	}
	return threads
}

func splitRows(r *formula.Region) split {
	w := planRows(r)
	if len(w.reductions) == 0 || w.folds() {
		return split{rows: w}
	}
	first := w.reductions[0]
	chunks := length(first).Times(int64(w.width * w.run)).Div(dim.Const(chunkElements))
	few := atMost(w.tiles(), manyGroups/4) && !atMost(chunks, 3) || atLeast(chunks, 8) && !atLeast(w.tiles(), manyGroups)
	if !few || slices.ContainsFunc(w.reductions, func(n *formula.Node) bool { return n.DType != first.DType || depthIn(r.Loops, n) != w.loops }) {
		return split{rows: w}
	}
	w.chunks = dim.Clamp(dim.Min(chunks, dim.Const(2*manyGroups).Div(dim.Max(w.tiles(), dim.One))), dim.One, dim.Const(maxChunks))
	return split{rows: w, passes: dim.Const(len(w.reductions) + 1), scratch: scratch(first.DType, w.partials()...)}
}

// partials is the shape of the scratch.
func (w rows) partials() dim.Shape {
	return dim.Shape{dim.Const(len(w.reductions)), w.tiles(), w.chunks, dim.Const(w.width), dim.Const(w.run)}
}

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
