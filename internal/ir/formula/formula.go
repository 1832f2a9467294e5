// Package formula says what one kernel computes, apart from how.
//
// A Region is a loop nest around one store. What it stores is a tree of Nodes on scalars, in which every view of the
// tensor IR has become arithmetic on the loop variables. Schedules for any device start from this form.
package formula

import (
	"iter"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
)

// Tensor is a value that outlives a kernel: in a buffer, or in a register of the host program.
type Tensor struct {
	ID int // of the value that it holds, for printing
	hlo.Type
	Order     []int           // the axes as they lie in memory, outermost first
	Planes    int             // how many of those count planes, which lie a little apart so as not to share cache sets
	BitPacked bool            // its elements, which are under a byte, share bytes
	Host      bool            // it is an integer or Bool scalar in a register
	Literal   *literal.Tensor // its value, if the module stores it
	Derived   *Region         // what computes it from stored weights, if the module does that once, as it loads

	// Start, if set, says that the value is only a part of the tensor, which begins at that index.
	Start dim.Shape
	// Band, if set, says that the tensor is on a kernel's stack, and holds only one band of a value's rows. Those are the RowAxes of the
	// value, of which Shape has only the first, for all the rows of the band.
	Band    *Band
	RowAxes []int
}

// IsWeights reports whether t is the same in every call.
func (t *Tensor) IsWeights() bool { return t.Literal != nil || t.Derived != nil }

// Bytes is the size of a tensor that has no symbolic size.
func (t *Tensor) Bytes() int {
	count, _ := t.Extent().Count().Value()
	return int(count) * t.DType.Size()
}

// planeGap is the elements between planes: an odd number of cache lines.
const planeGap = 5 * 16

// Position returns how many elements lie before the one at index.
func (t *Tensor) Position(index []dim.Expr) dim.Expr {
	if t.Band != nil {
		index = t.inBand(index)
	}
	shape, index := t.Shape.Pick(t.Order), hlo.Pick(index, t.Order)
	for i := range t.Start {
		index[i] = index[i].Add(t.Start[t.Order[i]])
	}
	return shape.Flatten(index).Add(shape[:t.Planes].Flatten(index).Times(planeGap))
}

// Extent returns sizes whose product is the number of Stored numbers, or of complex pairs, that t takes up.
func (t *Tensor) Extent() dim.Shape {
	switch shape := t.Shape.Pick(t.Order); {
	case t.BitPacked:
		return dim.Shape{shape.Count().CeilDiv(dim.Const(t.DType.PerByte()))}
	case t.Planes > 0:
		return append(shape[:t.Planes:t.Planes], shape[t.Planes:].Count().Plus(planeGap))
	}
	return t.Shape
}

// Stored is the type of the numbers that a kernel loads from t, and stores in it.
func (t *Tensor) Stored() dtype.Type {
	if t.BitPacked {
		return dtype.U8
	}
	return t.DType.Part()
}

// RegionKind says how the iterations of a Region depend on each other.
type RegionKind uint8

// The kinds of region.
const (
	// Map stores Body for each iteration where Guard, if there is one, holds, in any order. The first Unrolled loops are
	// short, and share much of the work of Product, a node under Body that needs no guard.
	Map RegionKind = iota
	// Contraction is a Map whose Body contains Product, a sum of products that is worth tiling. The last Columns
	// loops appear only in its second factor, and the Rows loops before them only in its first.
	Contraction
	// Attention is a Contraction whose Product is an Attend.
	Attention
	// Scatter stores Body where Guard holds, in the order of the loops. Body may load what it replaces.
	Scatter
	// Prefix stores, along the last loop, each Body combined with all before it.
	Prefix
	// Sort stores, along the last loop, the values of a variable of Pair in stable order. Body says if the first of Pair
	// comes before the second.
	Sort
	// Custom runs a kernel that the user wrote. It has no Loops or Body, and its Target only names its first result.
	Custom
)

var regionNames = [...]string{
	Map: "map", Contraction: "contraction", Attention: "attention", Scatter: "scatter", Prefix: "prefix", Sort: "sort",
	Custom: "custom",
}

func (k RegionKind) String() string { return regionNames[k] }

// Region is the work of one dispatch.
type Region struct {
	Kind   RegionKind
	Loops  []dim.Expr // variables made by dim.Index, outermost first
	Target *Node      // a Load, which names the place of the store
	Body   *Node

	Product *Node
	Factors [2]*Node // of a Contraction, in their own types: Product converts them to its own
	// Block, if set, is the sum of a Contraction's factors over one block of depth. Product then sums a function of it over the blocks.
	Block    *Node
	Headroom bool   // of a Contraction: as in hlo.DotAttr
	FewRows  bool   // of a Contraction: as in hlo.DotAttr
	Remark   string // of a Contraction: as in hlo.DotAttr
	// Sparse says that the first factor of a Contraction is often zero, as a ReLU leaves it, and that the second is finite. Skipping
	// those zeros changes no sum.
	Sparse bool
	// WarmWeights says that so few weights are read between two runs of a Contraction that its own are likely to be in cache.
	WarmWeights   bool
	Attention     *AttentionParts
	Rows, Columns int
	Unrolled      int
	Guard         *Node
	Combine       hlo.Op
	Pair          [2]dim.Expr
	TopK          bool  // a Sort stores only the first few positions
	Call          *Call // of a Custom
	Band          *Band // of a Contraction, or nil

	// Package pack sets the rest.
	Inline      []*Tensor    // small constants that are part of the kernel's code, and not among its buffers
	RolledDepth bool         // the outermost loop of a Contraction's depth must not be unrolled
	Corrections *Corrections // of a Contraction of bytes
	NarrowSteps int          // the steps of a dot instruction that saturates whose sums can be added in 16 bits, or 0
}

// AttentionParts names the nodes of an Attention region. They mean what those of hlo.AttentionArgs do.
type AttentionParts struct {
	Query, Key, Value *Node // converted to the type of the result
	Product           *Node // the sum of Query times Key over the features
	Score             *Node // made from Product
	First, End, Sink  *Node // each may be nil
	Masked            hlo.MaskedQuery
	Narrow            dtype.Type // to which a dot instruction may round the factors of both products, or zero
}

// Corrections lists what was taken from the weights in a Contraction's panels because they could overflow a dot instruction.
type Corrections struct {
	// An entry is as many Weights as the instruction multiplies for one sum. Its Places are their one column in the panel, and then
	// the depth of each. The entries of a panel are from Starts[panel] up to Starts[panel+1].
	Starts, Places, Weights *Tensor
}

// Output is the tensor that r writes.
func (r *Region) Output() *Tensor { return r.Target.Tensor }

// Nodes yields each node of r once, after those that it uses.
func (r *Region) Nodes() iter.Seq[*Node] { return Walk(r.Guard, r.Body, r.Target) }

// Kind says what a Node does.
type Kind uint8

// The kinds of node.
const (
	Const  Kind = iota // Bits
	Index              // Exprs[0], as an I64
	Scalar             // Tensor, which is on the host
	Load               // the Stored number of Tensor at position Exprs[0]
	Apply              // the elementwise Op on Args
	Choose             // Args[0] if no one of Exprs is negative, else Args[1]; the other must not be evaluated
	Bind               // the symbol Exprs[0], which stands for Args[0] clamped to the symbol's bounds
	Reduce             // Args[0], over every value of Vars, combined by Op in any order
	Attend             // the mean of Args[1] over every value of Vars, weighted by the softmax of Args[0]; the region's AttentionParts say more
	Fold               // the last value of the Bits'th state of the Folding that Args hold
	Carried
)

// Node is a scalar that depends on loop variables. Nodes that compute the same are the same.
type Node struct {
	Kind   Kind
	DType  dtype.Type
	Op     hlo.Op
	Bits   uint64
	Args   []*Node
	Exprs  []dim.Expr
	Binds  []*Node    // of the symbols in Exprs
	Vars   []dim.Expr // outermost first; they hide any loop variables that are the same
	Tensor *Tensor
	Free   []dim.Expr // the loop variables that it depends on

	// Interleave, unless it is 0, says that a Load reads weights that package pack has laid out in panels, and how many steps
	// of depth lie together for each column.
	Interleave int

	id int
}

// Applies reports whether n is the result of an elementwise op.
func (n *Node) Applies(op hlo.Op) bool { return n.Kind == Apply && n.Op == op }

// DependsOn reports whether any of vars is free in n.
func (n *Node) DependsOn(vars ...dim.Expr) bool {
	return slices.ContainsFunc(vars, func(v dim.Expr) bool { return slices.Contains(n.Free, v) })
}

// Loops reports whether n has loops of its own.
func (n *Node) Loops() bool { return len(n.Vars) > 0 || n.Kind == Fold }

// Folding is the parts of a Fold, each with a node for every value that it carries. Next is computed from State and
// Incoming, which are Carried nodes. State starts as First, and Incoming is each value of Elements in turn.
type Folding struct{ State, Incoming, First, Elements, Next []*Node }

// Folding takes a Fold apart.
func (n *Node) Folding() Folding {
	parts := slices.Collect(slices.Chunk(n.Args, len(n.Args)/5))
	return Folding{parts[0], parts[1], parts[2], parts[3], parts[4]}
}

// Walk yields each node under the roots once, after those that it uses. Nil roots are skipped.
func Walk(roots ...*Node) iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		seen := map[*Node]bool{nil: true}
		var visit func(nodes []*Node) bool
		visit = func(nodes []*Node) bool {
			for _, n := range nodes {
				if seen[n] {
					continue
				}
				if seen[n] = true; !visit(n.Binds) || !visit(n.Args) || !yield(n) {
					return false
				}
			}
			return true
		}
		visit(roots)
	}
}

// Extents returns the number of values of each variable.
func Extents(vars []dim.Expr) dim.Shape {
	extents := make(dim.Shape, len(vars))
	for i, v := range vars {
		extents[i] = v.Extent()
	}
	return extents
}
