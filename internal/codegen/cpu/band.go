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
			first := g.Materialize(b.First(), rows)
			end := g.Materialize(first.Add(b.Last()).Plus(1), rows.Plus(1))
			ownRows := func(dim.Expr) (from, to dim.Expr) { return first, end }
			g.part(b.Before, s.Before, ownRows).mapRegion(s.Before.Map)
			g.part(g.Region, s, func(total dim.Expr) (from, to dim.Expr) { return dim.Zero, total }).contraction(s.Contraction)
			g.part(b.After, s.After, ownRows).mapRegion(s.After.Map)
		}
	})
}

// part returns the emitter of one of the regions in a band.
func (g *emitter) part(r *formula.Region, s *Schedule, share func(total dim.Expr) (from, to dim.Expr)) *emitter {
	part := &emitter{schedule: s, share: share, inBand: true}
	part.Generator = g.Part(loops.Config{Region: r, Interface: g.Interface, Lanes: s.Lanes, Reduce: part.reduce})
	return part
}
