package schedule

import (
	"math"
	"slices"

	"github.com/tenon/tenon/internal/codegen/maths"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/kernel"
)

const (
	blockKeys      = 64
	attentionStep  = 8
	threadsInQuery = 4 // that share the softmax of one query
	// The shared arrays of F32, after those of two factors.
	weightSlot, partialSlot, scaleSlot = 2, 3, 4
)

// A groupAttention generates a softmax-weighted sum with a running maximum, whose scores never leave the workgroup:
//
//	for each batch, block of queries and block of columns    (shared between workgroups)
//		for each block of keys that is not masked from all the queries
//			multiply the keys by the queries, and put the scores in shared memory
//			raise each query's maximum, exponentiate its scores, and scale its totals to suit
//			multiply the weights by the values, and add that to the totals
//		divide the totals by the sums of weights, and run the epilogue
type groupAttention struct {
	*group
	attending
	batch, columns []axis
}

func (g *group) attention() {
	g.start(min(usualGroup, g.SharedBytes/(16<<10)*usualGroup/2)) // A block takes up to 16 KiB for each 128 invocations.
	r := g.region
	a := &groupAttention{group: g, attending: takeApart(r)}
	a.batch, a.columns = merge(r.Loops[:len(r.Loops)-r.Columns-1], r.Body, r.Target), merge(a.column.vars, r.Body, r.Target)
	g.byRows(a.query.extent, a.blocks, a.loneQueries)
}

func (a *groupAttention) float(x float64) *kernel.Value { return a.b.Float(scalarOf(dtype.F32), x) }

// mean divides a total by a sum of weights. With no keys it is 0, and with no weight NaN, unless that too is to be 0.
func (a *groupAttention) mean(total, sum *kernel.Value) *kernel.Value {
	zero := a.float(0)
	if a.region.Product.Bits == 1 {
		return zero.Lt(sum).Select(total.Div(sum), zero)
	}
	return a.holds([]dim.Expr{a.key.extent.Plus(-1)}).Select(total.Div(sum), zero)
}

// scoreAt is the score of a key for a query, or -∞ past the end of either.
func (a *groupAttention) scoreAt(p point, query, key dim.Expr, product *kernel.Value) *kernel.Value {
	inside := []dim.Expr{a.query.extent.Plus(-1).Sub(query), a.key.extent.Plus(-1).Sub(key)}
	return a.either(inside, []*kernel.Value{a.float(math.Inf(-1))}, func() (score []*kernel.Value) {
		a.scoped(func() {
			p := p.with(a.query.vars, query).with(a.key.vars, key)
			if product != nil {
				a.define(a.product, p, product)
			}
			score = a.values(a.score, []point{p})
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

func (a *groupAttention) blocks() {
	queries := a.size / threadsInQuery
	scoring := block{rows: blockKeys, columns: queries, step: attentionStep, height: usualRun, width: usualRun}
	weighing := block{rows: queries, columns: 64, step: attentionStep, height: usualRun, width: usualRun}
	if !atMost(a.column.extent, 64) && a.SharedBytes >= 48<<10 {
		weighing.columns, weighing.width = 128, 2*usualRun
	}
	// The weights are the first factor of the second product, and are all in shared memory already.
	weights := &factor{width: queries, step: attentionStep, pitch: queries, memory: a.shared(dtype.F32, weightSlot, blockKeys*queries)}
	values := a.plainFactor(a.weighted, a.column.vars, a.key.vars, weighing.columns, attentionStep, dtype.F32, 0)
	work := dim.Shape{count(a.batch), a.query.extent.CeilDiv(dim.Const(queries)), a.column.extent.CeilDiv(dim.Const(weighing.columns))}
	a.eachGroup(work.Count(), func(i dim.Expr) {
		index := a.settleAll(work, i)
		p, top, left := a.locateOnce(point{}, a.batch, index[0]), index[1].Times(int64(queries)), index[2].Times(int64(weighing.columns))
		s := &softmax{
			query: a.thread.Mod(dim.Const(queries)), part: a.thread.Div(dim.Const(queries)), queries: queries,
			greatest: a.b.Variable(a.float(-math.MaxFloat32)), sum: a.b.Variable(a.float(0)),
			weights: weights.memory, scales: a.shared(dtype.F32, scaleSlot, queries),
		}
		m := a.newMultiplier(weighing, weights, values)
		totals, fetchers := m.newSums(), a.fetchers(values, p, left)
		a.each(a.key.extent.CeilDiv(dim.Const(blockKeys)), func(keys dim.Expr) {
			first := keys.Times(blockKeys)
			a.b.If(a.needsBlock(s, p, top, first), a.scoped(func() {
				a.scoreBlock(scoring, s, p, top, first)
				a.exponentiate(s)
				a.scaleRows(totals, s, (*kernel.Value).Mul)
				steps := dim.Min(a.key.extent.Sub(first), dim.Const(blockKeys)).CeilDiv(dim.Const(attentionStep))
				a.pipeline(fetchers, first, a.settle(steps, dim.Const(blockKeys/attentionStep+1)), func(slab, step dim.Expr) {
					m.multiply(totals, step, slab)
				})
			}), nil)
		})
		sum := a.gather(s, s.sum.Get(), (*kernel.Value).Add)
		a.branch([]dim.Expr{s.part.Neg()}, func() { a.store(s.scales, s.query, sum, nil) }, nil)
		a.b.Barrier()
		a.scaleRows(totals, s, a.mean)
		a.finishTile(totals, p, []axis{a.query}, a.columns, top, left)
		a.b.Barrier()
	})
}

// eachKey runs body on the keys of a block that fall to this invocation in the softmax.
func (a *groupAttention) eachKey(s *softmax, body func(key, slot dim.Expr)) {
	a.each(dim.Const(blockKeys/threadsInQuery), func(i dim.Expr) {
		key := s.part.Times(blockKeys / threadsInQuery).Add(i)
		body(key, key.Times(int64(s.queries)).Add(s.query))
	})
}

// needsBlock says whether any query gives weight to any of a block of keys. One that has met only masked keys does.
func (a *groupAttention) needsBlock(s *softmax, p point, top, first dim.Expr) *kernel.Value {
	masked, one := a.maskTest(a.generator), a.b.Index(1)
	if masked == nil {
		return one.Le(one)
	}
	needed, query := a.b.Variable(a.b.Index(0)), top.Add(s.query)
	a.eachKey(s, func(key, _ dim.Expr) {
		key = first.Add(key)
		a.branch([]dim.Expr{a.query.extent.Plus(-1).Sub(query), a.key.extent.Plus(-1).Sub(key)}, func() {
			spared := masked(p.with(a.query.vars, query).with(a.key.vars, key)).And(a.float(maskedScore / 2).Lt(s.greatest.Get()))
			needed.Set(spared.Select(needed.Get(), one))
		}, nil)
	})
	return one.Le(a.combine(1, hlo.Max, dtype.I32, needed.Get())[0])
}

// scoreBlock fills the weights with the scores of a block of keys.
func (a *groupAttention) scoreBlock(b block, s *softmax, p point, top, first dim.Expr) {
	if a.product == nil {
		a.eachKey(s, func(key, slot dim.Expr) {
			a.store(s.weights, slot, a.scoreAt(p, top.Add(s.query), first.Add(key), nil), nil)
		})
		return
	}
	keys := a.plainFactor(a.ofKey, a.key.vars, a.feature.vars, b.rows, b.step, dtype.F32, 0)
	queries := a.plainFactor(a.ofQuery, a.query.vars, a.feature.vars, b.columns, b.step, dtype.F32, 1)
	products := a.multiplyTile(a.newMultiplier(b, keys, queries), p, first, top)
	a.eachSum(products, weight(a.score, a.product), func(key, query dim.Expr, values []*kernel.Value) {
		for i, x := range values {
			values[i] = a.scoreAt(p, top.Add(query).Plus(int64(i)), first.Add(key), x)
		}
		a.storeRun(s.weights, key.Times(int64(s.queries)).Add(query), values)
	})
	a.b.Barrier()
}

// gather combines a value from each invocation of a query. A barrier must come before it is used again.
func (a *groupAttention) gather(s *softmax, x *kernel.Value, combine func(x, y *kernel.Value) *kernel.Value) *kernel.Value {
	partials := a.shared(dtype.F32, partialSlot, a.size)
	a.store(partials, a.thread, x, nil)
	a.b.Barrier()
	x = a.load(partials, s.query, nil)
	for part := 1; part < threadsInQuery; part++ {
		x = combine(x, a.load(partials, s.query.Plus(int64(part*s.queries)), nil))
	}
	return x
}

// exponentiate turns a block's scores into weights, and leaves for each query the scale of what it has summed so far.
// The maximum passes over a NaN, whose weight is NaN all the same.
func (a *groupAttention) exponentiate(s *softmax) {
	before := s.greatest.Get()
	a.eachKey(s, func(_, slot dim.Expr) { s.greatest.Set(a.load(s.weights, slot, nil).Max(s.greatest.Get())) })
	greatest := a.gather(s, s.greatest.Get(), (*kernel.Value).Max)
	scale := maths.Weight(before.Sub(greatest))
	s.greatest.Set(greatest)
	s.sum.Set(s.sum.Get().Mul(scale))
	a.eachKey(s, func(_, slot dim.Expr) {
		weight := maths.Weight(a.load(s.weights, slot, nil).Sub(greatest))
		a.store(s.weights, slot, weight, nil)
		s.sum.Set(s.sum.Get().Add(weight))
	})
	a.branch([]dim.Expr{s.part.Neg()}, func() { a.store(s.scales, s.query, scale, nil) }, nil)
	a.b.Barrier()
}

// scaleRows applies each query's scale to its totals.
func (a *groupAttention) scaleRows(totals sums, s *softmax, apply func(total, scale *kernel.Value) *kernel.Value) {
	for i, run := range slices.Collect(slices.Chunk(totals.variables, totals.run)) {
		row, _ := totals.place(dim.Const(i))
		scale := a.load(s.scales, row, nil)
		for _, total := range run {
			total.Set(apply(total.Get(), scale))
		}
	}
}

// loneQueries gives a workgroup one query, as a decoder has. Each invocation scores a key, and then they divide the keys
// and the columns between them.
func (a *groupAttention) loneQueries() {
	width := 1
	for width < min(a.column.most(), a.size) {
		width *= 2
	}
	parts, weights := a.parts(width), a.shared(dtype.F32, weightSlot, a.size)
	work := dim.Shape{count(a.batch), a.query.extent}
	a.eachGroup(work.Count(), func(i dim.Expr) {
		index := a.settleAll(work, i)
		p := a.locateOnce(point{}, a.batch, index[0]).with(a.query.vars, index[1])
		greatest, sum := a.b.Variable(a.float(-math.MaxFloat32)), a.b.Variable(a.float(0))
		totals := a.variables(slices.Repeat([]*kernel.Value{a.float(0)}, (a.column.most()+width-1)/width))
		eachColumn := func(p point, body func(j int, p point)) {
			for j := range totals {
				column := a.thread.Mod(dim.Const(width)).Plus(int64(j * width))
				a.branch([]dim.Expr{a.column.extent.Plus(-1).Sub(column)}, a.scoped(func() { body(j, locate(p, a.columns, column)) }), nil)
			}
		}
		a.each(a.key.extent.CeilDiv(dim.Const(a.size)), func(keys dim.Expr) {
			first, before := keys.Times(int64(a.size)), greatest.Get()
			score := a.scoreAt(p, index[1], first.Add(a.thread), nil)
			greatest.Set(a.combine(1, hlo.Max, dtype.F32, score.Max(before))[0])
			scale, weight := maths.Weight(before.Sub(greatest.Get())), maths.Weight(score.Sub(greatest.Get()))
			sum.Set(sum.Get().LooseMulAdd(scale, weight))
			for _, total := range totals {
				total.Set(total.Get().Mul(scale))
			}
			a.store(weights, a.thread, weight, nil)
			a.b.Barrier()
			a.stride(parts, dim.Min(a.key.extent.Sub(first), dim.Const(a.size)), func(key dim.Expr) {
				eachColumn(p.with(a.key.vars, first.Add(key)), func(j int, p point) {
					totals[j].Set(a.load(weights, key, nil).LooseMulAdd(a.value(a.weighted, p), totals[j].Get()))
				})
			})
			a.b.Barrier()
		})
		whole, all := a.combine(1, hlo.Add, dtype.F32, sum.Get())[0], a.combine(width, hlo.Add, dtype.F32, totals.get()...)
		a.first(parts, func() {
			eachColumn(p, func(j int, p point) {
				a.define(a.region.Product, p, a.mean(all[j], whole))
				a.storeOne(p)
			})
		})
	})
}
