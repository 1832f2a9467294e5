package gpu

import (
	"math"
	"slices"

	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
)

const (
	// maxDepthVector bounds the steps of depth that an invocation takes at once, since it also holds so many of the first factor.
	maxDepthVector = 16
	// minTeam is the fewest invocations that share the depth, so that together they read whole sectors of 32 bytes.
	minTeam = 8
	// loadsInFlight is how many an invocation should have, since a product with few rows has too few invocations to hide their latency.
	loadsInFlight = 8
)

// Scaled says that each element of a sum is Other × Weight × Scale, where Scale is the same throughout a vector, and so can
// multiply the vector's sum instead. Weights that are quantised in blocks are so.
type Scaled struct {
	Other, Weight, Scale *formula.Node
	// Integer and Zero are set if Weight is the first, which is unsigned and of at most a byte, less the second, which is a small
	// whole number. GPUs convert integers slowly, and this needs no conversion.
	Integer, Zero *formula.Node
}

// matrixVector fits the Rows of a product with few rows to the layout of its second factor, whose reading bounds its speed.
// Each invocation reads 8 or 16 bytes at once.
func (c chooser) matrixVector(w *Rows) {
	r := c.r
	if len(w.Reductions) != 1 || w.Reductions[0] != r.Product || w.Depth != len(r.Loops) || r.Columns == 0 || r.Product.Args[0].HasLoops() {
		return
	}
	s, columns := c.s.reduction(r.Product), c.sizes.Of(size(r.ColumnLoops()))
	s.Unroll = loadsInFlight
	for _, load := range formula.Loads(r.Factors[1]) {
		lanes := accessBytes / load.DType.Size()
		switch {
		case !load.DependsOn(r.ColumnLoops()...) || !load.DependsOn(r.Product.Vars...):
		case w.Vector > 1 && c.m.Features.Warps && lanes > w.Vector && divides(2*w.Vector, w.Axes) && vectorLength(2*w.Vector, w.Axes, load) > 1:
			w.Vector *= 2
			w.Width = 32 / (w.Vector * load.DType.Size())
			for w.Width < 8 && columns/(2*w.Width*w.Vector) >= 2*nominalCores {
				w.Width *= 2
			}
			return
		case w.Width == 1 && divides(min(lanes, maxDepthVector), s.Loops) && vectorLength(min(lanes, maxDepthVector), s.Loops, load) > 1 && load.DType.Size() <= 2:
			*s = chooseReduction(r.Product, min(lanes, maxDepthVector))
			s.Scaled = scaledFactors(r.Product, s.Loops[len(s.Loops)-1], s.Vector)
			if w.AlongReduction = true; divides(usualVector, w.Axes) && r.Product.DType.Size() <= 4 {
				w.Vector = usualVector
			}
			// No invocation should be idle and, while there are workgroups enough, each should have two vectors over which to
			// spread the cost of combining.
			vectors, team := c.sizes.Of(r.Product.Length())/s.Vector, min(c.s.Threads, c.m.Threads)
			for team > minTeam && (team/2 >= vectors || 2*team > vectors && columns/(2*w.Width*w.Vector) >= 2*nominalCores) {
				w.Width, team = 2*w.Width, team/2
			}
			s.Unroll = loadsInFlight / usualVector
			return
		}
	}
}

// scaledFactors returns nil unless a product's weights are quantised in blocks of whole vectors.
func scaledFactors(product *formula.Node, depth loops.Axis, vector int) *Scaled {
	x, weights := product.Args[0].Args[0], product.Args[0].Args[1]
	if !loops.IsSumOfFloats(product.Op, product.DType) || weights.Kind != formula.Apply || weights.Op != hlo.Mul {
		return nil
	}
	scale := weights.Args[1]
	for n := range formula.Walk(scale) {
		if n.Kind != formula.Apply && n.DependsOn(depth.Vars...) && (n.Kind != formula.Load || len(slices.Compact(loops.VectorPositions(n, depth, vector))) != 1) {
			return nil
		}
	}
	s := &Scaled{Other: x, Weight: weights.Args[0], Scale: scale}
	if w := s.Weight; w.Applies(hlo.Sub) && w.DType == dtype.F32 && isUnsignedByte(w.Args[0]) && (isUnsignedByte(w.Args[1]) || isByteConstant(w.Args[1])) {
		s.Integer, s.Zero = w.Args[0].Args[0], w.Args[1]
	}
	return s
}

func isUnsignedByte(n *formula.Node) bool {
	return n.Applies(hlo.Convert) && n.Args[0].DType.Is(dtype.Unsigned) && n.Args[0].DType.Size() == 1
}

func isByteConstant(n *formula.Node) bool {
	x := n.DType.Decode(n.Bits)
	return n.Kind == formula.Const && x == math.Trunc(x) && math.Abs(x) <= math.MaxUint8
}
