package loops

import (
	"slices"

	"github.com/tenon/tenon/internal/codegen/maths"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// MaxTaps is the length up to which the innermost loop of a reduction is unrolled, so that neighbouring points share what
// they load.
const MaxTaps = 7

// Serial is the loops of a Reduce that combines its elements in order.
type Serial struct {
	Loops  []Axis
	Taps   Axis // the innermost variable if that is unrolled, as the taps of a small window are, and otherwise no variable
	Blocks Blocks
}

// SerialLoops returns the Serial of a Reduce.
func SerialLoops(n *formula.Node) Serial {
	last, element := len(n.Vars)-1, n.Args[0]
	s := Serial{Loops: Coalesce(n.Vars, element), Taps: NewAxis()}
	if extent := n.Vars[last].Extent(); extent.IsConst() && IsWindow(n) && !element.HasLoops() {
		s.Loops, s.Taps = Coalesce(n.Vars[:last], element), NewAxis(n.Vars[last])
	}
	s.Blocks = SumBlocks(n.Op, n.DType, append(Extents(s.Loops), s.Taps.Extent)...)
	return s
}

// NestSum is Nest for the loops of a reduction, which carries its totals between blocks.
func (g *Generator) NestSum(s Serial, totals Totals, points []Point, body func([]Point)) {
	g.NestInBlocks(Extents(s.Loops), s.Blocks, totals.Carry, func(index []dim.Expr) { body(BindAll(s.Loops, points, index)) })
}

// IsWindow reports whether the innermost loop of a reduction is as short as that of a convolution's or a pool's window.
func IsWindow(n *formula.Node) bool { return n.Vars[len(n.Vars)-1].Extent().AtMost(dim.Const(MaxTaps)) }

// HoistReductions computes now each reduction under root whose variables the points bind, in one loop for all the points.
// Called on entering each loop, it puts every reduction in the outermost loop that can hold it.
func (g *Generator) HoistReductions(root *formula.Node, points []Point) {
	seen := map[*formula.Node]bool{}
	var visit func(n *formula.Node, hidden []dim.Expr)
	visit = func(n *formula.Node, hidden []dim.Expr) {
		if seen[n] || n.Kind == formula.Choose {
			return
		}
		ready := n.Loops() && points[0].Binds(n) && !n.DependsOn(hidden...)
		seen[n] = len(hidden) == 0 || !n.DependsOn(hidden...)
		if ready {
			g.reduce(n, points)
			return
		}
		for _, arg := range n.Args {
			if g.hasLoops[arg] {
				visit(arg, slices.Concat(hidden, n.Vars))
			}
		}
	}
	visit(root, nil)
}

// reduce defines a Reduce or a Fold at each point.
func (g *Generator) reduce(n *formula.Node, points []Point) {
	var open []Point
	for _, p := range points {
		_, done := g.Lookup(n, p)
		if !done && !slices.ContainsFunc(open, func(q Point) bool { return g.key(n, q) == g.key(n, p) }) {
			open = append(open, p)
		}
	}
	if len(open) == 0 {
		return
	}
	// What a reduction within n needs is bound already, unless it is one of n's own variables.
	unbound := make([]Point, len(open))
	for i, p := range open {
		unbound[i] = p.Only(n.Free)
		if !g.Varies(n, p) {
			unbound[i].Mask = nil
		}
	}
	for _, arg := range n.Args {
		g.HoistReductions(arg, unbound)
	}
	if n.Kind != formula.Fold {
		g.Reduce(n, unbound)
		return
	}
	for _, p := range unbound {
		g.Define(n, p, g.fold(n, p))
	}
}

// Only returns p with all but the given variables unbound.
func (p Point) Only(vars []dim.Expr) Point {
	at := dim.Bindings{}
	for _, v := range vars {
		at[v] = p.At[v]
	}
	return Point{at, p.Mask}
}

// Identity returns the value that a reduction by op starts from.
func (g *Generator) Identity(op hlo.Op, t dtype.Type) *kernel.Value {
	return g.B.Bits(ScalarOf(t), hlo.Identity(op, t).Bits(0))
}

// Accumulate returns total combined with a Reduce's element at p.
func (g *Generator) Accumulate(n *formula.Node, p Point, total *kernel.Value) *kernel.Value {
	if element := n.Args[0]; n.Op == hlo.Add && g.contracts(element) {
		return g.Eval(element.Args[0], p).LooseMulAdd(g.Eval(element.Args[1], p), total)
	}
	return maths.Apply(n.Op, n.DType, n.DType, total, g.Eval(n.Args[0], p))
}

// Nest writes a loop for each of the axes, and runs body in the innermost with the points bound to its counters.
func (g *Generator) Nest(axes []Axis, points []Point, body func([]Point)) {
	if len(axes) == 0 {
		body(points)
		return
	}
	g.For(axes[0].Extent, func(i dim.Expr) { g.Nest(axes[1:], axes[0].Bind(points, i), body) })
}

func (g *Generator) fold(n *formula.Node, p Point) *kernel.Value {
	f, state := n.Folding(), g.StartFold(n, p)
	g.Nest(Coalesce(n.Vars, f.Elements...), []Point{p}, func(points []Point) {
		state.Set(g.FoldStep(f, points[0], state.Get(), g.EvalAll(f.Elements, points[0])))
	})
	return state[n.Bits].Get()
}

// StartFold declares the state of a Fold at p.
func (g *Generator) StartFold(n *formula.Node, p Point) Variables {
	first := g.EvalAll(n.Folding().First, p)
	for i, x := range first {
		first[i] = x.Splat(g.Zero(n, p).Type.Lanes)
	}
	return g.NewVariables(first)
}

// FoldStep returns the state of a Fold after one more set of elements.
func (g *Generator) FoldStep(f formula.Folding, p Point, state, elements []*kernel.Value) (next []*kernel.Value) {
	g.Scoped(func() {
		for i := range state {
			g.Define(f.State[i], p, state[i])
			g.Define(f.Incoming[i], p, elements[i])
		}
		next = g.EvalAll(f.Next, p)
	})()
	return next
}

// EvalAll is Eval for several nodes.
func (g *Generator) EvalAll(nodes []*formula.Node, p Point) []*kernel.Value {
	values := make([]*kernel.Value, len(nodes))
	for i, n := range nodes {
		values[i] = g.Eval(n, p)
	}
	return values
}

// PrefixRow stores one row of a Prefix region, element by element.
func (g *Generator) PrefixRow(p Point, along Axis, blocks Blocks) {
	totals := g.StartPrefix(blocks)
	g.NestSum(Serial{Loops: []Axis{along}, Blocks: blocks}, totals, []Point{p}, func(points []Point) { g.PrefixStep(points[0], totals) })
}

// StartPrefix declares the total of a row of a Prefix region.
func (g *Generator) StartPrefix(blocks Blocks) Totals {
	return g.NewTotals(blocks, []*kernel.Value{g.Identity(g.Region.Combine, g.Region.Body.DType)})
}

// PrefixStep combines the element at p into the row's total, and stores that.
func (g *Generator) PrefixStep(p Point, totals Totals) {
	r, t, total := g.Region, g.Region.Body.DType, totals.Running[0]
	total.Set(maths.Apply(r.Combine, t, t, total.Get(), g.Eval(r.Body, p)))
	g.StoreResult(p, totals.Get()[0])
}
