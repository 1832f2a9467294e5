package gpu

import (
	"cmp"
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
	// maxUnrolledEpilogue bounds the instructions of all copies of an epilogue.
	maxUnrolledEpilogue = 512
)

// Contraction gives each workgroup a tile of a product. Both factors are staged through shared memory, and the sums stay in
// registers.
type Contraction struct {
	Batch, Rows, Columns []loops.Axis
	FewRows              int // up to so many rows, the schedule's Map or Rows does the product instead
	Multiply
	Blocks   loops.Blocks // in stages
	Epilogue Epilogue
}

// Multiply is how a workgroup multiplies one tile.
type Multiply struct {
	Tile        Tile
	Instruction *machine.Dot // of the tensor cores, or nil for plain multiply-adds
	Left, Right Staging
}

// Tile is the shape of a workgroup's part of a product.
type Tile struct {
	M, N, K       int // the rows and columns of the workgroup's sums, and the depth of one stage
	Height, Width int // the part of one invocation or, on tensor cores, of one warp
}

// Staging is how one factor of a tile goes through shared memory. A stage holds Width rows or columns, which are its span, by
// K steps of depth. There are two stages, so that one is filled while the other is multiplied.
type Staging struct {
	Node        *formula.Node
	Span, Depth []loops.Axis
	Width, K    int
	Type        dtype.Type // in shared memory
	TF32        bool       // its elements are rounded to that as they are staged

	AlongDepth bool // neighbouring invocations fetch neighbouring steps of depth, and not neighbouring rows or columns
	Vector     int  // the elements of one fetch
	DepthInner bool // the depth is the inner axis of a stage
	Pitch      int  // the stride of its outer axis, with padding that avoids bank conflicts
}

// Epilogue is how a workgroup finishes its sums.
type Epilogue struct {
	Unrolled bool // each vector of sums has its own copy of the code
	Vector   int  // the results that are stored at once
}

func (t Tile) parts() int { return t.M / t.Height * (t.N / t.Width) }

// sharedBytes is two stages of each factor, and what the form for few rows adds to them.
func (t Tile) sharedBytes(element int) int {
	return 2 * (t.K*(t.M+t.N+2*usualVector) + t.parts()) * element
}

var (
	plainTiles = []Tile{
		{128, 128, 8, 8, 8}, {128, 64, 8, 8, 4}, {64, 64, 16, 4, 4}, {128, 32, 16, 4, 4}, {32, 128, 16, 4, 4},
		{64, 64, 8, 8, 4}, {32, 64, 16, 4, 4}, {128, 16, 8, 4, 4}, {32, 32, 8, 4, 4},
	}
	tensorCoreTiles = []Tile{{M: 128, N: 128, Height: 64, Width: 32}, {M: 64, N: 64, Height: 32, Width: 32}}
)

// A problem is the loops of a contraction, by their roles.
type problem struct{ batch, rows, columns, depth []dim.Expr }

func (c chooser) contraction() {
	r := c.r
	firstRow, firstColumn := len(r.Loops)-r.Columns-r.Rows, len(r.Loops)-r.Columns
	p := problem{r.Loops[:firstRow], r.Loops[firstRow:firstColumn], r.Loops[firstColumn:], r.Product.Vars}
	if c.s.Rows = chooseRows(r); c.s.Rows == nil {
		// No vectors: there are few results, and an assembler that unrolled four sums would run out of registers.
		c.s.Map = &Map{Loops: loops.Coalesce(r.Loops, r.Body, r.Target), Vector: 1}
	}
	if atMost(formula.Extents(p.rows).Count(), maxFewRows) || atMost(formula.Extents(r.Loops).Count().Mul(r.Product.Length()), maxTinyProduct) {
		return
	}
	axes := func(vars []dim.Expr) []loops.Axis { return loops.Coalesce(vars, r.Body, r.Target) }
	s := &Contraction{Batch: axes(p.batch), Rows: axes(p.rows), Columns: axes(p.columns), FewRows: maxFewRows}
	var ok bool
	if s.Multiply, ok = c.onTensorCores(p); !ok {
		s.Multiply = c.onPlainCores(p)
	}
	if c.isDeep() {
		s.Blocks.Steps = int64(depthBlock / s.Tile.K)
	}
	s.Epilogue = s.Multiply.epilogue(loops.Instructions(r.Body, r.Product)+usualVector, s.Columns)
	c.s.Contraction, c.s.Threads = s, s.Multiply.threads()
}

// isDeep reports whether the product is summed in blocks, which takes twice the registers.
func (c chooser) isDeep() bool {
	return loops.IsSumOfFloats(hlo.Add, c.r.Product.DType) && !atMost(c.r.Product.Length(), maxPlainDepth)
}

func (m Multiply) threads() int {
	if m.Instruction != nil {
		return m.Tile.parts() * kernel.WarpSize
	}
	return m.Tile.parts()
}

// sums returns how many sums an invocation has, and how many of them are neighbours along the columns.
func (m Multiply) sums() (count, vector int) {
	if m.Instruction != nil {
		return m.Tile.Height * m.Tile.Width / kernel.WarpSize, 2
	}
	return m.Tile.Height * m.Tile.Width, usualVector
}

func (m Multiply) epilogue(instructions int, columns []loops.Axis) Epilogue {
	count, vector := m.sums()
	if !divides(vector, columns) {
		vector = 1
	}
	return Epilogue{Unrolled: instructions*count <= maxUnrolledEpilogue, Vector: vector}
}

// cheapest returns the tile that should finish first. A large one loads less for each product, but leaves more of the
// device idle, and more of its own edges.
func (c chooser) cheapest(p problem, choices []Tile) Tile {
	batch := c.sizes.Of(formula.Extents(p.batch).Count())
	rows, columns := c.sizes.IfSeveral(formula.Extents(p.rows).Count()), c.sizes.IfSeveral(formula.Extents(p.columns).Count())
	cost := func(t Tile) float64 {
		groups := float64(batch) * float64((rows+t.M-1)/t.M) * float64((columns+t.N-1)/t.N)
		loading := 2*float64(t.Height+t.Width)/float64(t.Height*t.Width) + 8*float64(t.M+t.N)/float64(t.M*t.N)
		return max(groups, nominalCores) * float64(t.M*t.N) * (1 + loading)
	}
	return slices.MinFunc(choices, func(a, b Tile) int { return cmp.Compare(cost(a), cost(b)) })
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
	tile := c.cheapest(p, slices.DeleteFunc(slices.Clone(plainTiles), func(tile Tile) bool {
		return tile.parts() > c.m.Threads || tile.sharedBytes(t.Size()) > c.m.SharedBytes || tile.Height*tile.Width*t.Size() > sumBytes
	}))
	return Multiply{
		Tile: tile,
		Left: plainStaging(factors[0], p.rows, p.depth, tile.M, tile.K, t), Right: plainStaging(factors[1], p.columns, p.depth, tile.N, tile.K, t),
	}
}

func plainStaging(n *formula.Node, span, depth []dim.Expr, width, k int, t dtype.Type) Staging {
	s := newStaging(n, span, depth, width, k, usualVector)
	s.Type, s.Pitch = t, width+usualVector
	return s
}

// onTensorCores reports false if the machine has none for the product's factors.
func (c chooser) onTensorCores(p problem) (Multiply, bool) {
	x, y := c.r.Factors[0], c.r.Factors[1]
	d := c.m.Dots.Find(x.DType, y.DType, c.r.Product.DType)
	if d == nil { // TF32 also takes what is narrower than F32.
		x, y = c.r.Product.Args[0].Args[0], c.r.Product.Args[0].Args[1]
		if d = c.m.Dots.Find(x.DType, y.DType, c.r.Product.DType); d == nil {
			return Multiply{}, false
		}
	}
	tile := c.cheapest(p, tensorCoreTiles)
	if c.isDeep() {
		tile = tensorCoreTiles[len(tensorCoreTiles)-1]
	}
	tile.K = stageBytes / x.DType.Size()
	return Multiply{tile, d, tensorCoreStaging(x, p.rows, p.depth, tile.M, tile.K), tensorCoreStaging(y, p.columns, p.depth, tile.N, tile.K)}, true
}

// tensorCoreStaging keeps a stage in the order in which it is fetched, since ldmatrix can transpose.
func tensorCoreStaging(n *formula.Node, span, depth []dim.Expr, width, k int) Staging {
	s, padding := newStaging(n, span, depth, width, k, accessBytes/n.DType.Size()), 8
	if s.Type, s.TF32, s.DepthInner = n.DType, n.DType == dtype.F32, s.AlongDepth; s.TF32 && s.AlongDepth {
		padding = 4
	}
	if s.Pitch = width + padding; s.DepthInner {
		s.Pitch = k + padding
	}
	return s
}

// newStaging chooses how a factor is fetched: along whichever axis it is contiguous, in vectors of up to the given length.
func newStaging(n *formula.Node, span, depth []dim.Expr, width, k, vector int) Staging {
	s := Staging{Node: n, Span: loops.Coalesce(span, n), Depth: loops.Coalesce(depth, n), Width: width, K: k, Vector: 1}
	contiguous := func(axes []loops.Axis) bool {
		return slices.ContainsFunc(formula.Loads(n), func(load *formula.Node) bool {
			return load.DependsOn(span...) && load.DependsOn(depth...) && loops.Contiguous(load, axes)
		})
	}
	along := s.Span
	if s.AlongDepth = contiguous(s.Depth) && !contiguous(s.Span); s.AlongDepth {
		along = s.Depth
	}
	for ; vector > 1 && s.Vector == 1; vector /= 2 {
		if divides(vector, along) {
			s.Vector = vectorLength(vector, along, n)
		}
	}
	return s
}
