package schedule

import (
	"github.com/tenon/tenon/internal/ir/dim"
)

// A tiling is how a contraction is cut to fit registers and caches.
type tiling struct {
	rows       int // of the accumulators that stay in registers
	blockTiles int // the tiles of rows that stay in the second-level cache while every panel passes them
	chunk      int // the depth of a panel that is copied at run time, which stays in the first-level cache
}

// What the cost model assumes of a core. The figures are at the low end of recent chips.
const (
	multiplyAddsPerCycle = 2 // in vectors
	loadsPerCycle        = 2
	latencyCycles        = 4
	blockBytes           = 192 << 10
	chunkBytes           = 16 << 10

	maxTileRows    = 8 // each takes a general register for its address
	maxTileVectors = 8
	maxBlockRows   = 256
	minChunk       = 128
	// typicalSize stands in for a size that is symbolic.
	typicalSize = 384
)

func estimate(size dim.Expr) int {
	if n, static := size.Value(); static {
		return max(int(n), 1)
	}
	return typicalSize
}

// A problem is what the cost model knows of a contraction.
type problem struct {
	rows, columns      int
	rowBytes           int // that each row of the first factor brings into the cache
	lanes, elementSize int
	temporaries        int  // the registers that forming a product takes
	byElement          bool // each row has a register, which one load fills for several steps
}

// chooseTiling picks the tile that takes the fewest cycles for each step of depth. Its width is in vectors.
func chooseTiling(m Machine, p problem) (best tiling, width int) {
	rows, columns, lanes := p.rows, p.columns, p.lanes
	registers := m.Registers - p.temporaries - 1 // one holds the element that is broadcast
	cycles := func(height, vectors int) float64 {
		if height == 0 {
			return 0
		}
		if p.byElement {
			return cyclesByElement(height, vectors, lanes)
		}
		busiest := max(float64(height*vectors)/multiplyAddsPerCycle, float64(height+vectors)/loadsPerCycle, latencyCycles)
		// Vectors come from further away than rows do, so of tiles that are otherwise equal the narrower is better.
		return busiest + 0.05*float64(vectors)
	}
	var least float64
	for vectors := 1; vectors <= maxTileVectors; vectors++ {
		height := min(registers/vectors-1, maxTileRows, rows)
		if p.byElement {
			height = min((registers+1-vectors)/(vectors+1), maxTileRows, rows)
		}
		if height < 1 {
			break
		}
		if height == rows && vectors*lanes > panelWidth && vectors*lanes%panelWidth != 0 && vectors*lanes < columns {
			continue // The weights come from memory, which would give the line at each edge of the tile twice.
		}
		panels := (columns + vectors*lanes - 1) / (vectors * lanes)
		cost := float64(panels) * (float64(rows/height)*cycles(height, vectors) + cycles(rows%height, vectors))
		if best.rows == 0 || cost < least {
			best.rows, width, least = height, vectors, cost
		}
	}
	best.blockTiles = max(min(blockBytes/p.rowBytes, maxBlockRows)/best.rows, 4)
	best.chunk = max(chunkBytes/(width*lanes*p.elementSize), minChunk)
	return best, width
}
