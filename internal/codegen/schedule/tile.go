package schedule

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/kernel"
)

const (
	depthUnroll = 4
	// maxUnrolledDepth is the depth up to which a tile has no loop at all.
	maxUnrolledDepth = 32
	// minPrefetchBytes is the size of weights that are not expected to stay in cache.
	minPrefetchBytes = 128 << 10
	// streams is how many places in memory a core must read from at once to get all of its bandwidth.
	streams   = 4
	lineBytes = 64
)

// accumulate is the inner loop. It returns the tile's sums, row by row, over one chunk and those before it, which are
// in c.sums from the row base on.
func (c *contraction) accumulate(k chunk, rows []point, base, nth dim.Expr) []*kernel.Value {
	sums := make([]kernel.Variable, len(rows)*c.vectors)
	for i := range sums {
		sums[i] = c.b.Variable(c.b.Int(kernel.Type{Elem: c.sums.Elem, Lanes: c.lanes}, 0))
	}
	c.branch(k.first, func() {}, func() {
		for i, sum := range sums {
			sum.Set(c.load(c.sums, c.slot(base, i), nil))
		}
	})
	columns := c.anyPanel(c.column, k.panel, k.point)
	if c.packed[c.second] {
		for j := range columns {
			columns[j].mask = nil
		}
	}
	c.depthLoops(k, slices.Concat(rows, columns), nth, func(points []point, i dim.Expr) {
		vectors := make([]*kernel.Value, c.vectors)
		for j, p := range points[len(rows):] {
			if c.panel != nil {
				vectors[j] = c.load(c.panel, c.slot(k.row(p, i), j), nil)
			} else {
				vectors[j] = c.vector(p, k.start.Add(i))
			}
		}
		for r, p := range points[:len(rows)] {
			scalar := c.element(k, p, i)
			for j, vector := range vectors {
				c.mulAdd(scalar, vector, sums[r*c.vectors+j])
			}
		}
	})
	if c.quads != nil {
		c.correctQuads(sums, rows, columns)
	}
	values := make([]*kernel.Value, len(sums))
	for i, sum := range sums {
		values[i] = sum.Get()
	}
	return values
}

// depthLoops runs step for each step of a chunk, with the outer axes of depth bound in the points.
func (c *contraction) depthLoops(k chunk, points []point, nth dim.Expr, step func(points []point, i dim.Expr)) {
	looped, outer := k.outer[:0], []dim.Expr(nil)
	if c.rolled {
		looped = k.outer[:min(len(k.outer), 1)]
	}
	for _, a := range k.outer[len(looped):] {
		outer = append(outer, a.vars...)
	}
	length, static := k.length.Value()
	if runs, few := formula.Extents(outer).Count().Value(); static && few && len(outer) > 0 && runs*length <= maxUnrolledDepth {
		c.nest(looped, points, func(points []point) {
			for i := range runs * length {
				step(newAxis(outer...).bind(points, dim.Const(i/length)), dim.Const(i%length))
			}
		})
		return
	}
	unroll := int64(depthUnroll)
	if static && length > 0 && length <= maxUnrolledDepth/2 {
		unroll = length
	}
	c.nest(k.outer, points, func(points []point) {
		c.unrolled(k.length, unroll,
			func(i dim.Expr) { c.prefetch(c.atStep(points[len(points)-c.vectors], k.start.Add(i), 0), nth) },
			func(i dim.Expr) { step(points, i) })
	})
}

// mulAdd does one step of one sum.
func (c *contraction) mulAdd(x, y *kernel.Value, sum kernel.Variable) {
	switch {
	case c.group == 1:
		sum.Set(x.MulAdd(y.Convert(x.Type.Elem), sum.Get()))
	case c.group == 2:
		sum.Set(x.PairMulAdd(y, sum.Get()))
	case c.machine.Features.SignedQuads:
		sum.Set(x.SignedQuadMulAdd(y, sum.Get()))
	default:
		sum.Set(x.QuadMulAdd(y, sum.Get()))
	}
}

// atStep binds the innermost axis of depth, to one of the products in a step.
func (c *contraction) atStep(p point, step dim.Expr, which int64) point {
	return p.with(c.depth[len(c.depth)-1].vars, step.Times(c.group).Plus(which))
}

// scalar returns the first factor at a step.
func (c *contraction) scalar(p point, step dim.Expr) *kernel.Value {
	if p = c.atStep(p, step, 0); c.group > 1 {
		return c.joined(c.first, p, 1)
	}
	return c.value(c.first, p)
}

// vector returns the second factor at a step.
func (c *contraction) vector(p point, step dim.Expr) *kernel.Value {
	x := c.value(c.second, c.atStep(p, step, 0))
	if c.group != 2 {
		return x
	}
	return x.And(x.Int(0xffff)).Or(c.value(c.second, c.atStep(p, step, 1)).Shl(x.Int(16)))
}

// isShort reports whether n only widens an I16.
func isShort(n *formula.Node) bool {
	return n.DType == dtype.I32 && n.Kind == formula.Apply && len(n.Args) == 1 && n.Args[0].DType == dtype.I16
}

// pairable reports whether two steps of an integer contraction can be done as one, on factors of 16 bits.
func pairable(first, second *formula.Node, inner axis) bool {
	return isShort(first) && isShort(second) && first.Args[0].Kind == formula.Load &&
		consecutive(first.Args[0], inner.vars[len(inner.vars)-1]) && inner.extent.Mod(dim.Const(2)) == dim.Zero
}

// prefetch has the first tiles of a block fetch the next panel of weights, a little in each group of steps, so that
// memory is busy all the time and no tile waits for it. The panel is cut into parts that are read side by side, since
// memory gives more to several streams than to one. Each tile takes one, or all if there are few tiles.
func (c *contraction) prefetch(p point, nth dim.Expr) {
	if c.weights == nil || c.vectors*c.lanes >= streams*panelWidth && c.row.extent.AtMost(dim.Const(c.rows)) {
		return
	}
	here, _, _ := c.laneStride(c.exprs(c.weights, p)[0])
	first, _, _ := c.laneStride(c.exprs(c.weights, p.with(c.region.Product.Vars, dim.Zero))[0])
	panel, span := c.weights.Tensor.Shape[2:].Count(), int64(c.width()+panelWidth-1)/panelWidth
	fetch := func(part dim.Expr) {
		position := first.Add(here.Sub(first).Div(dim.Const(streams))).Add(part.Mul(panel.Div(dim.Const(streams))))
		for i := range span {
			c.b.Prefetch(c.memory[c.weights.Tensor], c.index(position.Add(panel.Times(span+i))))
		}
	}
	c.branch([]dim.Expr{c.row.extent.Plus(-int64((streams-1)*c.rows) - 1)}, func() { fetch(dim.Min(nth, dim.Const(streams-1))) }, func() {
		for part := range streams {
			fetch(dim.Const(part))
		}
	})
}

// prefetchEpilogue fetches, before a tile's inner loop, the lines that its epilogue reads and writes. They lie a row apart,
// where the core does not look ahead by itself.
func (c *contraction) prefetchEpilogue(k chunk, top dim.Expr) {
	if c.totalDepth() < shallow/2 || c.row.extent.AtMost(dim.Const(c.rows)) {
		return
	}
	for _, n := range append(unconditional(c.region.Body), c.region.Target) {
		if n.Kind != formula.Load || len(n.Binds) > 0 || !n.DependsOn(c.row.vars...) || !follows(n, []axis{c.column}) {
			continue
		}
		for _, p := range c.rowsFrom(k.point, top, c.rows, false) {
			for column := 0; column < c.width(); column += lineBytes / n.DType.Size() {
				p := p.with(c.column.vars, k.panel.Times(int64(c.width())).Plus(int64(column)))
				c.b.Prefetch(c.memory[n.Tensor], c.index(c.exprs(n, p)[0]))
			}
		}
	}
}
