package cpu

import (
	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/ir/formula"
)

const (
	// packedLeftBytes bounds the copy of a block, which must have manyTiles.
	packedLeftBytes = 320 << 10
	// The copy pays if the steps of Left lie so far apart, and so many panels read it.
	minPackedStrideBytes, minPackedPanels = 512, 8
)

// choosePackedLeft decides Tile.PacksLeft, and may lower BlockTiles to suit.
func (c chooser) choosePackedLeft(s *Contraction, t *Tile) {
	left, size := s.Left, s.Left.DType.Size()
	depth, static := s.Depth[0].Extent.Value()
	if c.m.Rare || len(s.Depth) > 1 || !static || depth < shallow/2 || s.Instruction != nil || c.r.Block != nil || c.r.Band != nil ||
		t.Height == 1 || t.Height > c.s.Lanes || left.Kind != formula.Load || !loops.Contiguous(left, []loops.Axis{t.Rows}) ||
		c.sizes.IfSeveral(t.Rows.Extent)*size < minPackedStrideBytes || c.sizes.IfSeveral(t.Columns.Tiles()) < minPackedPanels {
		return
	}
	if tiles := packedLeftBytes / (int(depth) * t.Height * size); tiles >= manyTiles {
		t.PacksLeft, t.BlockTiles = true, min(t.BlockTiles, tiles)
	}
}
