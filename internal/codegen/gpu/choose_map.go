package gpu

import (
	"slices"

	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
)

const (
	// maxVectorInstructions is the length above which a map is bound by arithmetic, and vectors would only make more code.
	maxVectorInstructions = 96
	// minVectorElements is the size below which a map needs every invocation that it can get.
	minVectorElements = 4096
	// transposeSide is the side of the tile in which a map transposes.
	transposeSide = 32
	// maxTransposed bounds the loads that go through such tiles.
	maxTransposed = 2
)

// Map has each invocation compute some neighbouring elements of the output by itself.
type Map struct {
	Loops  []loops.Axis
	Vector int // the elements for each invocation, along the last loop
}

// Transpose is for a map that reads along one loop and writes along the last. It passes square tiles through shared memory,
// so that both reads and writes are coalesced.
type Transpose struct {
	Loops   []loops.Axis
	Reading int             // the loop along which the Loads are contiguous
	Loads   []*formula.Node // that go through shared memory
}

// Reduction is the schedule of a Reduce node.
type Reduction struct {
	Node *formula.Node
	// Loops and Vector serve a reduction for one result. With Alone unset, that is only where several invocations share it.
	Loops  []loops.Axis
	Vector int
	Alone  bool
	Blocks loops.Blocks // of each invocation's share
	Unroll int          // the steps that an invocation takes with no branch between them, so that their loads overlap; 0 means 1
	Scaled *Scaled
	// Serial serves an invocation that has several results in hand.
	Serial loops.Serial
}

func chooseReduction(n *formula.Node, vector int) Reduction {
	s := Reduction{Node: n, Loops: loops.Coalesce(n.Vars, n.Args[0]), Alone: n.Length().Mod(dim.Const(usualVector)) == dim.Zero}
	s.Vector = vectorLength(vector, s.Loops, n.Args[0])
	s.Serial = loops.SerialLoops(n)
	s.Blocks = loops.SumBlocks(n.Op, n.DType, vectorsOf(s.Loops, s.Vector).Count(), dim.Const(s.Vector))
	return s
}

func (c chooser) mapLoops() {
	r := c.r
	axes := loops.Coalesce(r.Loops, r.Guard, r.Body, r.Target)
	if reading, loads := transposedLoads(r, axes); len(loads) > 0 {
		c.s.Transpose = &Transpose{axes, reading, loads}
	} else {
		c.s.Map = &Map{axes, storeVector(r, axes)}
	}
}

// storeVector chooses the length of the vectors in which a region's results are stored.
func storeVector(r *formula.Region, axes []loops.Axis) int {
	if loops.Instructions(r.Body, nil) > maxVectorInstructions || atMost(formula.Extents(r.Loops).Count(), minVectorElements) {
		return 1
	}
	return vectorLength(usualVector, axes, r.Target)
}

// transposedLoads finds loads that are strided along the last axis and contiguous along another, which it also returns.
func transposedLoads(r *formula.Region, axes []loops.Axis) (across int, transposed []*formula.Node) {
	short := func(a loops.Axis) bool { return atMost(a.Extent, transposeSide/2-1) }
	if len(axes) < 2 || r.Guard != nil || short(axes[len(axes)-1]) {
		return 0, nil
	}
	for across, a := range axes[:len(axes)-1] {
		for _, n := range formula.Unconditional(r.Body) {
			if n.Kind == formula.Load && n.DependsOn(axes[len(axes)-1].Vars...) && n.DType.Size() <= 4 && !short(a) &&
				loops.Contiguous(n, []loops.Axis{a}) && !loops.Contiguous(n, axes) {
				transposed = append(transposed, n)
			}
		}
		if len(transposed) > 0 {
			return across, transposed[:min(len(transposed), maxTransposed)]
		}
	}
	return 0, nil
}

// vectorLength returns length if some load under the roots gains by vectors of it along the last axis, and otherwise 1.
func vectorLength(length int, axes []loops.Axis, roots ...*formula.Node) int {
	if len(axes) > 0 && slices.ContainsFunc(formula.Loads(roots...), func(n *formula.Node) bool {
		return isOneLoad(loops.VectorPositions(n, axes[len(axes)-1], length))
	}) {
		return length
	}
	return 1
}
