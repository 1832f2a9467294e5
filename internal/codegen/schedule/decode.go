package schedule

import (
	"math"

	"github.com/tenon/tenon/internal/codegen/maths"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// maxLoneQueries is the number of queries up to which an attention takes them one by one, as in decoding, since they
// would leave most lanes of a panel idle.
const maxLoneQueries = 3

// loneQuery does the attention of one query, with lanes along the features, then the keys, then the columns.
func (a *attention) loneQuery(p point) {
	lanes, chunk := dim.Const(a.lanes), dim.Const(a.chunk())
	column := a.column
	column.lanes, column.unroll = a.lanes, min(a.columns/a.lanes, a.machine.Registers/2)
	eachColumn := func(p point, body func(p point, position dim.Expr)) {
		a.each(column.tiles(), func(tile dim.Expr) {
			a.tile(column, tile, []point{p}, func(points []point) {
				for _, p := range points {
					body(p, column.position(p))
				}
			})
		})
	}
	eachColumn(p, func(_ point, position dim.Expr) { a.store(a.totals, position, a.constant(0), nil) })
	greatest, sum := a.b.Variable(a.constant(-math.MaxFloat32)), a.b.Variable(a.constant(0))

	a.each(a.key.extent.CeilDiv(chunk), func(i dim.Expr) {
		length := a.settle(dim.Min(a.key.extent.Sub(i.Mul(chunk)), chunk), chunk.Plus(1))
		eachKey := func(body func(j dim.Expr, p point)) {
			a.each(length, func(j dim.Expr) { body(j, p.with(a.key.vars, a.settle(i.Mul(chunk).Add(j), a.key.extent))) })
		}
		eachVector := func(body func(position dim.Expr)) {
			a.each(length.CeilDiv(lanes), func(v dim.Expr) { body(v.Mul(lanes).Add(a.lane)) })
		}
		eachKey(func(j dim.Expr, p point) { a.store(a.weights, j, a.value(a.score, p), nil) })
		a.store(a.weights, length.Add(a.lane), a.constant(math.Inf(-1)), nil)

		before := greatest.Get()
		eachVector(func(j dim.Expr) { greatest.Set(a.load(a.weights, j, nil).Max(greatest.Get())) })
		after := greatest.Get().FoldLanes((*kernel.Value).Max)
		decay := maths.Weight(before.Sub(after))
		greatest.Set(after)
		sum.Set(sum.Get().Mul(decay))
		eachVector(func(j dim.Expr) {
			weight := maths.Weight(a.load(a.weights, j, nil).Sub(after))
			a.store(a.weights, j, weight, nil)
			sum.Set(sum.Get().Add(weight))
		})

		eachColumn(p, func(_ point, c dim.Expr) { a.store(a.totals, c, a.load(a.totals, c, nil).Mul(decay), nil) })
		eachKey(func(j dim.Expr, p point) {
			weight := a.load(a.weights, j, nil)
			eachColumn(p, func(p point, c dim.Expr) {
				a.store(a.totals, c, weight.MulAdd(a.value(a.weighted, p), a.load(a.totals, c, nil)), nil)
			})
		})
	})
	total := sum.Get().FoldLanes((*kernel.Value).Add).Add(a.ifNoKeys())
	eachColumn(p, func(p point, c dim.Expr) { a.conclude(p, a.load(a.totals, c, nil), total) })
}
