package schedule

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/kernel"
)

const (
	// shallow is the depth below which what a tile does before and after its inner loop shows in the time.
	shallow = 128
	// maxEpilogueInRegisters is the weight up to which an epilogue is repeated for each of a tile's vectors.
	maxEpilogueInRegisters = 24
)

// A contraction generates a matrix product or a convolution:
//
//	for each batch, block of rows and panel of columns    (shared between threads)
//		for each chunk of depth                           (one, unless the panel is copied)
//			copy the panel's chunk, if it is not plain weights
//			for each tile of rows
//				accumulate the tile in registers
//				after the last chunk, run the epilogue on it
type contraction struct {
	panels
	tiling
	first, second *formula.Node // the factors: read as scalars, and as vectors
	weights       *formula.Node // a load in the second that is worth prefetching, if any
	group         int64         // the products in a step of depth: 1, or 2 or 4 of integers that fill an I32 together
	byElement     bool          // each row of the first factor is read as vectors along the depth
	batch, depth  []axis
	row, column   axis

	sums      *kernel.Memory // the tile, or the block's tiles if there are several chunks
	panel     *kernel.Memory // nil if the second factor is read where it lies
	undivided bool           // the panel holds the whole depth
}

func (g *generator) contraction() {
	c := newContraction(g)
	// One row is bound by the speed of memory, which takes several panels at once to reach.
	if rows := c.row.extent; c.weights != nil && isProductOfSymbols(rows) {
		single := *c
		single.row.extent = dim.One
		g.branch([]dim.Expr{rows.Plus(-2)}, c.generate, single.generate)
		return
	}
	c.generate()
}

// isProductOfSymbols tells counts of tokens and batches, which are often 1, from the sizes of feature maps.
func isProductOfSymbols(e dim.Expr) bool {
	return !e.IsConst() && e == dim.Product(e.Symbols()...)
}

func newContraction(g *generator) *contraction {
	r := g.region
	factors := r.Product.Args[0].Args
	c := &contraction{panels: panels{generator: g}, first: factors[0], second: factors[1], group: 1}
	lastRow := len(r.Loops) - r.Columns
	firstRow := lastRow - r.Rows
	// Rows that are not evenly spaced take divisions to find, which a shallow tile has no time for.
	if runs := merge(r.Loops[firstRow:lastRow], c.first, r.Target); len(runs) > 1 && c.totalDepth() < shallow {
		if run := runs[len(runs)-1]; estimate(run.extent) >= 2*maxTileRows {
			firstRow = lastRow - len(run.vars)
		}
	}
	for _, v := range r.Loops[:firstRow] {
		c.batch = append(c.batch, newAxis(v))
	}
	c.row, c.column, c.depth = newAxis(r.Loops[firstRow:lastRow]...), newAxis(r.Loops[lastRow:]...), merge(r.Product.Vars, factors...)
	inner := &c.depth[len(c.depth)-1]
	if g.quads != nil {
		c.group, c.first, c.second = 4, g.quads.activations, g.quads.weights
	} else if g.lanes == g.machine.Features.PairLanes && pairable(c.first, c.second, *inner) {
		c.group, c.first = 2, c.first.Args[0]
	} else if g.machine.ByElement && isShort(c.first) && isShort(c.second) {
		c.second = c.second.Args[0] // NEON widens as it multiplies.
	}
	inner.extent = inner.extent.Div(dim.Const(c.group))
	c.byElement = c.readsByElement()
	largest := minPrefetchBytes
	for n := range formula.Walk(c.second) {
		if g.packed[n] && len(n.Tensor.Literal.Data) >= largest {
			c.weights, largest = n, len(n.Tensor.Literal.Data)
		}
	}
	return c
}

func (c *contraction) totalDepth() int {
	return estimate(formula.Extents(c.region.Product.Vars).Count())
}

// temporaries counts the registers that a step needs beside its factors and sums.
func (c *contraction) temporaries() int {
	switch {
	case c.group > 1 && c.machine.Dot, c.group == 1 && c.machine.ByElement:
		return 0
	case c.group == 4:
		return 2
	case c.machine.Features.FMA && c.region.Product.DType.Is(dtype.Float):
		return 0
	}
	return 1
}

// chooseStorage settles the tile, and makes the local arrays.
func (c *contraction) chooseStorage() {
	// The rows of a convolution overlap, so they take the room of their innermost axis of depth.
	t, inner := c.region.Product.DType, estimate(c.depth[len(c.depth)-1].extent)
	c.tiling, c.vectors = chooseTiling(c.machine, problem{
		rows: estimate(c.row.extent), columns: estimate(c.column.extent), rowBytes: inner * t.Size(),
		lanes: c.lanes, elementSize: t.Size(), temporaries: c.temporaries(), byElement: c.byElement,
	})
	c.column.lanes, c.column.unroll = c.lanes, c.vectors
	kept := 1
	if !c.packed[c.second] && !c.row.extent.AtMost(dim.Const(c.rows)) {
		c.blockTiles = (maxBlockRows + c.rows - 1) / c.rows // Each block copies the panel again, which costs more than missing the cache.
		steps := extents(c.depth).Count()
		if c.undivided = steps.IsConst() && estimate(steps) <= 2*c.chunk; c.undivided {
			c.chunk = estimate(steps)
		} else {
			kept = c.blockTiles
		}
		c.panel = c.b.Local(c.second.DType, c.chunk*c.width())
	}
	c.sums = c.b.Local(t, kept*c.rows*c.width())
}

func (c *contraction) generate() {
	c.chooseStorage()
	tiles := c.row.extent.CeilDiv(dim.Const(c.rows))
	blocks := tiles.CeilDiv(dim.Const(c.blockTiles))
	c.share(append(extents(c.batch), blocks, c.column.tiles()), func(outer []dim.Expr) func(dim.Expr) {
		p, block := at(c.batch, outer[:len(c.batch)]), outer[len(c.batch)]
		first := c.settle(block.Mul(tiles).Div(blocks), tiles)
		end := c.settle(block.Plus(1).Mul(tiles).Div(blocks), tiles.Plus(1))
		return func(panel dim.Expr) {
			c.chunks(p, panel, func(k chunk) {
				c.loop(first, end, tiles, func(tile dim.Expr) { c.rowTile(k, tile, tile.Sub(first)) })
			})
		}
	})
}

// rowTile does one chunk of one tile, which is the nth of its block.
func (c *contraction) rowTile(k chunk, tile, nth dim.Expr) {
	top := tile.Times(int64(c.rows))
	c.prefetchEpilogue(k, top)
	if c.totalDepth() > 2*shallow || len(k.last) > 0 || weight(c.region.Body, c.region.Product) > maxEpilogueInRegisters {
		c.throughMemory(k, top, nth, false)
		return
	}
	wide := fits(k.panel, c.width(), c.column.extent)
	c.branch(append(fits(tile, c.rows, c.row.extent), wide...), func() {
		rows := c.rowsFrom(k.point, top, c.rows, false)
		sums, points := c.accumulate(k, rows, dim.Zero, nth), c.wholePanel(c.column, k.panel, rows)
		for group := range slices.Chunk(hlo.Range(len(points)), c.chains()) {
			c.b.Interleave(len(group), func(i int) { c.finish(points[group[i]], sums[group[i]]) })
		}
	}, func() { c.throughMemory(k, top, nth, wide == nil) })
}

// rowsFrom returns the points of count rows. If they may reach past the end, the spare ones repeat the last.
func (c *contraction) rowsFrom(p point, top dim.Expr, count int, clamp bool) []point {
	rows := make([]point, count)
	for i := range rows {
		position := top.Plus(int64(i))
		if clamp && i > 0 {
			position = c.settle(dim.Min(position, c.row.extent.Plus(-1)), c.row.extent)
		}
		rows[i] = p.with(c.row.vars, position)
	}
	return rows
}

// finish runs the epilogue on one vector of sums.
func (c *contraction) finish(p point, sum *kernel.Value) {
	c.define(c.region.Product, p, sum)
	c.write(p, c.value(c.region.Body, p))
}

// throughMemory leaves a tile of any height in c.sums, and runs one copy of the epilogue over that. The tile may be known
// to be short of rows.
func (c *contraction) throughMemory(k chunk, top, nth dim.Expr, short bool) {
	base, left := dim.Zero, c.row.extent.Sub(top)
	if c.sums.Len > c.rows*c.width() {
		base = nth.Times(int64(c.rows))
	}
	heights := []int{c.rows, (2*c.rows + 2) / 3, (c.rows + 2) / 3}
	rest, exact := c.row.extent.Mod(dim.Const(c.rows)).Value()
	if exact {
		if heights = []int{c.rows, int(rest)}; short {
			heights = heights[1:]
		}
	}
	var choose func(heights []int)
	choose = func(heights []int) {
		run := func() {
			for i, sum := range c.accumulate(k, c.rowsFrom(k.point, top, heights[0], !exact), base, nth) {
				c.store(c.sums, c.slot(base, i), sum, nil)
			}
		}
		if len(heights) == 1 || heights[1] == 0 {
			run()
			return
		}
		c.branch([]dim.Expr{left.Plus(-int64(heights[1]) - 1)}, run, func() { choose(heights[1:]) })
	}
	choose(slices.Compact(heights))

	count, together := dim.Min(left, dim.Const(c.rows)), min(max(c.chains()/c.vectors, 1), c.rows)
	if c.rows%together != 0 {
		together = c.rows
	}
	c.branch(k.last, func() {
		c.each(count.CeilDiv(dim.Const(together)), func(group dim.Expr) {
			var rows []point
			for i := range together {
				row := dim.Min(group.Times(int64(together)).Plus(int64(i)), count.Plus(-1))
				rows = append(rows, k.with(c.row.vars, c.settle(top.Add(row), c.row.extent)))
			}
			c.tile(c.column, k.panel, rows, func(points []point) {
				c.b.Interleave(len(points), func(i int) {
					p := points[i]
					row, column := c.row.position(p).Sub(top), c.column.position(p).Sub(k.panel.Times(int64(c.width())))
					c.finish(p, c.load(c.sums, base.Add(row).Times(int64(c.width())).Add(column), nil))
				})
			})
		})
	}, nil)
}

// chains is how many vectors go through the epilogue side by side.
func (c *contraction) chains() int { return c.sideBySide(weight(c.region.Body, c.region.Product)) }
