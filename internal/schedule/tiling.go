package schedule

import (
	"github.com/tenon/tenon/internal/dim"
)

// A tiling is how a contraction is cut to fit registers and caches.
type tiling struct {
	rows, vectors int // of the accumulators that stay in registers
	blockTiles    int // the tiles of rows that stay in the second-level cache while every panel passes them
	chunk         int // the depth of a panel that is copied at run time, which stays in the first-level cache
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

// chooseTiling picks the tile that takes the fewest cycles for each step of depth. Each row of the first factor
// brings footprint bytes into the cache.
func chooseTiling(m Machine, lanes, elementSize, rows, columns, footprint int) tiling {
	registers := m.Registers - 1 // one holds the element that is broadcast
	if !m.Features.FMA {
		registers--
	}
	cycles := func(height, vectors int) float64 {
		if height == 0 {
			return 0
		}
		busiest := max(float64(height*vectors)/multiplyAddsPerCycle, float64(height+vectors)/loadsPerCycle, latencyCycles)
		// Vectors come from further away than rows do, so of tiles that are otherwise equal the narrower is better.
		return busiest + 0.05*float64(vectors)
	}
	var best tiling
	var least float64
	for vectors := 1; vectors <= maxTileVectors; vectors++ {
		height := min(registers/vectors-1, maxTileRows, rows)
		if height < 1 {
			break
		}
		panels := (columns + vectors*lanes - 1) / (vectors * lanes)
		cost := float64(panels) * (float64(rows/height)*cycles(height, vectors) + cycles(rows%height, vectors))
		if best.rows == 0 || cost < least {
			best, least = tiling{rows: height, vectors: vectors}, cost
		}
	}
	best.blockTiles = max(min(blockBytes/footprint, maxBlockRows)/best.rows, 4)
	best.chunk = max(chunkBytes/(best.vectors*lanes*elementSize), minChunk)
	return best
}
