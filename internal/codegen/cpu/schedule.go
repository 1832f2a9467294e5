// Package cpu turns regions into kernel IR for CPUs. Choose picks loops, tiles and vector widths, and records them in a
// Schedule; Emit writes what that says. The files named choose_*.go hold the records and all of the choices.
//
// A kernel is told which part of how many it does, and divides its outer loops accordingly. A sum is cut only at fixed places,
// so results do not depend on the number of threads. A loop that is too long for one native call takes several passes.
package cpu

import (
	"fmt"

	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/kernel"
	"github.com/tenon/tenon/internal/machine"
)

// Schedule is every choice that goes into one kernel for one CPU. At most one of Map, Contraction, Attention, Prefix and Sort
// is set, by the kind of region.
type Schedule struct {
	Lanes int // in a vector
	// KeepOrder says that LLVM's scheduler must not move instructions: the kernel interleaves long chains of arithmetic, or its
	// order only just fits the registers.
	KeepOrder bool
	// Lockstep says that the scheduler may, but must keep interleaved chains abreast. Those of an erf have so many constants that it
	// would pull them apart to save registers. Other functions run faster as it leaves them.
	Lockstep bool
	Compact  bool // a window has no separate code for where it reads no padding

	Map         *Map
	Contraction *Contraction
	Attention   *Attention
	Prefix      *Prefix
	Sort        *Sort
	Reductions  []Reduction // of each Reduce node but a Contraction's own
	// Before and After are the schedules of the regions in a contraction's Band.
	Before, After *Schedule

	Choice   loops.Choice    `describe:"-"` // of a contraction's tile
	Features kernel.Features `describe:"-"`
}

// Prefix is the schedule of a Prefix region. Threads share the rows, and each row is scalar code.
type Prefix struct {
	Outer  []loops.Axis
	Along  loops.Axis
	Blocks loops.Blocks
}

// Choose returns the schedule of a region whose weights are packed. It is a pure function. Wanted is as in loops.Choice.
func Choose(r *formula.Region, m machine.CPU, sizes dim.Estimates, wanted string) *Schedule {
	c := chooser{r, m, sizes, &Schedule{Lanes: m.Lanes, Compact: m.Rare, Choice: loops.Choice{Wanted: wanted}, Features: m.Features}}
	for n := range r.Nodes() {
		if n.DType == dtype.F64 {
			c.s.Lanes = max(m.Lanes/2, 1)
		}
	}
	switch r.Kind {
	case formula.Custom:
		return c.s
	case formula.Contraction:
		c.s.Contraction = c.contraction()
		c.s.KeepOrder = r.NarrowSteps > 1
		if b := r.Band; b != nil {
			c.s.Before, c.s.After = Choose(b.Before, m, sizes, ""), Choose(b.After, m, sizes, "")
		}
	case formula.Attention:
		c.s.Attention = c.attention()
	case formula.Prefix:
		outer, along := loops.RowLoops(r)
		c.s.Prefix = &Prefix{outer, along, loops.SumBlocks(r.Combine, r.Body.DType, along.Extent)}
	case formula.Sort:
		c.s.Sort = chooseSort(r)
	default:
		c.s.Map = c.mapLoops()
		c.s.KeepOrder = isCostlyChain(r) && loops.Instructions(r.Body, nil) > 5*loops.CostlyInstructions
	}
	for n := range r.Nodes() {
		c.s.Lockstep = c.s.Lockstep || n.Applies(hlo.Erf) && !c.s.KeepOrder
		if n.Kind == formula.Reduce && n != r.Product && n != r.Block && (r.Attention == nil || n != r.Attention.Product) {
			c.s.Reductions = append(c.s.Reductions, c.reduction(n))
		}
	}
	return c.s
}

// A chooser fills in a Schedule.
type chooser struct {
	r     *formula.Region
	m     machine.CPU
	sizes dim.Estimates
	s     *Schedule
}

// Interface says how the host program calls a region's kernel, on any CPU.
func Interface(r *formula.Region) *formula.Interface {
	iface, n := r.Interface(), needsOf(r)
	iface.Work = n.work
	if iface.AddScratch(n.scratch); n.passes != dim.One {
		iface.Symbols, iface.Passes = append(iface.Symbols, pass), n.passes
	}
	return iface
}

// An emitter writes the kernel that a Schedule describes.
type emitter struct {
	*loops.Generator
	schedule *Schedule
	// share returns the range of so many units of work that this call does, or within a band this part.
	share  func(total dim.Expr) (from, to dim.Expr)
	inBand bool
}

func (g *emitter) scratch() *kernel.Memory { return g.Memory[g.Interface.Scratch] }

// Emit writes a region's kernel as its schedule says. It changes neither.
func Emit(name string, r *formula.Region, s *Schedule) *kernel.Func {
	b := kernel.NewBuilder(name, s.Features)
	if r.Kind == formula.Custom {
		return emitCustom(r.Call, b)
	}
	g := &emitter{schedule: s}
	g.Generator = loops.New(b, loops.Config{Region: r, Interface: Interface(r), Lanes: s.Lanes, Reduce: g.reduce})
	g.share = g.threadsShare
	switch r.Kind {
	case formula.Contraction:
		if r.Band != nil {
			g.band(r.Band, s)
		} else {
			g.contraction(s.Contraction)
		}
	case formula.Attention:
		g.attention(s.Attention)
	case formula.Prefix:
		g.prefix(s.Prefix)
	case formula.Sort:
		g.sort(s.Sort)
	default:
		g.mapRegion(s.Map)
	}
	return fitting(b.Finish())
}

// fitting returns a kernel whose arrays fit on its stack. Any other is a fault of the schedule, which would crash the user's process.
func fitting(f *kernel.Func) *kernel.Func {
	bytes := 0
	for _, m := range f.Locals {
		if m.Table == nil {
			bytes += m.Len * m.Elem.Size()
		}
	}
	if bytes >= format.KernelStack {
		panic(fmt.Sprintf("%s has %d bytes of arrays on its stack", f.Name, bytes))
	}
	return f
}
