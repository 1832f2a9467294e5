package cpu

import (
	"math"

	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// decode does the attention of one query, with lanes along the features, then along the keys, then along the columns.
func (a *attention) decode(p loops.Point) {
	lanes, column := dim.Const(a.Lanes), a.DecodeColumns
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
	softmax := a.StartSoftmax(p, a.Lanes)
	first, end := a.KeyRange(p)
	a.eachChunk(a.Symbol(first, dim.Zero, a.Keys.Extent), a.Symbol(end, dim.Zero, a.Keys.Extent), func(start, length dim.Expr) {
		eachKey := func(body func(j dim.Expr, p loops.Point)) {
			a.For(length, func(j dim.Expr) { body(j, p.With(a.Keys.Vars, a.Materialize(start.Add(j), a.Keys.Extent))) })
		}
		eachVector := func(body func(position dim.Expr)) {
			a.For(length.CeilDiv(lanes), func(v dim.Expr) { body(v.Mul(lanes).Add(a.Lane)) })
		}
		eachKey(func(j dim.Expr, p loops.Point) { a.Store(a.weights, j, a.Eval(a.Score, p), nil) })
		a.Store(a.weights, length.Add(a.Lane), a.constant(math.Inf(-1)), nil) // which fills the last vector

		greatest := a.B.Variable(softmax.Max.Get())
		eachVector(func(j dim.Expr) { greatest.Set(a.Load(a.weights, j, nil).Max(greatest.Get())) })
		scale := softmax.Raise(greatest.Get().FoldLanes((*kernel.Value).Max))
		eachVector(func(j dim.Expr) {
			weight := softmax.Weight(a.Load(a.weights, j, nil))
			a.Store(a.weights, j, weight, nil)
			softmax.Add(weight)
		})

		eachColumn(p, func(_ loops.Point, c dim.Expr) { a.Store(a.totals, c, a.Load(a.totals, c, nil).Mul(scale), nil) })
		eachKey(func(j dim.Expr, p loops.Point) {
			weight := a.Load(a.weights, j, nil)
			eachColumn(p, func(p loops.Point, c dim.Expr) {
				a.Store(a.totals, c, weight.MulAdd(a.Eval(a.Value, p), a.Load(a.totals, c, nil)), nil)
			})
		})
	})
	denominator := a.Denominator(p, softmax.Max.Get().Extract(0, 1), softmax.Sum.Get().FoldLanes((*kernel.Value).Add))
	eachColumn(p, func(p loops.Point, c dim.Expr) { a.conclude(p, a.Load(a.totals, c, nil), denominator) })
}
