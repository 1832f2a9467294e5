package cpu

import (
	"slices"

	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/codegen/maths"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// reduce is loops.Config.Reduce.
func (g *emitter) reduce(n *formula.Node, points []loops.Point) {
	g.reduceOver(n, points, g.NestInBlocks)
}

// reduceOver defines n, at each point, as the total of the iterations that a nest runs.
func (g *emitter) reduceOver(n *formula.Node, points []loops.Point, over nest) {
	all := g.schedule.Reductions
	s := all[slices.IndexFunc(all, func(s Reduction) bool { return s.Node == n })]
	if s.Vector == nil || g.Varies(n, points[0]) {
		g.reduceInOrder(s, points, over)
		return
	}
	for _, p := range points {
		g.Define(n, p, g.reduceInLanes(s, p, over))
	}
}

// reduceInOrder keeps one total for each point, and for each lane.
func (g *emitter) reduceInOrder(s Reduction, points []loops.Point, over nest) {
	n, unrolled := s.Node, s.Serial.Taps
	initial := make([]*kernel.Value, len(points))
	for i, p := range points {
		initial[i] = g.Identity(n.Op, n.DType).Splat(g.Zero(n, p).Type.Lanes)
	}
	totals := g.NewTotals(s.Serial.Blocks, initial)
	taps, _ := unrolled.Extent.Value()
	over(loops.Extents(s.Serial.Loops), s.Serial.Blocks, totals.Carry, func(index []dim.Expr) {
		var elements []loops.Point
		for _, p := range loops.BindAll(s.Serial.Loops, points, index) {
			for tap := range taps {
				elements = append(elements, p.With(unrolled.Vars, dim.Const(tap)))
			}
		}
		g.unswitch(elements, func() {
			// Each element of a sliding window goes into all its totals at once, so that only the weights need stay in registers.
			for position := range len(points) + int(taps) - 1 {
				for i := max(position+1-int(taps), 0); i <= min(position, len(points)-1); i++ {
					total := totals.Running[i]
					total.Set(g.Accumulate(n, elements[i*int(taps)+position-i], total.Get()))
				}
			}
		}, n.Args[0])
	})
	for i, total := range totals.Get() {
		g.Define(n, points[i], total)
	}
}

// unswitch moves the tests for padding out of body. It writes body up to three times: for when no point reads padding under
// the roots, for when all do, and for the rest. The first two copies then have no condition.
func (g *emitter) unswitch(points []loops.Point, body func(), roots ...*formula.Node) {
	if g.schedule.Compact {
		body()
		return
	}
	var all, common []dim.Expr
	first := true
	for n := range formula.Walk(roots...) {
		if n.Kind != formula.Choose || n.Args[1].Kind != formula.Const || len(n.Binds) > 0 || !points[0].Binds(n) {
			continue
		}
		for _, p := range points {
			predicates, varying, possible := g.Predicates(n, p)
			if !possible {
				continue
			}
			ends, _ := g.AtEnds(varying)
			if all = slices.Concat(all, predicates, ends); first {
				common, first = predicates, false
			}
			common = slices.DeleteFunc(common, func(m dim.Expr) bool { return !slices.Contains(predicates, m) })
		}
	}
	g.If(common, func() { g.If(all, body, body) }, body)
}

// reduceInLanes spreads the innermost loop of a reduction over lanes, and combines those at the end.
func (g *emitter) reduceInLanes(s Reduction, p loops.Point, over nest) *kernel.Value {
	n, axes := s.Node, s.Vector
	inner, caches := axes[len(axes)-1], g.schedule.Map != nil && n == g.schedule.Map.CachedBy
	totals := g.NewTotals(s.VectorBlocks, slices.Repeat([]*kernel.Value{g.Identity(n.Op, n.DType).Splat(g.Lanes)}, inner.Unroll))
	over(s.vectorCounts(), s.VectorBlocks, totals.Carry, func(index []dim.Expr) {
		last := len(index) - 1
		g.tile(inner, index[last], loops.BindAll(axes, []loops.Point{p}, index[:last]), func(points []loops.Point) {
			g.interleave(len(points), func(i int) {
				p, old := points[i], totals.Running[i].Get()
				total := g.Accumulate(n, p, old)
				if p.Mask != nil {
					total = p.Mask.Select(total, old)
				}
				if totals.Running[i].Set(total); caches {
					g.StoreResult(p, g.Eval(g.schedule.Map.Cached, p))
				}
			})
		})
	})
	if caches {
		g.Replace(g.schedule.Map.Cached, g.Region.Target)
	}
	combine := func(x, y *kernel.Value) *kernel.Value { return maths.Apply(n.Op, n.DType, n.DType, x, y) }
	partials := totals.Get()
	total := partials[0]
	for _, partial := range partials[1:] {
		total = combine(total, partial)
	}
	return total.FoldLanes(combine)
}
