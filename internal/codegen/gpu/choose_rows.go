package gpu

import (
	"slices"

	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/dtype"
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
	foldElements  = 2048 // likewise for a fold, whose steps wait for each other

	// An invocation holds up to maxHeld elements of a row, in a workgroup of up to maxHoldingThreads, if the copies of the
	// code for those have at most maxHeldInstructions.
	maxHeld, maxHoldingThreads, maxHeldInstructions = 32, 512, 2048
	// A row whose length is symbolic is held up to usualHeldLength, or up to its estimate if that is more and can be.
	usualHeldLength = 4096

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
	// AlongReduction says that the rows of an invocation do not lie side by side: it takes a vector along each, and they share the
	// other factor of a product.
	AlongReduction bool

	// Holdable says that the reductions and the stores all run along one row, as those of a softmax or a norm do. An invocation can
	// then keep its vectors of the row in registers from the first reduction to the stores, so that each element is read once.
	Holdable bool `describe:"-"`
	// Held lists how many vectors it keeps, in each of the kernel's forms that do. A row takes the first form that it fits. There are
	// several if its length is symbolic, each twice the last, and a longer row is read again for each reduction.
	Held       []int
	HeldVector int

	// Chunked says that rows are few and long, so each is cut into Chunks. Each reduction then takes a pass of its own, which
	// leaves the total of each chunk in the scratch. A Holdable row that turns out to be one chunk takes one pass.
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
		w.Holdable = len(w.Results.Loops) > 0 && !w.folds() && !slices.ContainsFunc(w.Reductions, func(n *formula.Node) bool {
			return depthIn(r.Loops, n) != w.Depth || n.Length() != count(w.Results.Loops)
		})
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
			if isDense(load, w.Axes) {
				across++
			} else if isDense(load, own) {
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
	if w == nil || w.folds() && (len(w.Reductions) > 1 || w.Width > 1) {
		return w
	}
	first := w.Reductions[0]
	chunks := first.Length().Times(int64(w.Width * w.Vector)).Div(dim.Const(chunkElements))
	if w.folds() {
		chunks = first.Length().Div(dim.Const(foldElements))
	}
	few := atMost(w.tiles(), manyGroups/4) && !atMost(chunks, 3) || atLeast(chunks, 8) && !atLeast(w.tiles(), manyGroups)
	if !few || slices.ContainsFunc(w.Reductions, func(n *formula.Node) bool { return n.DType != first.DType || depthIn(r.Loops, n) != w.Depth }) {
		return w
	}
	w.Chunks = dim.Clamp(dim.Min(chunks, dim.Const(2*manyGroups).Div(dim.Max(w.tiles(), dim.One))), dim.One, dim.Const(maxChunks))
	w.Chunked = true
	return w
}

// isWhole is 1 where a Chunked kernel leaves its rows whole, and otherwise 0.
func (w *Rows) isWhole() dim.Expr {
	if !w.Holdable {
		return dim.Zero
	}
	return dim.LessEq(w.Chunks, dim.One)
}

// passes is the Passes of a Chunked kernel.
func (w *Rows) passes() dim.Expr {
	return dim.One.Sub(w.isWhole()).Times(int64(len(w.Reductions))).Plus(1)
}

// scratch has the total of each chunk or, for a fold, each value of its state in 64 bits.
func (w *Rows) scratch() *formula.Tensor {
	if w.folds() {
		return scratch(dtype.U64, w.partials()...)
	}
	return scratch(w.Reductions[0].DType, w.partials()...)
}

// partials is the shape of the scratch.
func (w *Rows) partials() dim.Shape {
	if w.folds() {
		return dim.Shape{w.tiles(), w.Chunks, dim.Const(len(w.Reductions[0].Folding().State))}
	}
	return dim.Shape{dim.Const(len(w.Reductions)), w.tiles(), w.Chunks, dim.Const(w.Width), dim.Const(w.Vector)}
}

// holdRows sets Held, as far as the registers and the size of the code allow.
func (c chooser) holdRows() {
	r, w := c.r, c.s.Rows
	if !w.Holdable || w.Chunked && w.isWhole() == dim.Zero {
		return
	}
	vector, length := usualVector, count(w.Results.Loops)
	for _, n := range w.Reductions {
		if s := c.s.reduction(n); s.Vector == 1 || !divides(vector, s.Loops) || !divides(vector, w.Results.Loops) {
			vector = 1
		}
	}
	threads, likely := c.s.Threads, c.sizes.Of(length)
	if likely > threads*maxHeld/2 {
		threads = min(2*threads, maxHoldingThreads, c.m.Threads)
	}
	loads, instructions := max(len(formula.Loads(w.Reductions...)), 1), max(loops.Instructions(r.Body, nil), 1)
	most, longest := min(maxHeld, 2*maxHeld/loads, maxHeldInstructions/instructions)/vector, usualHeldLength
	fits := likely <= most*threads*vector
	if fits {
		c.s.Threads, longest = threads, max(longest, likely)
	}
	switch step := c.s.Threads * vector; {
	case !length.IsConst():
		for held := 1; held <= most && held/2*step < longest && !atMost(length, held/2*step); held *= 2 {
			w.Held, w.HeldVector = append(w.Held, held), vector
		}
	case fits:
		w.Held, w.HeldVector = []int{(likely + step - 1) / step}, vector
	}
}

func depthIn(vars []dim.Expr, n *formula.Node) int { return loops.Depth(loops.Separate(vars), n) }
