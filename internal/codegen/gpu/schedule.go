// Package gpu turns regions into kernel IR for GPUs. Choose picks the size of workgroup, the tiles and the passes, and records
// them in a Schedule; Emit writes what that says. The files named choose_*.go hold the records and all of the choices.
//
// Kernels stride over their work, so any number of workgroups gives the same result. The terms are Vulkan's: an invocation
// is CUDA's thread, a workgroup its block, and a subgroup its warp.
package gpu

import (
	"slices"

	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/kernel"
	"github.com/tenon/tenon/internal/machine"
)

// Schedule is every choice that goes into one kernel for one family of GPUs. Which of the parts are set depends on the region.
type Schedule struct {
	Threads int // the invocations in a workgroup
	// Paired is as in kernel.Func. Without it, an assembler may unroll a short loop and keep all of its loads in registers. It is not
	// set for a tile, or for a long row that is held, which need their registers.
	Paired bool `describe:"-"`

	// Workgroups can wait for each other only between passes: dispatches of the same kernel, which share the Scratch.
	// Both are the same on every GPU.
	Passes  dim.Expr        // 0 for a kernel that is dispatched once
	Scratch *formula.Tensor `describe:"-"`

	Map         *Map
	Transpose   *Transpose
	Rows        *Rows
	Contraction *Contraction // comes with Map or Rows, which do the product where it has few rows
	Attention   *Attention
	Prefix      *Prefix
	Sort        *Sort
	Reductions  []Reduction // of each Reduce node

	Choice   loops.Choice    `describe:"-"` // of the tile
	Features kernel.Features `describe:"-"`
}

const (
	// usualThreads is the size of workgroup for kernels that want no other.
	usualThreads = 256
	// customThreads is small, since an index of a custom kernel's grid may stand for a whole row.
	customThreads = 64
)

// Choose returns the schedule of a region whose weights are packed. It is a pure function. Wanted is as in loops.Choice.
func Choose(r *formula.Region, m machine.GPU, sizes dim.Estimates, wanted string) *Schedule {
	s := &Schedule{Threads: usualThreads, Choice: loops.Choice{Wanted: wanted}, Features: m.Features}
	c := chooser{r, m, sizes, s}
	s.Passes, s.Scratch = passesOf(r)
	for n := range r.Nodes() {
		if n.Kind == formula.Reduce {
			s.Reductions = append(s.Reductions, chooseReduction(n, usualVector))
		}
	}
	switch r.Kind {
	case formula.Custom:
		s.Threads = customThreads
	case formula.Contraction:
		c.contraction()
	case formula.Attention:
		c.attention()
	case formula.Scatter:
		s.Map = &Map{Loops: loops.Coalesce(r.Loops, r.Guard, r.Body, r.Target), Vector: 1}
	case formula.Prefix:
		s.Prefix = choosePrefix(r)
	case formula.Sort:
		s.Sort = chooseSort(r)
	case formula.Map:
		if s.Rows = chooseChunkedRows(r); s.Rows != nil {
			s.Threads = min(s.Rows.threads(), m.Threads)
			c.holdRows()
		} else {
			c.mapLoops()
		}
	}
	s.Threads = min(s.Threads, m.Threads)
	isTiled := s.Contraction != nil || s.Attention != nil && s.Attention.hasBlocks()
	s.Paired = m.PairedThreads < s.Threads && s.Threads <= usualThreads && !isTiled
	return s
}

// reduction returns the schedule of a Reduce node.
func (s *Schedule) reduction(n *formula.Node) *Reduction {
	return &s.Reductions[slices.IndexFunc(s.Reductions, func(r Reduction) bool { return r.Node == n })]
}

// A chooser fills in a Schedule.
type chooser struct {
	r     *formula.Region
	m     machine.GPU
	sizes dim.Estimates
	s     *Schedule
}

// passesOf returns the Passes and the Scratch of a region's schedules.
func passesOf(r *formula.Region) (dim.Expr, *formula.Tensor) {
	switch r.Kind {
	case formula.Map:
		if w := chooseChunkedRows(r); w != nil && w.Chunked {
			return w.passes(), w.scratch()
		}
	case formula.Contraction:
		if parts := depthParts(r); parts != dim.One {
			return splitPasses(parts, r.Product.DType, formula.Extents(r.Loops).Count())
		}
	case formula.Attention:
		if parts := keyParts(r); parts != dim.One {
			return splitPasses(parts, r.Product.DType, decodeStates(loops.NewAttention(r)).Count())
		}
	case formula.Prefix:
		if s := choosePrefix(r); s.Chunked {
			return dim.Const(2), scratch(r.Body.DType, count(s.Outer), s.Chunks)
		}
	case formula.Scatter:
		return scatterPasses(r)
	case formula.Sort:
		return chooseSort(r).passes()
	}
	return dim.Zero, nil
}

func scratch(t dtype.Type, shape ...dim.Expr) *formula.Tensor {
	return &formula.Tensor{Type: hlo.Type{DType: t, Shape: shape}, Order: hlo.Range(len(shape))}
}
