package schedule

import "github.com/tenon/tenon/internal/ir/dim"

// panels is a generator that cuts an axis into panels of so many vectors.
type panels struct {
	*generator
	vectors int
}

func (g panels) width() int { return g.vectors * g.lanes }

// slot is the position of the j'th vector from the start of a row, in an array that is one panel wide.
func (g panels) slot(row dim.Expr, j int) dim.Expr {
	return row.Times(int64(g.width())).Plus(int64(j * g.lanes)).Add(g.lane)
}

// fits returns the margins that say a tile of the given size lies within an extent.
func fits(tile dim.Expr, size int, extent dim.Expr) []dim.Expr {
	if extent.Mod(dim.Const(size)) == dim.Zero {
		return nil
	}
	return []dim.Expr{extent.Sub(tile.Plus(1).Times(int64(size)))}
}

// eachForm generates body for a panel that is whole, with no masks, and again for one that may not be.
func (g panels) eachForm(a axis, panel dim.Expr, p point, body func([]point)) {
	g.branch(fits(panel, g.width(), a.extent),
		func() { body(g.wholePanel(a, panel, []point{p})) },
		func() { body(g.anyPanel(a, panel, p)) })
}

// wholePanel returns each point at each vector of a panel that lies within an axis.
func (g panels) wholePanel(a axis, panel dim.Expr, points []point) []point {
	positions := make([]dim.Expr, g.vectors)
	for j := range positions {
		positions[j] = g.slot(panel, j)
	}
	return a.bind(points, positions...)
}

// anyPanel returns a point at each vector of a panel. Those that lie wholly past the end repeat the last that does not.
func (g panels) anyPanel(a axis, panel dim.Expr, p point) []point {
	var points []point
	count := a.extent.CeilDiv(dim.Const(g.lanes))
	for j := range g.vectors {
		i := panel.Times(int64(g.vectors)).Plus(int64(j))
		if j > 0 && count.Mod(dim.Const(g.vectors)) != dim.Zero {
			i = g.settle(dim.Min(i, count.Plus(-1)), count)
		}
		points = append(points, g.atVector(a, i, []point{p})...)
	}
	return points
}
