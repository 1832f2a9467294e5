// Package pack lays out weights for the loops that read them.
package pack

import (
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
)

// Regions lays out the constants of a module's regions, and changes the regions to read them so.
func Regions(regions []*formula.Region, policy Policy) {
	w := weights{}
	for _, r := range regions {
		switch {
		case r.Kind == formula.Contraction:
			separateOverlap(r)
			if w.packPanels(r); policy.Bytes {
				packQuads(r)
			}
		case r.VectorisesAcross():
			w.alignWithLanes(r.Nodes(), r.Loops[len(r.Loops)-1])
		case r.Kind == formula.Map:
			for n := range r.Nodes() {
				if n.VectorisesWithin() {
					w.alignWithLanes(formula.Walk(n), n.Vars[len(n.Vars)-1])
				}
			}
		}
		inlineSmallConstants(r)
	}
	shareKernels(regions)
}

// Policy is what a kind of machine wants of its weights.
type Policy struct{ Bytes bool }

// separateOverlap makes the innermost loop of a contraction's depth its outermost, if neighbouring rows read the same
// elements along it, as those of a convolution over planes do. Unrolled, it would have its loads merged, and kept in
// more registers than there are.
func separateOverlap(r *formula.Region) {
	first, depth := r.Product.Args[0].Args[0], r.Product.Vars
	if first.Kind != formula.Load || r.Rows == 0 || len(depth) < 2 {
		return
	}
	last := depth[len(depth)-1]
	rowStride, _ := first.Exprs[0].Stride(r.Loops[len(r.Loops)-r.Columns-1])
	if stride, _ := first.Exprs[0].Stride(last); rowStride.Within(stride.Mul(last.Extent())) {
		r.Product.Vars, r.RolledDepth = append([]dim.Expr{last}, depth[:len(depth)-1]...), true
	}
}
