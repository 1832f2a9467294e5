package cpu

import (
	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// Go cannot preempt a native call, and the runtime can divide a dispatch only between its units of work. A loop that one unit
// would have to run from end to end is therefore cut into chunks, and the kernel is dispatched in several passes.
//
// The lengths of the chunks keep a unit to a few milliseconds. They are the same on every CPU, since the host program counts
// the passes and sizes the scratch by them.
const (
	rowChunk    = 1 << 18 // elements of a map or a reduction, with lanes along them
	columnChunk = 1 << 14 // steps of a reduction that has a tile of different results in its lanes
	serialChunk = 1 << 16 // elements of a prefix or a scatter, each of which may miss the cache
	depthChunk  = 1 << 15 // steps of a contraction, for a block of tiles
)

// pass is the number of a dispatch. It is formula.Pass with no bound.
var pass = dim.Size("$step")

// needs is what a kernel asks of the host program, beside its region's operands.
type needs struct {
	work    dim.Expr        // of one pass, at most
	passes  dim.Expr        // at least 1
	scratch *formula.Tensor // or nil
}

func needsOf(r *formula.Region) needs {
	if stages := stagesOf(r); stages != nil {
		return stagedNeeds(r, stages)
	}
	n := needs{work: work(r), passes: dim.One}
	switch r.Kind {
	case formula.Attention:
		n.passes, n.scratch = decodeNeeds(r)
		return n
	case formula.Sort:
		n.passes, n.scratch = sortNeeds(r)
		return n
	case formula.Scatter:
		n.passes = chunksOf(formula.Extents(r.Loops).Count(), serialChunk)
	case formula.Prefix:
		outer, along := loops.RowLoops(r)
		n.passes = chunksOf(along.Extent, serialChunk)
		n.scratch = scratchIfSeveral(n.passes, r.Body.DType, loops.Extents(outer).Count(), dim.Const(2))
	case formula.Contraction:
		n.passes = depthPasses(r)
		n.scratch = scratchIfSeveral(n.passes, r.Product.DType, dim.Const(2), formula.Extents(r.Loops).Count())
	}
	n.work = n.work.CeilDiv(n.passes)
	return n
}

// depthPasses returns the passes of a contraction. It has one if its weights are quantised in blocks or its tile may be Paired,
// since those forms compute terms over the whole depth. A unit's work is then bounded by the size of the weights.
func depthPasses(r *formula.Region) dim.Expr {
	if r.Block != nil || r.Headroom {
		return dim.One
	}
	return chunksOf(r.Product.Length(), depthChunk)
}

// chunksOf returns how many chunks of at most so many elements a loop is cut into. An empty loop has one.
func chunksOf(length dim.Expr, most int) dim.Expr {
	if length.AtMost(dim.Const(most)) {
		return dim.One
	}
	return dim.Max(length.CeilDiv(dim.Const(most)), dim.One)
}

// isSeveral returns 1 if count, which is positive, is more than 1, and otherwise 0.
func isSeveral(count dim.Expr) dim.Expr { return dim.Min(count.Plus(-1), dim.One) }

// scratchIfSeveral returns a scratch that is empty if there turns out to be one chunk, or nil if that is certain.
func scratchIfSeveral(chunks dim.Expr, t dtype.Type, sizes ...dim.Expr) *formula.Tensor {
	if chunks == dim.One {
		return nil
	}
	shape := append(dim.Shape{isSeveral(chunks)}, sizes...)
	return &formula.Tensor{Type: hlo.Type{DType: t, Shape: shape}, Order: hlo.Range(len(shape))}
}
