package schedule

import (
	"slices"

	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
)

// vectorisesAcross reports whether neighbouring iterations of the innermost loop make good lanes.
func vectorisesAcross(r *formula.Region) bool {
	if len(r.Loops) == r.Unrolled || r.Kind != formula.Map && r.Kind != formula.Scatter {
		return false
	}
	last := r.Loops[len(r.Loops)-1]
	if r.Kind == formula.Scatter {
		// Lanes must not meet in one element, and must be skipped together or not at all.
		return consecutive(r.Target, last) && !slices.ContainsFunc(r.Guard.Binds, func(n *formula.Node) bool { return n.DependsOn(last) })
	}
	for n := range r.Nodes() {
		if n.Kind == formula.Reduce && n.DependsOn(last) && vectorisesWithin(n) && scattered(n, last) > scattered(n, n.Vars[len(n.Vars)-1]) {
			return false
		}
	}
	return true
}

// maxOrderedSum is the length up to which a reduction keeps the source's order.
const maxOrderedSum = 15

// vectorisesWithin reports whether a reduction that is the same for all lanes is long enough for vectors of its own.
func vectorisesWithin(n *formula.Node) bool {
	return n.Kind == formula.Reduce && !formula.Extents(n.Vars).Count().AtMost(dim.Const(maxOrderedSum))
}

// consecutive reports whether a load moves on by one element with each step of v.
func consecutive(load *formula.Node, v dim.Expr) bool {
	stride, ok := load.Exprs[0].Stride(v)
	return ok && stride == dim.One && !slices.ContainsFunc(load.Binds, func(n *formula.Node) bool { return n.DependsOn(v) })
}

// scattered counts the loads under n that would take a gather if lanes ran along v. Constants can be rearranged.
func scattered(n *formula.Node, v dim.Expr) int {
	count := 0
	for load := range formula.Walk(n) {
		if load.Kind == formula.Load && load.Tensor.Literal == nil && load.DependsOn(v) && !consecutive(load, v) {
			count++
		}
	}
	return count
}
