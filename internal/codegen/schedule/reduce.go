package schedule

import (
	"slices"

	"github.com/tenon/tenon/internal/codegen/maths"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/kernel"
)

const (
	// maxTaps is the length up to which the innermost loop of a reduction is unrolled, so that neighbouring points
	// share what they load.
	maxTaps = 7
	// partialSums is how many vectors a long reduction is kept in, to hide the latency of combining.
	partialSums = 4
)

// hoist computes, for all points together, each reduction under root that they bind enough variables for.
func (g *generator) hoist(root *formula.Node, points []point) {
	seen := map[*formula.Node]bool{}
	var visit func(n *formula.Node, hidden []dim.Expr)
	visit = func(n *formula.Node, hidden []dim.Expr) {
		if seen[n] || n.Kind == formula.Choose {
			return
		}
		ready := n.Loops() && points[0].binds(n) && !n.DependsOn(hidden...)
		seen[n] = len(hidden) == 0 || !n.DependsOn(hidden...)
		if ready {
			g.reduce(n, points)
			return
		}
		for _, arg := range n.Args {
			if g.reduces[arg] {
				visit(arg, slices.Concat(hidden, n.Vars))
			}
		}
	}
	visit(root, nil)
}

// reduce defines a Reduce or a Fold at each point.
func (g *generator) reduce(n *formula.Node, points []point) {
	var open []point
	for _, p := range points {
		_, done := g.known(n, p)
		if !done && !slices.ContainsFunc(open, func(q point) bool { return g.key(n, q) == g.key(n, p) }) {
			open = append(open, p)
		}
	}
	if len(open) == 0 {
		return
	}
	// What a reduction within n needs is bound already, unless it is one of n's own variables.
	unbound := make([]point, len(open))
	for i, p := range open {
		unbound[i] = p.only(n.Free)
		if !g.differs(n, p) {
			unbound[i].mask = nil
		}
	}
	for _, arg := range n.Args {
		g.hoist(arg, unbound)
	}
	switch {
	case n.Kind == formula.Fold:
		for _, p := range unbound {
			g.define(n, p, g.fold(n, p))
		}
	case g.gpu != nil:
		g.gpu.reduceAlone(n, unbound)
	case g.differs(n, open[0]) || !vectorisesWithin(n):
		g.reduceInOrder(n, unbound)
	default:
		for _, p := range unbound {
			g.define(n, p, g.reduceInLanes(n, p))
		}
	}
}

// only forgets all but the given variables.
func (p point) only(vars []dim.Expr) point {
	at := dim.Bindings{}
	for _, v := range vars {
		at[v] = p.at[v]
	}
	return point{at, p.mask}
}

func (g *generator) identity(op hlo.Op, t dtype.Type) *kernel.Value {
	return g.b.Bits(scalarOf(t), hlo.Identity(op, t).Bits(0))
}

// accumulate returns total combined with a Reduce's element at p.
func (g *generator) accumulate(n *formula.Node, p point, total *kernel.Value) *kernel.Value {
	if element := n.Args[0]; n.Op == hlo.Add && g.contracts(element) {
		return g.value(element.Args[0], p).LooseMulAdd(g.value(element.Args[1], p), total)
	}
	return maths.Apply(n.Op, n.DType, n.DType, total, g.value(n.Args[0], p))
}

// nest runs body for each iteration of some axes, at each point.
func (g *generator) nest(axes []axis, points []point, body func([]point)) {
	if len(axes) == 0 {
		body(points)
		return
	}
	g.each(axes[0].extent, func(i dim.Expr) { g.nest(axes[1:], axes[0].bind(points, i), body) })
}

// reduceInOrder keeps one total for each point, and for each lane.
func (g *generator) reduceInOrder(n *formula.Node, points []point) {
	totals := make([]kernel.Variable, len(points))
	for i, p := range points {
		totals[i] = g.b.Variable(g.identity(n.Op, n.DType).Splat(g.zero(n, p).Type.Lanes))
	}
	last := n.Vars[len(n.Vars)-1]
	axes, unrolled := merge(n.Vars, n.Args[0]), axis{extent: dim.One}
	if taps, static := last.Extent().Value(); static && taps <= maxTaps && !g.reduces[n.Args[0]] {
		axes, unrolled = merge(n.Vars[:len(n.Vars)-1], n.Args[0]), axis{vars: []dim.Expr{last}, extent: last.Extent()}
	}
	taps, _ := unrolled.extent.Value()
	g.nest(axes, points, func(points []point) {
		var elements []point
		for _, p := range points {
			for tap := range taps {
				elements = append(elements, p.with(unrolled.vars, dim.Const(tap)))
			}
		}
		g.unswitch(elements, func() {
			for i, p := range elements {
				total := totals[i/int(taps)]
				total.Set(g.accumulate(n, p, total.Get()))
			}
		}, n.Args[0])
	})
	for i, p := range points {
		g.define(n, p, totals[i].Get())
	}
}

// unswitch generates body up to three times: for when no point is in the padding of what the roots load, for when all
// are, and for the rest.
func (g *generator) unswitch(points []point, body func(), roots ...*formula.Node) {
	if g.gpu != nil { // Invocations that differ would take turns through the copies.
		body()
		return
	}
	var all, common []dim.Expr
	first := true
	for n := range formula.Walk(roots...) {
		if n.Kind != formula.Choose || n.Args[1].Kind != formula.Const || len(n.Binds) > 0 || !points[0].binds(n) {
			continue
		}
		for _, p := range points {
			margins, _, possible := g.margins(n, p)
			if !possible {
				continue
			}
			if all = append(all, margins...); first {
				common, first = margins, false
			}
			common = slices.DeleteFunc(common, func(m dim.Expr) bool { return !slices.Contains(margins, m) })
		}
	}
	g.branch(common, func() { g.branch(all, body, body) }, body)
}

// reduceInLanes spreads the innermost loop of a reduction over lanes, and combines those at the end.
func (g *generator) reduceInLanes(n *formula.Node, p point) *kernel.Value {
	axes := merge(n.Vars, n.Args[0], g.stash.target(n, g.region))
	inner := axes[len(axes)-1]
	inner.lanes, inner.unroll = g.lanes, partialSums
	if inner.extent.AtMost(dim.Const(partialSums*g.lanes - 1)) {
		inner.unroll = 1
	}
	totals := make([]kernel.Variable, inner.unroll)
	for i := range totals {
		totals[i] = g.b.Variable(g.identity(n.Op, n.DType).Splat(g.lanes))
	}
	g.nest(axes[:len(axes)-1], []point{p}, func(points []point) {
		g.each(inner.tiles(), func(tile dim.Expr) {
			g.tile(inner, tile, points, func(points []point) {
				g.b.Interleave(len(points), func(i int) {
					p, old := points[i], totals[i].Get()
					total := g.accumulate(n, p, old)
					if p.mask != nil {
						total = p.mask.Select(total, old)
					}
					if totals[i].Set(total); n == g.stash.filler {
						g.write(p, g.value(g.stash.node, p))
					}
				})
			})
		})
	})
	g.stash.filled = g.stash.filled || n == g.stash.filler
	combine := func(x, y *kernel.Value) *kernel.Value { return maths.Apply(n.Op, n.DType, n.DType, x, y) }
	total := totals[0].Get()
	for _, partial := range totals[1:] {
		total = combine(total, partial.Get())
	}
	return total.FoldLanes(combine)
}

func (g *generator) fold(n *formula.Node, p point) *kernel.Value {
	f := n.Folding()
	first := g.valuesAt(f.First, p)
	for i, x := range first {
		first[i] = x.Splat(g.zero(n, p).Type.Lanes)
	}
	state := g.variables(first)
	g.nest(merge(n.Vars, f.Elements...), []point{p}, func(points []point) {
		state.set(g.step(f, points[0], state.get(), g.valuesAt(f.Elements, points[0])))
	})
	return state[n.Bits].Get()
}

// step returns the state of a Fold after one more set of elements.
func (g *generator) step(f formula.Folding, p point, state, elements []*kernel.Value) (next []*kernel.Value) {
	g.scoped(func() {
		for i := range state {
			g.define(f.State[i], p, state[i])
			g.define(f.Incoming[i], p, elements[i])
		}
		next = g.valuesAt(f.Next, p)
	})()
	return next
}

func (g *generator) valuesAt(nodes []*formula.Node, p point) []*kernel.Value {
	values := make([]*kernel.Value, len(nodes))
	for i, n := range nodes {
		values[i] = g.value(n, p)
	}
	return values
}

// unconditional lists the nodes that are computed whenever root is, and in the same loops, each after those it uses.
func unconditional(root *formula.Node) []*formula.Node {
	var nodes []*formula.Node
	var visit func(n *formula.Node)
	visit = func(n *formula.Node) {
		if slices.Contains(nodes, n) {
			return
		}
		if n.Kind == formula.Apply {
			for _, arg := range n.Args {
				visit(arg)
			}
		}
		nodes = append(nodes, n)
	}
	visit(root)
	return nodes
}
