package cpu

import (
	"slices"

	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/machine"
)

const (
	// shallow is the depth below which what a tile does before and after its inner loop shows in the time.
	shallow = 128
	// maxEpilogueInRegisters is the length, in instructions, up to which an epilogue is repeated for each vector of a tile.
	maxEpilogueInRegisters = 24
	// depthUnroll is the usual unrolling of the inner loop.
	depthUnroll = 4
	// maxUnrolledDepth is the depth up to which a tile has no inner loop at all.
	maxUnrolledDepth = 32
	// maxPlainDepth is the depth up to which floats are summed with no blocks, and depthBlock the steps of a block beyond that.
	maxPlainDepth, depthBlock = 4096, 256
	// A tile is Paired from so many rows and columns on. Each row and each column has a term to compute first.
	minPairedRows, minPairedColumns = 16, 32
	// A tile TransposesCorrections from so many rows on, if the average panel has so many corrections.
	minTransposedRows, minTransposedCorrections = 4, 4
	// manyTiles is the tiles of rows beside which the speed of the last does not count.
	manyTiles = 16
	// pairedTemporaries is what a Paired step needs beside one vector of each factor: a second of each, and two sums of them.
	pairedTemporaries = 5
	// narrowTemporaries is a second broadcast, the five results that are under way in narrowSteps, and the ones that widen.
	narrowTemporaries = 7
	// blockTemporaries is a mask, a vector of weights with fields still to come, and a product.
	blockTemporaries = 3
	// streams is how many places in memory a core must read from at once to get all of its bandwidth.
	streams = 4
)

// Tile is how a contraction is cut to fit registers and caches.
type Tile struct {
	Rows, Columns loops.Axis // Columns.Unroll is the vectors in a row of the tile
	Height        int        // the rows of sums that stay in registers
	TailHeights   []int      // the heights to choose from where fewer rows than that may be left
	BlockTiles    int        // the tiles of rows that stay in the second-level cache while every panel passes them
	// Balanced says that the last few tiles all take the second of the TailHeights, in place of one tile that is too short to hide
	// the latency of its sums.
	Balanced bool

	RolledTails bool // those are so few that their inner loop is not unrolled
	// Chunk, unless it is 0, says that Right is computed into a panel on the stack, so many steps of depth at a time.
	Chunk      int
	WholeDepth bool // one chunk holds all of the depth

	PacksLeft bool // see contraction_left.go

	// Blocks cuts a long depth. If there are several chunks, each is a block.
	Blocks loops.Blocks

	// SkipsZeros says that the tile is that of a Sparse. Its chunks are not copied, unless it WidensChunks of narrow weights.
	SkipsZeros, WidensChunks bool

	// Paired says that each two steps take one multiplication, by Winograd's inner product: see contraction_paired.go.
	Paired bool
	// TransposesCorrections says that Region.Corrections are summed with lanes along the rows: see contraction_corrections.go.
	TransposesCorrections bool

	Together    int64 // the steps that are done as one, where they are Paired or summed in 16 bits
	Unroll      int64 // the steps in an iteration of the inner loop
	UnrollDepth bool  // there is no inner loop, but for the one that Region.RolledDepth asks for

	PrefetchWeights  *formula.Node   // a load in Right whose next panel is fetched during the inner loop
	PrefetchBlocks   []*formula.Node // in its place for a product of blocks: the weights, their scales and their zero points
	PlainLoop        bool            // the tiles that have nothing left to fetch have an inner loop of their own
	PrefetchEpilogue bool            // what the epilogue reads and writes is fetched before the inner loop

	EpilogueInRegisters bool // whole tiles run the epilogue on their registers, and others on a copy in memory
	EpilogueChains      int  // the vectors that go through the epilogue side by side, from registers
	EpilogueRows        int  // the rows that do so from memory
	EpilogueVectors     int  // and the vectors of each row, if not all
}

// chunked reports whether there is a loop over chunks.
func (t *Tile) chunked() bool { return t.Chunk > 0 && !t.WholeDepth }

func (c chooser) tile(s *Contraction, rows loops.Axis, choice *loops.Choice) Tile {
	r, lanes, size := c.r, c.s.Lanes, c.r.Product.DType.Size()
	t := Tile{Rows: rows, Columns: loops.NewAxis(r.ColumnLoops()...)}
	t.Columns.Lanes = lanes
	if t.Paired, t.Together = c.pairs(s, &t), int64(max(r.NarrowSteps, 1)); t.Paired {
		t.Together = 2
	}
	likelyRows := c.sizes.IfSeveral(rows.Extent)
	if c.sizes.IsGuess(rows.Extent) && !rows.Extent.AtMost(dim.Const(maxBlockRows)) {
		likelyRows = max(likelyRows, maxBlockRows) // A tile that is fitted to a few rows is poor for one more.
	}
	shape := loops.Pick(choice, registerTiles(problem{
		rows: likelyRows, columns: c.sizes.IfSeveral(t.Columns.Extent),
		lanes: lanes, registers: c.m.Registers - c.temporaries(s, &t), byElement: s.ByElement, rowsAtOnce: s.instructionRows(),
		reloads: r.NarrowSteps > 1, balances: c.canBalance(s),
	}))
	t.Height, t.Columns.Unroll = shape.height, shape.vectors
	epilogue := loops.Instructions(r.Body, r.Product)
	if s.Instruction != nil && epilogue > maxEpilogueInRegisters && t.Height > latencyCycles && t.Height < likelyRows {
		t.Height &^= 1 // A row that is left over would go through the epilogue alone, and wait for each of its results.
	}
	c.chooseTails(s, &t)
	t.RolledTails = r.Block == nil && (c.m.Rare || r.Band != nil || c.sizes.IfSeveral(rows.Extent) >= manyTiles*t.Height && !isProductOfSymbols(rows.Extent))
	// The rows of a convolution overlap, so each takes only the cache that its innermost axis of depth does.
	rowBytes, oneTile := c.sizes.IfSeveral(s.Depth[len(s.Depth)-1].Extent)*size, rows.Extent.AtMost(dim.Const(t.Height))
	t.BlockTiles = max(min(blockBytes/rowBytes, maxBlockRows)/t.Height, 4)
	if list := r.Corrections; list != nil {
		t.TransposesCorrections = likelyRows >= minTransposedRows && list.Weights.Literal.Len() >= minTransposedCorrections*(list.Starts.Literal.Len()-1)
	}
	if r.Block != nil || t.TransposesCorrections {
		rowBytes = c.sizes.IfSeveral(formula.Extents(r.Depth()).Count())
		t.BlockTiles = max(min(blockBytes/rowBytes, maxBlockRows)/t.Height, 4)
	} else if s.Right.Interleave == 0 && !oneTile && !s.widensCheaply(c.m) {
		t.BlockTiles = (maxBlockRows + t.Height - 1) / t.Height // Each block copies the panel again, which costs more than missing the cache.
		t.Chunk = max(chunkBytes/(int(t.Columns.Step())*size), minChunk)
		if steps := loops.Extents(s.Depth).Count(); steps.IsConst() && c.sizes.IfSeveral(steps) <= 2*t.Chunk {
			t.Chunk, t.WholeDepth = c.sizes.IfSeveral(steps), true
		}
	}
	c.choosePackedLeft(s, &t)
	c.unrollDepth(s, &t)
	if loops.IsSumOfFloats(hlo.Add, r.Product.DType) && !r.Product.Length().AtMost(dim.Const(maxPlainDepth)) && !t.UnrollDepth {
		t.Blocks = loops.CutLoops(loops.Extents(s.Depth), depthBlock)
	}

	depth := c.sizes.IfSeveral(formula.Extents(r.Depth()).Count())
	if weights := c.coldWeights(s); weights != nil && r.Block != nil {
		t.PrefetchBlocks = slices.DeleteFunc(formula.Loads(r.Product), func(n *formula.Node) bool { return n.Interleave == 0 })
	} else if !oneTile || t.Height > 1 && t.Columns.Step() < streams*machine.PanelWidth {
		// A wide tile reads enough streams by itself. A single row does nothing but read, and prefetches only get in its way.
		t.PrefetchWeights = weights
	}
	// Rows that may be few take two prefetches in each iteration, which is worth the code to save where they turn out to be many.
	t.PlainLoop = t.PrefetchWeights != nil && !c.m.Rare && isProductOfSymbols(rows.Extent)
	// After a deep tile, the next one hides the misses.
	t.PrefetchEpilogue = shallow/2 <= depth && depth <= 2*shallow && !oneTile && r.Band == nil
	oneChunk := !t.chunked() || dim.Max(chunkCounts(s.Depth, t.Chunk).Count(), dim.One) == dim.One
	t.EpilogueInRegisters = !c.m.Rare && depth <= 2*shallow && oneChunk && depthPasses(r) == dim.One && epilogue <= maxEpilogueInRegisters
	t.EpilogueChains = c.chains(epilogue)
	t.EpilogueRows = min(max(t.EpilogueChains/t.Columns.Unroll, 1), t.Height)
	return t
}

// coldWeights is largestWeights, for those that are likely to come from memory.
func (c chooser) coldWeights(s *Contraction) *formula.Node {
	if c.r.WarmWeights {
		return nil
	}
	return largestWeights(s.Right)
}

// canBalance reports whether a tile may start at any row. Bands, and the terms that correct sums of bytes, go by whole tiles. A
// shallow tile has no time to find its place.
func (c chooser) canBalance(s *Contraction) bool {
	return s.Instruction == nil && c.r.Band == nil && c.sizes.IfSeveral(formula.Extents(c.r.Depth()).Count()) >= shallow
}

// chooseTails decides TailHeights and Balanced, and may lower the Height to suit.
func (c chooser) chooseTails(s *Contraction, t *Tile) {
	rows, static := t.Rows.Extent.Value()
	rest, exact := t.Rows.Extent.Mod(dim.Const(t.Height)).Value()
	switch {
	case !exact:
		t.TailHeights = []int{t.Height, (2*t.Height + 2) / 3, (t.Height + 2) / 3}
		t.Balanced = c.canBalance(s) && t.TailHeights[1] < t.Height && t.TailHeights[1]*t.Columns.Unroll >= busySums
	case static && c.canBalance(s) && rest > 0 && int(rest)*t.Columns.Unroll < busySums && int(rows) > t.Height:
		t.Height, _ = evenTiles(int(rows), t.Height)
		if t.Balanced = int(rows)%t.Height != 0; t.Balanced {
			t.TailHeights = []int{t.Height, t.Height - 1}
		} else {
			t.TailHeights = []int{t.Height, 0}
		}
	default:
		t.TailHeights = []int{t.Height, int(rest)}
	}
}

// pairs decides Tile.Paired. The rows' terms are computed in whole vectors along the depth.
func (c chooser) pairs(s *Contraction, t *Tile) bool {
	steps := s.Depth[len(s.Depth)-1].Extent
	return s.Instruction != nil && s.Instruction.Is(machine.MultiplierBound) && c.r.Headroom && s.Right.Unconverted().Interleave == int(s.K) &&
		steps.IsConst() && steps.Mod(dim.Const(c.s.Lanes)) == dim.Zero &&
		c.sizes.IfSeveral(t.Rows.Extent) >= minPairedRows && c.sizes.IfSeveral(t.Columns.Extent) >= minPairedColumns
}

// unrollDepth chooses how far the loops over one chunk are unrolled.
func (c chooser) unrollDepth(s *Contraction, t *Tile) {
	outer, inner := s.Depth[:len(s.Depth)-1], s.Depth[len(s.Depth)-1]
	steps := inner.Extent
	if t.chunked() {
		counts := chunkCounts(s.Depth, t.Chunk)
		start := new(formula.Builder).Var(counts[len(outer)]).Times(int64(t.Chunk))
		outer, steps = nil, chunkLength(s.Depth, t.Chunk, start)
	}
	if c.r.Block != nil {
		t.UnrollDepth = true
		return
	} else if c.m.Rare {
		t.Unroll = t.Together
		return
	}
	if c.r.RolledDepth && len(outer) > 0 && depthPasses(c.r) == dim.One {
		outer = outer[1:]
	}
	length, static := steps.Value()
	t.UnrollDepth = static && len(outer) > 0 && loops.Extents(outer).Count().IsConst() &&
		loops.Extents(outer).Count().Times(length).AtMost(dim.Const(maxUnrolledDepth))
	if t.Unroll = depthUnroll; static && length > 0 && length <= maxUnrolledDepth/2 {
		t.Unroll = length
	}
}

// temporaries counts the registers that a step needs beside its factors and sums.
func (c chooser) temporaries(s *Contraction, t *Tile) int {
	switch {
	case t.Paired:
		return pairedTemporaries
	case c.r.NarrowSteps > 1:
		return narrowTemporaries
	case c.r.Block != nil:
		return blockTemporaries
	case s.Instruction != nil:
		return s.Instruction.Temporaries
	case c.m.ByElement, c.m.Features.FMA && c.r.Product.DType.Is(dtype.Float):
		return 0
	}
	return 1
}
