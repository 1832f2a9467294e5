package gpu

import (
	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
)

// Prefix is the schedule of a Prefix region.
type Prefix struct {
	Outer  []loops.Axis
	Along  loops.Axis
	Blocks loops.Blocks // of each invocation's steps
	// Chunks is how many workgroups share a row, or 0 if each row is for one invocation. If Chunked says that there may be
	// several, a first pass leaves the total of each chunk in the scratch.
	Chunks  dim.Expr
	Chunked bool
}

func choosePrefix(r *formula.Region) *Prefix {
	s := new(Prefix)
	s.Outer, s.Along = loops.RowLoops(r)
	s.Blocks = loops.SumBlocks(r.Combine, r.Body.DType, s.Along.Extent)
	switch chunks, rows := s.Along.Extent.Div(dim.Const(chunkElements)), count(s.Outer); {
	case atMost(s.Along.Extent, maxSerialRow), atLeast(rows, manyOutputs/8) && loops.Contiguous(r.Target, s.Outer):
	case atMost(chunks, 1), atLeast(rows, manyGroups/4):
		s.Chunks = dim.One
	default:
		s.Chunks, s.Chunked = dim.Clamp(chunks, dim.One, dim.Const(maxChunks)), true
	}
	return s
}

// scatterPasses gives the scratch a word for each element of the output and, if they are to be listed, for each update.
func scatterPasses(r *formula.Region) (dim.Expr, *formula.Tensor) {
	words := stored(r.Output())
	switch {
	case !combines(r):
	case r.Target.DType.Bits() == 32:
		return dim.Zero, nil
	default:
		words = words.Add(formula.Extents(r.Loops).Count())
	}
	return dim.Const(3), scratch(dtype.I32, words)
}

// sortPasses has a merge sort take a pass for each doubling of the sorted runs, which alternate between two halves of the scratch.
func sortPasses(r *formula.Region) (dim.Expr, *formula.Tensor) {
	outer, _ := loops.RowLoops(r)
	n, passes := r.Pair[0].Extent(), dim.One
	for width := 2; width < 1<<30; width *= 2 {
		passes = passes.Add(dim.Clamp(n.Sub(dim.Const(width)), dim.Zero, dim.One))
	}
	return passes, scratch(dtype.I32, dim.Const(2), count(outer), n)
}
