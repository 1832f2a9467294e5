package schedule

import (
	"slices"

	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// A GPU's kernel computes positions in 32 bits. Sums and products may wrap around on the way, since only their end
// matters. Whatever is compared or divided must fit, and the host program checks a bound on all of that. The host also
// does, in 64 bits, each division, minimum and maximum that no loop changes.

// A hostSide collects what the variants of a kernel ask of the host program.
type hostSide struct {
	face  *formula.Interface
	reach reach
}

// invariant reports whether the host program can compute e.
func (h *hostSide) invariant(e dim.Expr) bool {
	return !slices.ContainsFunc(e.Symbols(), func(s dim.Expr) bool { return s == formula.Pass || !slices.Contains(h.face.Symbols, s) })
}

// size returns the ordinal of the size that holds an invariant.
func (h *hostSide) size(e dim.Expr) int {
	if i := slices.Index(h.face.Symbols, e); i >= 0 {
		return i
	}
	if !slices.Contains(h.face.Derived, e) {
		h.face.Derived = append(h.face.Derived, e)
	}
	return len(h.face.Symbols) + len(h.face.Scalars) + slices.Index(h.face.Derived, e)
}

// magnitude returns an invariant that is at least |e|, and has no negative term.
func (h *hostSide) magnitude(e dim.Expr) dim.Expr {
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

func (h *hostSide) atomMagnitude(a dim.Expr) dim.Expr {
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
	both := reach{}
	both.cover(h.magnitude(x))
	both.cover(h.magnitude(y))
	return both.total()
}

// A reach is a polynomial that is at least each of some others, whose atoms are not negative: it holds the greatest
// coefficient of each product of atoms.
type reach map[dim.Expr]int64

func (r reach) cover(e dim.Expr) {
	for _, t := range e.Terms() {
		product := dim.Product(t.Atoms...)
		r[product] = max(r[product], t.Coefficient)
	}
}

func (r reach) total() dim.Expr {
	total := dim.Zero
	for product, coefficient := range r {
		total = total.Add(product.Times(coefficient))
	}
	return total
}

// bounded is index for a number that is compared or divided.
func (g *generator) bounded(e dim.Expr) *kernel.Value {
	if g.gpu != nil {
		g.gpu.host.reach.cover(g.gpu.host.magnitude(e))
	}
	return g.index(e)
}

// wide returns e as an I64.
func (g *generator) wide(e dim.Expr) *kernel.Value {
	if g.gpu != nil && g.gpu.host.invariant(e) {
		return g.b.WideSize(g.gpu.host.size(e))
	}
	return g.bounded(e).Convert(kernel.Index.Elem)
}
