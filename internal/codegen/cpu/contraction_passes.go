package cpu

import (
	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// A contraction of enormous depth takes one share of that in each pass. The scratch has the sums of the passes so far and, for
// floats, what rounding took from them.

// shareDepth finds the pass's range: of the chunks if there is a loop over those, and otherwise of the loops of depth down to the
// one that is cut.
func (c *contraction) shareDepth() {
	counts := loops.Extents(c.Depth)
	total := counts[:cutLoop(counts, c.Blocks)+1].Count()
	if c.chunked() {
		total = dim.Max(chunkCounts(c.Depth, c.Chunk).Count(), dim.One)
	}
	c.from, c.to = c.bounds(c.passShare(), total)
}

// sharedDepthLoops is depthLoops for the pass's range. It runs steps on ranges of the innermost axis.
func (c *contraction) sharedDepthLoops(points []loops.Point, carry func(), steps func(points []loops.Point, from, to dim.Expr)) {
	counts := loops.Extents(c.Depth)
	cut, last := cutLoop(counts, c.Blocks), len(counts)-1
	c.forBlocksIn(counts[:cut+1], c.from, c.to, c.Blocks.Steps, carry, func(outer []dim.Expr, from, to dim.Expr) {
		points := loops.BindAll(c.Depth, points, outer)
		if cut == last {
			steps(points, from, to)
			return
		}
		c.ForRange(from, to, counts[cut], func(i dim.Expr) {
			c.Nest(c.Depth[cut+1:last], c.Depth[cut].Bind(points, i), func(points []loops.Point) { steps(points, dim.Zero, counts[last]) })
		})
	})
}

// addEarlierPasses adds the scratch to so many rows of a tile, which are in c.sums from the row base on, and leaves the result in both.
func (c *contraction) addEarlierPasses(k chunk, top, base, count dim.Expr) {
	results, vectors := loops.NewAxis(c.Region.Loops...), c.Columns.Extent.CeilDiv(dim.Const(c.Lanes))
	first := k.panel.Times(int64(c.vectors))
	c.For(count, func(row dim.Expr) {
		rows := []loops.Point{k.With(c.Rows.Vars, top.Add(row))}
		c.ForRange(first, dim.Min(first.Plus(int64(c.vectors)), vectors), vectors, func(i dim.Expr) {
			p := c.AtVector(c.Columns, i, rows)[0]
			slot, position := c.slot(base.Add(row), 0).Add(i.Sub(first).Times(int64(c.Lanes))), results.Position(p)
			earlier := func(word int64) *kernel.Value {
				return c.Load(c.scratch(), position.Add(results.Extent.Times(word)), p.Mask)
			}
			sum := c.Load(c.sums, slot, nil)
			state := c.NewVariables([]*kernel.Value{sum, sum.Int(0)})
			c.If([]dim.Expr{pass.Plus(-1)}, func() {
				if c.carried == nil {
					state[0].Set(earlier(0).Add(sum))
					return
				}
				total, residue := loops.TwoSum(earlier(0), sum.Add(earlier(1)))
				state.Set([]*kernel.Value{total, residue})
			}, nil)
			c.Store(c.sums, slot, state[0].Get(), nil)
			for word, x := range state.Get() {
				c.Store(c.scratch(), position.Add(results.Extent.Times(int64(word))), x, p.Mask)
			}
		})
	})
}
