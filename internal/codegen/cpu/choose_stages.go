package cpu

import (
	"slices"

	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
)

const (
	// maxStrands is the most threads that can share a row.
	maxStrands = 64
	// manyUnits is enough for any number of threads. More rows than this have one strand each, which bounds the scratch.
	manyUnits = 1 << 16
)

// A Stage is one reduction of a map whose rows are too long for one native call, or the stores that follow the reductions:
//
//	for each stage, and each of its rounds           (a pass)
//		for each strand and row                      (divided between threads)
//			merge the strands of the earlier stages that this one uses
//			reduce the strand's next chunk into its total in the scratch, or store a chunk of the results
//
// A Fold has one strand, since it keeps the source's order.
type Stage struct {
	Node *formula.Node // a Reduce or a Fold, or nil for the stores
	// Rows is the outer loops of the region, down to the last that Node depends on.
	Rows                    loops.Axis
	Chunks, Strands, Rounds dim.Expr `describe:"-"`
	Offset                  dim.Expr `describe:"-"` // of its totals in the scratch
}

// stagesOf returns the stages of a region, or nil if it has no reduction or all its loops are known to be short.
func stagesOf(r *formula.Region) (stages []Stage) {
	if r.Kind != formula.Map || r.Unrolled > 0 {
		return nil
	}
	offset, deepest := dim.Zero, 0
	add := func(n *formula.Node, depth int, chunks dim.Expr) {
		s := Stage{Node: n, Rows: loops.NewAxis(r.Loops[:depth]...), Chunks: chunks, Strands: dim.One, Offset: offset}
		if n == nil || n.Kind == formula.Reduce {
			s.Strands = dim.Min(chunks, dim.Clamp(dim.Const(manyUnits).Div(dim.Max(s.Rows.Extent, dim.One)), dim.One, dim.Const(maxStrands)))
		}
		if s.Rounds = chunks.CeilDiv(s.Strands); s.Strands == chunks {
			s.Rounds = dim.One
		}
		stages, offset = append(stages, s), offset.Add(s.totals().Count())
	}
	for _, n := range outerReductions(r.Body) {
		depth, most := loops.Depth(loops.Separate(r.Loops), n), rowChunk
		if depth == len(r.Loops) && r.VectorisesAcross() {
			most = columnChunk
		}
		add(n, depth, chunksOf(n.Length(), most))
		deepest = max(deepest, depth)
	}
	add(nil, deepest, chunksOf(formula.Extents(r.Loops[deepest:]).Count(), rowChunk))
	if len(stages) == 1 || mostChunks(stages) == dim.One {
		return nil
	}
	return stages
}

// outerReductions lists the reductions under root that depend on the region's loops alone, each after those that it uses.
func outerReductions(root *formula.Node) (found []*formula.Node) {
	seen := map[*formula.Node]bool{}
	var visit func(n *formula.Node, hidden []dim.Expr)
	visit = func(n *formula.Node, hidden []dim.Expr) {
		if seen[n] || n.Kind == formula.Choose || !n.HasLoops() {
			return
		}
		seen[n] = !n.DependsOn(hidden...)
		for _, arg := range slices.Concat(n.Binds, n.Args) {
			visit(arg, slices.Concat(hidden, n.Vars))
		}
		if seen[n] && n.Loops() {
			found = append(found, n)
		}
	}
	visit(root, nil)
	return found
}

// mostChunks is 1 at sizes where the stages are not needed.
func mostChunks(stages []Stage) dim.Expr {
	most := dim.One
	for _, s := range stages {
		most = dim.Max(most, s.Chunks)
	}
	return most
}

// totals is the shape of a stage's part of the scratch. A strand keeps a word for each value that a Fold carries, two for a sum
// of floats and what rounding took from it, and one for any other reduction.
func (s Stage) totals() dim.Shape {
	words := 1
	switch n := s.Node; {
	case n == nil:
		words = 0
	case n.Kind == formula.Fold:
		words = len(n.Folding().State)
	case loops.IsSumOfFloats(n.Op, n.DType):
		words = 2
	}
	return dim.Shape{dim.Const(words), s.Strands, s.Rows.Extent}
}

func stagedNeeds(r *formula.Region, stages []Stage) needs {
	var n needs
	var cost dim.Expr
	rounds, chunks := dim.Zero, mostChunks(stages)
	for i, s := range stages {
		// Neighbours with the same rounds share a division, which the host program makes in every call.
		rounds, cost = rounds.Add(s.Rounds), cost.Add(stageCost(r, s, stages[:i]))
		if i == len(stages)-1 || stages[i+1].Rounds != s.Rounds {
			n.work, cost = n.work.Add(cost.Div(s.Rounds.Times(perNanosecond))), dim.Zero
		}
	}
	n.work = n.work.Plus(1).Mul(dim.Min(formula.Extents(r.Loops).Count(), dim.One))
	n.passes = dim.Select(isSeveral(chunks), rounds, dim.One)
	n.scratch = scratchIfSeveral(chunks, dtype.U64, stages[len(stages)-1].Offset)
	return n
}
