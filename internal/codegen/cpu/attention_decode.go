package cpu

import (
	"math"

	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/codegen/maths"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// decode does the attention of one query, with lanes along the features, then the keys, then the columns.
func (a *attention) decode(p loops.Point) {
	lanes, chunk := dim.Const(a.Lanes), dim.Const(a.ChunkKeys)
	column := a.DecodeColumns
	eachColumn := func(p loops.Point, body func(p loops.Point, position dim.Expr)) {
		a.For(column.Tiles(), func(tile dim.Expr) {
			a.tile(column, tile, []loops.Point{p}, func(points []loops.Point) {
				for _, p := range points {
					body(p, column.Position(p))
				}
			})
		})
	}
	eachColumn(p, func(_ loops.Point, position dim.Expr) { a.Store(a.totals, position, a.constant(0), nil) })
	greatest, sum := a.B.Variable(a.constant(-math.MaxFloat32)), a.B.Variable(a.constant(0))

	a.For(a.Keys.Extent.CeilDiv(chunk), func(i dim.Expr) {
		length := a.Materialize(dim.Min(a.Keys.Extent.Sub(i.Mul(chunk)), chunk), chunk.Plus(1))
		eachKey := func(body func(j dim.Expr, p loops.Point)) {
			a.For(length, func(j dim.Expr) { body(j, p.With(a.Keys.Vars, a.Materialize(i.Mul(chunk).Add(j), a.Keys.Extent))) })
		}
		eachVector := func(body func(position dim.Expr)) {
			a.For(length.CeilDiv(lanes), func(v dim.Expr) { body(v.Mul(lanes).Add(a.Lane)) })
		}
		eachKey(func(j dim.Expr, p loops.Point) { a.Store(a.weights, j, a.Eval(a.Score, p), nil) })
		a.Store(a.weights, length.Add(a.Lane), a.constant(math.Inf(-1)), nil)

		before := greatest.Get()
		eachVector(func(j dim.Expr) { greatest.Set(a.Load(a.weights, j, nil).Max(greatest.Get())) })
		after := greatest.Get().FoldLanes((*kernel.Value).Max)
		decay := maths.Weight(before.Sub(after))
		greatest.Set(after)
		sum.Set(sum.Get().Mul(decay))
		eachVector(func(j dim.Expr) {
			weight := maths.Weight(a.Load(a.weights, j, nil).Sub(after))
			a.Store(a.weights, j, weight, nil)
			sum.Set(sum.Get().Add(weight))
		})

		eachColumn(p, func(_ loops.Point, c dim.Expr) { a.Store(a.totals, c, a.Load(a.totals, c, nil).Mul(decay), nil) })
		eachKey(func(j dim.Expr, p loops.Point) {
			weight := a.Load(a.weights, j, nil)
			eachColumn(p, func(p loops.Point, c dim.Expr) {
				a.Store(a.totals, c, weight.MulAdd(a.Eval(a.Value, p), a.Load(a.totals, c, nil)), nil)
			})
		})
	})
	total := sum.Get().FoldLanes((*kernel.Value).Add).Add(a.ifNoKeys())
	eachColumn(p, func(p loops.Point, c dim.Expr) { a.conclude(p, a.Load(a.totals, c, nil), total) })
}
