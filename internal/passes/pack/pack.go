// Package pack lays out weights for the loops that read them, and decides which copies of them a module stores.
//
// It assumes regions as package partition makes them. Afterwards the weights of a contraction lie in panels, as the machine's
// Policy wants; other weights are contiguous along the loop that will be vectorised; small constants are part of the code;
// and regions that differed only in small constants have one Key. No result changes.
package pack

import (
	"iter"
	"slices"

	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/machine"
	"github.com/tenon/tenon/internal/runtime/mem"
)

// Policy is how a kind of machine wants the weights of its products laid out.
type Policy struct {
	// PanelWidth is the number of columns in a panel. With 0, all columns are in one panel, whose rows are padded to a multiple
	// of RowAlignment.
	PanelWidth, RowAlignment int
	// BytesAlongDepth, unless it is 0, gives each column a panel of its own where the weights are bytes or less, and the innermost
	// loop of the depth is a multiple of it. They are then contiguous along the depth.
	BytesAlongDepth int
	// Dots is the instructions that take several steps of depth for each column at once. Their weights are interleaved.
	Dots machine.Dots
}

// Program packs the weights of one program's regions, and changes the regions to read them so. It returns the further
// regions that the program must run as it loads, one for each derived tensor.
func (s *Store) Program(regions []*formula.Region, policy Policy) (derived []*formula.Region) {
	s.program++
	var parts []*formula.Region
	for _, r := range regions {
		parts = append(parts, r.Parts()...)
	}
	for _, r := range parts {
		switch {
		case r.Kind == formula.Contraction:
			separateOverlap(r)
			s.packPanels(r, policy)
		case r.VectorisesAcross():
			s.alignWithLanes(r.Nodes(), r.Loops[len(r.Loops)-1])
		case r.Kind == formula.Map:
			for n := range r.Nodes() {
				if n.VectorisesWithin() {
					s.alignWithLanes(formula.Walk(n), n.Vars[len(n.Vars)-1])
				}
			}
		}
		inlineSmallConstants(r)
	}
	shareKernels(regions)
	for _, r := range parts {
		for _, n := range formula.Loads(r.Guard, r.Body, r.Target) {
			if t := n.Tensor; t.Derived != nil && !slices.Contains(derived, t.Derived) {
				derived = append(derived, t.Derived)
			} else if t.Literal != nil {
				s.keepPlain(t)
			}
		}
	}
	return derived
}

// packPanels lays out the weights in a contraction's second factor so that a tile reads them from start to end.
func (s *Store) packPanels(r *formula.Region, policy Policy) {
	outer, columns, right := r.Loops[:len(r.Loops)-r.Columns], r.ColumnLoops(), r.Factors[1]
	dot := policy.Dots.For(r)
	if dot != nil && !r.HasDepthInGroups(dot.K) {
		dot = nil
	}
	width := policy.PanelWidth
	if count, _ := formula.Extents(columns).Count().Value(); width == 0 {
		width = max(mem.RoundUp(int(count), policy.RowAlignment), 1)
	}
	if policy.BytesAlongDepth > 0 && hasRunsOfBytes(r, policy.BytesAlongDepth) {
		width = 1
	}
	for _, n := range formula.Loads(r.Product) {
		if !n.DependsOn(columns...) || !n.DependsOn(r.Depth()...) {
			continue
		}
		source, interleave, depth := n.Tensor, 1, used(n, r.Depth())
		if dot != nil && n == r.Weights() && (r.Block != nil || len(depth) == len(r.Depth())) {
			interleave = dot.K
		}
		if a, ok := analyse(n, used(n, outer), depth, columns, width, interleave); ok && s.repoint(n, a) {
			if n.Interleave = interleave; dot != nil && dot.Is(machine.Saturates) && n == right && r.Block == nil && interleave > 1 {
				s.separateOverflows(r, a, policy.Dots, source)
			}
		}
	}
}

// hasRunsOfBytes reports whether a contraction's second factor is made from bytes, in runs of some length along the depth.
func hasRunsOfBytes(r *formula.Region, length int) bool {
	last := r.Depth()[len(r.Depth())-1]
	return last.Extent().Mod(dim.Const(length)) == dim.Zero && slices.ContainsFunc(formula.Loads(r.Factors[1]), func(n *formula.Node) bool {
		return n.DType.Size() == 1 && n.DependsOn(last) && n.DependsOn(r.ColumnLoops()...)
	})
}

// alignWithLanes transposes the constants that vectors along a variable would otherwise have to gather from.
func (s *Store) alignWithLanes(nodes iter.Seq[*formula.Node], last dim.Expr) {
	for n := range nodes {
		if n.Kind != formula.Load || !n.DependsOn(last) || n.UnitStride(last) {
			continue
		}
		if lanes, static := last.Extent().Value(); static && lanes > 0 {
			others := slices.DeleteFunc(slices.Clone(n.Free), func(v dim.Expr) bool { return v == last })
			if a, ok := analyse(n, nil, others, []dim.Expr{last}, int(lanes), 1); ok {
				s.repoint(n, a)
			}
		}
	}
}

func used(n *formula.Node, vars []dim.Expr) []dim.Expr {
	return slices.DeleteFunc(slices.Clone(vars), func(v dim.Expr) bool { return !n.DependsOn(v) })
}

// separateOverlap makes the innermost loop of a contraction's depth its outermost, and keeps it rolled, if neighbouring rows
// read the same elements along it, as those of a channels-first convolution do. LLVM would otherwise merge those loads across
// the unrolled steps, and keep them in more registers than there are.
func separateOverlap(r *formula.Region) {
	first, depth := r.Factors[0], r.Product.Vars
	if first.Kind != formula.Load || r.Rows == 0 || len(depth) < 2 {
		return
	}
	last := depth[len(depth)-1]
	rowStride, _ := first.Exprs[0].Stride(r.Loops[len(r.Loops)-r.Columns-1])
	if stride, _ := first.Exprs[0].Stride(last); rowStride.Within(stride.Mul(last.Extent())) {
		r.Product.Vars, r.RolledDepth = append([]dim.Expr{last}, depth[:len(depth)-1]...), true
	}
}
