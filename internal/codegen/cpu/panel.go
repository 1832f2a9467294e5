package cpu

import (
	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/ir/dim"
)

// panels is a generator that cuts an axis into panels of so many vectors.
type panels struct {
	*emitter
	vectors int
}

func (g panels) width() int { return g.vectors * g.Lanes }

// slot is the position of the j'th vector from the start of a row, in an array that is one panel wide.
func (g panels) slot(row dim.Expr, j int) dim.Expr {
	return row.Times(int64(g.width())).Plus(int64(j * g.Lanes)).Add(g.Lane)
}

// fits returns the predicates that say a tile of the given size lies within an extent.
func fits(tile dim.Expr, size int, extent dim.Expr) []dim.Expr {
	if extent.Mod(dim.Const(size)) == dim.Zero {
		return nil
	}
	return []dim.Expr{extent.Sub(tile.Plus(1).Times(int64(size)))}
}

// eachForm generates body for a panel that is whole, with no masks, and again for one that may not be.
func (g panels) eachForm(a loops.Axis, panel dim.Expr, p loops.Point, body func([]loops.Point)) {
	g.If(fits(panel, g.width(), a.Extent),
		func() { body(g.wholePanel(a, panel, []loops.Point{p})) },
		func() { body(g.anyPanel(a, panel, p)) })
}

// wholePanel returns each point at each vector of a panel that lies within an axis.
func (g panels) wholePanel(a loops.Axis, panel dim.Expr, points []loops.Point) []loops.Point {
	positions := make([]dim.Expr, g.vectors)
	for j := range positions {
		positions[j] = g.slot(panel, j)
	}
	return a.Bind(points, positions...)
}

// anyPanel returns a point at each vector of a panel. Those that lie wholly past the end repeat the last that does not.
func (g panels) anyPanel(a loops.Axis, panel dim.Expr, p loops.Point) []loops.Point {
	var points []loops.Point
	count := a.Extent.CeilDiv(dim.Const(g.Lanes))
	for j := range g.vectors {
		i := panel.Times(int64(g.vectors)).Plus(int64(j))
		if j > 0 && count.Mod(dim.Const(g.vectors)) != dim.Zero {
			i = g.Materialize(dim.Min(i, count.Plus(-1)), count)
		}
		points = append(points, g.AtVector(a, i, []loops.Point{p})...)
	}
	return points
}
