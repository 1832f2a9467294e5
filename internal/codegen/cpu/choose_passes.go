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
	keysChunk   = 3 << 10 // keys of an attention, for a block of queries: a multiple of every Attention.ChunkKeys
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
	if b := r.Band; b != nil {
		return needs{work: b.Whole(work(b.Before).Add(work(r)).Add(work(b.After))), passes: dim.One}
	}
	n := needs{work: work(r), passes: dim.One}
	switch r.Kind {
	case formula.Attention:
		return attentionNeeds(r)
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

// attentionNeeds is needsOf for an attention. With few queries, a second pass merges the segments of a Decode. With more, each pass
// takes a chunk of the keys, and the scratch has each query's softmax and totals so far.
func attentionNeeds(r *formula.Region) needs {
	a := loops.NewAttention(r)
	decodes := dim.Clamp(dim.Const(maxDecodeQueries+1).Sub(a.Queries.Extent), dim.Zero, dim.One)
	either := func(ifDecodes, otherwise dim.Expr) dim.Expr {
		return dim.Max(decodes.Mul(ifDecodes), dim.Max(dim.One.Sub(decodes), dim.Zero).Mul(otherwise))
	}
	chunks, decoding := chunksOf(a.Keys.Extent, keysChunk), decodeScratch(r)
	n := needs{
		work:   work(r).CeilDiv(dim.Max(either(dim.One, chunks), dim.One)),
		passes: dim.Max(either(isSeveral(decoding[2]).Plus(1), chunks), dim.One),
	}
	if size := either(decoding.Count(), isSeveral(chunks).Mul(resumingScratch(r).Count())); size != dim.Zero || mayDecode(a) {
		n.scratch = &formula.Tensor{Type: hlo.Type{DType: r.Product.DType, Shape: dim.Shape{size}}, Order: []int{0}}
	}
	return n
}

// resumingScratch returns the shape of the scratch of an attention that takes its keys in passes. Its queries fill whole panels
// on any CPU.
func resumingScratch(r *formula.Region) dim.Shape {
	const widestPanel = 32
	a := loops.NewAttention(r)
	return dim.Shape{formula.Extents(batchOf(r)).Count(), a.Queries.Extent.CeilDiv(dim.Const(widestPanel)).Times(widestPanel), dim.Const(a.Columns.Bound() + 2)}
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
