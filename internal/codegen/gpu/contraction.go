package gpu

import (
	"slices"

	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// sums are an invocation's results of a tile, in vectors along the columns.
type sums struct {
	loops.Variables
	vector int
	place  func(i dim.Expr) (row, column dim.Expr) // of the i'th vector, in the tile
}

// A multiplier emits a Multiply.
type multiplier struct {
	first, second *stages
	newSums       func() sums
	multiply      func(s sums, firstStage, secondStage dim.Expr)
}

// multiplier declares the shared memory of a Multiply.
func (g *emitter) multiplier(s Multiply) *multiplier {
	first, second := g.newStages(s.Left, 0), g.newStages(s.Right, 1)
	if s.Instruction != nil {
		return g.tensorCores(s.Tile, s.Instruction, first, second)
	}
	return g.plainCores(s.Tile, first, second)
}

// byRows runs one form of a kernel for many rows and another for few. Only the one that vectors asks for workgroups.
func (g *emitter) byRows(rows dim.Expr, fewRows int, many, few func()) {
	var groups dim.Expr
	g.If([]dim.Expr{rows.Plus(int64(-fewRows - 1))}, func() {
		many()
		groups, g.groups = g.groups, dim.Zero
	}, few)
	isMany := dim.Clamp(rows.Plus(int64(-fewRows)), dim.Zero, dim.One)
	g.groups = groups.Mul(isMany).Add(g.groups.Mul(dim.One.Sub(isMany)))
}

func (g *emitter) tiles(c *Contraction, m *multiplier) {
	batch, rows, columns := c.Batch, c.Rows, c.Columns
	tiles := dim.Shape{count(batch), count(rows).CeilDiv(dim.Const(c.Tile.M)), count(columns).CeilDiv(dim.Const(c.Tile.N))}
	g.eachGroup(tiles.Count(), func(i dim.Expr) {
		index := g.Delinearize(tiles, i)
		p, top, left := g.locateOnce(loops.Point{}, batch, index[0]), index[1].Times(int64(c.Tile.M)), index[2].Times(int64(c.Tile.N))
		s := g.multiplyTile(c.Blocks, m, p, top, left)
		g.finishTile(c.Epilogue, s, p, rows, columns, top, left)
	})
}

func (g *emitter) multiplyTile(b loops.Blocks, m *multiplier, p loops.Point, top, left dim.Expr) sums {
	s, fetchers := m.newSums(), slices.Concat(g.fetchers(m.first, p, top), g.fetchers(m.second, p, left))
	totals := g.NewTotals(b, s.Get())
	s.Variables = totals.Running
	g.pipeline(fetchers, dim.Zero, count(m.first.Depth).CeilDiv(dim.Const(m.first.K)), func(stage, step dim.Expr) {
		if b.Steps > 0 {
			g.If([]dim.Expr{step.Mod(dim.Const(b.Steps)).Neg()}, totals.Carry, nil)
		}
		m.multiply(s, stage, stage)
	})
	s.Set(totals.Get())
	return s
}

// eachSum runs body on each vector of sums. Unless that is unrolled, it is a loop that shifts the sums through the first
// vector, since a register cannot be indexed.
func (g *emitter) eachSum(e Epilogue, s sums, body func(row, column dim.Expr, values []*kernel.Value)) {
	vectors := len(s.Variables) / s.vector
	if e.Unrolled {
		for i := range vectors {
			row, column := s.place(dim.Const(i))
			body(row, column, s.Variables[i*s.vector:][:s.vector].Get())
		}
		return
	}
	g.For(dim.Const(vectors), func(i dim.Expr) {
		row, column := s.place(i)
		body(row, column, s.Variables[:s.vector].Get())
		s.Set(s.Variables[s.vector:].Get())
	})
}

// finishTile stores the region's Body for each of the sums that lies within the product.
func (g *emitter) finishTile(e Epilogue, s sums, p loops.Point, rows, columns []loops.Axis, top, left dim.Expr) {
	vector := e.Vector
	g.eachSum(e, s, func(row, column dim.Expr, values []*kernel.Value) {
		row, column = top.Add(row), left.Add(column)
		for values := range slices.Chunk(values, vector) {
			g.If([]dim.Expr{count(rows).Plus(-1).Sub(row), count(columns).Plus(-1).Sub(column)}, g.Scoped(func() {
				points := vectorAt(locate(p, rows, row), columns, vector, column.Div(dim.Const(vector)))
				for i, x := range values {
					g.Define(g.Region.Product, points[i], x.Convert(g.Region.Product.DType))
				}
				g.storeResults(points)
			}), nil)
			column = column.Plus(int64(vector))
		}
	})
}

// plainCores gives an invocation vectors of rows and of columns that are spread over the tile, so that neighbouring
// invocations read neighbouring vectors of shared memory.
func (g *emitter) plainCores(b Tile, first, second *stages) *multiplier {
	across := dim.Const(b.N / b.Width)
	row := func(vector dim.Expr) dim.Expr {
		return vector.Times(int64(b.M / b.Height)).Add(g.thread.Div(across)).Times(usualVector)
	}
	column := func(vector dim.Expr) dim.Expr { return vector.Mul(across).Add(g.thread.Mod(across)).Times(usualVector) }
	read := func(f *stages, stage dim.Expr, k, count int, place func(dim.Expr) dim.Expr) (values []*kernel.Value) {
		for vector := range count / usualVector {
			values = append(values, g.loadVector(f.memory, f.slot(stage, place(dim.Const(vector)), dim.Const(k)), usualVector)...)
		}
		return values
	}
	m := &multiplier{first: first, second: second}
	m.newSums = func() sums {
		zero := g.B.Bits(kernel.Type{Elem: second.memory.Elem, Lanes: 1}, 0)
		return sums{g.NewVariables(slices.Repeat([]*kernel.Value{zero}, b.Height*b.Width)), usualVector, func(i dim.Expr) (dim.Expr, dim.Expr) {
			index := dim.Static(b.Height/usualVector, usualVector, b.Width/usualVector).Unflatten(i)
			return row(index[0]).Add(index[1]), column(index[2])
		}}
	}
	m.multiply = func(s sums, firstStage, secondStage dim.Expr) {
		totals := s.Get()
		for k := range b.K {
			xs, ys := read(m.first, firstStage, k, b.Height, row), read(m.second, secondStage, k, b.Width, column)
			for i := range totals {
				totals[i] = xs[i/b.Width].LooseMulAdd(ys[i%b.Width], totals[i])
			}
		}
		s.Set(totals)
	}
	return m
}
