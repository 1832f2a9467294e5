package loops

import (
	"slices"

	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
)

// Axis is one loop of a kernel, over one or more of the region's variables in row-major order. Each iteration covers a tile
// of Unroll points, each of Lanes elements.
type Axis struct {
	Vars   []dim.Expr
	Extent dim.Expr
	Lanes  int // 0 means 1
	Unroll int // likewise
}

// NewAxis returns the loop over some variables, one element at a time.
func NewAxis(vars ...dim.Expr) Axis { return Axis{Vars: vars, Extent: formula.Extents(vars).Count()} }

// Step is the number of elements in a tile.
func (a Axis) Step() int64 { return int64(max(a.Lanes, 1) * max(a.Unroll, 1)) }

// Tiles is the number of iterations.
func (a Axis) Tiles() dim.Expr { return a.Extent.CeilDiv(dim.Const(a.Step())) }

// Extents returns the extent of each axis.
func Extents(axes []Axis) dim.Shape {
	shape := make(dim.Shape, len(axes))
	for i, a := range axes {
		shape[i] = a.Extent
	}
	return shape
}

// Position returns where along a the point is.
func (a Axis) Position(p Point) dim.Expr { return formula.Extents(a.Vars).Flatten(p.values(a.Vars)) }

// Bind returns each point at each of the positions along a.
func (a Axis) Bind(points []Point, positions ...dim.Expr) []Point {
	var bound []Point
	for _, p := range points {
		for _, position := range positions {
			bound = append(bound, p.With(a.Vars, position))
		}
	}
	return bound
}

// BindAll returns the points at the given positions along the first axes.
func BindAll(axes []Axis, points []Point, positions []dim.Expr) []Point {
	for i, position := range positions {
		points = axes[i].Bind(points, position)
	}
	return points
}

// Coalesce makes axes of variables. Neighbouring variables share an axis if every position under the roots treats them as
// the digits of one number, so that looping over that number takes no division.
func Coalesce(vars []dim.Expr, roots ...*formula.Node) []Axis {
	var axes []Axis
	for i, v := range vars {
		if i > 0 && canCoalesce(vars[i-1], v, roots) {
			axes[len(axes)-1] = NewAxis(append(slices.Clip(axes[len(axes)-1].Vars), v)...)
		} else {
			axes = append(axes, NewAxis(v))
		}
	}
	return axes
}

func canCoalesce(outer, inner dim.Expr, roots []*formula.Node) bool {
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

// AtVector returns each point at the i'th vector along an axis, masked where that may reach past the end.
func (g *Generator) AtVector(a Axis, i dim.Expr, points []Point) []Point {
	position := i.Times(int64(g.Lanes)).Add(g.Lane)
	points = a.Bind(points, position)
	if a.Extent.Mod(dim.Const(g.Lanes)) != dim.Zero {
		mask := g.nonNegative(a.Extent.Plus(-1).Sub(position))
		if count, static := a.Extent.Sub(i.Times(int64(g.Lanes))).Value(); static {
			g.firstLanes[mask] = min(int(count), g.Lanes)
		}
		for i := range points {
			points[i].Mask = mask
		}
	}
	return points
}

// PointAt returns the point that has the given positions along the first axes.
func PointAt(axes []Axis, positions []dim.Expr) Point {
	var p Point
	for i, position := range positions {
		p = p.With(axes[i].Vars, position)
	}
	return p
}

// Bound returns an upper bound on an extent that is known to be small.
func (a Axis) Bound() int {
	n := 1
	for !a.Extent.AtMost(dim.Const(n)) {
		n++
	}
	return n
}

// VectorPositions returns the positions that a load reads at length consecutive points of an axis, which start on some multiple
// of length. It returns nil if they depend on an index that is loaded.
func VectorPositions(load *formula.Node, a Axis, length int) []dim.Expr {
	if slices.ContainsFunc(load.Binds, func(n *formula.Node) bool { return n.DependsOn(a.Vars...) }) {
		return nil
	}
	start := dim.Index("$vector", a.Extent.CeilDiv(dim.Const(length))).Times(int64(length))
	positions := make([]dim.Expr, length)
	for j, p := range a.Consecutive(Point{}, start, length) {
		positions[j] = load.Exprs[0].Substitute(p.At)
	}
	return positions
}

// Adjacent reports whether there are several positions, each one more than the last.
func Adjacent(positions []dim.Expr) bool {
	for j, position := range positions {
		if position != positions[0].Plus(int64(j)) {
			return false
		}
	}
	return len(positions) > 1
}

// Contiguous reports whether a load reads consecutive elements along the last of some axes.
func Contiguous(load *formula.Node, axes []Axis) bool {
	return len(axes) > 0 && Adjacent(VectorPositions(load, axes[len(axes)-1], 2))
}

// Consecutive returns p at length consecutive positions along a.
func (a Axis) Consecutive(p Point, start dim.Expr, length int) []Point {
	points := make([]Point, length)
	for j := range points {
		points[j] = p.With(a.Vars, start.Plus(int64(j)))
	}
	return points
}

// RowLoops divides the loops of a Prefix or a Sort into the last, which runs along a row, and the others.
func RowLoops(r *formula.Region) (outer []Axis, along Axis) {
	last := len(r.Loops) - 1
	return Coalesce(r.Loops[:last], r.Body, r.Target), NewAxis(r.Loops[last])
}

// Depth returns how many of a nest of loops must be entered before n can be computed.
func Depth(axes []Axis, n *formula.Node) int {
	depth := len(axes)
	for depth > 0 && !n.DependsOn(axes[depth-1].Vars...) {
		depth--
	}
	return depth
}

// Separate returns an axis for each variable.
func Separate(vars []dim.Expr) (axes []Axis) {
	for _, v := range vars {
		axes = append(axes, NewAxis(v))
	}
	return axes
}
