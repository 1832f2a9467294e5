package cpu

import (
	"cmp"
	"slices"

	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/machine"
)

const (
	// maskBits is the most steps in a chunk.
	maskBits = 64
	// A chunk of weights must stay in the first-level cache, beside the rows and sums that pass through it. One of more than
	// chunkBytes loses some lines to those, which costs about a sixth of the time.
	maxSparseChunkBytes, crowding = 24 << 10, 1.16
	// chunkCycles is what a row spends on each chunk outside its loop. Most of that goes to mispredicting where the loop ends.
	chunkCycles = 70
	// maskCycles is what it takes to find the zeros in a vector.
	maskCycles = 2.0
	// denseEfficiency is the share of the core's peak that an ordinary tile reaches.
	denseEfficiency = 0.92
	// minPercent is the least Sparse.MaxPercent that is worth the code.
	minPercent = 40

	// A block has at most sparseBlockRows, and maxMasks for all their chunks, which lie on the stack.
	sparseBlockRows, maxMasks = 128, 1 << 15
	// minSparseRows is the rows that hide the time to fetch a chunk from memory, and minWideningRows those that repay its copy.
	minSparseRows, minWideningRows = 24, 48
	// minSparseWork is the multiply-adds beside which a sample takes no time.
	minSparseWork = 1 << 13
)

// Sparse is a second schedule of a product, which skips the zeros in Left: see contraction_sparse.go.
type Sparse struct {
	Tile       Tile
	MaxPercent int // of Left that may be other than zero, for this to be the quicker
	MinRows    int // that it takes
}

// takes returns the predicate that the schedule suits so many rows. A single row fetches only the weights that it needs, unless
// the whole chunk is copied.
func (s *Sparse) takes(rows dim.Expr) dim.Expr {
	enough := rows.Plus(-int64(s.MinRows))
	if !s.Tile.WidensChunks {
		return dim.Max(enough, dim.One.Sub(rows))
	}
	return enough
}

// A sparseTile is one row of sums, and the cycles that a row of the product takes in such tiles for each step of depth.
type sparseTile struct {
	vectors, chunk int
	fixed, nonZero float64 // for every step, and further for one that is not skipped
}

// sparse returns nil where skipping zeros would not pay, or would change the order of a sum.
func (c chooser) sparse(s *Contraction) *Sparse {
	if !c.canSkipZeros(s) {
		return nil
	}
	tiles := c.sparseTiles(s)
	if len(tiles) == 0 {
		return nil
	}
	best := slices.MinFunc(tiles, func(a, b sparseTile) int { return cmp.Compare(a.fixed+a.nonZero/2, b.fixed+b.nonZero/2) })
	dense := float64((c.sizes.IfSeveral(s.Tile.Columns.Extent)+c.s.Lanes-1)/c.s.Lanes) / multiplyAddsPerCycle / denseEfficiency
	percent, blocks := int(100*(dense-best.fixed)/best.nonZero), s.Tile.Blocks
	if percent < minPercent || blocks.Steps > 0 && (blocks.Loop != len(s.Depth)-1 || blocks.Steps%int64(best.chunk) != 0) {
		return nil
	}
	blockRows := min(sparseBlockRows, maxMasks/c.sizes.Of(chunkCounts(s.Depth, best.chunk).Count()))
	t := Tile{
		Rows: s.Tile.Rows, Columns: s.Tile.Columns, Height: 1, TailHeights: []int{1}, BlockTiles: blockRows, Chunk: best.chunk, Blocks: blocks,
		SkipsZeros: true, WidensChunks: s.Right.Interleave == 0, Together: 1, PrefetchWeights: c.coldWeights(s), PrefetchEpilogue: true, EpilogueRows: 1,
	}
	if t.Columns.Unroll = best.vectors; loops.Instructions(c.r.Body, c.r.Product) > maxEpilogueInRegisters {
		for t.EpilogueVectors = s.Tile.EpilogueChains; best.vectors%t.EpilogueVectors != 0; {
			t.EpilogueVectors--
		}
	}
	sparse := &Sparse{Tile: t, MaxPercent: percent, MinRows: 1}
	if t.WidensChunks {
		sparse.MinRows = minWideningRows
	} else if t.PrefetchWeights != nil {
		sparse.MinRows = minSparseRows
	}
	if sparse.takes(t.Rows.Extent).AtMost(dim.Const(-1)) {
		return nil
	}
	return sparse
}

// canSkipZeros reports whether the product has packed weights, and rows that can be compared with zero in whole vectors.
// Chips with narrower vectors either have no instruction that gathers a mask's bits, or more multipliers than loads.
func (c chooser) canSkipZeros(s *Contraction) bool {
	r, steps := c.r, s.Depth[len(s.Depth)-1]
	return r.Sparse && c.s.Lanes >= 8 && s.Instruction == nil && s.Right.Unconverted().Interleave == 1 && s.Tile.Chunk == 0 &&
		!r.RolledDepth && depthPasses(r) == dim.One && isVectorAlong(s.Left, steps) && c.isSeparable(s.Left.Unconverted(), s.Tile.Rows) &&
		steps.Extent.Mod(dim.Const(c.s.Lanes)) == dim.Zero &&
		c.sizes.IfSeveral(formula.Extents(r.Loops).Count().Mul(r.Product.Length())) >= minSparseWork
}

// isSeparable reports whether n is a load at a position that is a term for its row plus one for its depth.
func (c chooser) isSeparable(n *formula.Node, rows loops.Axis) bool {
	if n.Kind != formula.Load || len(n.Binds) > 0 {
		return false
	}
	atFirst := func(e dim.Expr, vars []dim.Expr) dim.Expr { return e.Substitute(loops.Point{}.With(vars, dim.Zero).At) }
	offset := n.Exprs[0].Sub(atFirst(n.Exprs[0], rows.Vars))
	return offset == atFirst(offset, c.r.Depth())
}

// sparseTiles lists a tile for each width of whole panels.
func (c chooser) sparseTiles(s *Contraction) (tiles []sparseTile) {
	lanes, size := c.s.Lanes, s.Right.DType.Size()
	columns, length := c.sizes.IfSeveral(s.Tile.Columns.Extent), c.sizes.IfSeveral(s.Depth[len(s.Depth)-1].Extent)
	for width := machine.PanelWidth; width < columns+machine.PanelWidth && width/lanes <= c.m.Registers*3/4; width += machine.PanelWidth {
		most := min(maxSparseChunkBytes/(width*size), maskBits) / lanes * lanes
		chunks, panels := (length+most-1)/most, float64((columns+width-1)/width)
		t := sparseTile{vectors: width / lanes, chunk: (length/lanes + chunks - 1) / chunks * lanes}
		t.fixed = panels*chunkCycles*float64(chunks)/float64(length) + maskCycles/float64(lanes)
		if t.nonZero = panels * max(float64(t.vectors+1)/loadsPerCycle, latencyCycles); t.chunk*width*size > chunkBytes {
			t.fixed, t.nonZero = t.fixed*crowding, t.nonZero*crowding
		}
		tiles = append(tiles, t)
	}
	return tiles
}
