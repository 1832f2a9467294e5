package cpu

import (
	"cmp"
	"fmt"

	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/machine"
)

// Contraction is the schedule of a matrix product or a convolution, of M rows, N columns and depth K:
//
//	for each batch, block of rows and panel of columns    (divided between threads)
//		for each chunk of depth                           (one, unless the panel is copied)
//			copy the panel's chunk, unless it is packed weights
//			for each tile of rows
//				accumulate the tile in registers
//				after the last chunk, run the epilogue on it
type Contraction struct {
	// Left is the factor whose elements are broadcast to all lanes, and Right the one that is read in vectors.
	Left, Right *formula.Node
	// Instruction multiplies them. If it is nil, they have been converted to the type of the sums, for a plain multiply-add,
	// and Fallback says why if the machine has an instruction for their types.
	Instruction *machine.Dot
	Fallback    string
	// Widen, if set, says that Instruction keeps its sums in 16 bits for a block of weights of four bits, or for Region.NarrowSteps.
	// It is the instruction that then adds neighbours into 32.
	Widen *machine.Dot

	Batch []loops.Axis
	Depth []loops.Axis // the last counts steps, each of K products
	K     int64        // the products that one instruction sums into each lane
	// ByElement says that each row of Left is loaded as a vector along the depth, whose lanes serve several steps. NEON has
	// no multiply-add that broadcasts from memory, but has one that takes a factor from any lane.
	ByElement bool

	Tile      Tile
	SingleRow *Tile   // a wider tile, for when a symbolic number of rows turns out to be 1
	Sparse    *Sparse // for when much of Left turns out to be zero
}

func (c chooser) contraction() *Contraction {
	r := c.r
	s := c.multiplication()
	lastRow := len(r.Loops) - r.Columns
	firstRow := lastRow - r.Rows
	// Rows that are not evenly spaced take divisions to find, which a shallow tile has no time for. The outer loops over such
	// rows join the batch.
	if axes := loops.Coalesce(r.Loops[firstRow:lastRow], s.Left, r.Target); len(axes) > 1 && c.sizes.IfSeveral(formula.Extents(r.Depth()).Count()) < 2*shallow {
		if inner := axes[len(axes)-1]; c.sizes.IfSeveral(inner.Extent) >= 2*maxTileRows {
			firstRow = lastRow - len(inner.Vars)
		}
	}
	s.Batch = loops.Separate(r.Loops[:firstRow])
	inner := s.Depth[len(s.Depth)-1]
	s.ByElement = c.m.ByElement && s.instructionRows() == 1 && isVectorAlong(s.Left, inner) && c.sizes.IfSeveral(inner.Extent) >= c.s.Lanes

	rows := loops.NewAxis(r.Loops[firstRow:lastRow]...)
	// One row is bound by the speed of memory, which takes several panels at once to reach. A tuning is of the likelier form.
	singleRow, ofMany, ofOne := largestWeights(s.Right) != nil && isProductOfSymbols(rows.Extent), &c.s.Choice, new(loops.Choice)
	if singleRow && c.sizes.Of(rows.Extent) == 1 {
		ofMany, ofOne = ofOne, ofMany
	}
	if s.Tile = c.tile(s, rows, ofMany); singleRow {
		rows.Extent = dim.One
		s.SingleRow = new(c.tile(s, rows, ofOne))
	}
	s.Sparse = c.sparse(s)
	return s
}

// multiplication starts a Contraction with its instruction, its factors and its depth.
func (c chooser) multiplication() *Contraction {
	r, sum := c.r, cmp.Or(c.r.Block, c.r.Product)
	widened := sum.Args[0].Args
	s := &Contraction{Left: widened[0], Right: widened[1], K: 1, Depth: loops.Coalesce(sum.Vars, widened...)}
	switch d := c.m.Dots.For(r); {
	case d == nil:
	case !r.HasDepthInGroups(d.K):
		s.Fallback = fmt.Sprintf("%v needs the left factor to be contiguous in groups of %d along the depth", d, d.K)
	case d.Is(machine.Saturates) && r.Block == nil && r.Factors[1].Interleave != d.K:
		s.Fallback = fmt.Sprintf("%v saturates, and the right factor is not weights that could be corrected", d)
	default:
		s.Instruction, s.Left, s.Right, s.K, c.s.Lanes = d, r.Factors[0], r.Factors[1], int64(d.K), d.M*d.N
		inner := &s.Depth[len(s.Depth)-1]
		inner.Extent = inner.Extent.Div(dim.Const(d.K))
		if r.Block != nil || r.NarrowSteps > 1 {
			s.Widen = c.m.Dots.Widening(d)
		}
	}
	return s
}

// isVectorAlong reports whether n is a load, perhaps converted, whose elements are consecutive along an axis.
func isVectorAlong(n *formula.Node, a loops.Axis) bool {
	for n.Kind == formula.Apply && len(n.Args) == 1 {
		n = n.Args[0]
	}
	return n.Kind == formula.Load && len(a.Vars) > 0 && n.UnitStride(a.Vars[len(a.Vars)-1])
}

// minPrefetchBytes is the size of weights that are not expected to stay in cache.
const minPrefetchBytes = 128 << 10

// largestWeights returns the load of packed weights under a factor that is worth prefetching, or nil.
func largestWeights(factor *formula.Node) (load *formula.Node) {
	largest := minPrefetchBytes
	for n := range formula.Walk(factor) {
		if n.Interleave > 0 && n.Tensor.Bytes() >= largest {
			load, largest = n, n.Tensor.Bytes()
		}
	}
	return load
}

// widensCheaply reports whether Right is packed weights that one instruction widens as it loads them, on a unit that the
// multiplications leave idle. A copy of the panel would then gain nothing.
func (s *Contraction) widensCheaply(m machine.CPU) bool {
	load := s.Right.Unconverted()
	return load.Interleave > 0 && (s.Right.DType.Is(dtype.Integer) || load.DType == dtype.BF16 || load.DType == dtype.F16 && m.Features.Half)
}

// instructionRows is the number of rows that one instruction multiplies.
func (s *Contraction) instructionRows() int {
	if s.Instruction == nil {
		return 1
	}
	return s.Instruction.M
}

// isProductOfSymbols tells counts of tokens and batches, which are often 1, from the sizes of feature maps.
func isProductOfSymbols(e dim.Expr) bool {
	return !e.IsConst() && e == dim.Product(e.Symbols()...)
}
