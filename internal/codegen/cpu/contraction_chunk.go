package cpu

import (
	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/machine"
)

// A chunk is a part of a contraction's depth, for one panel.
type chunk struct {
	loops.Point                // binds the batch, and all but the innermost axis of depth if there are several chunks
	panel, number dim.Expr     // which panel it is part of, and which part
	outer         []loops.Axis // of depth, left to loop over
	start, length dim.Expr     // in steps along the innermost axis of depth
	first, last   []dim.Expr   // the predicates that it is the first chunk and the last; nil if it is the only one
}

// row returns where in the panel a step is, at a point that binds the outer axes of depth.
func (k chunk) row(p loops.Point, step dim.Expr) dim.Expr {
	var index []dim.Expr
	for _, a := range k.outer {
		index = append(index, a.Position(p))
	}
	return append(loops.Extents(k.outer), k.length).Flatten(append(index, step))
}

// startsBlock returns the predicates that a chunk is the first of one of the Blocks. A chunk that is copied is a whole one.
func (c *contraction) startsBlock(k chunk) []dim.Expr {
	if !c.SkipsZeros || c.Blocks.Steps == 0 {
		return nil
	}
	return []dim.Expr{k.start.Mod(dim.Const(c.Blocks.Steps)).Neg()}
}

// firstColumn returns where the sums of a panel begin. If the tile SkipsZeros, the last panel overlaps the one before: its many
// vectors then lie at fixed distances, and share one register for their address.
func (c *contraction) firstColumn(panel dim.Expr) dim.Expr {
	width := dim.Const(c.width())
	if !c.SkipsZeros || c.Columns.Extent.Mod(width) == dim.Zero {
		return panel.Mul(width)
	}
	span, packed := int64(c.width()/machine.PanelWidth), c.Columns.Extent.CeilDiv(dim.Const(machine.PanelWidth))
	return c.Materialize(dim.Min(panel.Times(span), packed.Plus(-span)), packed.Plus(1-span)).Times(machine.PanelWidth)
}

// columnsOf returns a point at each vector of sums in a row.
func (c *contraction) columnsOf(k chunk) (points []loops.Point) {
	if !c.SkipsZeros {
		return c.anyPanel(c.Columns, k.panel, k.Point)
	}
	for j := range c.vectors {
		points = append(points, k.With(c.Columns.Vars, c.firstColumn(k.panel).Add(c.slot(dim.Zero, j))))
	}
	return points
}

// chunkCounts returns how many chunks there are along each axis of depth. Only the last axis has several steps in a chunk.
func chunkCounts(depth []loops.Axis, size int) dim.Shape {
	counts := loops.Extents(depth)
	return counts.With(len(counts)-1, counts[len(counts)-1].CeilDiv(dim.Const(size)))
}

// chunkLength returns the steps in the chunk that begins at start, or 0 if there is no depth at all.
func chunkLength(depth []loops.Axis, size int, start dim.Expr) dim.Expr {
	extent, length := depth[len(depth)-1].Extent, dim.Const(size)
	if extent.Mod(length) != dim.Zero {
		length = dim.Min(length, extent.Sub(start))
	}
	return length.Mul(dim.Min(chunkCounts(depth, size).Count(), dim.One))
}

// chunks runs body for each chunk of a panel, once that is ready to be read.
func (c *contraction) chunks(p loops.Point, panel dim.Expr, body func(chunk)) {
	c.eachChunk(p, panel, func(k chunk) {
		if c.panel != nil {
			c.copyPanel(k)
		}
		body(k)
	})
}

func (c *contraction) eachChunk(p loops.Point, panel dim.Expr, body func(chunk)) {
	outer, inner := c.Depth[:len(c.Depth)-1], c.Depth[len(c.Depth)-1]
	if !c.chunked() {
		body(chunk{Point: p, panel: panel, outer: outer, length: inner.Extent})
		return
	}
	// With no depth there is still one chunk, of no length, to store the zeros.
	counts := chunkCounts(c.Depth, c.Chunk)
	steps := dim.Max(counts.Count(), dim.One)
	c.ForRange(c.from, c.to, steps, func(step dim.Expr) {
		k := chunk{Point: p, panel: panel, number: step}
		if steps != dim.One {
			k.first, k.last = []dim.Expr{c.from.Sub(step)}, []dim.Expr{step.Sub(c.to).Plus(1)}
		}
		index := counts.Unflatten(step)
		for i, a := range outer {
			k.Point = k.With(a.Vars, c.Materialize(index[i], a.Extent))
		}
		k.start = c.Materialize(index[len(outer)], counts[len(outer)]).Times(int64(c.Chunk))
		k.length = c.Materialize(chunkLength(c.Depth, c.Chunk, k.start), dim.Const(c.Chunk+1))
		body(k)
	})
}

// copyPanel computes a chunk of Right, whatever that is made of, into consecutive memory.
func (c *contraction) copyPanel(k chunk) {
	fill := func(columns []loops.Point) {
		c.Nest(k.outer, columns, func(columns []loops.Point) {
			// Two steps at a time, since weights of four bits come in pairs.
			c.unrolled(k.length, 2, func(dim.Expr) {}, func(i dim.Expr) {
				for j, p := range columns {
					c.Store(c.panel, c.slot(k.row(p, i), j), c.vector(p, k.start.Add(i)), nil)
				}
			})
		})
	}
	if c.SkipsZeros {
		fill(c.columnsOf(k))
	} else {
		c.eachForm(c.Columns, k.panel, k.Point, fill)
	}
}
