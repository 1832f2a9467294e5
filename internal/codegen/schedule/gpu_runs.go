package schedule

import (
	"slices"

	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// A run is neighbouring points that one invocation does. Where their elements lie side by side, on a multiple of their
// size, one instruction moves them all.

const (
	usualRun    = 4
	accessBytes = 16 // the most that one instruction moves
)

// runAt returns the i'th run of the given length, out of those that the last axis is divided into.
func runAt(p point, axes []axis, length int, i dim.Expr) []point {
	return runFrom(p, axes, length, runsOf(axes, length).Unflatten(i))
}

// runFrom is runAt for an index into runsOf.
func runFrom(p point, axes []axis, length int, index []dim.Expr) []point {
	if len(axes) == 0 {
		return []point{p}
	}
	last := len(axes) - 1
	for j, a := range axes[:last] {
		p = p.with(a.vars, index[j])
	}
	return axes[last].run(p, index[last].Times(int64(length)), length)
}

func runsOf(axes []axis, length int) dim.Shape {
	if len(axes) == 0 {
		return nil
	}
	return extents(axes).With(len(axes)-1, axes[len(axes)-1].extent.CeilDiv(dim.Const(length)))
}

func (a axis) run(p point, start dim.Expr, length int) []point {
	points := make([]point, length)
	for j := range points {
		points[j] = p.with(a.vars, start.Plus(int64(j)))
	}
	return points
}

// divides reports whether the last of some axes is made of whole runs.
func divides(length int, axes []axis) bool {
	return len(axes) > 0 && axes[len(axes)-1].extent.Mod(dim.Const(length)) == dim.Zero
}

// trial returns the positions that a load has along some run of an axis, or nil if an index that is read changes them.
func trial(load *formula.Node, a axis, length int) []dim.Expr {
	if slices.ContainsFunc(load.Binds, func(n *formula.Node) bool { return n.DependsOn(a.vars...) }) {
		return nil
	}
	start := dim.Index("$run", a.extent.CeilDiv(dim.Const(length))).Times(int64(length))
	positions := make([]dim.Expr, length)
	for j, p := range a.run(point{}, start, length) {
		positions[j] = load.Exprs[0].Substitute(p.at)
	}
	return positions
}

func adjacent(positions []dim.Expr) bool {
	for j, position := range positions {
		if position != positions[0].Plus(int64(j)) {
			return false
		}
	}
	return len(positions) > 1
}

func aligned(positions []dim.Expr) bool {
	return adjacent(positions) && positions[0].Mod(dim.Const(len(positions))) == dim.Zero
}

// follows reports whether a load's elements lie side by side along the last of some axes.
func follows(load *formula.Node, axes []axis) bool {
	return len(axes) > 0 && adjacent(trial(load, axes[len(axes)-1], 2))
}

// runLength returns length if some load under the roots gains by runs of it along the last axis, and otherwise 1.
func runLength(length int, axes []axis, roots ...*formula.Node) int {
	if len(axes) > 0 && slices.ContainsFunc(loads(roots...), func(n *formula.Node) bool {
		return aligned(trial(n, axes[len(axes)-1], length))
	}) {
		return length
	}
	return 1
}

// runs returns the number of runs in some axes, and a function that does the i'th. A short last run goes point by point.
func (g *group) runs(p point, axes []axis, length int, body func([]point)) (count dim.Expr, do func(i dim.Expr)) {
	shape := runsOf(axes, length)
	return shape.Count(), func(i dim.Expr) {
		points := runAt(p, axes, length, i)
		if length == 1 || divides(length, axes) {
			body(points)
			return
		}
		last := axes[len(axes)-1]
		start := shape.Unflatten(i)[len(axes)-1].Times(int64(length))
		g.branch([]dim.Expr{last.extent.Sub(start).Plus(int64(-length))}, func() { body(points) }, func() {
			g.loop(start, last.extent, last.extent, func(j dim.Expr) { body([]point{points[0].with(last.vars, j)}) })
		})
	}
}

// values computes n at each point of a run.
func (g *group) values(n *formula.Node, points []point) []*kernel.Value {
	g.hoist(n, points)
	g.widen(n, points)
	values := make([]*kernel.Value, len(points))
	for i, p := range points {
		values[i] = g.value(n, p)
	}
	return values
}

// widen defines, for a run, each load under root that vectors can do.
func (g *group) widen(root *formula.Node, points []point) {
	if len(points) == 1 {
		return
	}
	for _, n := range unconditional(root) {
		if _, done := g.known(n, points[0]); done || n.Kind != formula.Load && n.Kind != formula.Choose {
			continue
		}
		exprs := make([][]dim.Expr, len(points))
		for i, p := range points {
			exprs[i] = g.exprs(n, p)
		}
		var values []*kernel.Value
		if positions := slices.Concat(exprs...); n.Kind == formula.Load && aligned(positions) {
			values = g.loadRun(g.memory[n.Tensor], positions[0], len(points))
		} else if n.Kind == formula.Choose && len(slices.CompactFunc(exprs, slices.Equal)) == 1 && len(loads(n)) > 0 {
			values = g.chooseRun(n, exprs[0], points)
		}
		for i, x := range values {
			g.define(n, points[i], x)
		}
	}
}

// chooseRun branches once for a run whose points all go the same way.
func (g *group) chooseRun(n *formula.Node, margins []dim.Expr, points []point) []*kernel.Value {
	return g.either(margins, slices.Repeat([]*kernel.Value{g.zero(n, points[0])}, len(points)),
		func() []*kernel.Value { return g.values(n.Args[0], points) },
		func() []*kernel.Value { return g.values(n.Args[1], points) })
}

// either returns what yes gives if no margin is negative. Otherwise it returns what no gives or, if no is nil, otherwise.
func (g *group) either(margins []dim.Expr, otherwise []*kernel.Value, yes, no func() []*kernel.Value) []*kernel.Value {
	if open, possible := g.undecided(margins); possible && len(open) == 0 {
		return yes()
	}
	results := g.variables(otherwise)
	g.branch(margins, func() { results.set(yes()) }, func() {
		if no != nil {
			results.set(no())
		}
	})
	return results.get()
}

// loadRun reads consecutive elements from a position that is a multiple of their number.
func (g *group) loadRun(m *kernel.Memory, position dim.Expr, length int) []*kernel.Value {
	lanes := min(length, accessBytes/m.Elem.Size())
	if m.Table != nil {
		lanes = 1
	}
	var values []*kernel.Value
	for len(values) < length {
		vector := g.b.Load(m, g.index(position.Plus(int64(len(values)))), lanes, nil)
		for lane := range lanes {
			values = append(values, vector.Extract(lane, 1))
		}
	}
	return values
}

// storeRun is the inverse of loadRun.
func (g *group) storeRun(m *kernel.Memory, position dim.Expr, values []*kernel.Value) {
	for vector := range slices.Chunk(values, accessBytes/m.Elem.Size()) {
		g.b.Store(m, g.index(position), g.b.Assemble(vector), nil)
		position = position.Plus(int64(len(vector)))
	}
}

// writeRun stores the region's Body at each point of a run.
func (g *group) writeRun(points []point) {
	r := g.region
	if r.Guard != nil {
		for _, p := range points {
			g.storeOne(p)
		}
		return
	}
	values, positions := g.values(r.Body, points), make([]dim.Expr, len(points))
	for i, p := range points {
		positions[i] = g.exprs(r.Target, p)[0]
	}
	if aligned(positions) {
		g.storeRun(g.memory[r.Output()], positions[0], values)
		return
	}
	for i, p := range points {
		g.write(p, values[i])
	}
}
