package cpu

import (
	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// A transposed Left, as in the gradient of a layer's weights, gives a tile a new line and often a new page at each step. Where the
// tile PacksLeft, each block first copies its rows to the stack: tile by tile, and within a tile step by step.

// packedPitch is the room for one tile. Each step is stored as a whole vector, whose end the next one overwrites.
func (c *contraction) packedPitch() int { return c.Depth[0].Bound()*c.Height + c.Lanes }

// packLeft copies the tiles from first up to end.
func (c *contraction) packLeft(p loops.Point, first, end, tiles dim.Expr) {
	if !c.PacksLeft {
		return
	}
	c.ForRange(first, end, tiles, func(tile dim.Expr) {
		top, _ := c.placeOf(tile)
		rows := p.With(c.Rows.Vars, top.Add(c.Lane))
		copySteps := func() {
			c.unrolled(c.Depth[0].Extent, depthUnroll, func(dim.Expr) {}, func(step dim.Expr) {
				c.Store(c.left, c.packedAt(tile.Sub(first), step).Add(c.Lane), c.Eval(c.Left, c.atStep(rows, step, 0)), nil)
			})
		}
		rest := c.Rows.Extent.Sub(top)
		c.If([]dim.Expr{rest.Plus(int64(-c.Lanes))}, copySteps, func() {
			rows.Mask = c.Test([]dim.Expr{rest.Plus(-1).Sub(c.Lane)})
			copySteps()
		})
	})
}

func (c *contraction) packedAt(nth, step dim.Expr) dim.Expr {
	return nth.Times(int64(c.packedPitch())).Add(step.Times(int64(c.Height)))
}

// packedLeft returns Left for a row of the nth tile of a block.
func (c *contraction) packedLeft(nth dim.Expr, row int, step dim.Expr) *kernel.Value {
	return c.Load(c.left, c.packedAt(nth, step).Plus(int64(row)), nil)
}
