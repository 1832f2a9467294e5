package gpu

import (
	"math"
	"slices"

	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/codegen/maths"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// A queryRow is this invocation's share of one query, whose keys and columns are spread over a quad.
type queryRow struct {
	loops.Softmax
	at     loops.Point
	totals loops.Variables
}

// onTensorCores follows FlashAttention-2, by Dao. Each warp has its own queries. The sums of the first product have the layout
// of the second's first factor, so scores stay in registers, and warps meet only to pass on stages of keys and values.
func (a *attention) onTensorCores() {
	scoring, weighing, t := a.tensorCores(a.Scoring), a.tensorCores(a.Weighing), a.Scoring.Tile
	queries, keys, values := a.newStages(a.Scoring.Left, 0, 1), a.newStages(a.Scoring.Right, 1, t.Stages), a.newStages(a.Weighing.Right, 2, t.Stages)
	work := dim.Shape{count(a.Outer), a.Queries.Extent.CeilDiv(dim.Const(t.M))}
	a.eachGroup(work.Count(), func(i dim.Expr) {
		// Under a causal mask the last queries take the longest, so they start first.
		index := a.Delinearize(work, i)
		p, top := a.locateOnce(loops.Point{}, a.Outer, index[0]), a.Materialize(work[1].Plus(-1).Sub(index[1]), work[1]).Times(int64(t.M))
		totals := weighing.newSums()
		var rows []queryRow
		var points []loops.Point
		for own := range slices.Chunk(totals.Variables, len(totals.Variables)/scoring.rows()) {
			// A query that is past the end repeats the last.
			query := dim.Min(top.Add(scoring.row(dim.Const(len(rows)))), a.Queries.Extent.Plus(-1))
			at := p.With(a.Queries.Vars, a.Materialize(query, a.Queries.Extent))
			rows, points = append(rows, queryRow{a.StartSoftmax(at, 1), at, own}), append(points, at)
		}
		from, to := a.sharedRange(points...)
		first := from.Div(dim.Const(t.N))
		steps := a.Materialize(dim.Max(to.CeilDiv(dim.Const(t.N)).Sub(first), dim.Zero), a.Keys.Extent.CeilDiv(dim.Const(t.N)).Plus(1))
		a.If([]dim.Expr{steps.Plus(-1)}, func() {
			once := pipeline{a.fetchers(queries, p, top), 1, dim.Zero, dim.One} // Its copies join the first keys' group.
			a.startStage(once, dim.Zero, dim.Zero)
			a.finishStage(once, dim.Zero)
			a.runPipeline(pipeline{slices.Concat(a.fetchers(keys, p, dim.Zero), a.fetchers(values, p, dim.Zero)), t.Stages, first, steps}, func(stage, step dim.Expr) {
				// An invocation has two neighbours among each 8 keys.
				block := a.Materialize(first.Add(step), a.Keys.Extent.CeilDiv(dim.Const(t.N))).Times(int64(t.N))
				key := func(j dim.Expr) dim.Expr {
					index := dim.Static(t.N/8, 2).Unflatten(j)
					return block.Add(index[0].Times(8)).Add(scoring.member.Times(2)).Add(index[1])
				}
				a.B.If(a.warpNeedsBlock(rows, key), a.Scoped(func() {
					products := scoring.newSums()
					scoring.multiplier(queries, keys.transposed()).multiply(products, dim.Zero, stage)
					var weights [][]*kernel.Value
					for own := range slices.Chunk(products.Variables, t.N/4) {
						row := rows[len(weights)]
						a.score(row, own, block, key)
						weights = append(weights, a.weigh(row, own.Get()))
					}
					weighing.multiply(totals, func(k int) (fragments [][]*kernel.Value) {
						for pair := range slices.Chunk(weights, 2) {
							fragments = append(fragments, []*kernel.Value{pair[0][k/8], pair[1][k/8], pair[0][k/8+1], pair[1][k/8+1]})
						}
						return fragments
					}, values, stage)
				}), nil)
			})
		}, nil)
		for _, row := range rows {
			sum := overQuad(row.Sum.Get(), (*kernel.Value).Add)
			scale := a.Mean(a.float(1), a.Denominator(row.at, row.Max.Get(), sum))
			for _, total := range row.totals {
				total.Set(scale.Eq(a.float(0)).Select(scale, total.Get().Mul(scale)))
			}
		}
		place := tilePlace{a.Weighing.Tile, []loops.Axis{a.Queries}, a.Results, top, dim.Zero}
		a.finishTile(a.ResultEpilogue, weighing.regroup(totals, a.ResultEpilogue.Vector), p, place)
	})
}

func overQuad(x *kernel.Value, combine func(x, y *kernel.Value) *kernel.Value) *kernel.Value {
	x = combine(x, x.Butterfly(1))
	return combine(x, x.Butterfly(2))
}

// atKey returns a query's point at a key, which may be past the end.
func (a *attention) atKey(p loops.Point, key dim.Expr) loops.Point {
	if a.LoadsByKey {
		key = a.Materialize(dim.Min(key, a.Keys.Extent.Plus(-1)), a.Keys.Extent)
	}
	if p = p.With(a.Keys.Vars, key); a.Diagonal != nil {
		isBefore := a.Bounded(key).Lt(a.Bounded(a.Diagonal.End.Substitute(p.At)))
		if !a.Diagonal.HoldsBefore {
			isBefore = isBefore.Not()
		}
		a.Define(a.Diagonal.Condition, p, isBefore)
	}
	return p
}

// warpNeedsBlock is needsBlock for the queries of one warp.
func (a *attention) warpNeedsBlock(rows []queryRow, key func(j dim.Expr) dim.Expr) *kernel.Value {
	skips := a.B.Int(loops.ScalarOf(dtype.Bool), 1)
	if !a.SkipsMasked {
		return skips
	}
	for _, row := range rows {
		skips = skips.And(a.float(loops.MaskedScore / 2).Lt(row.Max.Get()))
	}
	// The search ends at the first key that is not masked, which in most blocks is the first.
	j, soFar, keys := a.B.Variable(a.B.Index(0)), a.B.Variable(skips), a.Scoring.Tile.N/4
	a.While(func() *kernel.Value { return soFar.Get().And(j.Get().Lt(a.B.Index(keys))) }, func() {
		for _, row := range rows {
			soFar.Set(soFar.Get().And(a.IsMasked(a.unranged(), a.atKey(row.at, key(a.Symbol(j.Get(), dim.Zero, dim.Const(keys-1)))))))
		}
		j.Set(j.Get().Add(a.B.Index(1)))
	})
	needs := butterflies(1, kernel.WarpSize, []*kernel.Value{soFar.Get().Not().Convert(dtype.I32)}, func(x, y []*kernel.Value) []*kernel.Value {
		return []*kernel.Value{x[0].Or(y[0])}
	})
	return needs[0].Ne(a.B.Index(0))
}

// score turns a query's products with a block of keys into scores. Only a block at an end of the query's range is held to that.
func (a *attention) score(row queryRow, products loops.Variables, block dim.Expr, key func(j dim.Expr) dim.Expr) {
	for j, product := range products {
		p := a.atKey(row.at, key(dim.Const(j)))
		a.Define(a.Product, p, product.Get())
		product.Set(a.Eval(a.Unranged, p))
	}
	size := dim.Const(a.Scoring.Tile.N)
	if a.First == nil && a.End == nil && a.Keys.Extent.Mod(size) == dim.Zero {
		return
	}
	first, end := a.KeyRange(row.at)
	a.B.If(a.Bounded(block).Lt(first).Or(end.Lt(a.Bounded(block.Add(size)))), a.Scoped(func() {
		for j, score := range products {
			key := a.Bounded(key(dim.Const(j)))
			inside := key.Lt(end)
			if a.First != nil {
				inside = inside.And(first.Le(key))
			}
			score.Set(inside.Select(score.Get(), a.float(math.Inf(-1))))
		}
	}), nil)
}

// weigh takes a block's scores into a query's softmax, and returns their weights, rounded and in pairs. The hardware's own
// exponential is enough, since that rounding is a thousand times greater than its error.
func (a *attention) weigh(row queryRow, scores []*kernel.Value) (pairs []*kernel.Value) {
	greatest := row.Max.Get()
	for _, x := range scores {
		greatest = greatest.MaxNumber(x)
	}
	greatest = overQuad(greatest, (*kernel.Value).MaxNumber)
	scale := row.Raise(greatest)
	for _, total := range row.totals {
		total.Set(total.Get().Mul(scale))
	}
	for i, x := range scores {
		scores[i] = x.Sub(greatest).Mul(a.float(math.Log2E)).RoughExp2()
		row.Add(scores[i])
	}
	for pair := range slices.Chunk(scores, 2) {
		pairs = append(pairs, a.roundPair(pair[0], pair[1]))
	}
	return pairs
}

func (a *attention) roundPair(x, y *kernel.Value) *kernel.Value {
	t := a.Weighing.Instruction.Left
	if a.B.Features.RoundPair {
		return x.RoundPair(y, t)
	}
	low, high := maths.Apply(hlo.Convert, t, a.elem, x).Convert(dtype.U32), maths.Apply(hlo.Convert, t, a.elem, y).Convert(dtype.U32)
	return high.Shl(high.Int(16)).Or(low)
}
