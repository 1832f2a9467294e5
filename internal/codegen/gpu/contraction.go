package gpu

import (
	"slices"

	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/dtype"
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
	collect       func(s sums) // if it is set, multiply keeps its products apart until this adds them to the sums
}

// multiplier declares the shared memory of a Multiply.
func (g *emitter) multiplier(s Multiply) *multiplier {
	first, second := g.newStages(s.Left, 0, s.Tile.Stages), g.newStages(s.Right, 1, s.Tile.Stages)
	switch {
	case s.Instruction != nil:
		return g.tensorCores(s).multiplier(first, second)
	case s.Cooperative != nil:
		return g.cooperativeMatrices(s.Tile, first, second)
	}
	return g.plainCores(s.Tile, first.memory.Elem, first, second)
}

func (g *emitter) contraction(c *Contraction) {
	g.byRows(count(c.Rows), c.FewRows, func() { g.inParts(c.Parts, func() { g.tiles(c) }, func() { g.addParts(c) }) }, g.elements)
}

// byRows runs one form of a kernel for many rows and another for few. Only the one that runs asks for workgroups.
func (g *emitter) byRows(rows dim.Expr, fewRows int, many, few func()) {
	var groups dim.Expr
	g.If([]dim.Expr{rows.Plus(int64(-fewRows - 1))}, func() {
		many()
		groups, g.groups = g.groups, dim.Zero
	}, few)
	isMany := dim.Clamp(rows.Plus(int64(-fewRows)), dim.Zero, dim.One)
	g.groups = groups.Mul(isMany).Add(g.groups.Mul(dim.One.Sub(isMany)))
}

func (g *emitter) tiles(c *Contraction) {
	m, t := g.multiplier(c.Multiply), c.Tile
	grid := dim.Shape{count(c.Rows).CeilDiv(dim.Const(t.M)), count(c.Columns).CeilDiv(dim.Const(t.N))}
	work := dim.Shape{count(c.Batch), c.Parts, grid.Count()}
	g.eachGroup(work.Count(), func(i dim.Expr) {
		index := g.Delinearize(work, i)
		batch, part, tile := index[0], index[1], g.inBands(grid, c.Band, index[2])
		p, top, left := g.locateOnce(loops.Point{}, c.Batch, batch), tile[0].Times(int64(t.M)), tile[1].Times(int64(t.N))
		first, steps := g.partOfDepth(c, part)
		s := g.multiplyTile(c.Blocks, m, pipeline{g.tileFetchers(m, p, top, left), t.Stages, first, steps})
		if c.Instruction != nil {
			s = g.tensorCores(c.Multiply).regroup(s, c.Epilogue.Vector)
		}
		place := tilePlace{t, c.Rows, c.Columns, top, left}
		g.If([]dim.Expr{dim.One.Sub(c.Parts)}, func() { g.finishTile(c.Epilogue, s, p, place) }, func() {
			g.eachInside(Epilogue{Vector: c.Epilogue.Vector, Unroll: len(s.Variables)}, s, place, func(row, column dim.Expr, values []*kernel.Value) {
				g.storeVector(g.Memory[g.Interface.Scratch], c.partials().Flatten([]dim.Expr{part, batch, row, column}), values)
			})
		})
	})
}

// inBands returns the row and the column of the i'th tile of a grid, in the order that Contraction.Band describes.
func (g *emitter) inBands(grid dim.Shape, band int, i dim.Expr) []dim.Expr {
	if band == 0 {
		return g.Delinearize(grid, i)
	}
	index := g.Delinearize(dim.Shape{grid[0].CeilDiv(dim.Const(band)), grid[1].Times(int64(band))}, i)
	top, height := index[0].Times(int64(band)), dim.Const(band)
	if grid[0].Mod(height) != dim.Zero {
		height = g.Symbol(g.Index(dim.Min(grid[0].Sub(top), height)), dim.One, height)
	}
	return []dim.Expr{g.Materialize(top.Add(index[1].Mod(height)), grid[0]), g.Materialize(index[1].Div(height), grid[1])}
}

// partGrain divides the depth of each part, so that the order of a sum does not depend on the tile.
const partGrain = 128

// partOfDepth returns the first step of a part, and how many it has.
func (g *emitter) partOfDepth(c *Contraction, part dim.Expr) (first, steps dim.Expr) {
	depth := g.Region.Product.Length()
	total, each := depth.CeilDiv(dim.Const(c.Tile.K)), depth.CeilDiv(c.Parts.Times(partGrain)).Times(int64(partGrain/c.Tile.K))
	if c.Parts == dim.One {
		return dim.Zero, total
	}
	first = g.Materialize(dim.Min(part.Mul(each), total), total.Plus(1))
	return first, g.Materialize(dim.Min(total.Sub(first), each), total.Plus(1))
}

// partials is the shape of the scratch.
func (c *Contraction) partials() dim.Shape {
	return dim.Shape{c.Parts, count(c.Batch), count(c.Rows), count(c.Columns)}
}

// addParts is the second pass of a product whose depth is cut.
func (g *emitter) addParts(c *Contraction) {
	axes, vector := slices.Concat(c.Batch, c.Rows, c.Columns), min(c.Epilogue.Vector, usualVector)
	g.eachThread(vectorsOf(axes, vector).Count(), func(i dim.Expr) {
		totals := g.totals(g.Region.Product, loops.Blocks{}, vector).Running
		g.For(c.Parts, func(part dim.Expr) {
			for j, x := range g.loadVector(g.Memory[g.Interface.Scratch], part.Mul(count(axes)).Add(i.Times(int64(vector))), vector) {
				totals[j].Set(totals[j].Get().Add(x))
			}
		})
		points := vectorAt(loops.Point{}, axes, vector, i)
		g.defineAll(g.Region.Product, points, totals.Get())
		g.storeResults(points)
	})
}

func (g *emitter) tileFetchers(m *multiplier, p loops.Point, top, left dim.Expr) []*fetcher {
	return slices.Concat(g.fetchers(m.first, p, top), g.fetchers(m.second, p, left))
}

func (g *emitter) multiplyTile(b loops.Blocks, m *multiplier, p pipeline) sums {
	s := m.newSums()
	totals := g.NewTotals(b, s.Get())
	s.Variables = totals.Running
	collect := func() {
		if m.collect != nil {
			m.collect(s)
		}
	}
	g.runPipeline(p, func(stage, step dim.Expr) {
		if b.Steps > 0 {
			g.If([]dim.Expr{step.Mod(dim.Const(b.Steps)).Neg()}, func() {
				collect()
				totals.Carry()
			}, nil)
		}
		m.multiply(s, stage, stage)
	})
	collect()
	s.Set(totals.Get())
	return s
}

// eachSum runs body on each vector of sums. What is not unrolled is a loop that shifts the sums through the first few, since a
// register cannot be indexed.
func (g *emitter) eachSum(e Epilogue, s sums, body func(row, column dim.Expr, values []*kernel.Value)) {
	vectors := e.Unroll / s.vector
	g.For(dim.Const(len(s.Variables)/e.Unroll), func(i dim.Expr) {
		for j := range vectors {
			row, column := s.place(i.Times(int64(vectors)).Plus(int64(j)))
			body(row, column, s.Variables[j*s.vector:][:s.vector].Get())
		}
		s.Set(s.Variables[e.Unroll:].Get())
	})
}

// A tilePlace says where a tile lies in a product.
type tilePlace struct {
	Tile
	rows, columns []loops.Axis
	top, left     dim.Expr
}

// eachInside runs body on each of the epilogue's vectors that lies within the product.
func (g *emitter) eachInside(e Epilogue, s sums, t tilePlace, body func(row, column dim.Expr, values []*kernel.Value)) {
	rows, columns := count(t.rows), count(t.columns)
	sweep := func(atEdge bool) {
		g.eachSum(e, s, func(row, column dim.Expr, values []*kernel.Value) {
			row, column = t.top.Add(row), t.left.Add(column)
			for values := range slices.Chunk(values, e.Vector) {
				var inside []dim.Expr
				if atEdge {
					inside = []dim.Expr{below(row, rows), below(column, columns)}
				}
				g.If(inside, g.Scoped(func() { body(row, column, values) }), nil)
				column = column.Plus(int64(e.Vector))
			}
		})
	}
	if !e.Interior {
		sweep(true)
		return
	}
	g.If([]dim.Expr{rows.Sub(t.top.Plus(int64(t.M))), columns.Sub(t.left.Plus(int64(t.N)))}, func() { sweep(false) }, func() { sweep(true) })
}

// finishTile stores the region's Body for each of the sums that lies within the product.
func (g *emitter) finishTile(e Epilogue, s sums, p loops.Point, t tilePlace) {
	g.eachInside(e, s, t, func(row, column dim.Expr, values []*kernel.Value) {
		points := vectorAt(locate(p, t.rows, row), t.columns, e.Vector, column.Div(dim.Const(e.Vector)))
		for i, x := range values {
			g.Define(g.Region.Product, points[i], x.Convert(g.Region.Product.DType))
		}
		g.storeResults(points)
	})
}

// plainCores gives an invocation vectors of rows and of columns that are spread over the tile, so that neighbouring
// invocations read neighbouring vectors of shared memory.
func (g *emitter) plainCores(b Tile, t dtype.Type, first, second *stages) *multiplier {
	across := dim.Const(b.N / b.Width)
	row := func(vector dim.Expr) dim.Expr {
		return vector.Times(int64(b.M / b.Height)).Add(g.thread.Div(across)).Times(usualVector)
	}
	column := func(vector dim.Expr) dim.Expr { return vector.Mul(across).Add(g.thread.Mod(across)).Times(usualVector) }
	read := func(f *stages, stage dim.Expr, k, count int, place func(dim.Expr) dim.Expr) (values []*kernel.Value) {
		for vector := range count / usualVector {
			values = append(values, g.loadVector(f.memory, g.stagePosition(f, stage, place(dim.Const(vector)), dim.Const(k)), usualVector)...)
		}
		return values
	}
	m := &multiplier{first: first, second: second}
	m.newSums = func() sums {
		zero := g.B.Bits(kernel.Type{Elem: t, Lanes: 1}, 0)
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
