package schedule

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/kernel"
)

const (
	// maxLoneRows is the number of rows up to which a product is a reduction, bound by reading its second factor.
	maxLoneRows = 4
	// maxLoneProduct is the number of multiplications up to which tiles would be mostly empty.
	maxLoneProduct = 1 << 12
	// nominalCores is about how many workgroups a device runs at full speed at once.
	nominalCores = 80
	// maxUnrolledEpilogue bounds the weight of all copies of an epilogue.
	maxUnrolledEpilogue = 512
)

// A block is the shape of a workgroup's tile of a product, and of each invocation's part of that.
type block struct {
	rows, columns, step int
	height, width       int
}

func (b block) threads() int { return b.rows / b.height * (b.columns / b.width) }

// sharedBytes is two slabs of each factor, and what the form for few rows adds to them.
func (b block) sharedBytes(element int) int {
	return 2 * (b.step*(b.rows+b.columns+2*usualRun) + b.threads()) * element
}

var blocks = []block{
	{128, 128, 8, 8, 8}, {128, 64, 8, 8, 4}, {64, 64, 16, 4, 4}, {128, 32, 16, 4, 4}, {32, 128, 16, 4, 4},
	{64, 64, 8, 8, 4}, {32, 64, 16, 4, 4}, {128, 16, 8, 4, 4}, {32, 32, 8, 4, 4},
}

// cheapest returns the block that should finish first: a large one loads less for each product, but leaves more of the
// device and of its own edges idle.
func cheapest(choices []block, batch, rows, columns dim.Expr) block {
	cost := func(b block) float64 {
		groups := estimateBatch(batch) * ((estimate(rows) + b.rows - 1) / b.rows) * ((estimate(columns) + b.columns - 1) / b.columns)
		loading := 2*float64(b.height+b.width)/float64(b.height*b.width) + 8*float64(b.rows+b.columns)/float64(b.rows*b.columns)
		return float64(max(groups, nominalCores)) * float64(b.rows*b.columns) * (1 + loading)
	}
	best := choices[0]
	for _, b := range choices {
		if cost(b) < cost(best) {
			best = b
		}
	}
	return best
}

// estimateBatch takes each symbol to be 1.
func estimateBatch(batch dim.Expr) int {
	ones := dim.Bindings{}
	for _, s := range batch.Symbols() {
		ones[s] = dim.One
	}
	return estimate(batch.Substitute(ones))
}

// sums are an invocation's results of a tile, in runs along the columns.
type sums struct {
	variables
	run   int
	place func(i dim.Expr) (row, column dim.Expr) // of the i'th run, in the tile
}

// A multiplier is a way to multiply a workgroup's tile.
type multiplier struct {
	block
	first, second *factor
	newSums       func() sums
	multiply      func(s sums, firstSlab, secondSlab dim.Expr)
}

// contraction gives a workgroup a tile of the product, whose factors go through shared memory and whose sums stay in
// registers. A product with few rows is a reduction instead, and one whose rows are symbolic has both forms.
func (g *group) contraction() {
	r := g.plan.plan.region
	firstRow, firstColumn := len(r.Loops)-r.Columns-r.Rows, len(r.Loops)-r.Columns
	batch, rows, columns := r.Loops[:firstRow], r.Loops[firstRow:firstColumn], r.Loops[firstColumn:]
	sizes := dim.Shape{formula.Extents(batch).Count(), formula.Extents(rows).Count(), formula.Extents(columns).Count()}
	lone := planRows(r)
	asReduction := func() {
		if len(lone.reductions) > 0 {
			g.reduceRows(lone)
		} else {
			// No runs: there are few results, and an assembler that unrolled four sums would run out of registers.
			g.eachThread(g.runs(point{}, merge(r.Loops, r.Body, r.Target), 1, g.writeRun))
		}
	}
	if atMost(sizes[1], maxLoneRows) || atMost(sizes.Count().Mul(length(r.Product)), maxLoneProduct) {
		g.start(usualGroup)
		asReduction()
		return
	}
	m := g.tensorCores(rows, columns, sizes)
	if m == nil {
		m = g.plainCores(rows, columns, sizes)
	}
	g.byRows(sizes[1], func() {
		g.tiles(m, merge(batch, r.Body, r.Target), merge(rows, r.Body, r.Target), merge(columns, r.Body, r.Target))
	}, asReduction)
}

// byRows runs one form of a kernel for many rows and another for few. Only the one that runs asks for workgroups.
func (g *group) byRows(rows dim.Expr, many, few func()) {
	var groups dim.Expr
	g.branch([]dim.Expr{rows.Plus(-maxLoneRows - 1)}, func() {
		many()
		groups, g.groups = g.groups, dim.Zero
	}, few)
	isMany := dim.Clamp(rows.Plus(-maxLoneRows), dim.Zero, dim.One)
	g.groups = groups.Mul(isMany).Add(g.groups.Mul(dim.One.Sub(isMany)))
}

func (g *group) tiles(m *multiplier, batch, rows, columns []axis) {
	tiles := dim.Shape{count(batch), count(rows).CeilDiv(dim.Const(m.rows)), count(columns).CeilDiv(dim.Const(m.columns))}
	g.eachGroup(tiles.Count(), func(i dim.Expr) {
		index := g.settleAll(tiles, i)
		p, top, left := g.locateOnce(point{}, batch, index[0]), index[1].Times(int64(m.rows)), index[2].Times(int64(m.columns))
		s := g.multiplyTile(m, p, top, left)
		g.finishTile(s, p, rows, columns, top, left)
	})
}

func (g *group) multiplyTile(m *multiplier, p point, top, left dim.Expr) sums {
	s, fetchers := m.newSums(), slices.Concat(g.fetchers(m.first, p, top), g.fetchers(m.second, p, left))
	g.pipeline(fetchers, dim.Zero, count(m.first.depth).CeilDiv(dim.Const(m.step)), func(slab, _ dim.Expr) { m.multiply(s, slab, slab) })
	return s
}

// eachSum runs body on each run of sums. A heavy body is a loop, through whose first run the sums are shifted, since a
// register cannot be picked by a number.
func (g *group) eachSum(s sums, weight int, body func(row, column dim.Expr, values []*kernel.Value)) {
	runs := len(s.variables) / s.run
	if weight*len(s.variables) <= maxUnrolledEpilogue {
		for i := range runs {
			row, column := s.place(dim.Const(i))
			body(row, column, s.variables[i*s.run:][:s.run].get())
		}
		return
	}
	g.each(dim.Const(runs), func(i dim.Expr) {
		row, column := s.place(i)
		body(row, column, s.variables[:s.run].get())
		s.set(s.variables[s.run:].get())
	})
}

// finishTile stores the region's Body for each of the sums that lies within the product.
func (g *group) finishTile(s sums, p point, rows, columns []axis, top, left dim.Expr) {
	run := 1
	if divides(s.run, columns) {
		run = s.run
	}
	g.eachSum(s, weight(g.region.Body, g.region.Product)+usualRun, func(row, column dim.Expr, values []*kernel.Value) {
		row, column = top.Add(row), left.Add(column)
		for values := range slices.Chunk(values, run) {
			g.branch([]dim.Expr{count(rows).Plus(-1).Sub(row), count(columns).Plus(-1).Sub(column)}, g.scoped(func() {
				points := runAt(locate(p, rows, row), columns, run, column.Div(dim.Const(run)))
				for i, x := range values {
					g.define(g.region.Product, points[i], x.Convert(g.region.Product.DType))
				}
				g.writeRun(points)
			}), nil)
			column = column.Plus(int64(run))
		}
	})
}

// plainCores starts a kernel whose invocations each multiply their own part of a tile.
func (g *group) plainCores(rows, columns []dim.Expr, sizes dim.Shape) *multiplier {
	product := g.plan.plan.region.Product
	t := product.DType
	if t.Bits() < 32 {
		t = dtype.I32 // which wraps to the same
	}
	b := cheapest(slices.DeleteFunc(slices.Clone(blocks), func(b block) bool {
		return b.threads() > g.Threads || b.sharedBytes(t.Size()) > g.SharedBytes || b.height*b.width*t.Size() > 256
	}), sizes[0], sizes[1], sizes[2])
	g.start(b.threads())
	factors := product.Args[0].Args
	return g.newMultiplier(b, g.plainFactor(factors[0], rows, product.Vars, b.rows, b.step, t, 0), g.plainFactor(factors[1], columns, product.Vars, b.columns, b.step, t, 1))
}

func (g *group) plainFactor(n *formula.Node, span, depth []dim.Expr, width, step int, t dtype.Type, slot int) *factor {
	f := newFactor(n, span, depth, width, step, usualRun)
	f.convert = func(x *kernel.Value) *kernel.Value { return x.Convert(t) }
	g.place(f, t, slot, false, usualRun)
	return f
}

// newMultiplier gives an invocation runs of rows and of columns that are spread over the tile, so that neighbouring
// invocations read neighbouring runs of shared memory.
func (g *group) newMultiplier(b block, first, second *factor) *multiplier {
	across := dim.Const(b.columns / b.width)
	row := func(run dim.Expr) dim.Expr {
		return run.Times(int64(b.rows / b.height)).Add(g.thread.Div(across)).Times(usualRun)
	}
	column := func(run dim.Expr) dim.Expr { return run.Mul(across).Add(g.thread.Mod(across)).Times(usualRun) }
	read := func(f *factor, slab dim.Expr, k, count int, place func(dim.Expr) dim.Expr) (values []*kernel.Value) {
		for run := range count / usualRun {
			values = append(values, g.loadRun(f.memory, f.slot(slab, place(dim.Const(run)), dim.Const(k)), usualRun)...)
		}
		return values
	}
	m := &multiplier{block: b, first: first, second: second}
	m.newSums = func() sums {
		zero := g.b.Bits(kernel.Type{Elem: second.memory.Elem, Lanes: 1}, 0)
		return sums{g.variables(slices.Repeat([]*kernel.Value{zero}, b.height*b.width)), usualRun, func(i dim.Expr) (dim.Expr, dim.Expr) {
			index := dim.Static(b.height/usualRun, usualRun, b.width/usualRun).Unflatten(i)
			return row(index[0]).Add(index[1]), column(index[2])
		}}
	}
	m.multiply = func(s sums, firstSlab, secondSlab dim.Expr) {
		totals := s.get()
		for k := range b.step {
			xs, ys := read(m.first, firstSlab, k, b.height, row), read(m.second, secondSlab, k, b.width, column)
			for i := range totals {
				totals[i] = xs[i/b.width].LooseMulAdd(ys[i%b.width], totals[i])
			}
		}
		s.set(totals)
	}
	return m
}
