package cpu

import (
	"slices"

	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/codegen/maths"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// stages emits the pass of a map's Stages that this dispatch is.
func (g *emitter) stages(m *Map) {
	first := dim.Zero
	for i, s := range m.Stages {
		round := pass.Sub(first)
		g.If([]dim.Expr{round, s.Rounds.Plus(-1).Sub(round)}, func() { g.stage(m, s, m.Stages[:i], g.Materialize(round, s.Rounds)) }, nil)
		first = first.Add(s.Rounds)
	}
}

func (g *emitter) stage(m *Map, s Stage, earlier []Stage, round dim.Expr) {
	rows, inner := []loops.Axis{loops.NewAxis()}, []loops.Axis{loops.NewAxis()}
	for _, a := range m.Loops {
		if a.Lanes <= 1 {
			a.Unroll = 0 // Its last tile would overlap the one before, and add some chunks twice.
		}
		if slices.Contains(s.Rows.Vars, a.Vars[0]) {
			rows = append(rows, a)
		} else {
			inner = append(inner, a)
		}
	}
	root := s.Node
	if root == nil {
		root = g.Region.Body
	}
	used, last := slices.Collect(formula.Walk(root)), len(rows)-1
	g.parallelFor(append(dim.Shape{s.Strands}, tileCounts(rows)...), func(outer []dim.Expr) func(dim.Expr) {
		strand := outer[0]
		k := share{round.Mul(s.Strands).Add(strand), s.Chunks}
		return func(tile dim.Expr) {
			g.tile(rows[last], tile, []loops.Point{loops.PointAt(rows, outer[1:])}, func(points []loops.Point) {
				for _, e := range earlier {
					if slices.Contains(used, e.Node) && points[0].Binds(e.Node) {
						g.mergeStrands(e, points)
					}
				}
				switch {
				case s.Node == nil:
					g.storeShare(inner, k, points)
				case s.Node.Kind == formula.Fold:
					g.foldShare(s, k, points)
				default:
					g.reduceShare(s, k, round, strand, points)
				}
			})
		}
	})
}

// reduceShare adds one chunk to the totals of a strand.
func (g *emitter) reduceShare(s Stage, k share, round, strand dim.Expr, points []loops.Point) {
	n := s.Node
	g.reduceOver(n, points, g.nestShare(k))
	for _, p := range points {
		state := g.NewVariables([]*kernel.Value{g.Eval(n, p)})
		compensates := loops.IsSumOfFloats(n.Op, n.DType)
		if compensates {
			state = append(state, g.B.Variable(state[0].Get().Float(0)))
		}
		g.If([]dim.Expr{round.Plus(-1)}, func() {
			total := g.loadTotal(s, 0, strand, p, n.DType)
			if !compensates {
				state[0].Set(maths.Apply(n.Op, n.DType, n.DType, total, state[0].Get()))
				return
			}
			sum, residue := loops.TwoSum(total, state[0].Get().Add(g.loadTotal(s, 1, strand, p, n.DType)))
			state.Set([]*kernel.Value{sum, residue})
		}, nil)
		g.storeTotals(s, strand, p, state.Get())
	}
}

// foldShare takes a Fold through one more chunk.
func (g *emitter) foldShare(s Stage, k share, points []loops.Point) {
	f := s.Node.Folding()
	axes := loops.Coalesce(s.Node.Vars, f.Elements...)
	for _, p := range points {
		state := g.StartFold(s.Node, p)
		g.If([]dim.Expr{k.nth.Plus(-1)}, func() {
			for i, n := range f.State {
				state[i].Set(g.loadTotal(s, i, dim.Zero, p, n.DType))
			}
		}, nil)
		g.nestShare(k)(loops.Extents(axes), loops.Blocks{}, nil, func(index []dim.Expr) {
			p := loops.BindAll(axes, []loops.Point{p}, index)[0]
			state.Set(g.FoldStep(f, p, state.Get(), g.EvalAll(f.Elements, p)))
		})
		g.storeTotals(s, dim.Zero, p, state.Get())
	}
}

// mergeStrands defines a finished stage's Node at the points.
func (g *emitter) mergeStrands(s Stage, points []loops.Point) {
	n := s.Node
	for _, p := range points {
		if _, done := g.Lookup(n, p); done {
			continue
		}
		if n.Kind == formula.Fold {
			g.Define(n, p, g.loadTotal(s, int(n.Bits), dim.Zero, p, n.DType))
			continue
		}
		total := g.B.Variable(g.loadTotal(s, 0, dim.Zero, p, n.DType))
		g.ForRange(dim.One, s.Strands, s.Strands, func(strand dim.Expr) {
			total.Set(maths.Apply(n.Op, n.DType, n.DType, total.Get(), g.loadTotal(s, 0, strand, p, n.DType)))
		})
		g.Define(n, p, total.Get())
	}
}

func (s Stage) position(word int, strand dim.Expr, p loops.Point) dim.Expr {
	return s.Offset.Add(s.totals().Flatten([]dim.Expr{dim.Const(word), strand, s.Rows.Position(p)}))
}

// storeTotals widens each value's bits to a word of the scratch, which so serves reductions of any types.
func (g *emitter) storeTotals(s Stage, strand dim.Expr, p loops.Point, values []*kernel.Value) {
	for i, x := range values {
		if x.Type.Elem != dtype.Bool {
			x = x.Bitcast(dtype.Of(dtype.Unsigned, x.Type.Elem.Bits()))
		}
		g.Store(g.scratch(), s.position(i, strand, p), x.Convert(dtype.U64), p.Mask)
	}
}

// loadTotal is the inverse of storeTotals, for one value of type t.
func (g *emitter) loadTotal(s Stage, word int, strand dim.Expr, p loops.Point, t dtype.Type) *kernel.Value {
	x := g.Load(g.scratch(), s.position(word, strand, p), p.Mask)
	if t = kernel.Storage(t); t == dtype.Bool {
		return x.Ne(x.Int(0))
	}
	return x.Convert(dtype.Of(dtype.Unsigned, t.Bits())).Bitcast(t)
}
