package schedule

import (
	"slices"

	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
)

const (
	// minLanes is the least extent that is worth a masked vector.
	minLanes = 4
	// costlyWeight is about the instructions of a function such as exp.
	costlyWeight = 16
	// minChainWeight is the weight below which a core overlaps the iterations of a loop by itself.
	minChainWeight = 12
	// maxUnrolledWeight bounds the code that unrolling makes.
	maxUnrolledWeight = 1024
)

// weight estimates the instructions of n, less those of a node under it, which may be nil.
func weight(n, without *formula.Node) int {
	total := 0
	for x := range formula.Walk(n) {
		if total++; x.Op.Is(hlo.Costly) && x.Op != hlo.Div {
			total += costlyWeight
		}
	}
	if without != nil {
		total -= weight(without, nil)
	}
	return total
}

// sideBySide returns how many vectors to take through a body of some weight at once, so that the core has other work
// while each waits for its last result.
func (g *generator) sideBySide(weight int) int {
	if weight < minChainWeight {
		return 1
	}
	return min(max(2*maxUnrolledWeight/weight, 1), g.machine.Registers/4)
}

// elementwise generates a Map or a Scatter: a nest of loops, with each reduction in the outermost one that it can be.
func (g *generator) elementwise() {
	r := g.region
	axes := merge(r.Loops[r.Unrolled:], r.Guard, r.Body, r.Target)
	shared := 0
	if len(axes) > 0 {
		g.chooseTiles(axes)
	}
	if r.Kind == formula.Map {
		shared = g.sharedAxes(axes)
	}
	if r.Guard == nil && !slices.ContainsFunc(axes, func(a axis) bool { return a.unroll > 1 && a.lanes <= 1 }) {
		g.stash = findStash(r)
	}

	var descend func(axes []axis, points []point)
	descend = func(axes []axis, points []point) {
		g.hoist(r.Body, points)
		if len(axes) == 0 {
			g.storeAll(points)
			return
		}
		g.each(axes[0].tiles(), func(tile dim.Expr) {
			g.tile(axes[0], tile, points, func(points []point) { descend(axes[1:], points) })
		})
	}
	if shared == 0 {
		g.shareAxes(nil, func(p point) { descend(axes, []point{p}) })
		return
	}
	counts := make(dim.Shape, shared)
	for i := range counts {
		counts[i] = axes[i].tiles()
	}
	g.share(counts, func(outer []dim.Expr) func(dim.Expr) {
		points := []point{at(axes, outer)}
		g.hoist(r.Body, points)
		return func(tile dim.Expr) {
			g.tile(axes[shared-1], tile, points, func(points []point) { descend(axes[shared:], points) })
		}
	})
}

// storeAll is the body of the loops.
func (g *generator) storeAll(points []point) {
	r := g.region
	if r.Unrolled == 0 {
		g.b.Interleave(len(points), func(i int) { g.storeOne(points[i]) })
		return
	}
	unrolled := newAxis(r.Loops[:r.Unrolled]...)
	points = unrolled.bind(points, dim.Static(hlo.Range(estimate(unrolled.extent))...)...)
	g.unswitch(points, func() {
		for _, p := range points {
			g.value(r.Product, p)
			g.storeOne(p)
		}
	}, r.Product, r.Guard)
}

func (g *generator) storeOne(p point) {
	r := g.region
	if r.Guard == nil {
		g.write(p, g.value(r.Body, p))
		return
	}
	inside := g.value(r.Guard, p)
	if inside.Type.Lanes > 1 {
		if p.mask != nil {
			inside = inside.And(p.mask)
		}
		p.mask, inside = inside, anyLane(inside)
	}
	g.b.If(inside, g.scoped(func() { g.write(p, g.value(r.Body, p)) }), nil)
}

// chooseTiles gives the innermost axis its lanes. If each lane has a reduction of its own, it also unrolls an axis,
// so that several chains of additions run at once.
func (g *generator) chooseTiles(axes []axis) {
	last := &axes[len(axes)-1]
	if !g.across || last.extent.AtMost(dim.Const(minLanes-1)) {
		return
	}
	last.lanes = g.lanes
	var reduction *formula.Node
	for _, n := range unconditional(g.region.Body) {
		if n.Kind == formula.Reduce && n.DependsOn(last.vars...) {
			reduction = n
		}
	}
	size := weight(g.region.Body, nil)
	if reduction == nil {
		if g.isChain() {
			last.unroll = min(g.sideBySide(size), max(estimate(last.extent)/g.lanes, 1))
		}
		return
	}
	most := min(g.machine.Registers/2, max(maxUnrolledWeight/size, 1))
	// A window is unrolled along the axis that it slides on, where neighbours share loads and weights.
	if len(axes) > 1 && slides(reduction, axes[len(axes)-2]) {
		if taps, _ := reduction.Vars[len(reduction.Vars)-1].Extent().Value(); taps > 3 {
			most = min(most, max(g.machine.Registers-2*int(taps), 4))
		}
		axes[len(axes)-2].unroll = evenUnroll(axes[len(axes)-2].extent, most)
		return
	}
	last.unroll = evenUnroll(last.extent.Div(dim.Const(g.lanes)), most)
}

// isChain reports whether the region is a map of costly arithmetic, with no loops or branches within.
func (p *Plan) isChain() (costly bool) {
	for n := range p.region.Nodes() {
		if n.Kind == formula.Choose || n.Loops() {
			return false
		}
		costly = costly || n.Op.Is(hlo.Costly)
	}
	return costly && p.region.Kind == formula.Map
}

// Ordered reports whether the kernel is so long a chain that it relies on its operations staying in their order.
func (p *Plan) Ordered() bool { return p.isChain() && weight(p.region.Body, nil) > 5*costlyWeight }

// slides reports whether a reduction's innermost loop moves a load as the axis does, to within a small factor.
func slides(reduction *formula.Node, a axis) bool {
	for n := range formula.Walk(reduction) {
		if n.Kind != formula.Load {
			continue
		}
		step, isLinear := n.Exprs[0].Stride(a.vars[len(a.vars)-1])
		tap, alsoLinear := n.Exprs[0].Stride(reduction.Vars[len(reduction.Vars)-1])
		if isLinear && alsoLinear && step != dim.Zero && tap != dim.Zero &&
			step.AtMost(tap.Times(maxTaps)) && reduction.Vars[len(reduction.Vars)-1].Extent().AtMost(dim.Const(maxTaps)) {
			return true
		}
	}
	return false
}

// evenUnroll returns the factor, at most most, that covers an extent in the fewest tiles with the least left over.
func evenUnroll(extent dim.Expr, most int) int {
	n, static := extent.Value()
	if !static {
		return most
	}
	tiles := max((int(n)+most-1)/most, 1)
	return max((int(n)+tiles-1)/tiles, 1)
}

// sharedAxes returns how many of the outer axes are divided between threads. No reduction is repeated by that.
func (g *generator) sharedAxes(axes []axis) int {
	shared := len(axes)
	if len(axes) > 2 && axes[len(axes)-1].unroll <= 1 || len(axes) == 2 && axes[0].unroll > 1 {
		shared--
	}
	for _, n := range unconditional(g.region.Body) {
		if !n.Loops() {
			continue
		}
		depth := len(axes)
		for depth > 0 && !n.DependsOn(axes[depth-1].vars...) {
			depth--
		}
		shared = min(shared, depth)
	}
	return shared
}
