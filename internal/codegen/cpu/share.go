package cpu

import (
	"slices"

	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// A share is the nth of count even ranges of a loop's iterations. If nth is not below count, it is empty.
type share struct{ nth, count dim.Expr }

// passShare is the share of a kernel that does one in each pass.
func (g *emitter) passShare() share {
	if g.Interface.Passes == dim.Zero {
		return share{dim.Zero, dim.One}
	}
	return share{pass, g.Interface.Passes}
}

// bounds returns the range that k is of so many iterations.
func (g *emitter) bounds(k share, total dim.Expr) (from, to dim.Expr) {
	if k.count == dim.One && k.nth == dim.Zero {
		return dim.Zero, total
	}
	count, nth, each := g.Index(k.count), g.Index(k.nth), g.Index(total.Div(k.count))
	extra := g.Index(total).Sub(each.Mul(count))
	boundary := func(offset int) dim.Expr {
		i := nth.Add(g.B.Index(offset)).Min(count)
		return g.Symbol(i.Mul(each).Add(i.Min(extra)), dim.Zero, total)
	}
	return boundary(0), boundary(1)
}

// A nest writes the loops of a reduction, or a part of them, as loops.Generator.NestInBlocks does.
type nest func(counts dim.Shape, b loops.Blocks, carry func(), body func(index []dim.Expr))

// nestShare returns the nest that runs one share of the iterations.
func (g *emitter) nestShare(k share) nest {
	return func(counts dim.Shape, b loops.Blocks, carry func(), body func(index []dim.Expr)) {
		if len(counts) == 0 {
			g.If([]dim.Expr{k.nth.Neg()}, func() { body(nil) }, nil)
			return
		}
		cut := cutLoop(counts, b)
		from, to := g.bounds(k, counts[:cut+1].Count())
		g.forBlocksIn(counts[:cut+1], from, to, b.Steps, carry, func(outer []dim.Expr, from, to dim.Expr) {
			g.ForRange(from, to, counts[cut], func(i dim.Expr) {
				g.NestInBlocks(counts[cut+1:], loops.Blocks{}, nil, func(inner []dim.Expr) { body(slices.Concat(outer, []dim.Expr{i}, inner)) })
			})
		})
	}
}

// cutLoop returns the innermost loop of a nest that a share may end within. Those inside it are short, and keep their
// constant bounds.
func cutLoop(counts dim.Shape, b loops.Blocks) int {
	if b.Steps == 0 {
		b = loops.CutLoops(counts, loops.SumBlock)
	}
	return b.Loop
}

// forBlocksIn is forRows in blocks of so many iterations, or in one if that is 0. It runs carry before each block that does
// not start the whole nest.
func (g *emitter) forBlocksIn(counts dim.Shape, from, to dim.Expr, steps int64, carry func(), body func(outer []dim.Expr, from, to dim.Expr)) {
	if steps == 0 {
		g.forRows(counts, from, to, body)
		return
	}
	total := counts.Count()
	g.B.For(g.Index(from), g.Index(to), int(steps), func(i *kernel.Value) {
		g.Scoped(func() {
			start := g.Symbol(i, dim.Zero, total.Plus(-1))
			g.If([]dim.Expr{start.Plus(-1)}, carry, nil)
			g.forRows(counts, start, g.Materialize(dim.Min(start.Plus(steps), to), total.Plus(1)), body)
		})()
	})
}
