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

// The shared arrays of an attention, after those of two factors.
const weightSlot, partialSlot, scaleSlot = 2, 3, 4

// An attention emits an Attention.
type attention struct {
	*emitter
	*Attention
}

func (g *emitter) attention(s *Attention) {
	a := &attention{g, s}
	g.byRows(s.Queries.Extent, s.DecodeQueries, a.blocks, a.decode)
}

func (a *attention) float(x float64) *kernel.Value { return a.B.Float(loops.ScalarOf(dtype.F32), x) }

// mean divides a total by a sum of weights. With no keys it is 0, and with no weight NaN, unless that too is to be 0.
func (a *attention) mean(total, sum *kernel.Value) *kernel.Value {
	zero := a.float(0)
	if a.Region.Product.Bits == 1 {
		return zero.Lt(sum).Select(total.Div(sum), zero)
	}
	return a.Test([]dim.Expr{a.Keys.Extent.Plus(-1)}).Select(total.Div(sum), zero)
}

// scoreAt is the score of a key for a query, or -∞ past the end of either.
func (a *attention) scoreAt(p loops.Point, query, key dim.Expr, product *kernel.Value) *kernel.Value {
	inside := []dim.Expr{a.Queries.Extent.Plus(-1).Sub(query), a.Keys.Extent.Plus(-1).Sub(key)}
	return a.either(inside, []*kernel.Value{a.float(math.Inf(-1))}, func() (score []*kernel.Value) {
		a.Scoped(func() {
			p := p.With(a.Queries.Vars, query).With(a.Keys.Vars, key)
			if product != nil {
				a.Define(a.Product, p, product)
			}
			score = a.values(a.Score, []loops.Point{p})
		})()
		return score
	}, nil)[0]
}

// A softmax is one query's share of the running softmax of a block, which a few invocations do together.
type softmax struct {
	query, part     dim.Expr
	queries         int
	greatest, sum   kernel.Variable // the sum is of this invocation's keys only
	weights, scales *kernel.Memory
}

func (a *attention) blocks() {
	queries, weighing := a.BlockQueries, a.Weighing.Tile
	weights := &stages{a.Weighing.Left, a.shared(dtype.F32, weightSlot, blockKeys*queries)}
	values := a.newStages(a.Weighing.Right, 0)
	work := dim.Shape{count(a.Batch), a.Queries.Extent.CeilDiv(dim.Const(queries)), a.Columns.Extent.CeilDiv(dim.Const(weighing.N))}
	a.eachGroup(work.Count(), func(i dim.Expr) {
		index := a.Delinearize(work, i)
		p, top, left := a.locateOnce(loops.Point{}, a.Batch, index[0]), index[1].Times(int64(queries)), index[2].Times(int64(weighing.N))
		s := &softmax{
			query: a.thread.Mod(dim.Const(queries)), part: a.thread.Div(dim.Const(queries)), queries: queries,
			greatest: a.B.Variable(a.float(-math.MaxFloat32)), sum: a.B.Variable(a.float(0)),
			weights: weights.memory, scales: a.shared(dtype.F32, scaleSlot, queries),
		}
		m := a.plainCores(weighing, weights, values)
		totals, fetchers := m.newSums(), a.fetchers(values, p, left)
		a.For(a.Keys.Extent.CeilDiv(dim.Const(blockKeys)), func(keys dim.Expr) {
			first := keys.Times(blockKeys)
			a.B.If(a.needsBlock(s, p, top, first), a.Scoped(func() {
				a.scoreBlock(s, p, top, first)
				a.exponentiate(s)
				a.scaleRows(totals, s, (*kernel.Value).Mul)
				steps := dim.Min(a.Keys.Extent.Sub(first), dim.Const(blockKeys)).CeilDiv(dim.Const(attentionStep))
				a.pipeline(fetchers, first, a.Materialize(steps, dim.Const(blockKeys/attentionStep+1)), func(stage, step dim.Expr) {
					m.multiply(totals, step, stage)
				})
			}), nil)
		})
		sum := a.gather(s, s.sum.Get(), (*kernel.Value).Add)
		a.If([]dim.Expr{s.part.Neg()}, func() { a.Store(s.scales, s.query, sum, nil) }, nil)
		a.B.Barrier()
		a.scaleRows(totals, s, a.mean)
		a.finishTile(a.ResultEpilogue, totals, p, []loops.Axis{a.Queries}, a.Results, top, left)
		a.B.Barrier()
	})
}

// eachKey runs body on the keys of a block that fall to this invocation in the softmax.
func (a *attention) eachKey(s *softmax, body func(key, slot dim.Expr)) {
	a.For(dim.Const(blockKeys/threadsPerQuery), func(i dim.Expr) {
		key := s.part.Times(blockKeys / threadsPerQuery).Add(i)
		body(key, key.Times(int64(s.queries)).Add(s.query))
	})
}

// needsBlock says whether any query gives weight to any of a block of keys. One that has met only masked keys does.
func (a *attention) needsBlock(s *softmax, p loops.Point, top, first dim.Expr) *kernel.Value {
	masked, one := a.MaskTest(a.Generator), a.B.Index(1)
	if masked == nil {
		return one.Le(one)
	}
	needed, query := a.B.Variable(a.B.Index(0)), top.Add(s.query)
	a.eachKey(s, func(key, _ dim.Expr) {
		key = first.Add(key)
		a.If([]dim.Expr{a.Queries.Extent.Plus(-1).Sub(query), a.Keys.Extent.Plus(-1).Sub(key)}, func() {
			spared := masked(p.With(a.Queries.Vars, query).With(a.Keys.Vars, key)).And(a.float(loops.MaskedScore / 2).Lt(s.greatest.Get()))
			needed.Set(spared.Select(needed.Get(), one))
		}, nil)
	})
	return one.Le(a.combine(1, hlo.Max, dtype.I32, needed.Get())[0])
}

// scoreBlock fills the weights with the scores of a block of keys.
func (a *attention) scoreBlock(s *softmax, p loops.Point, top, first dim.Expr) {
	if a.Product == nil {
		a.eachKey(s, func(key, slot dim.Expr) {
			a.Store(s.weights, slot, a.scoreAt(p, top.Add(s.query), first.Add(key), nil), nil)
		})
		return
	}
	products := a.multiplyTile(a.multiplier(a.Scoring), p, first, top)
	a.eachSum(a.ScoreEpilogue, products, func(key, query dim.Expr, values []*kernel.Value) {
		for i, x := range values {
			values[i] = a.scoreAt(p, top.Add(query).Plus(int64(i)), first.Add(key), x)
		}
		a.storeVector(s.weights, key.Times(int64(s.queries)).Add(query), values)
	})
	a.B.Barrier()
}

// gather combines a value from each invocation of a query. A barrier must come before it is used again.
func (a *attention) gather(s *softmax, x *kernel.Value, combine func(x, y *kernel.Value) *kernel.Value) *kernel.Value {
	partials := a.shared(dtype.F32, partialSlot, a.size)
	a.Store(partials, a.thread, x, nil)
	a.B.Barrier()
	x = a.Load(partials, s.query, nil)
	for part := 1; part < threadsPerQuery; part++ {
		x = combine(x, a.Load(partials, s.query.Plus(int64(part*s.queries)), nil))
	}
	return x
}

// exponentiate turns a block's scores into weights, and leaves for each query the scale of what it has summed so far.
// The maximum passes over a NaN, whose weight is NaN all the same.
func (a *attention) exponentiate(s *softmax) {
	before := s.greatest.Get()
	a.eachKey(s, func(_, slot dim.Expr) { s.greatest.Set(a.Load(s.weights, slot, nil).Max(s.greatest.Get())) })
	greatest := a.gather(s, s.greatest.Get(), (*kernel.Value).Max)
	scale := maths.Weight(before.Sub(greatest))
	s.greatest.Set(greatest)
	s.sum.Set(s.sum.Get().Mul(scale))
	a.eachKey(s, func(_, slot dim.Expr) {
		weight := maths.Weight(a.Load(s.weights, slot, nil).Sub(greatest))
		a.Store(s.weights, slot, weight, nil)
		s.sum.Set(s.sum.Get().Add(weight))
	})
	a.If([]dim.Expr{s.part.Neg()}, func() { a.Store(s.scales, s.query, scale, nil) }, nil)
	a.B.Barrier()
}

// scaleRows applies each query's scale to its totals.
func (a *attention) scaleRows(totals sums, s *softmax, apply func(total, scale *kernel.Value) *kernel.Value) {
	for i, run := range slices.Collect(slices.Chunk(totals.Variables, totals.vector)) {
		row, _ := totals.place(dim.Const(i))
		scale := a.Load(s.scales, row, nil)
		for _, total := range run {
			total.Set(apply(total.Get(), scale))
		}
	}
}

// decode gives a workgroup one query, as a decoder has. Each invocation scores a key, and then they divide the keys
// and the columns between them.
func (a *attention) decode() {
	width := a.DecodeWidth
	parts, weights := a.column(width), a.shared(dtype.F32, weightSlot, a.size)
	work := dim.Shape{count(a.Batch), a.Queries.Extent}
	a.eachGroup(work.Count(), func(i dim.Expr) {
		index := a.Delinearize(work, i)
		p := a.locateOnce(loops.Point{}, a.Batch, index[0]).With(a.Queries.Vars, index[1])
		greatest, sum := a.B.Variable(a.float(-math.MaxFloat32)), a.B.Variable(a.float(0))
		totals := a.NewVariables(slices.Repeat([]*kernel.Value{a.float(0)}, (a.Columns.Bound()+width-1)/width))
		eachColumn := func(p loops.Point, body func(j int, p loops.Point)) {
			for j := range totals {
				column := a.thread.Mod(dim.Const(width)).Plus(int64(j * width))
				a.If([]dim.Expr{a.Columns.Extent.Plus(-1).Sub(column)}, a.Scoped(func() { body(j, locate(p, a.Results, column)) }), nil)
			}
		}
		a.For(a.Keys.Extent.CeilDiv(dim.Const(a.size)), func(keys dim.Expr) {
			first, before := keys.Times(int64(a.size)), greatest.Get()
			score := a.scoreAt(p, index[1], first.Add(a.thread), nil)
			greatest.Set(a.combine(1, hlo.Max, dtype.F32, score.Max(before))[0])
			scale, weight := maths.Weight(before.Sub(greatest.Get())), maths.Weight(score.Sub(greatest.Get()))
			sum.Set(sum.Get().LooseMulAdd(scale, weight))
			for _, total := range totals {
				total.Set(total.Get().Mul(scale))
			}
			a.Store(weights, a.thread, weight, nil)
			a.B.Barrier()
			a.stride(parts, dim.Min(a.Keys.Extent.Sub(first), dim.Const(a.size)), func(key dim.Expr) {
				eachColumn(p.With(a.Keys.Vars, first.Add(key)), func(j int, p loops.Point) {
					totals[j].Set(a.Load(weights, key, nil).LooseMulAdd(a.Eval(a.Value, p), totals[j].Get()))
				})
			})
			a.B.Barrier()
		})
		whole, all := a.combine(1, hlo.Add, dtype.F32, sum.Get())[0], a.combine(width, hlo.Add, dtype.F32, totals.Get()...)
		a.first(parts, func() {
			eachColumn(p, func(j int, p loops.Point) {
				a.Define(a.Region.Product, p, a.mean(all[j], whole))
				a.StorePoint(p)
			})
		})
	})
}
