package formula

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// VectorisesAcross reports whether vector lanes should run along r's innermost loop. Otherwise they run within its reductions,
// which is better where those read consecutive elements and the innermost loop does not.
func (r *Region) VectorisesAcross() bool {
	if len(r.Loops) == r.Unrolled || r.Kind != Map && r.Kind != Scatter {
		return false
	}
	last := r.Loops[len(r.Loops)-1]
	if r.Kind == Scatter {
		// Lanes must not meet in one element, and must be skipped together or not at all.
		return r.Target.UnitStride(last) && !slices.ContainsFunc(r.Guard.Binds, func(n *Node) bool { return n.DependsOn(last) })
	}
	for n := range r.Nodes() {
		if n.Kind == Reduce && n.DependsOn(last) && n.VectorisesWithin() && gathers(n, last) > gathers(n, n.Vars[len(n.Vars)-1]) {
			return false
		}
	}
	return true
}

// maxOrderedSum is the length up to which a reduction keeps the source's order.
const maxOrderedSum = 15

// VectorisesWithin reports whether n is a Reduce that is long enough to fill vectors by itself.
func (n *Node) VectorisesWithin() bool {
	return n.Kind == Reduce && !Extents(n.Vars).Count().AtMost(dim.Const(maxOrderedSum))
}

// UnitStride reports whether the Load n moves on by one element with each step of the loop variable v.
func (n *Node) UnitStride(v dim.Expr) bool {
	stride, ok := n.Exprs[0].Stride(v)
	return ok && stride == dim.One && !slices.ContainsFunc(n.Binds, func(bind *Node) bool { return bind.DependsOn(v) })
}

// gathers counts the loads under n that would be gathers if lanes ran along v. Constants do not count, since packing can
// transpose them, unless the position is computed from data, as that of a chosen expert's matrix is.
func gathers(n *Node, v dim.Expr) int {
	count := 0
	for load := range Walk(n) {
		if load.Kind == Load && (!load.Tensor.IsWeights() || len(load.Binds) > 0) && load.DependsOn(v) && !load.UnitStride(v) {
			count++
		}
	}
	return count
}

// Unconditional lists the nodes that are computed whenever root is, and in the same loops, each after those that it uses.
func Unconditional(root *Node) []*Node {
	var nodes []*Node
	var visit func(n *Node)
	visit = func(n *Node) {
		if slices.Contains(nodes, n) {
			return
		}
		if n.Kind == Apply {
			for _, arg := range n.Args {
				visit(arg)
			}
		}
		nodes = append(nodes, n)
	}
	visit(root)
	return nodes
}

// Length is the number of elements that a Reduce, a Fold or an Attend combines.
func (n *Node) Length() dim.Expr { return Extents(n.Vars).Count() }

// Loads lists the Load nodes under the roots.
func Loads(roots ...*Node) []*Node {
	return slices.DeleteFunc(slices.Collect(Walk(roots...)), func(n *Node) bool { return n.Kind != Load })
}

// ColumnLoops returns the loops over the columns of a Contraction or an Attention.
func (r *Region) ColumnLoops() []dim.Expr { return r.Loops[len(r.Loops)-r.Columns:] }

// HasLoops reports whether n is or contains a reduction.
func (n *Node) HasLoops() bool {
	return slices.ContainsFunc(slices.Collect(Walk(n)), (*Node).Loops)
}

// Unconverted returns the node that n is only converted from, or n.
func (n *Node) Unconverted() *Node {
	for n.Applies(hlo.Convert) {
		n = n.Args[0]
	}
	return n
}

// Depth returns the loops over which a Contraction sums, outermost first.
func (r *Region) Depth() []dim.Expr {
	if r.Block != nil {
		return slices.Concat(r.Product.Vars, r.Block.Vars)
	}
	return r.Product.Vars
}

// Weights returns the one Load that a Contraction's second factor is made from, by ops that are the same for all columns and along
// the last loop of depth: conversions, and taking a field out of a byte. If the factor is anything else, it returns nil.
func (r *Region) Weights() (load *Node) {
	varying := append(slices.Clip(r.ColumnLoops()), r.Depth()[len(r.Depth())-1])
	for n := range Walk(r.Factors[1]) {
		switch {
		case n.Kind == Apply || !n.DependsOn(varying...):
		case n.Kind != Load || load != nil || !n.DependsOn(varying[len(varying)-1]):
			return nil
		default:
			load = n
		}
	}
	return load
}

// HasDepthInGroups reports whether a Contraction's first factor lies in memory in groups of k consecutive steps of depth, so
// that one load gives a dot instruction all of its k elements.
func (r *Region) HasDepthInGroups(k int) bool {
	left, last := r.Factors[0], r.Depth()[len(r.Depth())-1]
	return k == 1 || left.Kind == Load && left.UnitStride(last) && last.Extent().Mod(dim.Const(k)) == dim.Zero
}

// TableIndex returns the byte by which a Load looks in a table of 256 bytes, or nil if it is no such load.
func (n *Node) TableIndex() *Node {
	if n.Kind != Load || len(n.Binds) != 1 || n.Exprs[0] != n.Binds[0].Exprs[0] || n.DType.Bits() != 8 || !n.DType.Is(dtype.Integer) {
		return nil
	}
	_, lo, hi := n.Exprs[0].Atom()
	if index := n.Binds[0].Args[0]; index.DType == dtype.U8 && lo == dim.Zero && hi == dim.Const(255) {
		return index
	}
	return nil
}
