package gpu

import (
	"slices"

	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/ir/dim"
)

// elements emits the schedule's Rows or its Map.
func (g *emitter) elements() {
	if m := g.schedule.Map; m != nil {
		g.eachThread(g.vectors(loops.Point{}, m.Loops, m.Vector, g.storeResults))
	} else {
		g.reduceRows(g.schedule.Rows)
	}
}

// transpose emits a Transpose. Each row of a tile is padded by one element, so that a column lies in different banks.
func (g *emitter) transpose(s *Transpose) {
	axes, across, transposed := s.Loops, s.Reading, s.Loads
	side := dim.Const(transposeSide)
	reading, writing := axes[across], axes[len(axes)-1]
	others := slices.Delete(slices.Clone(axes[:len(axes)-1]), across, across+1)
	tiles := dim.Shape{count(others), reading.Extent.CeilDiv(side), writing.Extent.CeilDiv(side)}
	g.eachGroup(tiles.Count(), func(tile dim.Expr) {
		index := g.Delinearize(tiles, tile)
		p := g.locateOnce(loops.Point{}, others, index[0])
		sweep := func(swap bool, body func(p loops.Point, slot dim.Expr)) {
			for first := 0; first < transposeSide; first += g.size / transposeSide {
				i, j := g.thread.Mod(side), g.thread.Div(side).Plus(int64(first))
				if swap {
					i, j = j, i
				}
				read, written := index[1].Mul(side).Add(i), index[2].Mul(side).Add(j)
				g.If([]dim.Expr{reading.Extent.Plus(-1).Sub(read), writing.Extent.Plus(-1).Sub(written)}, func() {
					body(p.With(reading.Vars, read).With(writing.Vars, written), j.Times(transposeSide+1).Add(i))
				}, nil)
			}
			g.B.Barrier()
		}
		sweep(false, func(p loops.Point, slot dim.Expr) {
			for i, n := range transposed {
				g.Store(g.shared(n.DType, i, transposeSide*(transposeSide+1)), slot, g.Eval(n, p), nil)
			}
		})
		sweep(true, func(p loops.Point, slot dim.Expr) {
			g.Scoped(func() {
				for i, n := range transposed {
					g.Define(n, p, g.Load(g.shared(n.DType, i, 0), slot, nil))
				}
				g.StorePoint(p)
			})()
		})
	})
}
