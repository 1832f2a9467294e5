package cpu

import (
	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/kernel"
)

func (g *emitter) mapLoops(m *Map) {
	r, axes, parallel := g.Region, m.Loops, m.Parallel
	var descend func(axes []loops.Axis, points []loops.Point)
	descend = func(axes []loops.Axis, points []loops.Point) {
		g.HoistReductions(r.Body, points)
		if len(axes) == 0 {
			g.storeAll(points)
			return
		}
		g.For(axes[0].Tiles(), func(tile dim.Expr) {
			g.tile(axes[0], tile, points, func(points []loops.Point) { descend(axes[1:], points) })
		})
	}
	if parallel == 0 {
		g.parallelPoints(nil, func(p loops.Point) { descend(axes, []loops.Point{p}) })
		return
	}
	counts := make(dim.Shape, parallel)
	for i := range counts {
		counts[i] = axes[i].Tiles()
	}
	g.parallelFor(counts, func(outer []dim.Expr) func(dim.Expr) {
		points := []loops.Point{loops.PointAt(axes, outer)}
		g.HoistReductions(r.Body, points)
		return func(tile dim.Expr) {
			g.tile(axes[parallel-1], tile, points, func(points []loops.Point) { descend(axes[parallel:], points) })
		}
	})
}

// storeAll is the innermost body of a map.
func (g *emitter) storeAll(points []loops.Point) {
	r := g.Region
	if m := g.schedule.Map; m.Interleaved && points[0].Mask == nil {
		g.storeInterleaved(points)
		return
	}
	if r.Unrolled == 0 {
		g.B.Interleave(len(points), func(i int) { g.StorePoint(points[i]) })
		return
	}
	unrolled := loops.NewAxis(r.Loops[:r.Unrolled]...)
	count, _ := unrolled.Extent.Value()
	points = unrolled.Bind(points, dim.Static(hlo.Range(int(count))...)...)
	g.unswitch(points, func() {
		for _, p := range points {
			g.Eval(r.Product, p)
			g.StorePoint(p)
		}
	}, r.Product, r.Guard)
}

// storeInterleaved stores, with one access, the vectors at each position of the last loop.
func (g *emitter) storeInterleaved(points []loops.Point) {
	r, elements := g.Region, make([]*kernel.Value, g.Lanes*len(points))
	for i, p := range points {
		x := g.Eval(r.Body, p).Splat(g.Lanes)
		for lane := range g.Lanes {
			elements[lane*len(points)+i] = x.Extract(lane, 1)
		}
	}
	first, _, _ := g.LaneStride(g.Exprs(r.Target, points[0])[0])
	g.B.Store(g.Memory[r.Output()], g.Index(first), g.B.Assemble(elements), nil)
}
