package cpu

import (
	"slices"

	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/kernel"
	"github.com/tenon/tenon/internal/machine"
)

const cacheLineBytes = 64

// zero returns a vector of empty sums.
func (c *contraction) zero() *kernel.Value {
	return c.B.Int(kernel.Type{Elem: c.sums.Elem, Lanes: c.Lanes}, 0)
}

// accumulate writes the inner loop over one chunk, and returns the tile's sums, row by row. They start from those of the
// chunks before, which are in c.sums from the row base on. The tile is the nth of its block.
func (c *contraction) accumulate(k chunk, rows []loops.Point, base, nth dim.Expr) []*kernel.Value {
	if c.Region.Block != nil {
		return c.accumulateBlocks(k, rows, nth)
	}
	count := len(rows) * c.vectors
	if len(rows)%c.instructionRows() != 0 {
		rows = append(slices.Clip(rows), rows[len(rows)-1])
	}
	zero := c.zero()
	sums := c.NewVariables(slices.Repeat([]*kernel.Value{zero}, len(rows)*c.vectors))
	eachCarried := func(body func(sum kernel.Variable, slot dim.Expr)) {
		for i := 0; c.carried != nil && i < count; i++ {
			body(sums[i], c.slot(base, i))
		}
	}
	carry := func() {
		eachCarried(func(sum kernel.Variable, slot dim.Expr) {
			total, residue := loops.TwoSum(c.Load(c.carried, slot, nil), sum.Get())
			c.Store(c.carried, slot, total, nil)
			sum.Set(residue)
		})
	}
	c.If(k.first, func() { eachCarried(func(_ kernel.Variable, slot dim.Expr) { c.Store(c.carried, slot, zero, nil) }) }, func() {
		for i, sum := range sums[:count] {
			sum.Set(c.Load(c.sums, c.slot(base, i), nil))
		}
		c.If(c.startsBlock(k), carry, nil)
	})
	c.regroup(sums)
	columns := c.columnsOf(k)
	if c.Right.Unconverted().Interleave > 0 {
		for j := range columns {
			columns[j].Mask = nil
		}
	}
	between := func() {
		c.regroup(sums)
		carry()
		c.regroup(sums)
	}
	c.depthLoops(k, slices.Concat(rows, columns), nth, between, func(points []loops.Point, i dim.Expr) {
		rows, columns := points[:len(rows)], points[len(rows):]
		switch {
		case c.Paired:
			c.pairedSteps(k, rows, columns, i, sums)
		case c.Widen != nil:
			c.narrowSteps(k, rows, columns, i, sums)
		case c.PacksLeft:
			c.mulAddTile(func(r int) *kernel.Value { return c.packedLeft(nth, r, k.start.Add(i)) }, c.vectorsAt(k, columns, i), sums)
		default:
			c.mulAddTile(func(r int) *kernel.Value { return c.scalar(k, rows[r], i) }, c.vectorsAt(k, columns, i), sums)
		}
	})
	if c.regroup(sums); c.Paired {
		c.subtractTerms(sums, nth)
	}
	if c.terms != nil {
		c.addCorrections(sums[:count], columns, nth)
	}
	if c.carried != nil {
		c.If(k.last, func() {
			eachCarried(func(sum kernel.Variable, slot dim.Expr) { sum.Set(c.Load(c.carried, slot, nil).Add(sum.Get())) })
		}, nil)
	}
	return sums[:count].Get()
}

// vectorsAt returns Right at the i'th step of a chunk, for each vector of columns.
func (c *contraction) vectorsAt(k chunk, columns []loops.Point, i dim.Expr) []*kernel.Value {
	vectors := make([]*kernel.Value, len(columns))
	for j, p := range columns {
		if c.panel != nil {
			vectors[j] = c.Load(c.panel, c.slot(k.row(p, i), j), nil)
		} else {
			vectors[j] = c.vector(p, k.start.Add(i))
		}
	}
	return vectors
}

// depthLoops runs step for each step of a chunk, or for the first of each that are done Together, with the outer axes of depth
// bound in the points. Between blocks, it runs carry.
func (c *contraction) depthLoops(k chunk, points []loops.Point, nth dim.Expr, carry func(), step func(points []loops.Point, i dim.Expr)) {
	looped, outer := k.outer[:0], []dim.Expr(nil)
	if c.Region.RolledDepth {
		looped = k.outer[:min(len(k.outer), 1)]
	}
	for _, a := range k.outer[len(looped):] {
		outer = append(outer, a.Vars...)
	}
	if c.UnrollDepth {
		length, _ := k.length.Value()
		runs, _ := formula.Extents(outer).Count().Value()
		c.Nest(looped, points, func(points []loops.Point) {
			for i := int64(0); i < runs*length; i += c.Together {
				step(loops.NewAxis(outer...).Bind(points, dim.Const(i/length)), dim.Const(i%length))
			}
		})
		return
	}
	if c.SkipsZeros {
		c.eachNonZero(k, points[0], nth, func(i dim.Expr) { step(points, i) })
		return
	}
	height := len(points) - c.vectors
	parts := c.prefetchedParts(nth, height)
	steps := func(points []loops.Point, from, to dim.Expr) {
		loop := func(parts []dim.Expr) func() {
			return func() {
				c.unrolled(to.Sub(from).Div(dim.Const(c.Together)), c.Unroll/c.Together,
					func(i dim.Expr) {
						c.prefetch(c.atStep(points[height], k.start.Add(from).Add(i.Times(c.Together)), 0), parts)
					},
					func(i dim.Expr) { step(points, from.Add(i.Times(c.Together))) })
			}
		}
		if c.PlainLoop && (height == c.Height || c.Balanced && height == c.TailHeights[1]) {
			c.If([]dim.Expr{nth.Plus(-streams)}, loop(nil), loop(parts))
		} else {
			loop(parts)()
		}
	}
	blocks := c.Blocks
	if c.chunked() {
		blocks = loops.Blocks{}
	} else if c.Interface.Passes != dim.Zero {
		c.sharedDepthLoops(points, carry, steps)
		return
	}
	if counts := loops.Extents(k.outer); blocks.Steps > 0 && blocks.Loop == len(k.outer) {
		c.ForBlocks(append(counts, k.length), blocks, carry, func(index []dim.Expr, from, to dim.Expr) {
			steps(loops.BindAll(k.outer, points, index), from, to)
		})
	} else {
		c.NestInBlocks(counts, blocks, carry, func(index []dim.Expr) { steps(loops.BindAll(k.outer, points, index), dim.Zero, k.length) })
	}
}

// prefetch has the first tiles of a block fetch the next panel of weights, a little in each iteration of the inner loop, so
// that memory is always busy and no tile waits for it. The panel is cut into parts that are fetched side by side, since memory
// gives more to several streams than to one.
func (c *contraction) prefetch(p loops.Point, parts []dim.Expr) {
	if c.PrefetchWeights == nil {
		return
	}
	here, _, _ := c.LaneStride(c.Exprs(c.PrefetchWeights, p)[0])
	first, _, _ := c.LaneStride(c.Exprs(c.PrefetchWeights, p.With(c.Region.Depth(), dim.Zero))[0])
	panel, span := c.PrefetchWeights.Tensor.Shape[2:].Count(), int64(c.width()+machine.PanelWidth-1)/machine.PanelWidth
	for _, part := range parts {
		position := first.Add(here.Sub(first).Div(dim.Const(streams))).Add(part.Mul(panel.Div(dim.Const(streams))))
		for i := range span {
			c.B.Prefetch(c.Memory[c.PrefetchWeights.Tensor], c.Index(position.Add(panel.Times(span+i))))
		}
	}
}

// prefetchedParts returns the parts that the nth tile of a block fetches, if it has so many rows. That is one part where there
// are enough tiles, and otherwise two, or all if the tile may be alone. Their number is fixed, to keep branches out of the inner loop.
func (c *contraction) prefetchedParts(nth dim.Expr, height int) []dim.Expr {
	part := func(i dim.Expr) dim.Expr { return c.Materialize(dim.Min(i, dim.Const(streams-1)), dim.Const(streams)) }
	missing := dim.Const((streams-1)*c.Height + 1).Sub(c.Rows.Extent)
	switch {
	case missing.AtMost(dim.Zero):
		return []dim.Expr{part(nth)}
	case height < c.Height || c.Rows.Extent.AtMost(dim.Const(c.Height)):
		return dim.Static(hlo.Range(streams)...)
	}
	few := dim.Clamp(missing, dim.Zero, dim.One)
	first := nth.Mul(few.Plus(1))
	return []dim.Expr{part(first), part(first.Add(few))}
}

// prefetchEpilogue fetches, before a tile's inner loop, the lines that its epilogue reads and writes. They lie a row apart,
// where the core does not look ahead by itself.
func (c *contraction) prefetchEpilogue(k chunk, top dim.Expr) {
	for _, n := range append(formula.Unconditional(c.Region.Body), c.Region.Target) {
		if n.Kind != formula.Load || len(n.Binds) > 0 || !n.DependsOn(c.Rows.Vars...) || !loops.Contiguous(n, []loops.Axis{c.Columns}) {
			continue
		}
		for _, p := range c.rowsFrom(k.Point, top, c.Height, false) {
			for column := 0; column < c.width(); column += cacheLineBytes / n.DType.Size() {
				p := p.With(c.Columns.Vars, k.panel.Times(int64(c.width())).Plus(int64(column)))
				c.B.Prefetch(c.Memory[n.Tensor], c.Index(c.Exprs(n, p)[0]))
			}
		}
	}
}
