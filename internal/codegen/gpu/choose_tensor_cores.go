package gpu

import (
	"slices"

	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// otherSharedBytes is room for what a kernel keeps in shared memory beside its stages.
const otherSharedBytes = 1 << 10

// The tiles of tensor cores, whose K is here in bytes.
var (
	// A factor that passes through registers takes many of them, which leaves fewer for sums.
	fetchedTiles = []Tile{{128, 128, 64, 64, 32, 2}, {64, 64, 64, 32, 32, 2}}
	copiedTiles  = []Tile{
		{128, 128, 64, 64, 64, 4}, {128, 128, 64, 64, 64, 3}, {128, 128, 128, 64, 64, 3}, {256, 128, 64, 64, 64, 4},
		{128, 64, 128, 64, 32, 3}, {128, 64, 64, 64, 32, 4}, {64, 128, 128, 32, 64, 3}, {64, 128, 64, 32, 64, 4},
		{64, 64, 128, 32, 32, 3}, {64, 64, 64, 32, 32, 4},
	}
)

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
	left, right := c.tensorCoreStaging(x, p.rows, p.depth), c.tensorCoreStaging(y, p.columns, p.depth)
	in := func(t Tile) Multiply {
		return Multiply{Tile: t, Instruction: d, Left: left.sized(t.M, t.K), Right: right.sized(t.N, t.K)}
	}
	sharedBytes := func(t Tile) int {
		return t.Stages*(in(t).Left.stageBytes()+in(t).Right.stageBytes()) + otherSharedBytes
	}
	shapes, depth := fetchedTiles, c.sizes.Of(size(p.depth))
	if left.Async && right.Async {
		shapes = copiedTiles
	}
	var tiles []Tile
	for _, t := range shapes {
		t.K /= x.DType.Size()
		for t.Stages > 2 && atMost(size(p.depth), (t.Stages-2)*t.K) {
			t.Stages--
		}
		if sharedBytes(t) <= c.m.SharedBytes && (!c.isDeep() || t.Height*t.Width <= 32*32) && !slices.Contains(tiles, t) {
			tiles = append(tiles, t)
		}
	}
	return in(c.pick(tiles, func(t Tile) float64 {
		cost := c.duration(p, t, 8) * float64(roundUp(depth, t.K))
		if left.Async && right.Async {
			cost *= c.occupancyCost(in(t).threads(), sharedBytes(t))
		}
		return cost
	})), true
}

// cooperativeTile takes under 32 KiB of shared memory, with its sums. Each invocation has kernel.MinMatrixShare of those.
var cooperativeTile = Tile{64, 64, kernel.MaxMatrixSide, kernel.MinMatrixShare / usualVector, usualVector, 2}

// byCooperativeMatrices reports false if they do not take the product's factors.
func (c chooser) byCooperativeMatrices(p problem) (Multiply, bool) {
	x, y, t := c.r.Factors[0], c.r.Factors[1], cooperativeTile
	staging := func(n *formula.Node, span []dim.Expr, width int) Staging {
		s := plainStaging(n, span, p.depth, n.DType)
		s.DepthInner = s.AlongDepth
		return s.sized(width, t.K)
	}
	d := c.m.Dots.Find(x.DType, y.DType, c.r.Product.DType)
	if d == nil {
		return Multiply{}, false
	}
	return Multiply{Tile: t, Cooperative: d, Left: staging(x, p.rows, t.M), Right: staging(y, p.columns, t.N)}, true
}
