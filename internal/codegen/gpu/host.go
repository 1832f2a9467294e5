package gpu

import (
	"slices"

	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
)

// A kernel computes positions in 32 bits. Sums and products may wrap around on the way, since only the final value
// matters. Whatever is compared or divided must fit, and the host program checks a bound on all of that. The host also
// does, in 64 bits, each division, minimum and maximum that no loop changes.

// hostSizes is the loops.Host of a kernel. It collects what the kernel's variants ask of the host program.
type hostSizes struct {
	iface *formula.Interface
	reach bound
}

func (h *hostSizes) Precompute(e dim.Expr) (size int, ok bool) {
	if !h.invariant(e) {
		return 0, false
	}
	return h.size(e), true
}

func (h *hostSizes) Bound(e dim.Expr) { h.reach.cover(h.magnitude(e)) }

// invariant reports whether the host program can compute e.
func (h *hostSizes) invariant(e dim.Expr) bool {
	return !slices.ContainsFunc(e.Symbols(), func(s dim.Expr) bool { return s == formula.Pass || !slices.Contains(h.iface.Symbols, s) })
}

// size returns the ordinal of the size that holds an invariant.
func (h *hostSizes) size(e dim.Expr) int {
	if i := slices.Index(h.iface.Symbols, e); i >= 0 {
		return i
	}
	if !slices.Contains(h.iface.Derived, e) {
		h.iface.Derived = append(h.iface.Derived, e)
	}
	return len(h.iface.Symbols) + len(h.iface.Scalars) + slices.Index(h.iface.Derived, e)
}

// magnitude returns an invariant that is at least |e|, and has no negative term.
func (h *hostSizes) magnitude(e dim.Expr) dim.Expr {
	total := dim.Zero
	for _, t := range e.Terms() {
		product := dim.Const(max(t.Coefficient, -t.Coefficient))
		for _, a := range t.Atoms {
			product = product.Mul(h.atomMagnitude(a))
		}
		total = total.Add(product)
	}
	return total
}

func (h *hostSizes) atomMagnitude(a dim.Expr) dim.Expr {
	kind, x, y := a.Atom()
	switch {
	case h.invariant(a) && a.NonNegative():
		return a
	case h.invariant(a):
		return dim.Max(dim.Max(a, a.Neg()), dim.Zero)
	case kind == dim.Quotient && h.invariant(y):
		return h.magnitude(x).Div(dim.Max(y, dim.One)).Plus(1)
	case kind == dim.Quotient:
		return h.magnitude(x)
	case kind == dim.Symbol && x.NonNegative():
		return h.magnitude(y)
	}
	both := bound{}
	both.cover(h.magnitude(x))
	both.cover(h.magnitude(y))
	return both.total()
}

// A bound is a polynomial that is at least each of some others, whose atoms are not negative. It holds the greatest
// coefficient that any of them has for each product of atoms.
type bound map[dim.Expr]int64

func (r bound) cover(e dim.Expr) {
	for _, t := range e.Terms() {
		product := dim.Product(t.Atoms...)
		r[product] = max(r[product], t.Coefficient)
	}
}

func (r bound) total() dim.Expr {
	total := dim.Zero
	for product, coefficient := range r {
		total = total.Add(product.Times(coefficient))
	}
	return total
}
