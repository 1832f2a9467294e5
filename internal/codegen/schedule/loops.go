package schedule

import (
	"slices"

	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
)

// An axis is one loop of the kernel, over one or more of the region's variables. Each of its iterations is a tile.
type axis struct {
	vars   []dim.Expr
	extent dim.Expr
	lanes  int // of each point, if above 1
	unroll int // points in a tile, if above 1
}

func newAxis(vars ...dim.Expr) axis { return axis{vars: vars, extent: formula.Extents(vars).Count()} }

func (a axis) step() int64 { return int64(max(a.lanes, 1) * max(a.unroll, 1)) }

func (a axis) tiles() dim.Expr { return a.extent.CeilDiv(dim.Const(a.step())) }

func extents(axes []axis) dim.Shape {
	shape := make(dim.Shape, len(axes))
	for i, a := range axes {
		shape[i] = a.extent
	}
	return shape
}

// position returns where along a the point is.
func (a axis) position(p point) dim.Expr { return formula.Extents(a.vars).Flatten(p.values(a.vars)) }

// bind returns each point at each of the positions along a.
func (a axis) bind(points []point, positions ...dim.Expr) []point {
	var bound []point
	for _, p := range points {
		for _, position := range positions {
			bound = append(bound, p.with(a.vars, position))
		}
	}
	return bound
}

// merge makes axes of variables, joining neighbours that the roots use only as parts of one position.
func merge(vars []dim.Expr, roots ...*formula.Node) []axis {
	var axes []axis
	for i, v := range vars {
		if i > 0 && contiguous(vars[i-1], v, roots) {
			axes[len(axes)-1] = newAxis(append(slices.Clip(axes[len(axes)-1].vars), v)...)
		} else {
			axes = append(axes, newAxis(v))
		}
	}
	return axes
}

func contiguous(outer, inner dim.Expr, roots []*formula.Node) bool {
	for n := range formula.Walk(roots...) {
		if n.Loops() && n.DependsOn(outer) != n.DependsOn(inner) {
			return false
		}
		for _, e := range n.Exprs {
			long, isLinear := e.Stride(outer)
			if short, alsoLinear := e.Stride(inner); !isLinear || !alsoLinear || long != short.Mul(inner.Extent()) {
				return false
			}
		}
	}
	return true
}

// shortUnroll is the tile for an axis that turns out shorter than the one it was given.
const shortUnroll = 3

// tile runs body on the points of one tile. For the last, which may be short, it generates body again.
func (g *generator) tile(a axis, tile dim.Expr, points []point, body func([]point)) {
	lanes, unroll, step := int64(max(a.lanes, 1)), int64(max(a.unroll, 1)), dim.Const(a.step())
	from := func(start dim.Expr) []point {
		positions := make([]dim.Expr, unroll)
		for i := range positions {
			if positions[i] = start.Plus(int64(i) * lanes); lanes > 1 {
				positions[i] = positions[i].Add(g.lane)
			}
		}
		return a.bind(points, positions...)
	}
	start := tile.Mul(step)
	switch {
	case a.extent.Mod(step) == dim.Zero:
		body(from(start))
	case lanes == 1:
		// The last tile overlaps the one before, and stores the same again. An axis shorter than a tile takes lesser ones.
		last := a.extent.Sub(step)
		g.branch([]dim.Expr{last},
			func() { body(from(g.settle(dim.Min(start, last), last.Plus(1)))) },
			func() {
				if a.unroll = 1; unroll > shortUnroll+1 {
					a.unroll = shortUnroll
				}
				g.each(a.tiles(), func(tile dim.Expr) { g.tile(a, tile, points, body) })
			})
	default:
		g.branch([]dim.Expr{a.extent.Sub(start).Sub(step)}, func() { body(from(start)) }, func() {
			if vectors := a.extent.CeilDiv(dim.Const(lanes)); unroll > 1 {
				g.loop(tile.Times(unroll), vectors, vectors, func(i dim.Expr) { body(g.atVector(a, i, points)) })
			} else {
				if vectors.IsConst() {
					tile = vectors.Plus(-1)
				}
				body(g.atVector(a, tile, points))
			}
		})
	}
}

// atVector returns each point at the i'th vector along an axis, masked where that may reach past the end.
func (g *generator) atVector(a axis, i dim.Expr, points []point) []point {
	position := i.Times(int64(g.lanes)).Add(g.lane)
	points = a.bind(points, position)
	if a.extent.Mod(dim.Const(g.lanes)) != dim.Zero {
		mask := g.nonNegative(a.extent.Plus(-1).Sub(position))
		if count, static := a.extent.Sub(i.Times(int64(g.lanes))).Value(); static {
			g.firstLanes[mask] = min(int(count), g.lanes)
		}
		for i := range points {
			points[i].mask = mask
		}
	}
	return points
}

// unrolled runs step for each number below count, in groups of the given size as far as they go. Each group begins with
// a call of enter.
func (g *generator) unrolled(count dim.Expr, size int64, enter, step func(i dim.Expr)) {
	groups := count.Div(dim.Const(size))
	g.each(groups, func(group dim.Expr) {
		enter(group.Times(size))
		for i := range size {
			step(group.Times(size).Plus(i))
		}
	})
	g.loop(groups.Times(size), count, count, step)
}

// share runs this call's part of the iterations of some loops. It divides them all as one range, but steps through the
// last without dividing. Each iteration of the others begins with enter, which returns the last loop's body.
func (g *generator) share(counts dim.Shape, enter func(outer []dim.Expr) func(inner dim.Expr)) {
	outer, inner := counts[:len(counts)-1], counts[len(counts)-1]
	total := counts.Count()
	first, end := g.b.Share(g.index(total))
	from, to := g.name(first, dim.Zero, total), g.name(end, dim.Zero, total)
	if outer.Count() == dim.One {
		g.branch([]dim.Expr{to.Sub(from).Plus(-1)}, func() { g.loop(from, to, inner, enter(make([]dim.Expr, len(outer)))) }, nil)
		return
	}
	g.loop(from.Div(inner), to.CeilDiv(inner), outer.Count(), func(row dim.Expr) {
		index, start := g.settleAll(outer, row), row.Mul(inner)
		g.loop(dim.Max(from.Sub(start), dim.Zero), dim.Min(to.Sub(start), inner), inner, enter(index))
	})
}

// shareAxes is share for axes with no tiles.
func (g *generator) shareAxes(axes []axis, body func(point)) {
	axes = append([]axis{newAxis()}, axes...)
	g.share(extents(axes), func(outer []dim.Expr) func(dim.Expr) {
		p := at(axes, outer)
		return func(i dim.Expr) { body(p.with(axes[len(outer)].vars, i)) }
	})
}

// at returns the point that has the given positions along the first axes.
func at(axes []axis, positions []dim.Expr) point {
	var p point
	for i, position := range positions {
		p = p.with(axes[i].vars, position)
	}
	return p
}
