package schedule

import (
	"math"
	"slices"

	"github.com/tenon/tenon/internal/codegen/maths"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/kernel"
)

const (
	// A block has as many queries as keep them and their totals in the second-level cache, since each block copies every key.
	blockFloats                      = 64 << 10
	minBlockQueries, maxBlockQueries = 128, 512
	chunkTiles                       = 16 // of keys
)

// An attention generates a softmax-weighted sum with a running maximum, so that no scores leave the cache:
//
//	for each batch and block of queries                    (shared between threads)
//		copy the queries, transposed, into panels
//		for each chunk of keys
//			copy its keys and values
//			for each panel that is not masked from the chunk
//				score the keys, exponentiate, and add the weighted values to the panel's totals
//		divide the totals by the sums of weights, and run the epilogue
//
// Lanes run along the queries. A softmax is then a plain loop over vectors, and keys and values are read as scalars.
type attention struct {
	panels
	attending
	height            int // of a tile
	features, columns int

	queries, keys, values, weights *kernel.Memory
	totals, maxima, sums, limits   *kernel.Memory // for each panel
}

// attending is the parts of an Attention region.
type attending struct {
	score, weighted *formula.Node
	product         *formula.Node // under score, with its two factors; nil if it is not of that form
	ofQuery, ofKey  *formula.Node

	query, key, feature, column axis
}

func takeApart(r *formula.Region) attending {
	lastRow := len(r.Loops) - r.Columns - 1
	a := attending{
		score: r.Product.Args[0], weighted: r.Product.Args[1],
		query: newAxis(r.Loops[lastRow]), key: newAxis(r.Product.Vars...), column: newAxis(r.Loops[lastRow+1:]...), feature: newAxis(),
	}
	for _, n := range unconditional(a.score) {
		if n.Kind != formula.Reduce || n.Op != hlo.Add || n.Args[0].Op != hlo.Mul {
			continue
		}
		for i, factor := range n.Args[0].Args {
			if other := n.Args[0].Args[1-i]; !factor.DependsOn(a.key.vars...) && !other.DependsOn(a.query.vars...) {
				a.product, a.ofQuery, a.ofKey, a.feature = n, factor, other, newAxis(n.Vars...)
			}
		}
	}
	return a
}

func (g *generator) attention() {
	r := g.region
	lastRow := len(r.Loops) - r.Columns - 1
	a := &attention{panels: panels{g, 2}, attending: takeApart(r), height: 6}
	if g.machine.Registers > 16 {
		a.height = 12
	}
	a.features, a.columns = a.feature.most(), a.column.most()
	blockQueries := min(max(blockFloats/(a.features+a.columns)/minBlockQueries, 1)*minBlockQueries, maxBlockQueries)
	local := func(length int) *kernel.Memory { return g.b.Local(dtype.F32, length) }
	a.queries, a.totals, a.maxima, a.sums = local(blockQueries*a.features), local(blockQueries*a.columns), local(blockQueries), local(blockQueries)
	a.keys, a.values, a.weights = local(a.chunk()*a.features+g.lanes), local(a.chunk()*a.columns+g.lanes), local(a.chunk()*a.width())
	a.limits = g.b.Local(dtype.I64, blockQueries/a.width())

	batch := merge(r.Loops[:lastRow], r.Body, r.Target)
	total := a.query.extent.CeilDiv(dim.Const(a.width()))
	blocks := total.CeilDiv(dim.Const(blockQueries / a.width()))
	g.share(append(extents(batch), blocks), func(outer []dim.Expr) func(dim.Expr) {
		return func(block dim.Expr) {
			p := at(batch, outer)
			g.branch([]dim.Expr{a.query.extent.Plus(-maxLoneQueries - 1)}, func() {
				first := g.settle(block.Mul(total).Div(blocks), total)
				count := g.settle(block.Plus(1).Mul(total).Div(blocks).Sub(first), dim.Const(blockQueries/a.width()+1))
				a.block(p, first, count)
			}, func() {
				g.each(a.query.extent, func(i dim.Expr) { a.loneQuery(p.with(a.query.vars, i)) })
			})
		}
	})
}

// most bounds an axis whose extent the partitioner has found to be small.
func (a axis) most() int {
	n := 1
	for !a.extent.AtMost(dim.Const(n)) {
		n++
	}
	return n
}

func (a *attention) chunk() int { return chunkTiles * a.height }

func (a *attention) constant(x float64) *kernel.Value {
	return a.b.Float(kernel.Type{Elem: dtype.F32, Lanes: a.lanes}, x)
}

// ifNoKeys is where a sum of weights starts: 1 if there are no keys, so that the result is 0/1, and otherwise 0.
func (a *attention) ifNoKeys() *kernel.Value {
	return a.holds([]dim.Expr{a.key.extent.Neg()}).Select(a.constant(1), a.constant(0))
}

// block does count panels of queries from the first on.
func (a *attention) block(p point, first, count dim.Expr) {
	// Each panel's points are generated for a whole panel, and again for the last.
	eachPanel := func(body func(panel dim.Expr, queries []point)) {
		a.each(count, func(panel dim.Expr) {
			a.eachForm(a.query, a.settle(first.Add(panel), a.query.extent), p, func(queries []point) { body(panel, queries) })
		})
	}
	reach := a.b.Variable(a.b.Index(0))
	eachPanel(func(panel dim.Expr, queries []point) {
		a.begin(panel, queries)
		limit := a.unmaskedKeys(queries)
		a.b.Store(a.limits, a.index(panel), limit, nil)
		reach.Set(reach.Get().Max(limit))
	})
	keys, chunk := a.name(reach.Get(), dim.Zero, a.key.extent), dim.Const(a.chunk())
	a.each(keys.CeilDiv(chunk), func(i dim.Expr) {
		start := i.Mul(chunk)
		a.copyKeys(p, start, dim.Min(keys.Sub(start), chunk))
		a.each(count, func(panel dim.Expr) {
			limit := a.name(a.b.Load(a.limits, a.index(panel), 1, nil), dim.Zero, a.key.extent)
			length := a.settle(dim.Clamp(limit.Sub(start), dim.Zero, chunk), chunk.Plus(1))
			a.branch([]dim.Expr{length.Plus(-1)}, func() {
				a.step(p, a.settle(first.Add(panel), a.query.extent), panel, start, length)
			}, nil)
		})
	})
	a.finish(p, first, count)
}

// begin copies a panel's queries, and clears its running values.
func (a *attention) begin(panel dim.Expr, queries []point) {
	if a.product != nil {
		a.each(a.feature.extent, func(k dim.Expr) {
			for j, p := range a.feature.bind(queries, k) {
				a.store(a.queries, a.slot(panel.Times(int64(a.features)).Add(k), j), a.value(a.ofQuery, p), nil)
			}
		})
	}
	for j := range a.vectors {
		// A finite start keeps scores of minus infinity from becoming NaN.
		a.store(a.maxima, a.slot(panel, j), a.constant(-math.MaxFloat32), nil)
		a.store(a.sums, a.slot(panel, j), a.ifNoKeys(), nil)
	}
	a.each(dim.Const(a.columns*a.vectors), func(i dim.Expr) {
		a.store(a.totals, a.slot(panel.Times(int64(a.columns)), 0).Add(i.Times(int64(a.lanes))), a.constant(0), nil)
	})
}

// copyKeys copies the keys and values of a chunk, whose rows may lie far apart, into consecutive memory.
func (a *attention) copyKeys(p point, start, length dim.Expr) {
	copyRow := func(to *kernel.Memory, row dim.Expr, n *formula.Node, along axis, p point) {
		// With no loop within a row, the core has the misses of many rows in flight.
		along.lanes, along.unroll = a.lanes, max(along.most()/a.lanes, 1)
		a.each(along.tiles(), func(tile dim.Expr) {
			a.tile(along, tile, []point{p}, func(points []point) {
				for _, p := range points {
					a.store(to, row.Add(along.position(p)), a.value(n, p), nil)
				}
			})
		})
	}
	a.each(length, func(j dim.Expr) {
		p := p.with(a.key.vars, a.settle(start.Add(j), a.key.extent))
		if a.product != nil {
			copyRow(a.keys, j.Times(int64(a.features)), a.ofKey, a.feature, p)
		}
		copyRow(a.values, j.Times(int64(a.columns)), a.weighted, a.column, p)
	})
}

// multiply adds to a tile of sums, whose rows have the given positions of scalars, the products over some steps with
// the rows of a panel.
func (a *attention) multiply(sums []*kernel.Value, steps dim.Expr, scalars *kernel.Memory, position func(row int, step dim.Expr) dim.Expr, panel *kernel.Memory, firstRow dim.Expr) {
	tile := make([]kernel.Variable, len(sums))
	for i, sum := range sums {
		tile[i] = a.b.Variable(sum)
	}
	a.unrolled(steps, depthUnroll, func(dim.Expr) {}, func(step dim.Expr) {
		vectors := make([]*kernel.Value, a.vectors)
		for j := range vectors {
			vectors[j] = a.load(panel, a.slot(firstRow.Add(step), j), nil)
		}
		for row := range len(sums) / a.vectors {
			scalar := a.load(scalars, position(row, step), nil)
			for j, vector := range vectors {
				sum := tile[row*a.vectors+j]
				sum.Set(scalar.MulAdd(vector, sum.Get()))
			}
		}
	})
	for i, sum := range tile {
		sums[i] = sum.Get()
	}
}

// step takes one panel, which is the given one of all and the nth of its block, through some keys of a chunk.
func (a *attention) step(p point, panel, nth, start, length dim.Expr) {
	if a.product != nil {
		// The last tile may run over keys that were not copied. Nothing reads what it makes of them.
		a.each(length.CeilDiv(dim.Const(a.height)), func(tile dim.Expr) {
			top, sums := tile.Times(int64(a.height)), slices.Repeat([]*kernel.Value{a.constant(0)}, a.height*a.vectors)
			a.multiply(sums, a.feature.extent, a.keys, func(row int, k dim.Expr) dim.Expr {
				return top.Plus(int64(row)).Times(int64(a.features)).Add(k)
			}, a.queries, nth.Times(int64(a.features)))
			for i, sum := range sums {
				a.store(a.weights, a.slot(top, i), sum, nil)
			}
		})
	}
	decay := a.exponentiate(p, panel, nth, start, length)

	addValues := func(top dim.Expr, height int) {
		base, sums := nth.Times(int64(a.columns)).Add(top), make([]*kernel.Value, height*a.vectors)
		for i := range sums {
			sums[i] = a.load(a.totals, a.slot(base, i), nil).Mul(decay[i%a.vectors])
		}
		a.multiply(sums, length, a.values, func(row int, j dim.Expr) dim.Expr {
			return j.Times(int64(a.columns)).Add(top).Plus(int64(row))
		}, a.weights, dim.Zero)
		for i, sum := range sums {
			a.store(a.totals, a.slot(base, i), sum, nil)
		}
	}
	// Tiles of two heights that differ by one, so that none is too short to hide the latency of its sums.
	tiles := (a.columns + a.height - 1) / a.height
	short, tall := a.columns/tiles, a.columns%tiles
	a.each(dim.Const(tall), func(i dim.Expr) { addValues(i.Times(int64(short+1)), short+1) })
	a.each(dim.Const(tiles-tall), func(i dim.Expr) { addValues(i.Times(int64(short)).Plus(int64(tall*(short+1))), short) })
}

// exponentiate turns the products in a.weights into the weights of a softmax relative to the greatest score so far.
// It returns what that does to earlier weights.
func (a *attention) exponentiate(p point, panel, nth, start, length dim.Expr) (decay []*kernel.Value) {
	before, greatest, sums := make([]*kernel.Value, a.vectors), make([]kernel.Variable, a.vectors), make([]kernel.Variable, a.vectors)
	for j := range before {
		before[j] = a.load(a.maxima, a.slot(nth, j), nil)
		greatest[j] = a.b.Variable(before[j])
	}
	a.eachForm(a.query, panel, p, func(queries []point) {
		a.each(length, func(key dim.Expr) {
			for j, p := range a.key.bind(queries, a.settle(start.Add(key), a.key.extent)) {
				if a.product != nil {
					a.define(a.product, p, a.load(a.weights, a.slot(key, j), nil))
				}
				score := a.value(a.score, p)
				a.store(a.weights, a.slot(key, j), score, nil)
				greatest[j].Set(score.Max(greatest[j].Get()))
			}
		})
	})
	after := make([]*kernel.Value, a.vectors)
	for j := range after {
		after[j] = greatest[j].Get()
		a.store(a.maxima, a.slot(nth, j), after[j], nil)
		decay = append(decay, maths.Weight(before[j].Sub(after[j])))
		sums[j] = a.b.Variable(a.load(a.sums, a.slot(nth, j), nil).Mul(decay[j]))
	}
	weigh := func(first dim.Expr, keys int) {
		weights := make([]*kernel.Value, keys*a.vectors)
		a.b.Interleave(len(weights), func(i int) {
			weights[i] = maths.Weight(a.load(a.weights, a.slot(first, i), nil).Sub(after[i%a.vectors]))
			a.store(a.weights, a.slot(first, i), weights[i], nil)
		})
		for i, weight := range weights {
			sums[i%a.vectors].Set(sums[i%a.vectors].Get().Add(weight))
		}
	}
	pairs := length.Div(dim.Const(2))
	a.each(pairs, func(i dim.Expr) { weigh(i.Times(2), 2) })
	a.loop(pairs.Times(2), length, length, func(key dim.Expr) { weigh(key, 1) })
	for j, sum := range sums {
		a.store(a.sums, a.slot(nth, j), sum.Get(), nil)
	}
	return decay
}

// finish runs the epilogue on a block, with lanes along the columns again.
func (a *attention) finish(p point, first, count dim.Expr) {
	width := dim.Const(a.width())
	top, column := first.Mul(width), a.column
	column.lanes = a.lanes
	a.each(dim.Min(count.Mul(width), a.query.extent.Sub(top)), func(i dim.Expr) {
		row := p.with(a.query.vars, a.settle(top.Add(i), a.query.extent))
		base := i.Div(width).Mul(width).Times(int64(a.columns)).Add(i.Mod(width))
		sum := a.load(a.sums, i, nil)
		a.each(column.tiles(), func(tile dim.Expr) {
			a.tile(column, tile, []point{row}, func(points []point) {
				p := points[0]
				a.conclude(p, a.load(a.totals, base.Add(column.position(p).Mul(width)), p.mask), sum)
			})
		})
	})
}

// conclude divides a total by the sum of its weights, and runs the epilogue.
func (a *attention) conclude(p point, total, sum *kernel.Value) {
	mean := total.Div(sum)
	if a.region.Product.Bits == 1 {
		mean = sum.Float(0).Lt(sum).Select(mean, a.constant(0))
	}
	a.define(a.region.Product, p, mean)
	a.write(p, a.value(a.region.Body, p))
}
