package cpu

import (
	"slices"

	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// Winograd's inner product (1968) takes two steps of a sum with one multiplication:
//
//	a₀w₀ + a₁w₁ = (a₀ + w₁)(a₁ + w₀) - a₀a₁ - w₀w₁
//
// The term Σ a₀a₁ is the same for a whole row, and Σ w₀w₁ for a whole column, so each is computed once. In integers that have
// the headroom for the additions it is exact. It makes pmaddwd a quarter faster on cores with twice as many adders as multipliers.

// pairedSteps does the i'th step of a chunk and the next.
func (c *contraction) pairedSteps(k chunk, rows, columns []loops.Point, i dim.Expr, sums []kernel.Variable) {
	add := func(a, w *kernel.Value) *kernel.Value {
		return a.Splat(c.Lanes).Join(c.Left.DType).Add(w.Join(c.Left.DType)).Join(c.laneType())
	}
	w0, w1 := c.vectorsAt(k, columns, i), c.vectorsAt(k, columns, i.Plus(1))
	for r, p := range rows {
		a0, a1 := c.scalar(k, p, i), c.scalar(k, p, i.Plus(1))
		for j := range columns {
			c.mulAdd(add(a0, w1[j]), add(a1, w0[j]), sums[r*c.vectors+j])
		}
	}
}

// storeRowTerms computes the term of count rows from top on, with lanes along the depth.
func (c *contraction) storeRowTerms(p loops.Point, top, count dim.Expr) {
	if !c.Paired {
		return
	}
	outer, steps := c.Depth[:len(c.Depth)-1], c.Depth[len(c.Depth)-1].Extent
	c.ForRange(top, top.Add(count), c.Rows.Extent, func(row dim.Expr) {
		sum := c.B.Variable(c.zero())
		c.Nest(outer, []loops.Point{p.With(c.Rows.Vars, row)}, func(points []loops.Point) {
			c.unrolled(steps.Div(dim.Const(c.Lanes)), depthUnroll, func(dim.Expr) {}, func(i dim.Expr) {
				a := c.loadSteps(c.atStep(points[0], i.Times(int64(c.Lanes)), 0), c.Lanes)
				pairs := a.Join(dtype.U64) // Shifted, each even lane has the step after it, and each odd one has zero.
				c.mulAdd(a, pairs.Shr(pairs.Int(32)).Join(c.laneType()), sum)
			})
		})
		c.Store(c.rowTerms, row.Sub(top), sum.Get().FoldLanes((*kernel.Value).Add), nil)
	})
}

// storeColumnTerms computes the term of each column of a panel.
func (c *contraction) storeColumnTerms(k chunk) {
	if !c.Paired {
		return
	}
	sums := c.NewVariables(slices.Repeat([]*kernel.Value{c.zero()}, c.vectors))
	c.Nest(k.outer, c.anyPanel(c.Columns, k.panel, k.Point), func(columns []loops.Point) {
		c.For(k.length.Div(dim.Const(2)), func(i dim.Expr) {
			w0, w1 := c.vectorsAt(k, columns, i.Times(2)), c.vectorsAt(k, columns, i.Times(2).Plus(1))
			for j, sum := range sums {
				c.mulAdd(w0[j], w1[j], sum)
			}
		})
	})
	for j, sum := range sums {
		c.Store(c.columnTerms, c.slot(dim.Zero, j), sum.Get(), nil)
	}
}

// subtractTerms completes the sums of the nth tile of a block.
func (c *contraction) subtractTerms(sums []kernel.Variable, nth dim.Expr) {
	for i, sum := range sums {
		row := c.Load(c.rowTerms, nth.Times(int64(c.Height)).Plus(int64(i/c.vectors)), nil)
		sum.Set(sum.Get().Sub(row).Sub(c.Load(c.columnTerms, c.slot(dim.Zero, i%c.vectors), nil)))
	}
}
