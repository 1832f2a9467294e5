package gpu

import (
	"slices"

	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
)

const (
	maxSerialRow  = 32      // the length up to which one invocation reduces a row
	manyOutputs   = 1 << 16 // enough results to fill a device with one invocation each
	manyGroups    = 512     // enough workgroups to fill a device
	columnWidth   = 16      // the results that a workgroup reduces side by side
	chunkElements = 8192    // the least that is worth a workgroup of its own, and one more dispatch
	maxChunks     = 256

	// Where neighbouring invocations would read neighbouring elements, each does a reduction of up to maxSerialDepth alone, or
	// of up to loops.MaxPlainSum if it is not a product's, which keeps the source's order.
	maxSerialDepth = 128
)

// Rows has the invocations of a workgroup share the long reductions of a map:
//
//	for each row                        (divided between workgroups)
//		reduce it, all invocations together
//		for each element of the row     (divided between invocations)
//			store the result
//
// A row is one iteration of the loops that the reductions depend on.
type Rows struct {
	Reductions []*formula.Node // each after those that it uses
	Axes       []loops.Axis    // over the rows
	Depth      int             // how many of the region's loops those are

	// Where a row's elements are strided and the next row's lie beside them, a workgroup takes several rows at once: Width
	// invocations side by side, with Vector rows each.
	Width, Vector int

	// Chunked says that rows are few and long, so each is cut into Chunks. Each reduction then takes a pass of its own, which
	// leaves the total of each chunk in the scratch.
	Chunked bool
	Chunks  dim.Expr

	Results Map // over the elements of a row, within the innermost reduction's loops
}

// longReductions lists the reductions under root that are too long for one invocation, and are neither under a Choose nor
// inside the loops of another reduction.
func longReductions(root *formula.Node) (found []*formula.Node) {
	seen := map[*formula.Node]bool{}
	var visit func(n *formula.Node, hidden []dim.Expr)
	visit = func(n *formula.Node, hidden []dim.Expr) {
		if seen[n] || n.Kind == formula.Choose {
			return
		}
		free := !n.DependsOn(hidden...)
		seen[n] = free
		for _, arg := range n.Args {
			if arg.HasLoops() {
				visit(arg, slices.Concat(hidden, n.Vars))
			}
		}
		if free && !atMost(n.Length(), maxSerialRow) {
			found = append(found, n)
		}
	}
	visit(root, nil)
	return found
}

// chooseRows returns nil if each invocation had better work alone.
func chooseRows(r *formula.Region) *Rows {
	w := &Rows{Reductions: longReductions(r.Body), Depth: len(r.Loops), Width: 1, Vector: 1, Chunks: dim.One}
	if len(w.Reductions) == 0 || r.Guard != nil {
		return nil
	}
	deepest := 0
	for _, n := range w.Reductions {
		w.Depth, deepest = min(w.Depth, depthIn(r.Loops, n)), max(deepest, depthIn(r.Loops, n))
	}
	if w.Results.Loops = loops.Coalesce(r.Loops[deepest:], r.Body, r.Target); deepest < len(r.Loops) {
		w.Results.Vector = storeVector(r, w.Results.Loops)
	}
	w.Axes = loops.Coalesce(r.Loops[:w.Depth], r.Body, r.Target)
	if w.Depth < len(r.Loops) {
		return w
	}
	along, across := 0, 0
	for _, n := range w.Reductions {
		own := loops.Coalesce(n.Vars, n.Args...)
		for _, load := range formula.Loads(n.Args...) {
			// What neighbouring rows share costs nothing either way.
			if len(w.Axes) == 0 || !load.DependsOn(n.Vars...) || !load.DependsOn(w.Axes[len(w.Axes)-1].Vars...) {
				continue
			}
			if loops.Contiguous(load, w.Axes) {
				across++
			} else if loops.Contiguous(load, own) {
				along++
			}
		}
	}
	switch {
	case across <= along && (along > 0 || !atLeast(count(w.Axes), manyOutputs)):
		return w
	case atLeast(count(w.Axes), manyOutputs) || atMost(w.Reductions[0].Length(), maxSerialDepth),
		r.Kind == formula.Map && atMost(w.Reductions[0].Length(), loops.MaxPlainSum):
		return nil
	}
	if divides(usualVector, w.Axes) && !w.folds() && r.Target.DType.Size() <= 4 {
		w.Vector = vectorLength(usualVector, w.Axes, w.Reductions...)
	}
	w.Width = columnWidth / w.Vector
	return w
}

func (w *Rows) folds() bool {
	return slices.ContainsFunc(w.Reductions, func(n *formula.Node) bool { return n.Kind == formula.Fold })
}

// tiles is how many workgroups the rows take.
func (w *Rows) tiles() dim.Expr {
	return vectorsOf(w.Axes, w.Vector).Count().CeilDiv(dim.Const(w.Width))
}

// threads is the size of workgroup that leaves each invocation a few vectors.
func (w *Rows) threads() int {
	threads := maxSerialRow
	for threads < usualThreads && !atMost(w.Reductions[0].Length().Times(int64(w.Width)), 2*usualVector*threads) {
		threads *= 2
	}
	return threads
}

// chooseChunkedRows is chooseRows for a kernel that may take several passes.
func chooseChunkedRows(r *formula.Region) *Rows {
	w := chooseRows(r)
	if w == nil || w.folds() {
		return w
	}
	first := w.Reductions[0]
	chunks := first.Length().Times(int64(w.Width * w.Vector)).Div(dim.Const(chunkElements))
	few := atMost(w.tiles(), manyGroups/4) && !atMost(chunks, 3) || atLeast(chunks, 8) && !atLeast(w.tiles(), manyGroups)
	if !few || slices.ContainsFunc(w.Reductions, func(n *formula.Node) bool { return n.DType != first.DType || depthIn(r.Loops, n) != w.Depth }) {
		return w
	}
	w.Chunks = dim.Clamp(dim.Min(chunks, dim.Const(2*manyGroups).Div(dim.Max(w.tiles(), dim.One))), dim.One, dim.Const(maxChunks))
	w.Chunked = true
	return w
}

// partials is the shape of the scratch.
func (w *Rows) partials() dim.Shape {
	return dim.Shape{dim.Const(len(w.Reductions)), w.tiles(), w.Chunks, dim.Const(w.Width), dim.Const(w.Vector)}
}

func depthIn(vars []dim.Expr, n *formula.Node) int { return loops.Depth(loops.Separate(vars), n) }
