package cpu

import (
	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/ir/dim"
)

// prefix emits a Prefix. Each pass takes every row through one more chunk, and leaves its totals in the scratch for the next.
func (g *emitter) prefix(s *Prefix) {
	k := g.passShare()
	if k.count == dim.One {
		g.parallelPoints(s.Outer, func(p loops.Point) { g.PrefixRow(p, s.Along, s.Blocks) })
		return
	}
	rows := loops.NewAxis(g.Region.Loops[:len(g.Region.Loops)-1]...)
	from, to := g.bounds(k, s.Along.Extent)
	g.parallelPoints(s.Outer, func(p loops.Point) {
		totals := g.StartPrefix(s.Blocks)
		slot := func(i int) dim.Expr { return rows.Position(p).Times(2).Plus(int64(i)) }
		g.If([]dim.Expr{k.nth.Plus(-1)}, func() {
			for i, total := range totals.All() {
				total.Set(g.Load(g.scratch(), slot(i), nil))
			}
		}, nil)
		g.forBlocksIn(dim.Shape{s.Along.Extent}, from, to, s.Blocks.Steps, totals.Carry, func(_ []dim.Expr, from, to dim.Expr) {
			g.ForRange(from, to, s.Along.Extent, func(i dim.Expr) { g.PrefixStep(p.With(s.Along.Vars, i), totals) })
		})
		g.If([]dim.Expr{k.count.Plus(-2)}, func() {
			for i, total := range totals.All().Get() {
				g.Store(g.scratch(), slot(i), total, nil)
			}
		}, nil)
	})
}
