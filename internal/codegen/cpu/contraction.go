package cpu

import (
	"slices"

	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// A contraction emits a Contraction in one of its tiles.
type contraction struct {
	panels
	*Contraction
	*Tile
	corrections

	sums    *kernel.Memory // the tile, or the block's tiles if there are several chunks
	carried *kernel.Memory // beside sums, those of earlier blocks, if there are Blocks
	panel   *kernel.Memory // nil if Right is read where it lies
	left    *kernel.Memory // likewise for Left

	rowTerms, columnTerms *kernel.Memory // of the block and the panel, if the tile is Paired
	masks, rowOffsets     *kernel.Memory // of the block's rows, if the tile SkipsZeros

	from, to dim.Expr // see shareDepth
}

func (g *emitter) contraction(s *Contraction) {
	with := func(t *Tile) func() {
		return (&contraction{panels: panels{g, t.Columns.Unroll}, Contraction: s, Tile: t}).emit
	}
	dense := with(&s.Tile)
	if s.SingleRow != nil {
		dense = func() { g.If([]dim.Expr{s.Tile.Rows.Extent.Plus(-2)}, with(&s.Tile), with(s.SingleRow)) }
	}
	if s.Sparse == nil {
		dense()
	} else {
		g.B.If(g.suitsSparse(s), g.Scoped(with(&s.Sparse.Tile)), g.Scoped(dense))
	}
}

func (c *contraction) emit() {
	kept := 1
	if c.chunked() {
		kept = c.BlockTiles
	}
	if c.SkipsZeros {
		c.reserveMasks()
	}
	if c.Chunk > 0 && (!c.SkipsZeros || c.WidensChunks) {
		c.panel = c.B.Local(c.laneType(), c.Chunk*c.width())
	}
	if c.PacksLeft {
		c.left = c.B.Local(kernel.Storage(c.Left.DType), c.BlockTiles*c.packedPitch())
	}
	c.sums = c.B.Local(c.Region.Product.DType, kept*c.Height*c.width())
	if c.Blocks.Steps > 0 {
		c.carried = c.B.Local(c.sums.Elem, c.sums.Len)
	}

	if c.Paired {
		c.rowTerms, c.columnTerms = c.B.Local(c.sums.Elem, c.BlockTiles*c.Height), c.B.Local(c.sums.Elem, c.width())
	}
	c.reserveCorrections()
	c.shareDepth()
	tiles := c.Rows.Extent.CeilDiv(dim.Const(c.Height))
	blocks := c.blocksOf(tiles, c.BlockTiles, loops.Extents(c.Batch).Count().Mul(c.Columns.Tiles()))
	c.parallelFor(append(loops.Extents(c.Batch), blocks, c.Columns.Tiles()), func(outer []dim.Expr) func(dim.Expr) {
		p, block := loops.PointAt(c.Batch, outer[:len(c.Batch)]), outer[len(c.Batch)]
		first := c.Materialize(block.Mul(tiles).Div(blocks), tiles)
		end := c.Materialize(block.Plus(1).Mul(tiles).Div(blocks), tiles.Plus(1))
		top := first.Times(int64(c.Height))
		count := dim.Min(end.Times(int64(c.Height)), c.Rows.Extent).Sub(top)
		if c.Rows.Extent == dim.One {
			top, count = dim.Zero, dim.One
		}
		c.storeRowTerms(p, top, count)
		c.transposeLeft(p, top, count)
		c.storeMasks(p, top, count)
		c.packLeft(p, first, end, tiles)
		return func(panel dim.Expr) {
			c.chunks(p, panel, func(k chunk) {
				c.storeColumnTerms(k)
				c.sumCorrections(k, top, count)
				c.ForRange(first, end, tiles, func(tile dim.Expr) {
					c.prefetchChunk(k, tile.Sub(first), count)
					c.rowTile(k, tile, tile.Sub(first))
				})
			})
		}
	})
}

// rowTile does one chunk of one tile, which is the nth of its block.
func (c *contraction) rowTile(k chunk, tile, nth dim.Expr) {
	top, left := c.placeOf(tile)
	if c.PrefetchEpilogue {
		c.If(k.last, func() { c.prefetchEpilogue(k, top) }, nil)
	}
	if !c.EpilogueInRegisters {
		c.throughMemory(k, top, left, nth, false)
		return
	}
	high, wide := fits(tile, c.Height, c.Rows.Extent), fits(k.panel, c.width(), c.Columns.Extent)
	if c.Balanced {
		high = []dim.Expr{left.Plus(-int64(c.Height))}
	}
	c.If(append(high, wide...), func() {
		rows := c.rowsFrom(k.Point, top, c.Height, false)
		sums, points := c.accumulate(k, rows, dim.Zero, nth), c.wholePanel(c.Columns, k.panel, rows)
		for group := range slices.Chunk(hlo.Range(len(points)), c.EpilogueChains) {
			c.interleave(len(group), func(i int) { c.finish(points[group[i]], sums[group[i]]) })
		}
	}, func() { c.throughMemory(k, top, left, nth, wide == nil) })
}

// placeOf returns a tile's first row, and how many from there on it may take.
func (c *contraction) placeOf(tile dim.Expr) (top, left dim.Expr) {
	rows, height := c.Rows.Extent, dim.Const(c.Height)
	if top = tile.Mul(height); !c.Balanced {
		return top, rows.Sub(top)
	}
	tiles, less := rows.CeilDiv(height), dim.Const(c.Height-c.TailHeights[1])
	full := dim.Max(tiles.Sub(tiles.Mul(height).Sub(rows).Div(less)), dim.Zero)
	start := func(tile dim.Expr) dim.Expr { return tile.Mul(height).Sub(dim.Max(tile.Sub(full), dim.Zero).Mul(less)) }
	top = c.Materialize(start(tile), rows)
	return top, c.Materialize(dim.Min(start(tile.Plus(1)), rows).Sub(top), height.Plus(1))
}

// rowsFrom returns the points of count rows. With clamp, those that would lie past the end repeat the last row.
func (c *contraction) rowsFrom(p loops.Point, top dim.Expr, count int, clamp bool) []loops.Point {
	rows := make([]loops.Point, count)
	for i := range rows {
		position := top.Plus(int64(i))
		if clamp && i > 0 {
			position = c.Materialize(dim.Min(position, c.Rows.Extent.Plus(-1)), c.Rows.Extent)
		}
		rows[i] = p.With(c.Rows.Vars, position)
	}
	return rows
}

// finish runs the epilogue on one vector of sums.
func (c *contraction) finish(p loops.Point, sum *kernel.Value) {
	c.Define(c.Region.Product, p, sum)
	c.StoreResult(p, c.Eval(c.Region.Body, p))
}

// rolled returns a copy whose inner loop is as short as it can be.
func (c contraction) rolled() *contraction {
	tile := *c.Tile
	c.Tile, tile.UnrollDepth, tile.Unroll, tile.PrefetchWeights = &tile, false, tile.Together, nil
	return &c
}

// throughMemory accumulates a tile of any height, leaves it in c.sums, and runs one copy of the epilogue over that. Short
// says that the tile is known to lack rows.
func (c *contraction) throughMemory(k chunk, top, left, nth dim.Expr, short bool) {
	base := dim.Zero
	if c.sums.Len > c.Height*c.width() {
		base = nth.Times(int64(c.Height))
	}
	heights, exact := c.TailHeights, c.Rows.Extent.Mod(dim.Const(c.Height)).IsConst()
	if exact && short {
		heights = heights[1:]
	}
	var choose func(heights []int)
	choose = func(heights []int) {
		run := func() {
			c := c
			if c.RolledTails && (short || heights[0] < c.Height) {
				c = c.rolled()
			}
			for i, sum := range c.accumulate(k, c.rowsFrom(k.Point, top, heights[0], !exact), base, nth) {
				c.Store(c.sums, c.slot(base, i), sum, nil)
			}
		}
		if len(heights) == 1 || heights[1] == 0 {
			run()
			return
		}
		c.If([]dim.Expr{left.Plus(-int64(heights[1]) - 1)}, run, func() { choose(heights[1:]) })
	}
	choose(slices.Compact(slices.Clone(heights)))

	count, together := dim.Min(left, dim.Const(c.Height)), c.EpilogueRows
	finished := k.last
	if passes := c.Interface.Passes; passes != dim.Zero {
		c.If(append(slices.Clip(k.last), passes.Plus(-2)), func() { c.addEarlierPasses(k, top, base, count) }, nil)
		finished = append(slices.Clip(k.last), pass.Plus(1).Sub(passes))
	}
	c.If(finished, func() {
		groups := count.CeilDiv(dim.Const(together))
		if c.Height%together != 0 {
			groups = count.Div(dim.Const(together))
			c.ForRange(groups.Times(int64(together)), count, count, func(row dim.Expr) { c.finishRows(k, top, base, row) })
		}
		c.For(groups, func(group dim.Expr) {
			rows := make([]dim.Expr, together)
			for i := range rows {
				rows[i] = dim.Min(group.Times(int64(together)).Plus(int64(i)), count.Plus(-1))
			}
			c.finishRows(k, top, base, rows...)
		})
	}, nil)
}

// finishRows runs the epilogue on some rows of a tile side by side. The tile is in c.sums from the row base on.
func (c *contraction) finishRows(k chunk, top, base dim.Expr, which ...dim.Expr) {
	var rows []loops.Point
	for _, row := range which {
		rows = append(rows, k.With(c.Rows.Vars, c.Materialize(top.Add(row), c.Rows.Extent)))
	}
	finish := func(points []loops.Point) {
		c.interleave(len(points), func(i int) {
			p := points[i]
			row, column := c.Rows.Position(p).Sub(top), c.Columns.Position(p).Sub(c.firstColumn(k.panel))
			c.finish(p, c.Load(c.sums, base.Add(row).Times(int64(c.width())).Add(column), nil))
		})
	}
	if c.EpilogueVectors == 0 {
		c.tile(c.Columns, k.panel, rows, finish)
		return
	}
	columns, parts := c.Columns, int64(c.vectors/c.EpilogueVectors)
	columns.Unroll = c.EpilogueVectors
	c.ForRange(k.panel.Times(parts), dim.Min(k.panel.Plus(1).Times(parts), columns.Tiles()), columns.Tiles(), func(part dim.Expr) {
		c.tile(columns, part, rows, finish)
	})
}
