package cpu

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tenon/tenon/internal/machine"
)

// What the cost model assumes of a core. The figures are at the low end of recent chips.
const (
	multiplyAddsPerCycle = 2 // in vectors
	loadsPerCycle        = 2
	latencyCycles        = 4
	busySums             = multiplyAddsPerCycle * latencyCycles // the independent sums that keep the multipliers busy
	slack                = 1.05                                 // a tile with just enough sums to cover that latency never makes up for a late load
	secondLevelCycles    = 1.3                                  // for each vector of a panel, which is too large for the first-level cache
	blockBytes           = 192 << 10
	chunkBytes           = 16 << 10

	maxTileRows    = 8 // each takes a general register for its address
	maxTileVectors = 8
	maxBlockRows   = 256
	minChunk       = 128
)

// A problem is what the cost model knows of a contraction.
type problem struct {
	rows, columns int
	lanes         int
	registers     int  // that are free for factors and sums
	byElement     bool // as in Contraction
	rowsAtOnce    int  // that one instruction multiplies
	reloads       bool // Right is read again for each row, and takes no register
	balances      bool // the tile can be Balanced
}

// A registerTile is the sums that stay in registers, and the cycles that a product takes in such tiles for each step of depth.
type registerTile struct {
	height, vectors int
	cycles          float64
}

func (t registerTile) String() string { return fmt.Sprint(t.height, "x", t.vectors) }

// registerTiles lists the highest tile of each width, the quickest first.
func registerTiles(p problem) (tiles []registerTile) {
	rows, columns, lanes := p.rows, p.columns, p.lanes
	registers := p.registers - 1 // one holds the element that is broadcast
	cycles := func(height, vectors int) float64 {
		if height == 0 {
			return 0
		}
		if p.byElement {
			return cyclesByElement(height, vectors, lanes)
		}
		busiest := max(float64(height*vectors)/multiplyAddsPerCycle, float64(height+vectors)/loadsPerCycle, latencyCycles*slack)
		if height < rows {
			busiest = max(busiest, float64(vectors)*secondLevelCycles)
		}
		// Vectors come from further away than rows do, so of tiles that are otherwise equal the narrower is better.
		return busiest + 0.05*float64(vectors)
	}
	for vectors := 1; vectors <= maxTileVectors; vectors++ {
		height := min(registers/vectors-1, maxTileRows, rows)
		switch {
		case p.byElement:
			height = min((registers+1-vectors)/(vectors+1), maxTileRows, rows)
		case p.reloads:
			height = min(registers/vectors, maxTileRows, rows)
		}
		if height < rows {
			height -= height % p.rowsAtOnce
		}
		if height < 1 {
			break
		}
		if height == rows && height < latencyCycles && vectors*lanes > machine.PanelWidth && vectors*lanes%machine.PanelWidth != 0 && vectors*lanes < columns {
			continue // The weights come from memory, which would give the line at each edge of the tile twice.
		}
		panels := (columns + vectors*lanes - 1) / (vectors * lanes)
		cost := float64(rows/height)*cycles(height, vectors) + cycles(rows%height, vectors)
		if rest := rows % height; p.balances && rest > 0 && rest*vectors < busySums {
			high, count := evenTiles(rows, height)
			lower := count*high - rows
			cost = float64(count-lower)*cycles(high, vectors) + float64(lower)*cycles(high-1, vectors)
		}
		tiles = append(tiles, registerTile{height, vectors, float64(panels) * cost})
	}
	slices.SortStableFunc(tiles, func(a, b registerTile) int { return cmp.Compare(a.cycles, b.cycles) })
	return tiles
}

// evenTiles covers some rows with the fewest tiles of at most the given height, and returns the least height that does so.
func evenTiles(rows, most int) (height, count int) {
	count = max((rows+most-1)/most, 1)
	return max((rows+count-1)/count, 1), count
}

// cyclesByElement estimates one step of a tile on NEON. Such a core may have twice the multiply-add units that the wider
// vectors of x86 get, and a tile that uses part of a panel's row still waits for the whole cache line.
func cyclesByElement(height, vectors, lanes int) float64 {
	width, loads := vectors*lanes, float64(height)/float64(lanes)+float64(vectors)
	lines := float64(width+machine.PanelWidth-min(width&-width, machine.PanelWidth)) / machine.PanelWidth // on average
	return max(float64(height*vectors)/(2*multiplyAddsPerCycle), loads/loadsPerCycle, latencyCycles) + lines/2
}
