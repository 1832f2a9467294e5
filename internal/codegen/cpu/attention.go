package cpu

import (
	"math"
	"slices"

	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/codegen/maths"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// An attention emits an Attention.
type attention struct {
	panels
	*Attention
	features, columns int // upper bounds on the extents of those axes

	queries, keys, values, weights *kernel.Memory
	totals, maxima, sums, limits   *kernel.Memory // for each panel
}

func (g *emitter) attention(s *Attention) {
	a := &attention{panels: panels{g, s.PanelVectors}, Attention: s, features: s.Features.Bound(), columns: s.Columns.Bound()}
	batch, blockQueries := s.Batch, s.BlockQueries
	local := func(length int) *kernel.Memory { return g.B.Local(dtype.F32, length) }
	a.queries, a.totals, a.maxima, a.sums = local(blockQueries*a.features), local(blockQueries*a.columns), local(blockQueries), local(blockQueries)
	a.keys, a.values, a.weights = local(a.ChunkKeys*a.features+g.Lanes), local(a.ChunkKeys*a.columns+g.Lanes), local(a.ChunkKeys*a.width())
	a.limits = g.B.Local(dtype.I64, blockQueries/a.width())

	total := a.Queries.Extent.CeilDiv(dim.Const(a.width()))
	blocks := total.CeilDiv(dim.Const(blockQueries / a.width()))
	g.parallelFor(append(loops.Extents(batch), blocks), func(outer []dim.Expr) func(dim.Expr) {
		return func(block dim.Expr) {
			p := loops.PointAt(batch, outer)
			g.If([]dim.Expr{a.Queries.Extent.Plus(int64(-s.DecodeQueries - 1))}, func() {
				first := g.Materialize(block.Mul(total).Div(blocks), total)
				count := g.Materialize(block.Plus(1).Mul(total).Div(blocks).Sub(first), dim.Const(blockQueries/a.width()+1))
				a.block(p, first, count)
			}, func() {
				g.For(a.Queries.Extent, func(i dim.Expr) { a.decode(p.With(a.Queries.Vars, i)) })
			})
		}
	})
}

func (a *attention) constant(x float64) *kernel.Value {
	return a.B.Float(kernel.Type{Elem: dtype.F32, Lanes: a.Lanes}, x)
}

// ifNoKeys is where a sum of weights starts: 1 if there are no keys, so that the result is 0/1, and otherwise 0.
func (a *attention) ifNoKeys() *kernel.Value {
	return a.Test([]dim.Expr{a.Keys.Extent.Neg()}).Select(a.constant(1), a.constant(0))
}

// block does count panels of queries from the first on.
func (a *attention) block(p loops.Point, first, count dim.Expr) {
	// Each panel's points are generated for a whole panel, and again for the last.
	eachPanel := func(body func(panel dim.Expr, queries []loops.Point)) {
		a.For(count, func(panel dim.Expr) {
			a.eachForm(a.Queries, a.Materialize(first.Add(panel), a.Queries.Extent), p, func(queries []loops.Point) { body(panel, queries) })
		})
	}
	reach := a.B.Variable(a.B.Index(0))
	eachPanel(func(panel dim.Expr, queries []loops.Point) {
		a.begin(panel, queries)
		limit := a.unmaskedKeys(queries)
		a.B.Store(a.limits, a.Index(panel), limit, nil)
		reach.Set(reach.Get().Max(limit))
	})
	keys, chunk := a.Symbol(reach.Get(), dim.Zero, a.Keys.Extent), dim.Const(a.ChunkKeys)
	a.For(keys.CeilDiv(chunk), func(i dim.Expr) {
		start := i.Mul(chunk)
		a.copyKeys(p, start, dim.Min(keys.Sub(start), chunk))
		a.For(count, func(panel dim.Expr) {
			limit := a.Symbol(a.B.Load(a.limits, a.Index(panel), 1, nil), dim.Zero, a.Keys.Extent)
			length := a.Materialize(dim.Clamp(limit.Sub(start), dim.Zero, chunk), chunk.Plus(1))
			a.If([]dim.Expr{length.Plus(-1)}, func() {
				a.step(p, a.Materialize(first.Add(panel), a.Queries.Extent), panel, start, length)
			}, nil)
		})
	})
	a.finish(p, first, count)
}

// begin copies a panel's queries, and clears its running values.
func (a *attention) begin(panel dim.Expr, queries []loops.Point) {
	if a.Product != nil {
		a.For(a.Features.Extent, func(k dim.Expr) {
			for j, p := range a.Features.Bind(queries, k) {
				a.Store(a.queries, a.slot(panel.Times(int64(a.features)).Add(k), j), a.Eval(a.Query, p), nil)
			}
		})
	}
	for j := range a.vectors {
		// A finite start keeps scores of minus infinity from becoming NaN.
		a.Store(a.maxima, a.slot(panel, j), a.constant(-math.MaxFloat32), nil)
		a.Store(a.sums, a.slot(panel, j), a.ifNoKeys(), nil)
	}
	a.For(dim.Const(a.columns*a.vectors), func(i dim.Expr) {
		a.Store(a.totals, a.slot(panel.Times(int64(a.columns)), 0).Add(i.Times(int64(a.Lanes))), a.constant(0), nil)
	})
}

// copyKeys copies the keys and values of a chunk, whose rows may lie far apart, into consecutive memory.
func (a *attention) copyKeys(p loops.Point, start, length dim.Expr) {
	copyRow := func(to *kernel.Memory, row dim.Expr, n *formula.Node, along loops.Axis, p loops.Point) {
		// With no loop within a row, the core has the misses of many rows in flight.
		along.Lanes, along.Unroll = a.Lanes, max(along.Bound()/a.Lanes, 1)
		a.For(along.Tiles(), func(tile dim.Expr) {
			a.tile(along, tile, []loops.Point{p}, func(points []loops.Point) {
				for _, p := range points {
					a.Store(to, row.Add(along.Position(p)), a.Eval(n, p), nil)
				}
			})
		})
	}
	a.For(length, func(j dim.Expr) {
		p := p.With(a.Keys.Vars, a.Materialize(start.Add(j), a.Keys.Extent))
		if a.Product != nil {
			copyRow(a.keys, j.Times(int64(a.features)), a.Key, a.Features, p)
		}
		copyRow(a.values, j.Times(int64(a.columns)), a.Value, a.Columns, p)
	})
}

// multiply adds to a tile of sums, whose rows have the given positions of scalars, the products over some steps with
// the rows of a panel.
func (a *attention) multiply(sums []*kernel.Value, steps dim.Expr, scalars *kernel.Memory, position func(row int, step dim.Expr) dim.Expr, panel *kernel.Memory, firstRow dim.Expr) {
	tile := make([]kernel.Variable, len(sums))
	for i, sum := range sums {
		tile[i] = a.B.Variable(sum)
	}
	a.unrolled(steps, depthUnroll, func(dim.Expr) {}, func(step dim.Expr) {
		vectors := make([]*kernel.Value, a.vectors)
		for j := range vectors {
			vectors[j] = a.Load(panel, a.slot(firstRow.Add(step), j), nil)
		}
		for row := range len(sums) / a.vectors {
			scalar := a.Load(scalars, position(row, step), nil)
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
func (a *attention) step(p loops.Point, panel, nth, start, length dim.Expr) {
	if a.Product != nil {
		// The last tile may run over keys that were not copied. Nothing reads what it makes of them.
		a.For(length.CeilDiv(dim.Const(a.Height)), func(tile dim.Expr) {
			top, sums := tile.Times(int64(a.Height)), slices.Repeat([]*kernel.Value{a.constant(0)}, a.Height*a.vectors)
			a.multiply(sums, a.Features.Extent, a.keys, func(row int, k dim.Expr) dim.Expr {
				return top.Plus(int64(row)).Times(int64(a.features)).Add(k)
			}, a.queries, nth.Times(int64(a.features)))
			for i, sum := range sums {
				a.Store(a.weights, a.slot(top, i), sum, nil)
			}
		})
	}
	decay := a.exponentiate(p, panel, nth, start, length)

	addValues := func(top dim.Expr, height int) {
		base, sums := nth.Times(int64(a.columns)).Add(top), make([]*kernel.Value, height*a.vectors)
		for i := range sums {
			sums[i] = a.Load(a.totals, a.slot(base, i), nil).Mul(decay[i%a.vectors])
		}
		a.multiply(sums, length, a.values, func(row int, j dim.Expr) dim.Expr {
			return j.Times(int64(a.columns)).Add(top).Plus(int64(row))
		}, a.weights, dim.Zero)
		for i, sum := range sums {
			a.Store(a.totals, a.slot(base, i), sum, nil)
		}
	}
	// Tiles of two heights that differ by one, so that none is too short to hide the latency of its sums.
	tiles := (a.columns + a.Height - 1) / a.Height
	short, tall := a.columns/tiles, a.columns%tiles
	a.For(dim.Const(tall), func(i dim.Expr) { addValues(i.Times(int64(short+1)), short+1) })
	a.For(dim.Const(tiles-tall), func(i dim.Expr) { addValues(i.Times(int64(short)).Plus(int64(tall*(short+1))), short) })
}

// exponentiate turns the products in a.weights into the weights of a softmax relative to the greatest score so far.
// It returns what that does to earlier weights.
func (a *attention) exponentiate(p loops.Point, panel, nth, start, length dim.Expr) (decay []*kernel.Value) {
	before, greatest, sums := make([]*kernel.Value, a.vectors), make([]kernel.Variable, a.vectors), make([]kernel.Variable, a.vectors)
	for j := range before {
		before[j] = a.Load(a.maxima, a.slot(nth, j), nil)
		greatest[j] = a.B.Variable(before[j])
	}
	a.eachForm(a.Queries, panel, p, func(queries []loops.Point) {
		a.For(length, func(key dim.Expr) {
			for j, p := range a.Keys.Bind(queries, a.Materialize(start.Add(key), a.Keys.Extent)) {
				if a.Product != nil {
					a.Define(a.Product, p, a.Load(a.weights, a.slot(key, j), nil))
				}
				score := a.Eval(a.Score, p)
				a.Store(a.weights, a.slot(key, j), score, nil)
				greatest[j].Set(score.Max(greatest[j].Get()))
			}
		})
	})
	after := make([]*kernel.Value, a.vectors)
	for j := range after {
		after[j] = greatest[j].Get()
		a.Store(a.maxima, a.slot(nth, j), after[j], nil)
		decay = append(decay, maths.Weight(before[j].Sub(after[j])))
		sums[j] = a.B.Variable(a.Load(a.sums, a.slot(nth, j), nil).Mul(decay[j]))
	}
	weigh := func(first dim.Expr, keys int) {
		weights := make([]*kernel.Value, keys*a.vectors)
		a.B.Interleave(len(weights), func(i int) {
			weights[i] = maths.Weight(a.Load(a.weights, a.slot(first, i), nil).Sub(after[i%a.vectors]))
			a.Store(a.weights, a.slot(first, i), weights[i], nil)
		})
		for i, weight := range weights {
			sums[i%a.vectors].Set(sums[i%a.vectors].Get().Add(weight))
		}
	}
	pairs := length.Div(dim.Const(2))
	a.For(pairs, func(i dim.Expr) { weigh(i.Times(2), 2) })
	a.ForRange(pairs.Times(2), length, length, func(key dim.Expr) { weigh(key, 1) })
	for j, sum := range sums {
		a.Store(a.sums, a.slot(nth, j), sum.Get(), nil)
	}
	return decay
}

// finish runs the epilogue on a block, with lanes along the columns again.
func (a *attention) finish(p loops.Point, first, count dim.Expr) {
	width := dim.Const(a.width())
	top, column := first.Mul(width), a.Columns
	column.Lanes = a.Lanes
	a.For(dim.Min(count.Mul(width), a.Queries.Extent.Sub(top)), func(i dim.Expr) {
		row := p.With(a.Queries.Vars, a.Materialize(top.Add(i), a.Queries.Extent))
		base := i.Div(width).Mul(width).Times(int64(a.columns)).Add(i.Mod(width))
		sum := a.Load(a.sums, i, nil)
		a.For(column.Tiles(), func(tile dim.Expr) {
			a.tile(column, tile, []loops.Point{row}, func(points []loops.Point) {
				p := points[0]
				a.conclude(p, a.Load(a.totals, base.Add(column.Position(p).Mul(width)), p.Mask), sum)
			})
		})
	})
}

// conclude divides a total by the sum of its weights, and runs the epilogue.
func (a *attention) conclude(p loops.Point, total, sum *kernel.Value) {
	mean := total.Div(sum)
	if a.Region.Product.Bits == 1 {
		mean = sum.Float(0).Lt(sum).Select(mean, a.constant(0))
	}
	a.Define(a.Region.Product, p, mean)
	a.StoreResult(p, a.Eval(a.Region.Body, p))
}
