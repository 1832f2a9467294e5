package cpu

import (
	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// shortUnroll is the tile for an axis that turns out shorter than the one it was given.
const shortUnroll = 4

// tile runs body on the points of one tile of an axis. It writes body again for the last tile, which may be short.
func (g *emitter) tile(a loops.Axis, tile dim.Expr, points []loops.Point, body func([]loops.Point)) {
	g.tileAt(a, tile.Times(a.Step()), points, body)
}

// eachTile runs tile on a range of tiles. The whole vectors have a loop of their own, with no branch, out of which loads can be hoisted.
func (g *emitter) eachTile(a loops.Axis, from, to dim.Expr, points []loops.Point, body func([]loops.Point)) {
	run, whole := func(tile dim.Expr) { g.tile(a, tile, points, body) }, a.Extent.Div(dim.Const(a.Step()))
	if a.Lanes <= 1 || whole == a.Tiles() {
		g.ForRange(from, to, a.Tiles(), run)
		return
	}
	g.ForRange(from, dim.Min(to, whole), whole, run)
	g.If([]dim.Expr{to.Sub(whole).Plus(-1), whole.Sub(from)}, func() { run(whole) }, nil)
}

// tileAt is tile for the one that starts at a position.
func (g *emitter) tileAt(a loops.Axis, start dim.Expr, points []loops.Point, body func([]loops.Point)) {
	lanes, unroll, step := int64(max(a.Lanes, 1)), int64(max(a.Unroll, 1)), dim.Const(a.Step())
	from := func(start dim.Expr) []loops.Point {
		positions := make([]dim.Expr, unroll)
		for i := range positions {
			if positions[i] = start.Plus(int64(i) * lanes); lanes > 1 {
				positions[i] = positions[i].Add(g.Lane)
			}
		}
		return a.Bind(points, positions...)
	}
	switch {
	case a.Extent.Mod(step) == dim.Zero:
		body(from(start))
	case lanes == 1:
		// The last tile overlaps the one before, and stores the same again. Where lesser tiles would repeat less, it takes those.
		lesser, last := a, a.Extent.Sub(step)
		if lesser.Unroll = 1; unroll > shortUnroll+1 {
			lesser.Unroll = shortUnroll
		}
		whole := []dim.Expr{last}
		if lesser.Unroll > 1 && !a.Extent.IsConst() {
			whole = append(whole, a.Extent.Sub(start).Plus(-(unroll-1)/shortUnroll*shortUnroll-1))
		}
		g.If(whole, func() { body(from(g.Materialize(dim.Min(start, last), last.Plus(1)))) }, func() {
			g.lesserTiles(lesser, start, points, body)
		})
	default:
		g.If([]dim.Expr{a.Extent.Sub(start).Sub(step)}, func() { body(from(start)) }, func() {
			first, vectors := start.Div(dim.Const(lanes)), a.Extent.CeilDiv(dim.Const(lanes))
			switch extent, static := a.Extent.Value(); {
			case static: // The last mask is then a constant too.
				g.ForRange(dim.Const(extent/a.Step()*unroll), dim.Const(extent/lanes), vectors, func(i dim.Expr) {
					body(a.Bind(points, i.Times(lanes).Add(g.Lane)))
				})
				if extent%lanes != 0 {
					body(g.AtVector(a, vectors.Plus(-1), points))
				}
			case unroll > 1:
				g.ForRange(first, vectors, vectors, func(i dim.Expr) { body(g.AtVector(a, i, points)) })
			default:
				body(g.AtVector(a, first, points))
			}
		})
	}
}

// lesserTiles covers the rest of an axis from some position on.
func (g *emitter) lesserTiles(a loops.Axis, start dim.Expr, points []loops.Point, body func([]loops.Point)) {
	step := dim.Const(a.Step())
	g.For(a.Extent.Sub(start).CeilDiv(step), func(i dim.Expr) { g.tileAt(a, start.Add(i.Mul(step)), points, body) })
}

// unrolled runs step for each number below count, in groups of the given size as far as they go. Each group begins with
// a call of enter.
func (g *emitter) unrolled(count dim.Expr, size int64, enter, step func(i dim.Expr)) {
	groups := count.Div(dim.Const(size))
	g.For(groups, func(group dim.Expr) {
		enter(group.Times(size))
		for i := range size {
			step(group.Times(size).Plus(i))
		}
	})
	g.ForRange(groups.Times(size), count, count, step)
}

// parallelFor runs this call's part of the iterations of a nest of loops. It divides them all as one range, but steps through
// the last loop without dividing. Each iteration of the others begins with enter, which returns the last loop's body.
func (g *emitter) parallelFor(counts dim.Shape, enter func(outer []dim.Expr) func(inner dim.Expr)) {
	outer, inner := counts[:len(counts)-1], counts[len(counts)-1]
	total := counts.Count()
	row := func(index []dim.Expr, from, to dim.Expr) { g.ForRange(from, to, inner, enter(index)) }
	from, to := g.share(total)
	if outer.Count() == dim.One {
		g.If([]dim.Expr{to.Sub(from).Plus(-1)}, func() { g.forRows(counts, from, to, row) }, nil)
		return
	}
	g.forRows(counts, from, to, row)
}

func (g *emitter) threadsShare(total dim.Expr) (from, to dim.Expr) {
	first, end := g.B.Share(g.Index(total))
	return g.Symbol(first, dim.Zero, total), g.Symbol(end, dim.Zero, total)
}

// blocksOf returns how many blocks some tiles are cut into, where each block is done so many times over. A block has at most the
// given tiles, and fewer if the runtime has cut the work into more parts than there would be units. Each block repeats some work, and
// a thread has several parts, so there is a unit for every second part.
func (g *emitter) blocksOf(tiles dim.Expr, most int, times dim.Expr) dim.Expr {
	const enoughUnits = 128
	parts := g.Symbol(g.B.Builtin(kernel.Parts), dim.One, dim.Const(format.MaxParts))
	wanted := dim.Min(parts.Div(dim.Const(2)), dim.Const(enoughUnits)).CeilDiv(dim.Max(times, dim.One))
	blocks := tiles.CeilDiv(dim.Const(most))
	if g.inBand || dim.Const(enoughUnits).AtMost(blocks.Mul(times)) || tiles.AtMost(dim.One) {
		return blocks
	}
	return g.Materialize(dim.Max(blocks, dim.Min(wanted, tiles)), tiles.Plus(1))
}

// forRows covers a range of the iterations of a nest of loops. It runs body for each index of the outer loops that the range
// touches, with the range of the last loop there.
func (g *emitter) forRows(counts dim.Shape, from, to dim.Expr, body func(outer []dim.Expr, from, to dim.Expr)) {
	outer, inner := counts[:len(counts)-1], counts[len(counts)-1]
	if outer.Count() == dim.One {
		body(make([]dim.Expr, len(outer)), from, to)
		return
	}
	g.ForRange(from.Div(inner), to.CeilDiv(inner), outer.Count(), func(row dim.Expr) {
		index, start := g.Delinearize(outer, row), row.Mul(inner)
		body(index, dim.Max(from.Sub(start), dim.Zero), dim.Min(to.Sub(start), inner))
	})
}

// tileCounts returns the iterations of each axis.
func tileCounts(axes []loops.Axis) dim.Shape {
	counts := make(dim.Shape, len(axes))
	for i, a := range axes {
		counts[i] = a.Tiles()
	}
	return counts
}

// parallelPoints is parallelFor for axes that are neither vectorised nor unrolled.
func (g *emitter) parallelPoints(axes []loops.Axis, body func(loops.Point)) {
	axes = append([]loops.Axis{loops.NewAxis()}, axes...)
	g.parallelFor(loops.Extents(axes), func(outer []dim.Expr) func(dim.Expr) {
		p := loops.PointAt(axes, outer)
		return func(i dim.Expr) { body(p.With(axes[len(outer)].Vars, i)) }
	})
}

// interleave writes n independent sequences side by side.
func (g *emitter) interleave(n int, sequence func(i int)) {
	if g.schedule.Lockstep {
		g.B.Lockstep(n, sequence)
	} else {
		g.B.Interleave(n, sequence)
	}
}
