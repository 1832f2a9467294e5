package schedule

import (
	"slices"

	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
)

const (
	// maxRunWeight is the weight above which a map is bound by arithmetic, and runs would only make more code.
	maxRunWeight = 96
	// minRunElements is the size below which a map needs every invocation that it can get.
	minRunElements = 4096
	// square is the side of the tile in which a map transposes.
	square = 32
	// maxTransposed bounds the loads that go through such tiles.
	maxTransposed = 2
)

// elementwise generates a Map in which each invocation works alone, on neighbouring elements of the output.
func (g *group) elementwise() {
	g.start(usualGroup)
	r := g.region
	axes := merge(r.Loops[r.Unrolled:], r.Guard, r.Body, r.Target)
	if r.Unrolled > 0 {
		g.eachThread(count(axes), func(i dim.Expr) { g.storeAll([]point{g.locateOnce(point{}, axes, i)}) })
	} else if across, turned := transposed(r, axes); len(turned) > 0 {
		g.transpose(axes, across, turned)
	} else {
		g.eachThread(g.runs(point{}, axes, g.mapRun(axes), g.writeRun))
	}
}

// mapRun chooses the runs in which the region's results are stored.
func (g *group) mapRun(axes []axis) int {
	r := g.region
	if weight(r.Body, nil) > maxRunWeight || atMost(formula.Extents(r.Loops).Count(), minRunElements) {
		return 1
	}
	return runLength(usualRun, axes, r.Target)
}

// transposed finds an axis along which some loads lie side by side that are far apart along the last.
func transposed(r *formula.Region, axes []axis) (across int, turned []*formula.Node) {
	short := func(a axis) bool { return atMost(a.extent, square/2-1) }
	if len(axes) < 2 || r.Guard != nil || short(axes[len(axes)-1]) {
		return 0, nil
	}
	for across, a := range axes[:len(axes)-1] {
		for _, n := range unconditional(r.Body) {
			if n.Kind == formula.Load && n.DependsOn(axes[len(axes)-1].vars...) && n.DType.Size() <= 4 && !short(a) &&
				follows(n, []axis{a}) && !follows(n, axes) {
				turned = append(turned, n)
			}
		}
		if len(turned) > 0 {
			return across, turned[:min(len(turned), maxTransposed)]
		}
	}
	return 0, nil
}

// transpose reads square tiles along one axis and writes them along the last, through shared memory. The rows of a tile
// lie one further apart than they are long, so that a column's elements are in different banks.
func (g *group) transpose(axes []axis, across int, turned []*formula.Node) {
	side := dim.Const(square)
	reading, writing := axes[across], axes[len(axes)-1]
	others := slices.Delete(slices.Clone(axes[:len(axes)-1]), across, across+1)
	tiles := dim.Shape{count(others), reading.extent.CeilDiv(side), writing.extent.CeilDiv(side)}
	g.eachGroup(tiles.Count(), func(tile dim.Expr) {
		index := g.settleAll(tiles, tile)
		p := g.locateOnce(point{}, others, index[0])
		sweep := func(swap bool, body func(p point, slot dim.Expr)) {
			for first := 0; first < square; first += g.size / square {
				i, j := g.thread.Mod(side), g.thread.Div(side).Plus(int64(first))
				if swap {
					i, j = j, i
				}
				read, written := index[1].Mul(side).Add(i), index[2].Mul(side).Add(j)
				g.branch([]dim.Expr{reading.extent.Plus(-1).Sub(read), writing.extent.Plus(-1).Sub(written)}, func() {
					body(p.with(reading.vars, read).with(writing.vars, written), j.Times(square+1).Add(i))
				}, nil)
			}
			g.b.Barrier()
		}
		sweep(false, func(p point, slot dim.Expr) {
			for i, n := range turned {
				g.store(g.shared(n.DType, i, square*(square+1)), slot, g.value(n, p), nil)
			}
		})
		sweep(true, func(p point, slot dim.Expr) {
			g.scoped(func() {
				for i, n := range turned {
					g.define(n, p, g.load(g.shared(n.DType, i, 0), slot, nil))
				}
				g.storeOne(p)
			})()
		})
	})
}
