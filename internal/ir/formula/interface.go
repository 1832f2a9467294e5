package formula

import (
	"slices"

	"github.com/tenon/tenon/internal/ir/dim"
)

// Interface is what the host program gives to a kernel.
type Interface struct {
	Buffers []*Tensor  // those that it reads, then the outputs, then any scratch
	Scratch *Tensor    // the last of Buffers, if the kernel needs working memory
	Symbols []dim.Expr // its first sizes
	Scalars []*Tensor  // its next sizes
	Derived []dim.Expr // its last sizes, which the host program computes from the first
	Work    dim.Expr   // as format.OpDispatch wants it
	Flops   dim.Expr   // two for each multiply-add of a product, and one for each other op

	Passes dim.Expr // if not 0, how many times in a row it is dispatched; the last of Symbols then counts the passes
	Reach  dim.Expr // if not 0, a bound on its 32-bit positions, which must not exceed MaxReach
}

// Pass is the number of a dispatch among those that Interface.Passes counts, for a kernel that takes only a few.
var Pass = dim.Index("$pass", dim.Const(32))

// MaxReach leaves room, in an I32, for a step past the end of any loop.
const MaxReach = 1<<31 - 1<<26

// Sizes is how many sizes the kernel takes.
func (iface *Interface) Sizes() int {
	return len(iface.Symbols) + len(iface.Scalars) + len(iface.Derived)
}

// Rebind replaces the first Symbols by others, in all the sizes that are computed from them. It writes to no slice that it had.
func (iface *Interface) Rebind(symbols []dim.Expr) {
	if slices.Equal(symbols, iface.Symbols[:len(symbols)]) {
		return
	}
	bindings := dim.Bindings{}
	for i, s := range symbols {
		bindings[iface.Symbols[i]] = s
	}
	iface.Symbols, iface.Derived = slices.Concat(symbols, iface.Symbols[len(symbols):]), slices.Clone(iface.Derived)
	for i, e := range iface.Derived {
		iface.Derived[i] = e.Substitute(bindings)
	}
	for _, e := range []*dim.Expr{&iface.Work, &iface.Flops, &iface.Passes, &iface.Reach} {
		*e = e.Substitute(bindings)
	}
}

// AddScratch gives the kernel a further buffer, unless that is nil.
func (iface *Interface) AddScratch(t *Tensor) {
	if iface.Scratch = t; t != nil {
		iface.Buffers = append(iface.Buffers, t)
	}
}

// Interface lists what r uses from outside. A schedule adds the Work, and anything else that its kernel needs.
func (r *Region) Interface() *Interface {
	if r.Kind == Custom {
		return &Interface{Buffers: slices.Concat(r.Call.Operands, r.Call.Results), Symbols: r.Call.Sizes()}
	}
	iface := r.operands()
	for _, part := range r.Parts() {
		iface.Flops = iface.Flops.Add(part.flops())
	}
	if r.Band != nil {
		iface.Flops = r.Band.Whole(iface.Flops)
	}
	return iface
}

// operands is Interface with only its lists.
func (r *Region) operands() *Interface {
	var iface Interface
	for _, part := range r.Parts() {
		part.addTo(&iface)
	}
	if b := r.Band; b != nil {
		iface.Symbols = slices.DeleteFunc(iface.Symbols, func(s dim.Expr) bool { return s == b.First() || s == b.Last() })
		for _, s := range b.Rows.Count().Symbols() {
			iface.Symbols = appendNew(iface.Symbols, s)
		}
		r = b.After
	}
	iface.Buffers = append(iface.Buffers, r.Output())
	return &iface
}

// addTo adds to an interface what r's own nodes read.
func (r *Region) addTo(iface *Interface) {
	if c := r.Corrections; c != nil {
		iface.Buffers = append(iface.Buffers, c.Starts, c.Places, c.Weights)
	}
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
			iface.Scalars = appendNew(iface.Scalars, n.Tensor)
		case n.Kind == Load && n.Tensor != r.Output() && n.Tensor.Band == nil && !slices.Contains(r.Inline, n.Tensor):
			iface.Buffers = appendNew(iface.Buffers, n.Tensor)
		}
		exprs = append(exprs, Extents(n.Vars)...)
	}
	for _, e := range append(exprs, Extents(r.Loops)...) {
		for _, symbol := range e.Symbols() {
			if !slices.Contains(own, symbol) {
				iface.Symbols = appendNew(iface.Symbols, symbol)
			}
		}
	}
}

func appendNew[T comparable](list []T, x T) []T {
	if slices.Contains(list, x) {
		return list
	}
	return append(list, x)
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
