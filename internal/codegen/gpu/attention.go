package gpu

import (
	"math"
	"slices"

	"github.com/tenon/tenon/internal/codegen/loops"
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
	elem dtype.Type
}

func (g *emitter) attention(s *Attention) {
	a := &attention{g, s, g.Region.Product.DType}
	many := a.blocks
	if s.Scoring.Instruction != nil {
		many = a.onTensorCores
	}
	g.byRows(s.Queries.Extent, s.DecodeQueries, many, func() { g.inParts(s.DecodeParts, a.decode, a.mergeParts) })
}

func (a *attention) float(x float64) *kernel.Value { return a.B.Float(loops.ScalarOf(a.elem), x) }

// scoreAt is the score of a key for a query, or -∞ past the end of either. The product is computed unless it is given.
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

// sharedRange returns the keys that any query of the workgroup gives weight to, where this invocation has those at some points.
func (a *attention) sharedRange(queries ...loops.Point) (from, to dim.Expr) {
	first, end := a.Bounded(a.Keys.Extent), a.B.Index(0)
	for _, p := range queries {
		own, ownEnd := a.KeyRange(p)
		if a.Diagonal != nil {
			ownEnd = ownEnd.Min(a.diagonalEnd(p))
		}
		first, end = first.Min(own), end.Max(ownEnd)
	}
	if from, to = dim.Zero, a.Keys.Extent; a.First != nil {
		from = a.Symbol(a.combine(1, hlo.Min, dtype.I32, first)[0], dim.Zero, a.Keys.Extent)
	}
	if a.End != nil || a.Diagonal != nil {
		to = a.Symbol(a.combine(1, hlo.Max, dtype.I32, end)[0], dim.Zero, a.Keys.Extent)
	}
	return from, to
}

// diagonalEnd returns the key from which the mask hides all from the query at p, if it leaves those before. Otherwise it returns
// the number of keys.
func (a *attention) diagonalEnd(p loops.Point) *kernel.Value {
	p = p.With(a.Keys.Vars, dim.Zero)
	isMasked := func(before bool) (masked *kernel.Value) {
		a.Scoped(func() {
			holds := map[bool]int64{a.Diagonal.HoldsBefore: 1}[before]
			a.Define(a.Diagonal.Condition, p, a.B.Int(loops.ScalarOf(dtype.Bool), holds))
			masked = a.IsMasked(a.unranged(), p)
		})()
		return masked
	}
	end, all := a.Bounded(a.Diagonal.End.Substitute(p.At)), a.Bounded(a.Keys.Extent)
	return isMasked(false).And(isMasked(true).Not()).And(a.B.Index(0).Lt(end)).Select(end, all)
}

// eachBlock runs body on the first key of each block of the given size that has a key from from up to to. Blocks start on
// multiples of their size, so that loads stay aligned.
func (a *attention) eachBlock(from, to dim.Expr, size int, body func(first dim.Expr)) {
	block := dim.Const(size)
	a.ForRange(from.Div(block), to.CeilDiv(block), a.Keys.Extent.CeilDiv(block), func(i dim.Expr) { body(i.Mul(block)) })
}

// A queryShare is this invocation's part in the softmax of a block: some of the keys of one query.
type queryShare struct {
	loops.Softmax
	query, part     dim.Expr // which query of the block, and which of its threadsPerQuery parts
	weights, scales *kernel.Memory
}

func (a *attention) blocks() {
	queries, weighing := a.BlockQueries, a.Weighing.Tile
	weights := &stages{a.Weighing.Left, a.shared(a.elem, weightSlot, blockKeys*queries)}
	values := a.newStages(a.Weighing.Right, 0, weighing.Stages)
	work := dim.Shape{count(a.Outer), a.Queries.Extent.CeilDiv(dim.Const(queries)), a.Columns.Extent.CeilDiv(dim.Const(weighing.N))}
	a.eachGroup(work.Count(), func(i dim.Expr) {
		index := a.Delinearize(work, i)
		p, top, left := a.locateOnce(loops.Point{}, a.Outer, index[0]), index[1].Times(int64(queries)), index[2].Times(int64(weighing.N))
		s := &queryShare{
			query: a.thread.Mod(dim.Const(queries)), part: a.thread.Div(dim.Const(queries)),
			weights: weights.memory, scales: a.shared(a.elem, scaleSlot, queries),
		}
		// An invocation whose query is past the end repeats the last.
		own := p.With(a.Queries.Vars, a.Materialize(dim.Min(top.Add(s.query), a.Queries.Extent.Plus(-1)), a.Queries.Extent))
		s.Softmax = a.StartSoftmax(own, 1)
		from, to := a.sharedRange(own)
		m := a.plainCores(weighing, a.elem, weights, values)
		totals, fetchers := m.newSums(), a.fetchers(values, p, left)
		a.eachBlock(from, to, blockKeys, func(first dim.Expr) {
			a.B.If(a.needsBlock(s, p, top, first), a.Scoped(func() {
				a.scoreBlock(s, p, top, first)
				a.exponentiate(s)
				a.scaleRows(totals, s, (*kernel.Value).Mul)
				steps := dim.Min(a.Keys.Extent.Sub(first), dim.Const(blockKeys)).CeilDiv(dim.Const(weighing.K))
				steps = a.Materialize(steps, dim.Const(blockKeys/weighing.K+1))
				a.runPipeline(pipeline{fetchers, weighing.Stages, first.Div(dim.Const(weighing.K)), steps}, func(stage, step dim.Expr) {
					m.multiply(totals, step, stage)
				})
			}), nil)
		})
		a.publish(s, a.Denominator(own, s.Max.Get(), a.combineParts(s, s.Sum.Get(), (*kernel.Value).Add)))
		a.scaleRows(totals, s, a.Mean)
		a.finishTile(a.ResultEpilogue, totals, p, tilePlace{weighing, []loops.Axis{a.Queries}, a.Results, top, left})
		a.B.Barrier()
	})
}

// eachKey runs body on the keys of a block that fall to this invocation in the softmax, and their places among the weights.
func (a *attention) eachKey(s *queryShare, body func(key, slot dim.Expr)) {
	a.For(dim.Const(blockKeys/threadsPerQuery), func(i dim.Expr) {
		key := s.part.Times(blockKeys / threadsPerQuery).Add(i)
		body(key, key.Times(int64(a.BlockQueries)).Add(s.query))
	})
}

// needsBlock says whether any query of the workgroup may give weight to a block of keys. A masked key has no weight only beside
// one that is not, so a query that has met nothing but masked keys so far needs every block.
func (a *attention) needsBlock(s *queryShare, p loops.Point, top, first dim.Expr) *kernel.Value {
	one := a.B.Index(1)
	if !a.SkipsMasked {
		return one.Le(one)
	}
	needed, query := a.B.Variable(a.B.Index(0)), top.Add(s.query)
	a.eachKey(s, func(key, _ dim.Expr) {
		key = first.Add(key)
		a.If([]dim.Expr{a.Queries.Extent.Plus(-1).Sub(query), a.Keys.Extent.Plus(-1).Sub(key)}, func() {
			masked := a.IsMasked(a.Attention.Attention, p.With(a.Queries.Vars, query).With(a.Keys.Vars, key))
			needed.Set(masked.And(a.float(loops.MaskedScore/2).Lt(s.Max.Get())).Select(needed.Get(), one))
		}, nil)
	})
	return one.Le(a.combine(1, hlo.Max, dtype.I32, needed.Get())[0])
}

// scoreBlock fills the weights with the scores of a block of keys.
func (a *attention) scoreBlock(s *queryShare, p loops.Point, top, first dim.Expr) {
	m, t := a.multiplier(a.Scoring), a.Scoring.Tile
	products := a.multiplyTile(loops.Blocks{}, m, pipeline{a.tileFetchers(m, p, first, top), t.Stages, dim.Zero, a.Features.Extent.CeilDiv(dim.Const(t.K))})
	a.eachSum(a.ScoreEpilogue, products, func(key, query dim.Expr, values []*kernel.Value) {
		for i, x := range values {
			values[i] = a.scoreAt(p, top.Add(query).Plus(int64(i)), first.Add(key), x)
		}
		a.storeVector(s.weights, key.Times(int64(a.BlockQueries)).Add(query), values)
	})
	a.B.Barrier()
}

// combineParts combines a value from each invocation of a query. A barrier must come before it is called again.
func (a *attention) combineParts(s *queryShare, x *kernel.Value, combine func(x, y *kernel.Value) *kernel.Value) *kernel.Value {
	partials := a.shared(a.elem, partialSlot, a.size)
	a.Store(partials, a.thread, x, nil)
	a.B.Barrier()
	x = a.Load(partials, s.query, nil)
	for part := 1; part < threadsPerQuery; part++ {
		x = combine(x, a.Load(partials, s.query.Plus(int64(part*a.BlockQueries)), nil))
	}
	return x
}

// publish leaves a number for each query in s.scales, where the invocations that hold its totals can read it.
func (a *attention) publish(s *queryShare, x *kernel.Value) {
	a.If([]dim.Expr{s.part.Neg()}, func() { a.Store(s.scales, s.query, x, nil) }, nil)
	a.B.Barrier()
}

// exponentiate turns a block's scores into weights, and publishes the scale of each query's earlier weights.
func (a *attention) exponentiate(s *queryShare) {
	greatest := a.B.Variable(s.Max.Get())
	a.eachKey(s, func(_, slot dim.Expr) { greatest.Set(a.Load(s.weights, slot, nil).Max(greatest.Get())) })
	scale := s.Raise(a.combineParts(s, greatest.Get(), (*kernel.Value).Max))
	a.eachKey(s, func(_, slot dim.Expr) {
		weight := s.Weight(a.Load(s.weights, slot, nil))
		a.Store(s.weights, slot, weight, nil)
		s.Add(weight)
	})
	a.publish(s, scale)
}

// scaleRows applies what was published for each query to its totals.
func (a *attention) scaleRows(totals sums, s *queryShare, apply func(total, scale *kernel.Value) *kernel.Value) {
	for i, vector := range slices.Collect(slices.Chunk(totals.Variables, totals.vector)) {
		row, _ := totals.place(dim.Const(i))
		scale := a.Load(s.scales, row, nil)
		for _, total := range vector {
			total.Set(apply(total.Get(), scale))
		}
	}
}
