package schedule

import (
	"slices"

	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
)

const (
	maxLoneRow    = 32      // the length up to which one invocation reduces a row
	manyOutputs   = 1 << 16 // they fill a device with one invocation each
	manyGroups    = 512     // they fill a device
	columnWidth   = 16      // the results that a workgroup reduces side by side
	chunkElements = 8192    // the least that is worth a workgroup of its own, and a dispatch more
	maxChunks     = 256

	// Where neighbouring invocations read neighbouring elements, each takes a longer reduction alone. A column that is not
	// a product's then keeps its order, and so rounds as it does on a CPU, which shows in a variance taken as E[x²] - E[x]².
	maxLoneDepth, maxLoneColumn = 128, 512
)

// rows is how a workgroup shares the long reductions of a Map:
//
//	for each row                        (shared between workgroups)
//		reduce it, all invocations together
//		for each element of the row     (shared between invocations)
//			store the result
//
// A row is a value of the loops that the reductions depend on. Where its elements are far apart and those of the next row
// lie beside them, a workgroup takes several rows side by side. Where rows are few and long, each is cut into chunks, and
// each reduction takes a pass of its own, which leaves the total of each chunk in the scratch.
type rows struct {
	reductions []*formula.Node // each after those that it uses
	axes       []axis          // of the rows
	loops      int             // how many of the region's loops those are
	width, run int             // the invocations side by side, and the rows of each
	chunks     dim.Expr
}

func length(reduction *formula.Node) dim.Expr { return formula.Extents(reduction.Vars).Count() }

// depthIn returns how many of some loops must be entered before n can be computed.
func depthIn(loops []dim.Expr, n *formula.Node) int {
	depth := len(loops)
	for depth > 0 && !n.DependsOn(loops[depth-1]) {
		depth--
	}
	return depth
}

// longReductions lists those that are always computed, outside the loops of any other.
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
			if slices.ContainsFunc(slices.Collect(formula.Walk(arg)), (*formula.Node).Loops) {
				visit(arg, slices.Concat(hidden, n.Vars))
			}
		}
		if free && !atMost(length(n), maxLoneRow) {
			found = append(found, n)
		}
	}
	visit(root, nil)
	return found
}

// planRows returns rows with no reductions if each invocation had better work alone.
func planRows(r *formula.Region) rows {
	w := rows{reductions: longReductions(r.Body), loops: len(r.Loops), width: 1, run: 1, chunks: dim.One}
	if len(w.reductions) == 0 || r.Guard != nil || r.Unrolled > 0 {
		return rows{}
	}
	for _, n := range w.reductions {
		w.loops = min(w.loops, depthIn(r.Loops, n))
	}
	w.axes = merge(r.Loops[:w.loops], r.Body, r.Target)
	if w.loops < len(r.Loops) {
		return w
	}
	along, across := 0, 0
	for _, n := range w.reductions {
		own := merge(n.Vars, n.Args...)
		for _, load := range loads(n.Args...) {
			// What neighbouring rows share costs nothing either way.
			if len(w.axes) == 0 || !load.DependsOn(n.Vars...) || !load.DependsOn(w.axes[len(w.axes)-1].vars...) {
				continue
			}
			if follows(load, w.axes) {
				across++
			} else if follows(load, own) {
				along++
			}
		}
	}
	switch {
	case across <= along && (along > 0 || !atLeast(count(w.axes), manyOutputs)):
		return w
	case atLeast(count(w.axes), manyOutputs) || atMost(length(w.reductions[0]), maxLoneDepth),
		r.Kind == formula.Map && atMost(length(w.reductions[0]), maxLoneColumn):
		return rows{}
	}
	if divides(usualRun, w.axes) && !w.folds() && r.Target.DType.Size() <= 4 {
		w.run = runLength(usualRun, w.axes, w.reductions...)
	}
	w.width = columnWidth / w.run
	return w
}

func (w rows) folds() bool {
	return slices.ContainsFunc(w.reductions, func(n *formula.Node) bool { return n.Kind == formula.Fold })
}

// tiles is how many workgroups the rows are for.
func (w rows) tiles() dim.Expr { return runsOf(w.axes, w.run).Count().CeilDiv(dim.Const(w.width)) }

// threads is the size of workgroup that leaves each invocation a few runs.
func (w rows) threads() int {
	threads := maxLoneRow
	for threads < usualGroup && !atMost(length(w.reductions[0]).Times(int64(w.width)), 2*usualRun*threads) {
		threads *= 2
	}
	return threads
}

func splitRows(r *formula.Region) split {
	w := planRows(r)
	if len(w.reductions) == 0 || w.folds() {
		return split{rows: w}
	}
	first := w.reductions[0]
	chunks := length(first).Times(int64(w.width * w.run)).Div(dim.Const(chunkElements))
	few := atMost(w.tiles(), manyGroups/4) && !atMost(chunks, 3) || atLeast(chunks, 8) && !atLeast(w.tiles(), manyGroups)
	if !few || slices.ContainsFunc(w.reductions, func(n *formula.Node) bool { return n.DType != first.DType || depthIn(r.Loops, n) != w.loops }) {
		return split{rows: w}
	}
	w.chunks = dim.Clamp(dim.Min(chunks, dim.Const(2*manyGroups).Div(dim.Max(w.tiles(), dim.One))), dim.One, dim.Const(maxChunks))
	return split{rows: w, passes: dim.Const(len(w.reductions) + 1), scratch: scratch(first.DType, w.partials()...)}
}

// partials is the shape of the scratch.
func (w rows) partials() dim.Shape {
	return dim.Shape{dim.Const(len(w.reductions)), w.tiles(), w.chunks, dim.Const(w.width), dim.Const(w.run)}
}
