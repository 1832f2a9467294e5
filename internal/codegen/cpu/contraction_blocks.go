package cpu

import (
	"slices"

	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/kernel"
	"github.com/tenon/tenon/internal/machine"
)

// accumulateBlocks is accumulate for a product of blocks. Each block is summed in integers, with no loop, and is then scaled and
// added to the tile's floats.
func (c *contraction) accumulateBlocks(k chunk, rows []loops.Point, nth dim.Expr) []*kernel.Value {
	r, blocks := c.Region, loops.NewAxis(c.Region.Product.Vars...)
	zeros := func(t kernel.Type) loops.Variables {
		return c.NewVariables(slices.Repeat([]*kernel.Value{c.B.Int(t, 0)}, len(rows)*c.vectors))
	}
	totals, columns := zeros(kernel.Type{Elem: r.Product.DType, Lanes: c.Lanes}), c.anyPanel(c.Columns, k.panel, k.Point)
	c.For(blocks.Extent, func(block dim.Expr) {
		rows, columns, t := blocks.Bind(rows, block), blocks.Bind(columns, block), kernel.Type{Elem: r.Block.DType, Lanes: c.Lanes}
		c.If([]dim.Expr{nth.Neg()}, func() { c.prefetchBlock(columns[0].With(r.Block.Vars, dim.Zero), blocks.Bound()) }, nil)
		if c.Widen != nil {
			t = c.narrowSumType()
		}
		sums := zeros(t)
		c.depthLoops(k, slices.Concat(rows, columns), nth, nil, func(points []loops.Point, i dim.Expr) {
			c.mulAddTile(func(r int) *kernel.Value { return c.scalar(k, points[r], i) }, c.vectorsAt(k, points[len(rows):], i), sums)
		})
		for i, sum := range sums.Get() {
			if c.Widen != nil {
				sum = c.addWidened(sum, c.B.Int(kernel.Type{Elem: c.Widen.Sum, Lanes: c.Lanes}, 0))
			}
			p := columns[i%c.vectors].With(c.Rows.Vars, c.Rows.Position(rows[i/c.vectors]))
			c.Define(r.Block, p, sum)
			totals[i].Set(c.Accumulate(r.Product, p, totals[i].Get()))
		}
	})
	return totals.Get()
}

// prefetchBlock fetches, for the next tile of columns, the block that p is at. Panels of so few bits are too short for the core
// to find their streams by itself.
func (c *contraction) prefetchBlock(p loops.Point, blocks int) {
	span := (c.width() + machine.PanelWidth - 1) / machine.PanelWidth
	for _, n := range c.PrefetchBlocks {
		here, _, _ := c.LaneStride(c.Exprs(n, p)[0])
		panel, _ := n.Tensor.Shape[2:].Count().Value()
		for i := range span {
			for offset := 0; offset*blocks < int(panel); offset += cacheLineBytes / n.Tensor.DType.Size() {
				c.B.Prefetch(c.Memory[n.Tensor], c.Index(here.Plus(panel*int64(span+i)+int64(offset))))
			}
		}
	}
}
