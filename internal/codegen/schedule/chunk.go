package schedule

import "github.com/tenon/tenon/internal/ir/dim"

// A chunk is a part of a contraction's depth, for one panel.
type chunk struct {
	point                    // binds the batch, and all but the innermost axis of depth if there are several chunks
	panel         dim.Expr   // which
	outer         []axis     // of depth, left to loop over
	start, length dim.Expr   // in steps along the innermost axis of depth
	first, last   []dim.Expr // the margins that say so, unless it is the only one
}

// row returns where in the panel a step is, at a point that binds the outer axes of depth.
func (k chunk) row(p point, step dim.Expr) dim.Expr {
	var index []dim.Expr
	for _, a := range k.outer {
		index = append(index, a.position(p))
	}
	return append(extents(k.outer), k.length).Flatten(append(index, step))
}

func (c *contraction) chunkCounts() dim.Shape {
	counts := extents(c.depth)
	counts[len(counts)-1] = counts[len(counts)-1].CeilDiv(dim.Const(c.chunk))
	return counts
}

// chunks runs body for each chunk of a panel, once that is ready to be read.
func (c *contraction) chunks(p point, panel dim.Expr, body func(chunk)) {
	outer, inner := c.depth[:len(c.depth)-1], c.depth[len(c.depth)-1]
	if c.panel == nil || c.undivided {
		k := chunk{point: p, panel: panel, outer: outer, length: inner.extent}
		if c.undivided {
			c.copyPanel(k)
		}
		body(k)
		return
	}
	// With no depth there is still one chunk, of no length, to store the zeros.
	counts := c.chunkCounts()
	steps := dim.Max(counts.Count(), dim.One)
	c.each(steps, func(step dim.Expr) {
		k := chunk{point: p, panel: panel}
		if steps != dim.One {
			k.first, k.last = []dim.Expr{step.Neg()}, []dim.Expr{step.Sub(steps).Plus(1)}
		}
		index := counts.Unflatten(step)
		for i, a := range outer {
			k.point = k.with(a.vars, c.settle(index[i], a.extent))
		}
		k.start = c.settle(index[len(outer)], counts[len(outer)]).Times(int64(c.chunk))
		if k.length = dim.Const(c.chunk); inner.extent.Mod(k.length) != dim.Zero {
			k.length = dim.Min(k.length, inner.extent.Sub(k.start))
		}
		k.length = c.settle(k.length.Mul(dim.Min(counts.Count(), dim.One)), dim.Const(c.chunk+1))
		c.copyPanel(k)
		body(k)
	})
}

// copyPanel computes a chunk of the second factor, whatever that is made of, into consecutive memory.
func (c *contraction) copyPanel(k chunk) {
	fill := func(columns []point) {
		c.nest(k.outer, columns, func(columns []point) {
			// Two steps at a time, since weights of four bits come in pairs.
			c.unrolled(k.length, 2, func(dim.Expr) {}, func(i dim.Expr) {
				for j, p := range columns {
					c.store(c.panel, c.slot(k.row(p, i), j), c.vector(p, k.start.Add(i)), nil)
				}
			})
		})
	}
	c.eachForm(c.column, k.panel, k.point, fill)
}
