package cpu

import (
	"math/bits"

	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/kernel"
	"github.com/tenon/tenon/internal/machine"
)

// An instruction that saturates, such as AVX2's vpmaddubsw, gets panels whose weights are lessened where they could overflow it.
// The products of what they lose are the corrections. Those are summed for a whole block of rows and tile of columns at a time, and
// each tile adds its share.
//
// The corrections are scattered, so that a vector along the columns would hold about one of them. Lanes therefore run along the rows,
// of a transposed copy of the left factor. Four lines of that copy are interleaved into one step of the instruction, and the sums
// are transposed back.

// corrections is the memory for that.
type corrections struct {
	terms *kernel.Memory // a row of termsWidth for each row of the block
	// These are nil unless the tile TransposesCorrections. The first has a line for each element of depth, with a byte for each row
	// of the block. The second has a line of sums for each column of a panel.
	leftByDepth, termsByColumn *kernel.Memory
}

// rifflesOfBytes is the rounds of kernel.Riffle that take an element through all the lanes of 16 bytes.
const rifflesOfBytes = 4

// termsWidth is the columns of all the panels that one tile can overlap.
func (c *contraction) termsWidth() int64 {
	width := c.width()
	furthestStart := machine.PanelWidth - min(width&-width, machine.PanelWidth)
	return int64((furthestStart + width + machine.PanelWidth - 1) / machine.PanelWidth * machine.PanelWidth)
}

// stripe is the rows that one vector of leftByDepth holds.
func (c *contraction) stripe() int64 { return c.K * int64(c.Lanes) }

// blockLength bounds the rows of a block, in whole stripes.
func (c *contraction) blockLength() int64 {
	return (int64(c.BlockTiles*c.Height) + c.stripe() - 1) / c.stripe() * c.stripe()
}

// columnPitch is the length of a line of termsByColumn. It is an odd number of cache lines, so that the lines fall into different
// sets of the cache.
func (c *contraction) columnPitch() int64 {
	line := int64(cacheLineBytes / c.sums.Elem.Size())
	return (c.blockLength()/line | 1) * line
}

// byColumn is the position of a vector of rows in termsByColumn.
func (c *contraction) byColumn(column, row dim.Expr) dim.Expr {
	return column.Times(c.columnPitch()).Add(row).Add(c.Lane)
}

// byDepth is the position of a stripe in leftByDepth, whose elements are each K bytes.
func (c *contraction) byDepth(k, stripe dim.Expr) dim.Expr {
	return k.Times(c.blockLength() / c.K).Add(stripe.Times(int64(c.Lanes))).Add(c.Lane)
}

func (c *contraction) reserveCorrections() {
	if c.Region.Corrections == nil {
		return
	}
	c.terms = c.B.Local(c.sums.Elem, int(c.blockLength()*c.termsWidth()))
	if c.TransposesCorrections {
		steps, _ := loops.Extents(c.Depth).Count().Value()
		c.leftByDepth = c.B.Local(c.laneType(), int(steps*c.blockLength()))
		c.termsByColumn = c.B.Local(c.sums.Elem, int(machine.PanelWidth*c.columnPitch()))
	}
}

// riffled loads a stripe of leftByDepth at each of K depths, and applies kernel.Riffle to their bytes.
func (c *contraction) riffled(depths []dim.Expr, stripe dim.Expr, times int) []*kernel.Value {
	vectors := make([]*kernel.Value, c.K)
	for i, k := range depths {
		vectors[i] = c.Load(c.leftByDepth, c.byDepth(k, stripe), nil).Join(dtype.U8)
	}
	vectors = kernel.Riffle(vectors, times)
	for i, x := range vectors {
		vectors[i] = x.Join(c.laneType())
	}
	return vectors
}

// transposeLeft fills leftByDepth for count rows from top on, and clears termsByColumn. Rows past the end repeat the last.
//
// It transposes whole steps, and stores a stripe's K vectors of them where the step's K lines belong. It then separates their bytes in
// place. The rows of a stripe end up in the order that correctInLanes undoes.
func (c *contraction) transposeLeft(p loops.Point, top, count dim.Expr) {
	if c.leftByDepth == nil {
		return
	}
	outer, inner, lanes := c.Depth[:len(c.Depth)-1], c.Depth[len(c.Depth)-1].Extent, dim.Const(c.Lanes)
	c.For(count.CeilDiv(dim.Const(c.stripe())), func(stripe dim.Expr) {
		c.For(dim.Const(c.K), func(vector dim.Expr) {
			row := stripe.Times(c.stripe()).Add(vector.Mul(lanes))
			c.For(dim.Const(machine.PanelWidth), func(column dim.Expr) { c.Store(c.termsByColumn, c.byColumn(column, row), c.zero(), nil) })
			first := c.Materialize(dim.Min(top.Add(row), c.Rows.Extent.Plus(-1)), c.Rows.Extent)
			c.Nest(outer, c.rowsFrom(p, first, c.Lanes, true), func(rows []loops.Point) {
				load := func(step dim.Expr, steps int) (loaded []*kernel.Value) {
					for _, p := range rows {
						loaded = append(loaded, c.loadSteps(c.atStep(p, step, 0), steps))
					}
					return loaded
				}
				store := func(step dim.Expr, x *kernel.Value) {
					step = chunk{outer: outer, length: inner}.row(rows[0], step)
					c.Store(c.leftByDepth, c.byDepth(step.Times(c.K).Add(vector), stripe), x, nil)
				}
				c.For(inner.Div(lanes), func(square dim.Expr) {
					for i, x := range kernel.Transpose(load(square.Mul(lanes), c.Lanes)) {
						store(square.Mul(lanes).Plus(int64(i)), x)
					}
				})
				c.ForRange(inner.Div(lanes).Mul(lanes), inner, inner, func(step dim.Expr) { store(step, c.B.Assemble(load(step, 1))) })
			})
		})
		c.For(loops.Extents(c.Depth).Count(), func(step dim.Expr) {
			depths := make([]dim.Expr, c.K)
			for i := range depths {
				depths[i] = step.Times(c.K).Plus(int64(i))
			}
			for i, x := range c.riffled(depths, stripe, rifflesOfBytes) {
				c.Store(c.leftByDepth, c.byDepth(depths[i], stripe), x, nil)
			}
		})
	})
}

// packedColumn returns where the first lane of a vector of columns is, counting through all the panels of the weights.
func (c *contraction) packedColumn(p loops.Point) dim.Expr {
	depth := loops.NewAxis(c.Region.Depth()...)
	column, _, _ := c.LaneStride(c.Columns.Position(p))
	position, _, _ := c.LaneStride(c.Exprs(c.Right, p.With(depth.Vars, dim.Zero))[0])
	within := column.Mod(dim.Const(machine.PanelWidth))
	return position.Sub(within.Times(c.K)).Div(depth.Extent.Times(machine.PanelWidth)).Times(machine.PanelWidth).Add(within)
}

// sumCorrections fills terms for count rows from top on.
func (c *contraction) sumCorrections(k chunk, top, count dim.Expr) {
	if c.terms == nil {
		return
	}
	columns, width := c.anyPanel(c.Columns, k.panel, k.Point), dim.Const(machine.PanelWidth)
	first, last := c.packedColumn(columns[0]).Div(width), c.packedColumn(columns[len(columns)-1]).Div(width)
	c.ForRange(dim.Zero, last.Sub(first).Plus(1), dim.Const(c.termsWidth()).Div(width), func(nth dim.Expr) {
		if c.TransposesCorrections {
			c.correctInLanes(first.Add(nth), nth.Mul(width), count)
		} else {
			c.correctInScalars(k.Point, first.Add(nth), nth.Mul(width), top, count)
		}
	})
}

// eachCorrection runs body on each entry of a panel's corrections: its column, and the depths and the position of its K weights.
func (c *contraction) eachCorrection(panel dim.Expr, body func(column dim.Expr, depths []dim.Expr, position dim.Expr)) {
	list, entries := c.Region.Corrections, dim.Const(int64(dim.MaxSize))
	read := func(t *formula.Tensor, i, extent dim.Expr) dim.Expr {
		return c.Symbol(c.Load(c.Memory[t], i, nil).Convert(dtype.I64), dim.Zero, extent.Plus(-1))
	}
	c.ForRange(read(list.Starts, panel, entries), read(list.Starts, panel.Plus(1), entries), entries, func(entry dim.Expr) {
		places, depths := entry.Times(c.K+1), make([]dim.Expr, c.K)
		for i := range depths {
			depths[i] = read(list.Places, places.Plus(int64(i+1)), c.Region.Product.Length())
		}
		body(read(list.Places, places, dim.Const(machine.PanelWidth)), depths, entry.Times(c.K))
	})
}

// correctInLanes fills the columns of terms from offset on, for one panel. It leaves termsByColumn clear.
func (c *contraction) correctInLanes(panel, offset, count dim.Expr) {
	c.eachCorrection(panel, func(column dim.Expr, depths []dim.Expr, position dim.Expr) {
		weights := c.B.Load(c.Memory[c.Region.Corrections.Weights], c.Index(position), int(c.K), nil).Join(c.laneType()).Splat(c.Lanes)
		c.For(count.CeilDiv(dim.Const(c.stripe())), func(stripe dim.Expr) {
			for i, x := range c.riffled(depths, stripe, bits.Len(uint(c.K-1))) {
				sum := c.byColumn(column, stripe.Times(c.stripe()).Plus(int64(i*c.Lanes)))
				c.Store(c.termsByColumn, sum, c.dot(c.Instruction, x, weights, c.Load(c.termsByColumn, sum, nil)), nil)
			}
		})
	})
	c.For(count.CeilDiv(dim.Const(c.Lanes)), func(nth dim.Expr) {
		row := nth.Times(int64(c.Lanes))
		c.For(dim.Const(machine.PanelWidth/c.Lanes), func(vector dim.Expr) {
			first, square := vector.Times(int64(c.Lanes)), make([]*kernel.Value, c.Lanes)
			for i := range square {
				square[i] = c.Load(c.termsByColumn, c.byColumn(first.Plus(int64(i)), row), nil)
				c.Store(c.termsByColumn, c.byColumn(first.Plus(int64(i)), row), c.zero(), nil)
			}
			for i, x := range kernel.Transpose(square) {
				c.Store(c.terms, row.Plus(int64(i)).Times(c.termsWidth()).Add(offset).Add(first).Add(c.Lane), x, nil)
			}
		})
	})
}

// correctInScalars is correctInLanes for a few rows or a few corrections, which would not repay the transposes.
func (c *contraction) correctInScalars(p loops.Point, panel, offset, top, count dim.Expr) {
	at := func(row, column dim.Expr) dim.Expr { return row.Times(c.termsWidth()).Add(offset).Add(column) }
	c.For(count, func(row dim.Expr) {
		for column := 0; column < machine.PanelWidth; column += c.Lanes {
			c.Store(c.terms, at(row, c.Lane.Plus(int64(column))), c.zero(), nil)
		}
	})
	c.eachCorrection(panel, func(column dim.Expr, depths []dim.Expr, position dim.Expr) {
		c.For(count, func(row dim.Expr) {
			sum := c.B.Int(kernel.Type{Elem: c.sums.Elem, Lanes: 1}, 0)
			for i, k := range depths {
				x := c.Eval(c.Left, p.With(c.Rows.Vars, top.Add(row)).With(c.Region.Depth(), k))
				sum = x.Convert(c.sums.Elem).MulAdd(c.Load(c.Memory[c.Region.Corrections.Weights], position.Plus(int64(i)), nil).Convert(c.sums.Elem), sum)
			}
			c.Store(c.terms, at(row, column), sum.Add(c.Load(c.terms, at(row, column), nil)), nil)
		})
	})
}

// addCorrections completes the sums of the nth tile of a block.
func (c *contraction) addCorrections(sums []kernel.Variable, columns []loops.Point, nth dim.Expr) {
	first := c.packedColumn(columns[0])
	first = first.Sub(first.Mod(dim.Const(machine.PanelWidth)))
	for i, sum := range sums {
		row, column := nth.Times(int64(c.Height)).Plus(int64(i/c.vectors)), c.packedColumn(columns[i%c.vectors]).Sub(first)
		sum.Set(sum.Get().Add(c.Load(c.terms, row.Times(c.termsWidth()).Add(column).Add(c.Lane), nil)))
	}
}
