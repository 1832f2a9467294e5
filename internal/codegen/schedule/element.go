package schedule

import (
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// NEON has no multiply-add that broadcasts from memory, but has one that takes a factor from any lane of a register.
// So a tile reads each row of the first factor as a vector along the depth, which serves several steps.

// readsByElement reports whether the first factor can be read so.
func (c *contraction) readsByElement() bool {
	inner, n := c.depth[len(c.depth)-1], c.first
	for n.Kind == formula.Apply && len(n.Args) == 1 {
		n = n.Args[0]
	}
	return c.machine.ByElement && n.Kind == formula.Load && len(inner.vars) > 0 && consecutive(n, inner.vars[len(inner.vars)-1]) &&
		estimate(inner.extent) >= c.lanes
}

// element returns the first factor at the i'th step of a chunk, as a lane of a vector if all of that is in the chunk.
func (c *contraction) element(k chunk, p point, i dim.Expr) *kernel.Value {
	_, offset := i.Split()
	lane := offset % int64(c.lanes)
	start := i.Plus(-lane)
	if !c.byElement || !start.Plus(int64(c.lanes)).AtMost(k.length) {
		return c.scalar(p, k.start.Add(i))
	}
	if c.group > 1 {
		return c.joined(c.first, c.atStep(p, k.start.Add(start), 0), c.lanes).Extract(int(lane), 1)
	}
	return c.value(c.first, c.atStep(p, k.start.Add(start).Add(c.lane), 0)).Splat(c.lanes).Extract(int(lane), 1)
}

// joined loads so many groups of integers, each as one I32. Where the chip multiplies signed bytes only, it takes 128
// from each.
func (c *contraction) joined(load *formula.Node, p point, groups int) *kernel.Value {
	x := c.b.Load(c.memory[load.Tensor], c.index(c.exprs(load, p)[0]), groups*int(c.group), nil).Join(dtype.I32)
	if c.quads != nil && c.machine.Features.SignedQuads {
		return x.Xor(x.Int(0x80808080))
	}
	return x
}

// cyclesByElement estimates one step of a tile that reads its rows so. A core may have twice the multiply-adds that
// the wider vectors of x86 get, and a tile that uses part of a panel's row still waits for the whole cache line.
func cyclesByElement(height, vectors, lanes int) float64 {
	width, loads := vectors*lanes, float64(height)/float64(lanes)+float64(vectors)
	lines := float64(width+panelWidth-min(width&-width, panelWidth)) / panelWidth // on average
	return max(float64(height*vectors)/(2*multiplyAddsPerCycle), loads/loadsPerCycle, latencyCycles) + lines/2
}
