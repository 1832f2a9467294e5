package schedule

import (
	"slices"

	"github.com/tenon/tenon/internal/dim"
	"github.com/tenon/tenon/internal/formula"
	"github.com/tenon/tenon/internal/kernel"
)

const (
	depthUnroll = 4
	// minDepthToDivide is the depth at which it no longer shows that each row's position takes a division to find.
	minDepthToDivide = 128
	// prefetchTiles is the number of tiles over which the next panel of weights is fetched.
	prefetchTiles = 4
	// minPrefetchBytes is the size of weights that are not expected to stay in cache.
	minPrefetchBytes = 128 << 10
)

// A contraction generates a matrix product or a convolution:
//
//	for each batch, block of rows and panel of columns    (shared between threads)
//		for each chunk of depth                           (one, unless the panel is copied)
//			copy the panel's chunk, if it is not weights
//			for each tile of rows
//				accumulate the tile in registers
//				after the last chunk, run the epilogue on each of its rows
type contraction struct {
	*generator
	tiling
	scalars, vectorsOf *formula.Node // the factors
	batch, depth       []axis
	row, column        axis

	sums  *kernel.Memory // the tile, or the block's tiles if there are several chunks
	panel *kernel.Memory // nil if the second factor is read where it lies
}

func (g *generator) contraction() {
	c := newContraction(g)
	tiles := c.row.extent.CeilDiv(dim.Const(c.rows))
	blocks := tiles.CeilDiv(dim.Const(c.blockTiles))
	var counts dim.Shape
	for _, a := range c.batch {
		counts = append(counts, a.extent)
	}
	g.share(append(counts, blocks, c.column.tiles()), func(outer []dim.Expr) func(dim.Expr) {
		p, block := at(c.batch, outer[:len(c.batch)]), outer[len(c.batch)]
		first := g.settle(block.Mul(tiles).Div(blocks), tiles)
		end := g.settle(block.Plus(1).Mul(tiles).Div(blocks), tiles.Plus(1))
		return func(panel dim.Expr) {
			c.chunks(p, panel, func(k chunk) {
				g.loop(first, end, tiles, func(tile dim.Expr) { c.rowTile(k, tile, tile.Sub(first)) })
			})
		}
	})
}

func newContraction(g *generator) *contraction {
	r := g.region
	factors := r.Product.Args[0].Args
	c := &contraction{generator: g, scalars: factors[0], vectorsOf: factors[1]}
	lastRow := len(r.Loops) - r.Columns
	firstRow := lastRow - r.Rows
	depth := estimate(formula.Extents(r.Product.Vars).Count())
	if runs := merge(r.Loops[firstRow:lastRow], c.scalars); len(runs) > 1 && depth < minDepthToDivide {
		if run := runs[len(runs)-1]; estimate(run.extent) >= 2*maxTileRows {
			firstRow = lastRow - len(run.vars)
		}
	}
	for _, v := range r.Loops[:firstRow] {
		c.batch = append(c.batch, newAxis(v))
	}
	c.row, c.column, c.depth = newAxis(r.Loops[firstRow:lastRow]...), newAxis(r.Loops[lastRow:]...), merge(r.Product.Vars, factors...)

	// The rows of a convolution overlap, so they take less room than their depth suggests.
	elem, size := kernel.Storage(r.Product.DType), r.Product.DType.Size()
	footprint := min(depth, estimate(c.depth[len(c.depth)-1].extent)) * size
	c.tiling = chooseTiling(g.machine, g.lanes, size, estimate(c.row.extent), estimate(c.column.extent), footprint)
	c.column.lanes, c.column.unroll = g.lanes, c.vectors

	kept := 1
	if !g.packed[c.vectorsOf] && !c.row.extent.AtMost(dim.Const(c.rows)) {
		c.chunk = min(c.chunk, estimate(c.depth[len(c.depth)-1].extent))
		if c.panel = g.b.Local(elem, c.chunk*c.width()); c.chunkCounts().Count() != dim.One {
			kept = c.blockTiles
		}
	}
	c.sums = g.b.Local(elem, kept*c.rows*c.width())
	return c
}

func (c *contraction) width() int { return c.vectors * c.lanes }

// A chunk is a part of the depth, for one panel.
type chunk struct {
	point                    // binds the batch, and all but the innermost axis of depth if the panel is copied
	panel         dim.Expr   // which
	outer         []axis     // of depth, left to loop over
	start, length dim.Expr   // along the innermost axis of depth
	first, last   []dim.Expr // the margins that say so
}

func (c *contraction) chunkCounts() dim.Shape {
	counts := make(dim.Shape, len(c.depth))
	for i, a := range c.depth {
		counts[i] = a.extent
	}
	counts[len(counts)-1] = counts[len(counts)-1].CeilDiv(dim.Const(c.chunk))
	return counts
}

func (c *contraction) chunks(p point, panel dim.Expr, body func(chunk)) {
	outer, inner := c.depth[:len(c.depth)-1], c.depth[len(c.depth)-1]
	if c.panel == nil {
		body(chunk{point: p, panel: panel, outer: outer, length: inner.extent})
		return
	}
	// With no depth there is still one chunk, of no length, to store the zeros.
	counts := c.chunkCounts()
	steps := dim.Max(counts.Count(), dim.One)
	c.each(steps, func(step dim.Expr) {
		k := chunk{point: p, panel: panel, first: []dim.Expr{step.Neg()}, last: []dim.Expr{step.Sub(steps).Plus(1)}}
		index := counts.Unflatten(step)
		for i, a := range outer {
			k.point = k.with(a.vars, c.settle(index[i], a.extent))
		}
		k.start = c.settle(index[len(outer)], counts[len(outer)]).Times(int64(c.chunk))
		if k.length = dim.Const(c.chunk); inner.extent.Mod(k.length) != dim.Zero {
			k.length = dim.Min(k.length, inner.extent.Sub(k.start))
		}
		if k.length = k.length.Mul(dim.Min(counts.Count(), dim.One)); !k.length.IsConst() {
			k.length = c.settle(k.length, dim.Const(c.chunk+1))
		}
		c.copyPanel(k)
		body(k)
	})
}

// columns returns the points of a panel's vectors. Those that lie wholly past the end repeat the last that does not.
func (c *contraction) columns(p point, panel dim.Expr) []point {
	var points []point
	count := c.column.extent.CeilDiv(dim.Const(c.lanes))
	for j := range c.vectors {
		i := panel.Times(int64(c.vectors)).Plus(int64(j))
		if j > 0 && count.Mod(dim.Const(c.vectors)) != dim.Zero {
			i = c.settle(dim.Min(i, count.Plus(-1)), count)
		}
		points = append(points, c.vector(c.column, i, []point{p})...)
	}
	return points
}

func (c *contraction) copyPanel(k chunk) {
	inner := c.depth[len(c.depth)-1]
	fill := func(columns []point) {
		c.each(k.length, func(i dim.Expr) {
			for j, p := range inner.bind(columns, k.start.Add(i)) {
				c.store(c.panel, c.slot(i, j), c.value(c.vectorsOf, p), nil)
			}
		})
	}
	start := k.panel.Times(int64(c.width()))
	c.branch([]dim.Expr{c.column.extent.Sub(start).Plus(-int64(c.width()))}, func() {
		whole := c.column
		whole.extent = dim.Const(c.width())
		c.tile(whole, k.panel, []point{k.point}, fill)
	}, func() { fill(c.columns(k.point, k.panel)) })
}

// slot is the position of the j'th vector of a row, in a local array that is one panel wide.
func (c *contraction) slot(row dim.Expr, j int) dim.Expr {
	return row.Times(int64(c.width())).Plus(int64(j * c.lanes)).Add(c.lane)
}

// rowTile does one chunk of one tile, which is the nth of its block.
func (c *contraction) rowTile(k chunk, tile, nth dim.Expr) {
	top, base := tile.Times(int64(c.rows)), dim.Zero
	if c.sums.Len > c.rows*c.width() {
		base = nth.Times(int64(c.rows))
	}
	left := c.row.extent.Sub(top)
	heights, exact := c.heights()
	var choose func(heights []int)
	choose = func(heights []int) {
		run := func() {
			rows := make([]point, heights[0])
			for i := range rows {
				position := top.Plus(int64(i))
				if !exact && i > 0 {
					position = c.settle(dim.Min(position, c.row.extent.Plus(-1)), c.row.extent)
				}
				rows[i] = k.with(c.row.vars, position)
			}
			c.accumulateTile(k, rows, base, nth)
		}
		if len(heights) == 1 {
			run()
			return
		}
		c.branch([]dim.Expr{left.Plus(-int64(heights[1]) - 1)}, run, func() { choose(heights[1:]) })
	}
	choose(heights)

	c.branch(k.last, func() {
		c.each(dim.Min(left, dim.Const(c.rows)), func(i dim.Expr) {
			row := k.with(c.row.vars, c.settle(top.Add(i), c.row.extent))
			c.tile(c.column, k.panel, []point{row}, func(points []point) {
				for _, p := range points {
					column := formula.Extents(c.column.vars).Flatten(p.values(c.column.vars)).Sub(k.panel.Times(int64(c.width())))
					c.define(c.region.Product, p, c.load(c.sums, base.Add(i).Times(int64(c.width())).Add(column), nil))
					c.write(p, c.value(c.region.Body, p))
				}
			})
		})
	}, nil)
}

// heights lists the tiles to generate, tallest first, and says whether each is used only for exactly its rows.
// Otherwise its spare rows repeat the last.
func (c *contraction) heights() (heights []int, exact bool) {
	if rest, known := c.row.extent.Mod(dim.Const(c.rows)).Value(); known {
		return slices.DeleteFunc([]int{c.rows, int(rest)}, func(n int) bool { return n == 0 }), true
	}
	return slices.Compact([]int{c.rows, (2*c.rows + 2) / 3, (c.rows + 2) / 3}), false
}

// accumulateTile is the inner loop. It leaves the tile in sums, from the row base on.
func (c *contraction) accumulateTile(k chunk, rows []point, base, nth dim.Expr) {
	sums := make([]kernel.Variable, len(rows)*c.vectors)
	slot := func(i int) dim.Expr { return c.slot(base.Plus(int64(i/c.vectors)), i%c.vectors) }
	for i := range sums {
		sums[i] = c.b.Variable(c.b.Int(kernel.Type{Elem: c.sums.Elem, Lanes: c.lanes}, 0))
	}
	c.branch(k.first, func() {}, func() {
		for i, sum := range sums {
			sum.Set(c.load(c.sums, slot(i), nil))
		}
	})
	columns, inner := c.columns(k.point, k.panel), c.depth[len(c.depth)-1]
	if c.packed[c.vectorsOf] {
		for j := range columns {
			columns[j].mask = nil
		}
	}
	c.nest(k.outer, slices.Concat(rows, columns), func(points []point) {
		step := func(i dim.Expr) {
			points := inner.bind(points, k.start.Add(i))
			vectors := make([]*kernel.Value, c.vectors)
			for j, p := range points[len(rows):] {
				if c.panel != nil {
					vectors[j] = c.load(c.panel, c.slot(i, j), nil)
				} else {
					vectors[j] = c.value(c.vectorsOf, p)
				}
			}
			for r, p := range points[:len(rows)] {
				scalar := c.value(c.scalars, p)
				for j, vector := range vectors {
					sum := sums[r*c.vectors+j]
					sum.Set(scalar.MulAdd(vector, sum.Get()))
				}
			}
		}
		unroll := int64(depthUnroll)
		if n, static := k.length.Value(); static && n > 0 && n <= maxTaps {
			unroll = n
		}
		groups := k.length.Div(dim.Const(unroll))
		c.each(groups, func(group dim.Expr) {
			c.prefetch(points[len(rows)].with(inner.vars, group.Times(unroll)), nth)
			for i := range unroll {
				step(group.Times(unroll).Plus(i))
			}
		})
		c.loop(groups.Times(unroll), k.length, k.length, step)
	})
	for i, sum := range sums {
		c.store(c.sums, slot(i), sum.Get(), nil)
	}
}

// prefetch has the first tiles of a block fetch the next panel of weights, a line for each group of steps, so that
// memory is busy all the time and no tile waits for it.
func (c *contraction) prefetch(p point, nth dim.Expr) {
	weights := c.vectorsOf.Tensor
	if !c.packed[c.vectorsOf] || len(weights.Literal.Data) < minPrefetchBytes || c.row.extent.AtMost(dim.Const(c.rows)) {
		return
	}
	here, _, _ := c.laneStride(c.exprs(c.vectorsOf, p)[0])
	panel := formula.Extents(c.region.Product.Vars).Count().Times(panelWidth)
	span := int64(c.width()+panelWidth-1) / panelWidth
	for i := range span {
		line := dim.Min(nth, dim.Const(prefetchTiles-1)).Times(panelWidth)
		c.b.Prefetch(c.memory[weights], c.index(here.Add(panel.Times(span+i)).Add(line)))
	}
}
