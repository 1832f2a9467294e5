package formula

import (
	"slices"

	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// Interface is what the host program gives to a kernel.
type Interface struct {
	Buffers []*Tensor  // those that it reads, then the outputs, then any scratch
	Symbols []dim.Expr // its first sizes
	Scalars []*Tensor  // its next sizes
	Derived []dim.Expr // its last sizes, which the host program computes from the first
	Work    dim.Expr   // as format.OpDispatch wants it
	Flops   dim.Expr   // two for each multiply-add of a product, and one for each other op

	Passes dim.Expr // if not 0, how many times in a row it is dispatched; Pass is then one of Symbols
	Reach  dim.Expr // if not 0, a bound on its 32-bit positions, which must not exceed MaxReach
}

// Pass is the number of a dispatch among those that Interface.Passes counts.
var Pass = dim.Index("$pass", dim.Const(32))

// MaxReach leaves room, in an I32, for a step past the end of any loop.
const MaxReach = 1<<31 - 1<<26

// Sizes is how many sizes the kernel takes.
func (face *Interface) Sizes() int { return len(face.Symbols) + len(face.Scalars) + len(face.Derived) }

// Interface lists what r uses from outside.
func (r *Region) Interface() *Interface {
	if r.Kind == Custom {
		return r.Call.face()
	}
	var face Interface
	own := slices.Concat(r.Loops, r.Pair[:])
	var exprs []dim.Expr
	if r.Kind == Sort {
		exprs = Extents(r.Pair[:])
	}
	for n := range r.Nodes() {
		own, exprs = append(own, n.Vars...), append(exprs, n.Exprs...)
		switch {
		case n.Kind == Bind:
			_, lo, hi := n.Exprs[0].Atom()
			own, exprs = append(own, n.Exprs[0]), append(exprs, lo, hi)
		case n.Kind == Scalar:
			face.Scalars = appendNew(face.Scalars, n.Tensor)
		case n.Kind == Load && n.Tensor != r.Output():
			face.Buffers = appendNew(face.Buffers, n.Tensor)
		}
		exprs = append(exprs, Extents(n.Vars)...)
	}
	for _, e := range append(exprs, Extents(r.Loops)...) {
		for _, symbol := range e.Symbols() {
			if !slices.Contains(own, symbol) {
				face.Symbols = appendNew(face.Symbols, symbol)
			}
		}
	}
	if face.Buffers = append(face.Buffers, r.Output()); r.Scratch != nil {
		face.Buffers = append(face.Buffers, r.Scratch)
	}
	face.Work, face.Flops = r.work(), r.flops()
	return &face
}

func appendNew[T comparable](list []T, x T) []T {
	if slices.Contains(list, x) {
		return list
	}
	return append(list, x)
}

// What one element costs, in multiply-adds of a tiled product, of which a core does about 64 in a nanosecond.
const (
	perNanosecond = 64
	cheapCost     = 1
	memoryCost    = 8
	costlyCost    = 24
	sortCost      = 4096
)

// work estimates nanoseconds. It is zero exactly where there is nothing to store.
func (r *Region) work() dim.Expr {
	cost := dim.Const(memoryCost).Add(r.cost(r.Body, r.Loops, map[*Node]bool{}))
	if r.Kind == Sort {
		cost = cost.Plus(sortCost)
	}
	if last := len(r.Loops) - 1; r.Kind == Sort && r.Scratch == nil {
		cost = cost.Add(r.Pair[0].Extent().Times(perNanosecond).Div(dim.Max(r.Loops[last].Extent(), dim.One)))
	}
	total := Extents(r.Loops).Count().Mul(cost)
	if r.Kind == Contraction || r.Kind == Attention {
		// With few rows, the time goes into reading the second factor.
		rows := r.Loops[len(r.Loops)-r.Columns-r.Rows:][:r.Rows]
		others := slices.DeleteFunc(slices.Concat(r.Loops, r.Product.Vars), func(v dim.Expr) bool { return slices.Contains(rows, v) })
		total = total.Add(Extents(others).Count().Times(memoryCost).Mul(dim.Min(Extents(rows).Count(), dim.One)))
	}
	return total.CeilDiv(dim.Const(perNanosecond))
}

// cost estimates what n adds to each iteration of loops.
func (r *Region) cost(n *Node, loops []dim.Expr, seen map[*Node]bool) dim.Expr {
	if seen[n] {
		return dim.Zero
	}
	seen[n] = true
	if n == r.Product {
		switch r.Kind {
		case Contraction:
			return Extents(n.Vars).Count()
		case Attention:
			return Extents(n.Vars).Count().Times(3)
		}
		return dim.Const(2 * memoryCost)
	}
	total := dim.Const(cheapCost)
	if n.Op.Is(hlo.Costly) {
		total = dim.Const(costlyCost)
	} else if n.Kind == Load {
		total = dim.Const(memoryCost / 2)
	}
	for _, arg := range n.Args {
		total = total.Add(r.cost(arg, loops, seen))
	}
	// A reduction that is hoisted out of the last loop is taken to be as long as that loop.
	if n.Loops() && (len(loops) == 0 || n.DependsOn(loops[len(loops)-1])) {
		total = total.Mul(Extents(n.Vars).Count())
	}
	return total
}

// flops counts each op once for every value of the variables that it depends on.
func (r *Region) flops() dim.Expr {
	total := dim.Zero
	for n := range r.Nodes() {
		switch count := Extents(n.Free).Count().Mul(Extents(n.Vars).Count()); n.Kind {
		case Apply, Reduce:
			total = total.Add(count)
		case Attend:
			total = total.Add(count.Times(2))
		}
	}
	return total
}
