package gpu

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/kernel"
	"github.com/tenon/tenon/internal/machine"
)

const (
	// maxSumBytes bounds the registers that an invocation's sums take.
	maxSumBytes = 256
	// maxPlainDepth is the depth up to which floats are summed with no blocks, and depthBlock that of a block beyond it.
	maxPlainDepth, depthBlock = 1 << 14, 256
	// maxFewRows is the number of rows up to which a product is bound by reading its second factor.
	maxFewRows = 4
	// maxTinyProduct is the number of multiplications up to which tiles would be mostly empty.
	maxTinyProduct = 1 << 12
	// nominalCores is about how many workgroups a device runs at full speed at once.
	nominalCores = 80
	// maxUnrolledEpilogue bounds the instructions of all copies of an epilogue, for up to 64 sums.
	maxUnrolledEpilogue = 512
	// maxLoadingSums bounds the sums that are unrolled where each has a load of its own, which takes a register.
	maxLoadingSums = 32
	// bandTiles is the height of a band. The tiles that run at once then make a near square, and so share the most in the second-level cache.
	bandTiles = 8
	// maxParts bounds the parts of a depth, and partBytes is the least depth of one, in bytes of a factor, which pays for a second pass.
	// Factors of 32 bits are multiplied far more slowly, and take a half of that.
	maxParts, partBytes = 16, 1024
	// nominalTile is the side of the tiles by which the parts are counted, since all GPUs must agree on those.
	nominalTile = 64
)

// Contraction gives each workgroup a tile of a product. Both factors are staged through shared memory, and the sums stay in
// registers.
type Contraction struct {
	Batch, Rows, Columns []loops.Axis
	FewRows              int // up to so many rows, the schedule's Map or Rows does the product instead
	// Tiles are taken down the columns of bands that are so many tiles high, or with 0 along whole rows.
	Band int
	// Parts is how many workgroups divide the depth of a tile. If there are several, they leave their sums in the scratch, and a
	// second pass adds those in order.
	Parts dim.Expr
	Multiply
	Blocks   loops.Blocks // in stages
	Epilogue Epilogue
}

// Multiply is how a workgroup multiplies one tile.
type Multiply struct {
	Tile        Tile
	Instruction *machine.Dot // of the tensor cores, or nil for plain multiply-adds
	// Cooperative, if it is set, multiplies the stages. The sums then pass through shared memory, to lie as those of plain multiply-adds do.
	Cooperative *machine.Dot
	Left, Right Staging
}

// Tile is the shape of a workgroup's part of a product.
type Tile struct {
	M, N, K       int // the rows and columns of the workgroup's sums, and the depth of one stage
	Height, Width int // the part of one invocation or, on tensor cores, of one warp
	Stages        int // in shared memory: while one is multiplied, the others are being filled
}

func (t Tile) String() string {
	return fmt.Sprintf("%dx%dx%d/%dx%d/%d", t.M, t.N, t.K, t.Height, t.Width, t.Stages)
}

// Epilogue is how a workgroup finishes its sums.
type Epilogue struct {
	Vector int // the results that are stored at once
	Unroll int // the sums that each have their own copy of the code
	// Interior says that tiles within the edges have a further copy with no branches, so that its loads can overlap.
	Interior bool
}

// subtiles is how many invocations, or on tensor cores how many warps, share the tile.
func (t Tile) subtiles() int { return t.M / t.Height * (t.N / t.Width) }

// sharedBytes is the plain stages of each factor, and what the form for few rows adds to them.
func (t Tile) sharedBytes(element int) int {
	return 2 * (t.K*(t.M+t.N+2*usualVector) + t.subtiles()) * element
}

var plainTiles = []Tile{
	// for 256 invocations
	{128, 128, 8, 8, 8, 2}, {128, 64, 8, 8, 4, 2}, {64, 64, 16, 4, 4, 2},
	// for 128
	{128, 64, 8, 8, 8, 2}, {64, 64, 8, 8, 4, 2}, {128, 32, 8, 8, 4, 2}, {32, 128, 8, 4, 8, 2}, {32, 64, 8, 4, 4, 2}, {128, 16, 8, 4, 4, 2},
	// for 64
	{32, 32, 8, 4, 4, 2},
}

// A problem is the loops of a contraction, by their roles.
type problem struct{ batch, rows, columns, depth []dim.Expr }

func problemOf(r *formula.Region) problem {
	firstRow, firstColumn := len(r.Loops)-r.Columns-r.Rows, len(r.Loops)-r.Columns
	return problem{r.Loops[:firstRow], r.Loops[firstRow:firstColumn], r.Loops[firstColumn:], r.Product.Vars}
}

func size(vars []dim.Expr) dim.Expr { return formula.Extents(vars).Count() }

// hasTiles reports whether a contraction may be large enough for them.
func hasTiles(r *formula.Region) bool {
	return !atMost(size(problemOf(r).rows), maxFewRows) && !atMost(size(r.Loops).Mul(r.Product.Length()), maxTinyProduct)
}

func (c chooser) contraction() {
	r := c.r
	if hasTiles(r) {
		c.tiles(problemOf(r))
	}
	if c.s.Rows = chooseRows(r); c.s.Rows != nil {
		c.matrixVector(c.s.Rows)
	} else {
		// No vectors: there are few results, and an assembler that unrolled four sums would run out of registers.
		c.s.Map = &Map{Loops: loops.Coalesce(r.Loops, r.Body, r.Target), Vector: 1}
	}
}

func (c chooser) tiles(p problem) {
	r := c.r
	axes := func(vars []dim.Expr) []loops.Axis { return loops.Coalesce(vars, r.Body, r.Target) }
	s := &Contraction{Batch: axes(p.batch), Rows: axes(p.rows), Columns: axes(p.columns), FewRows: maxFewRows, Parts: depthParts(r)}
	var ok bool
	if c.m.Features.Cooperative {
		s.Multiply, ok = c.byCooperativeMatrices(p)
	} else {
		s.Multiply, ok = c.onTensorCores(p)
	}
	if !ok {
		s.Multiply = c.onPlainCores(p)
	}
	if c.isDeep() {
		s.Blocks.Steps = int64(depthBlock / s.Tile.K)
	}
	if !atMost(size(p.columns), 2*bandTiles*s.Tile.N) {
		s.Band = bandTiles
	}
	s.Epilogue = c.resultEpilogue(s.Multiply, p.rows, s.Columns)
	c.s.Contraction, c.s.Threads = s, s.Multiply.threads()
}

// depthParts cuts the depth of a product that has too few tiles to fill a device.
func depthParts(r *formula.Region) dim.Expr {
	p, least := problemOf(r), partBytes/2/4
	if widest := max(r.Factors[0].DType.Size(), r.Factors[1].DType.Size()); widest < 4 {
		least = partBytes / widest
	}
	side, most := dim.Const(nominalTile), r.Product.Length().Div(dim.Const(least))
	tiles := size(p.batch).Mul(size(p.rows).CeilDiv(side)).Mul(size(p.columns).CeilDiv(side))
	if !hasTiles(r) || r.Product.DType.Bits() < 32 || atMost(most, 1) || atLeast(tiles, nominalCores+1) {
		return dim.One
	}
	wanted := dim.Const(2 * nominalCores).Div(dim.Max(tiles, dim.One)).Mul(dim.Less(dim.Const(maxFewRows), size(p.rows)))
	return dim.Clamp(dim.Min(wanted, most), dim.One, dim.Const(maxParts))
}

// isDeep reports whether the product is summed in blocks, which takes twice the registers.
func (c chooser) isDeep() bool {
	return loops.IsSumOfFloats(hlo.Add, c.r.Product.DType) && !atMost(c.r.Product.Length(), maxPlainDepth)
}

func (m Multiply) threads() int {
	if m.Instruction != nil {
		return m.Tile.subtiles() * kernel.WarpSize
	}
	return m.Tile.subtiles()
}

// epilogue unrolls as much as suits code of so many instructions for each sum.
func (m Multiply) epilogue(instructions, vector int) Epilogue {
	e := Epilogue{Vector: vector, Unroll: m.Tile.M * m.Tile.N / m.threads()}
	budget, least := max(maxUnrolledEpilogue, maxUnrolledEpilogue/64*e.Unroll), usualVector
	if m.Instruction != nil {
		least = max(vector, 2)
	}
	for instructions*e.Unroll > budget && e.Unroll%(2*least) == 0 {
		e.Unroll /= 2
	}
	return e
}

// resultEpilogue stores the region's results, 16 bytes at once where it can.
func (c chooser) resultEpilogue(m Multiply, rows []dim.Expr, columns []loops.Axis) Epilogue {
	r, vector := c.r, usualVector
	if m.Instruction != nil {
		// The four invocations that hold a row of some fragments trade sums, to have up to 8 neighbours each.
		vector = min(accessBytes/r.Target.DType.Size(), 8)
		for vector > 2 && (m.Tile.Width%(4*vector) != 0 || !divides(vector, columns) || vectorLength(vector, columns, r.Target) == 1) {
			vector /= 2
		}
	}
	if !divides(vector, columns) {
		vector = 1
	}
	e, own := m.epilogue(loops.Instructions(r.Body, r.Product)+usualVector, vector), formula.Loads(r.Product)
	e.Interior = slices.ContainsFunc(formula.Loads(r.Body), func(n *formula.Node) bool { return n.DependsOn(rows...) && !slices.Contains(own, n) })
	for e.Interior && e.Unroll > maxLoadingSums && e.Unroll%(2*max(vector, usualVector)) == 0 {
		e.Unroll /= 2
	}
	return e
}

// duration estimates how long a product takes in some tiles, if each multiplication costs 1 and each load so much. A large tile
// loads less for each product, but leaves more of the device idle, and more of its own edges.
func (c chooser) duration(p problem, t Tile, load float64) float64 {
	batch := c.sizes.Of(size(p.batch)) * c.sizes.Of(depthParts(c.r))
	rows, columns := c.sizes.IfSeveral(size(p.rows)), c.sizes.IfSeveral(size(p.columns))
	groups := float64(batch) * float64((rows+t.M-1)/t.M) * float64((columns+t.N-1)/t.N)
	loads := float64(t.Height+t.Width)/float64(t.Height*t.Width) + 4*float64(t.M+t.N)/float64(t.M*t.N)
	return max(groups, nominalCores) * float64(t.M*t.N) * (1 + load*loads)
}

// occupancyCost is how much longer a workgroup takes if no other can run beside it, while it waits at barriers and stores its results.
func (c chooser) occupancyCost(threads, sharedBytes int) float64 {
	if threads > c.m.PairedThreads || sharedBytes > c.m.PairedBytes {
		return 1.25
	}
	return 1
}

// pick returns the tile that the cost model or a tuning prefers. Of those that cost the same, the first is the best.
func (c chooser) pick(tiles []Tile, cost func(Tile) float64) Tile {
	return loops.Pick(&c.s.Choice, slices.SortedStableFunc(slices.Values(tiles), func(a, b Tile) int { return cmp.Compare(cost(a), cost(b)) }))
}

// onPlainCores has each invocation multiply its own part of a tile.
func (c chooser) onPlainCores(p problem) Multiply {
	t, factors := c.r.Product.DType, c.r.Product.Args[0].Args
	if t.Bits() < 32 {
		t = dtype.I32 // which wraps to the same
	}
	sumBytes := maxSumBytes
	if c.isDeep() {
		sumBytes /= 2
	}
	tiles := slices.DeleteFunc(slices.Clone(plainTiles), func(tile Tile) bool {
		return tile.subtiles() > c.m.Threads || tile.sharedBytes(t.Size()) > c.m.SharedBytes || tile.Height*tile.Width*t.Size() > sumBytes
	})
	tile := c.pick(tiles, func(tile Tile) float64 {
		return c.duration(p, tile, 2) * c.occupancyCost(tile.subtiles(), tile.sharedBytes(t.Size()))
	})
	return Multiply{
		Tile: tile,
		Left: plainStaging(factors[0], p.rows, p.depth, t).sized(tile.M, tile.K), Right: plainStaging(factors[1], p.columns, p.depth, t).sized(tile.N, tile.K),
	}
}
