package cpu

import (
	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
)

// band emits a contraction that has a Band. Threads divide the bands, which are whole tiles of rows but for the last.
func (g *emitter) band(b *formula.Band, s *Schedule) {
	height, rows := s.Contraction.Tile.Height, b.Rows.Count()
	tiles := rows.CeilDiv(dim.Const(height))
	bands := g.blocksOf(tiles, b.Most/height, dim.One)
	g.parallelFor(dim.Shape{bands}, func([]dim.Expr) func(dim.Expr) {
		return func(band dim.Expr) {
			start := func(band dim.Expr) dim.Expr { return band.Mul(tiles).Div(bands).Times(int64(height)) }
			g.Bind(b.First(), start(band))
			g.Bind(b.Last(), dim.Min(start(band.Plus(1)), rows).Sub(b.First()).Plus(-1))
			g.part(b.Before, s.Before).mapRegion(s.Before.Map)
			g.part(g.Region, s).contraction(s.Contraction)
			g.part(b.After, s.After).mapRegion(s.After.Map)
		}
	})
}

// part returns the emitter of one of the regions in a band, which does all of that region's work.
func (g *emitter) part(r *formula.Region, s *Schedule) *emitter {
	part := &emitter{schedule: s, inBand: true}
	part.Generator = g.Part(loops.Config{Region: r, Interface: g.Interface, Lanes: s.Lanes, Reduce: part.reduce})
	return part
}
