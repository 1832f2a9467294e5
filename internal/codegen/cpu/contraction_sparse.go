package cpu

import (
	"slices"

	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/kernel"
	"github.com/tenon/tenon/internal/machine"
)

// A ReLU leaves half or more of its results zero, and the product that follows need not multiply those. Rows have their zeros in
// different places, so they cannot share a loop. The tile is therefore one wide row, which visits the set bits of a mask for each
// chunk of depth. Each multiply-add then loads its own weights, and the chunk of those must stay in the first-level cache while a
// block of rows passes it.
//
// The sums are those of the ordinary tile: the same products in the same order, less the ones that add nothing. Which of the two
// runs depends on a sample of the data.

// samples is how many vectors of Left are looked at.
const samples = 32

// suitsSparse decides between a contraction's Sparse schedule and its ordinary one.
func (g *emitter) suitsSparse(s *Contraction) *kernel.Value {
	suits, rows := g.B.Variable(g.B.Int(kernel.Index.Of(dtype.Bool), 0)), s.Tile.Rows.Extent
	g.If([]dim.Expr{rows.Plus(-1), s.Sparse.takes(rows)}, func() { suits.Set(g.hasManyZeros(s)) }, nil)
	return suits.Get()
}

// hasManyZeros samples Left. The two schedules divide the work differently, so every part of a dispatch takes the same sample.
func (g *emitter) hasManyZeros(s *Contraction) *kernel.Value {
	const stride = 37 // a prime, so that few samples fall on the same channels
	depth := slices.Clone(s.Depth)
	rows := loops.NewAxis(g.Region.Loops[:len(g.Region.Loops)-g.Region.Columns]...)
	last := len(depth) - 1
	vectors := loops.Extents(depth).With(last, depth[last].Extent.Div(dim.Const(g.Lanes)))
	count := g.B.Variable(g.B.Int(kernel.Type{Elem: dtype.I32, Lanes: g.Lanes}, 0))
	g.For(dim.Const(samples), func(i dim.Expr) {
		row := g.Materialize(i.Times(2).Plus(1).Mul(rows.Extent).Div(dim.Const(2*samples)), rows.Extent)
		index := g.Delinearize(vectors, i.Times(stride).Mod(vectors.Count()))
		index[last] = index[last].Times(int64(g.Lanes)).Add(g.Lane)
		x := g.Eval(s.Left, loops.BindAll(depth, []loops.Point{loops.Point{}.With(rows.Vars, row)}, index)[0])
		count.Set(count.Get().Add(x.Ne(x.Float(0)).Convert(dtype.I32)))
	})
	total := count.Get().FoldLanes((*kernel.Value).Add)
	return total.Le(total.Int(int64(samples * g.Lanes * s.Sparse.MaxPercent / 100)))
}

func (c *contraction) reserveMasks() {
	chunks, _ := chunkCounts(c.Depth, c.Chunk).Count().Value()
	c.masks, c.rowOffsets = c.B.Local(dtype.U64, int(chunks)*c.BlockTiles), c.B.Local(dtype.I64, c.BlockTiles)
}

// maskOf returns where a chunk's mask is, for the nth row of the block.
func (c *contraction) maskOf(k chunk, nth dim.Expr) dim.Expr {
	return k.number.Times(int64(c.BlockTiles)).Add(nth)
}

// storeMasks finds the elements that are not zero in count rows from top on. A NaN is one of them. It also notes how far each
// row lies from the first of all, which may take divisions that no chunk has time for.
func (c *contraction) storeMasks(p loops.Point, top, count dim.Expr) {
	if !c.SkipsZeros {
		return
	}
	steps := c.Depth[len(c.Depth)-1]
	c.For(count, func(nth dim.Expr) {
		row := p.With(c.Rows.Vars, c.Materialize(top.Add(nth), c.Rows.Extent))
		position := func(p loops.Point) dim.Expr {
			return c.Exprs(c.Left.Unconverted(), p.With(c.Region.Depth(), dim.Zero))[0]
		}
		c.Store(c.rowOffsets, nth, c.Index(position(row).Sub(position(p.With(c.Rows.Vars, dim.Zero)))), nil)
		c.eachChunk(row, dim.Zero, func(k chunk) {
			mask := c.B.Int(kernel.Type{Elem: dtype.U64, Lanes: 1}, 0)
			for i := 0; i < c.Chunk; i += c.Lanes {
				// A short chunk repeats its last vector, whose extra bits are then cleared.
				first := dim.Min(dim.Const(i), k.length.Plus(-int64(c.Lanes)))
				x := c.Eval(c.Left, k.With(steps.Vars, k.start.Add(first).Add(c.Lane)))
				mask = mask.Or(x.Ne(x.Float(0)).MaskBits().Convert(dtype.U64).Shl(mask.Int(int64(i))))
			}
			within := mask.Int(-1).Shr(c.Index(dim.Const(maskBits).Sub(k.length)).Bitcast(dtype.U64))
			c.Store(c.masks, c.maskOf(k, nth), mask.And(within), nil)
		})
	})
}

// eachNonZero runs step for each step of a chunk at which the nth row of the block is not zero.
func (c *contraction) eachNonZero(k chunk, row loops.Point, nth dim.Expr, step func(i dim.Expr)) {
	load, mask := c.Left.Unconverted(), c.B.Variable(c.Load(c.masks, c.maskOf(k, nth), nil))
	first := c.Load(c.rowOffsets, nth, nil).Add(c.Index(c.Exprs(load, c.atStep(k.With(c.Rows.Vars, dim.Zero), k.start, 0))[0]))
	c.While(func() *kernel.Value { return mask.Get().Ne(mask.Get().Int(0)) }, func() {
		bits := mask.Get()
		i := c.Symbol(bits.Unary(kernel.TrailingZeros).Bitcast(dtype.I64), dim.Zero, dim.Const(c.Chunk-1))
		c.Define(load, c.atStep(row, k.start.Add(i), 0), c.B.Load(c.Memory[load.Tensor], first.Add(c.Index(i)), 1, nil))
		step(i)
		mask.Set(bits.And(bits.Sub(bits.Int(1))))
	})
}

// prefetchChunk has the nth of count rows fetch its share of the next chunk of weights. After a panel's last chunk, that is the
// first of the next panel.
func (c *contraction) prefetchChunk(k chunk, nth, count dim.Expr) {
	if !c.SkipsZeros || c.PrefetchWeights == nil || count == dim.One {
		return
	}
	weights, span := c.PrefetchWeights, int64(c.width()/machine.PanelWidth)
	panel, isLast := weights.Tensor.Shape[2:].Count(), dim.Max(k.number.Plus(2).Sub(c.to), dim.Zero)
	here := c.Exprs(weights, c.atStep(k.With(c.Columns.Vars, c.firstColumn(k.panel)), k.start, 0))[0]
	next := here.Add(k.length.Times(machine.PanelWidth)).Add(isLast.Mul(panel).Times(span - 1))
	lines := dim.Min(count.Plus(-1), dim.One).Times(int64(c.Chunk)) // A single row needs only some of them.
	c.B.Stride(c.Index(nth), c.Index(lines), c.Index(count), func(i *kernel.Value) {
		c.Scoped(func() {
			line := c.Symbol(i, dim.Zero, dim.Const(c.Chunk-1)).Times(machine.PanelWidth)
			for j := range span {
				c.B.Prefetch(c.Memory[weights.Tensor], c.Index(next.Add(line).Add(panel.Times(j))))
			}
		})()
	})
}
