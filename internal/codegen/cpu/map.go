package cpu

import (
	"slices"

	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// mapRegion emits a Map or a Scatter. Where sizes decide if the rows need Stages, the kernel has both forms.
func (g *emitter) mapRegion(m *Map) {
	switch {
	case m.Stages != nil:
		g.If([]dim.Expr{mostChunks(m.Stages).Plus(-2)}, func() { g.stages(m) }, func() {
			g.Replace(m.Cached, nil)
			g.mapLoops(m)
		})
	case g.Interface.Passes != dim.Zero:
		g.parallelPoints(nil, func(p loops.Point) { g.storeShare(m.Loops, g.passShare(), []loops.Point{p}) })
	default:
		g.mapLoops(m)
	}
}

func (g *emitter) mapLoops(m *Map) {
	r, axes, parallel := g.Region, m.Loops, m.Parallel
	var descend func(axes []loops.Axis, points []loops.Point)
	along := func(axes []loops.Axis, from, to dim.Expr, points []loops.Point) {
		g.eachTile(axes[0], from, to, points, func(points []loops.Point) { descend(axes[1:], points) })
	}
	descend = func(axes []loops.Axis, points []loops.Point) {
		if len(axes) == 0 {
			g.prefetchStreams(m, points[0])
		}
		if g.HoistReductions(r.Body, points); len(axes) == 0 {
			g.storeAll(points)
		} else {
			along(axes, dim.Zero, axes[0].Tiles(), points)
		}
	}
	if parallel == 0 {
		g.parallelPoints(nil, func(p loops.Point) { descend(axes, []loops.Point{p}) })
		return
	}
	segments, tiles := dim.One, axes[len(axes)-1].Tiles()
	if m.Segment != dim.Zero {
		segments = tiles.CeilDiv(m.Segment)
	}
	g.parallelFor(append(dim.Shape{segments}, tileCounts(axes[:parallel])...), func(outer []dim.Expr) func(dim.Expr) {
		points := []loops.Point{loops.PointAt(axes, outer[1:])}
		g.HoistReductions(r.Body, points)
		inner := func(points []loops.Point) { descend(axes[parallel:], points) }
		if m.Segment != dim.Zero {
			from := g.Materialize(outer[0].Mul(m.Segment), tiles)
			to := g.Materialize(dim.Min(from.Add(m.Segment), tiles), tiles.Plus(1))
			inner = func(points []loops.Point) { along(axes[parallel:], from, to, points) }
		}
		return func(tile dim.Expr) { g.tile(axes[parallel-1], tile, points, inner) }
	})
}

// prefetchStreams fetches one iteration's share of each Stream, if the first one's tensor turns out to be large.
func (g *emitter) prefetchStreams(m *Map, p loops.Point) {
	if m.Streams == nil {
		return
	}
	last := m.Loops[len(m.Loops)-1]
	channel, _, _ := g.LaneStride(last.Position(p))
	g.If([]dim.Expr{m.Streams[0].Bytes.Plus(-minStreamedBytes)}, func() {
		for _, s := range m.Streams {
			position := s.Start.Substitute(p.At).Add(channel.Times(s.Pace))
			for line := range s.lines(last) {
				g.B.Prefetch(g.Memory[s.Load.Tensor], g.Index(position.Plus(line*int64(cacheLineBytes/s.Load.Tensor.DType.Size()))))
			}
		}
	}, nil)
}

// storeShare stores the results in one share of some loops, which have no reduction left to compute.
func (g *emitter) storeShare(axes []loops.Axis, k share, points []loops.Point) {
	g.nestShare(k)(tileCounts(axes), loops.Blocks{}, nil, func(index []dim.Expr) {
		last := len(axes) - 1
		g.tile(axes[last], index[last], loops.BindAll(axes, points, index[:last]), g.storeAll)
	})
}

// storeAll is the innermost body of a map.
func (g *emitter) storeAll(points []loops.Point) {
	r, unrolled := g.Region, loops.NewAxis(g.Region.Loops[:g.Region.Unrolled]...)
	count, _ := unrolled.Extent.Value()
	switch {
	case g.schedule.Map.Interleaved && points[0].Mask == nil:
		for i := range count {
			g.storeInterleaved(unrolled.Bind(points, dim.Const(i)))
		}
	case r.Unrolled == 0:
		g.interleave(len(points), func(i int) { g.StorePoint(points[i]) })
	default:
		points = unrolled.Bind(points, dim.Static(hlo.Range(int(count))...)...)
		g.unswitch(points, func() {
			for group := range slices.Chunk(points, g.schedule.Map.EpilogueChains) {
				for _, p := range group {
					g.Eval(r.Product, p)
				}
				g.interleave(len(group), func(i int) { g.StorePoint(group[i]) })
			}
		}, r.Product, r.Guard)
	}
}

// storeInterleaved stores, with one access, the vectors at each position of the loop that is unrolled.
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
