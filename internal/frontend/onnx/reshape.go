package onnx

import (
	"slices"

	"github.com/tenon/tenon/internal/ir/dim"
)

// This file imports Reshape, in whose shape a 0 copies a size and one -1 takes what is left. An entry that is computed may
// turn out to be either, but allowing for that makes its size a formula that later nodes cannot relate to any other. So
// entries are taken as plain sizes wherever that is safe.

func reshape(n *node) *tensor {
	x, allowZero := n.in(0), n.flag("allowzero")
	shape := n.copyZeros(x, n.read(n.in(1), dim.Const(-2)), allowZero)
	mayBeOpen := false
	for axis, size := range shape {
		if size.IsConst() || isOwnSize(size, x.Shape) {
			continue
		}
		mayBeOpen = mayBeOpen || !size.NonNegative()
		if !allowZero && axis < x.Rank() {
			shape[axis] = orIfZero(size, x.Shape[axis])
		}
	}
	if mayBeOpen {
		return n.Reshape(x, n.inferAtRunTime(x, shape))
	}
	return n.reshapeTo(x, shape, true)
}

// orIfZero returns size, or other where size is 0.
func orIfZero(size, other dim.Expr) dim.Expr {
	copied := other.Mul(dim.Equal(size, dim.Zero))
	if size.NonNegative() {
		return dim.Max(size, copied)
	}
	return size.Add(copied)
}

// isOwnSize reports whether an entry can be taken as a plain size of a tensor of the given shape. One that is positive
// whenever the tensor has elements can. So can a quotient or a bound of the tensor's sizes, such as its number of windows: if
// that is 0 while there are elements, the reshape fails.
func isOwnSize(size dim.Expr, shape dim.Shape) bool {
	count := shape.Count()
	if slices.Contains(shape, size) {
		return true
	}
	if slices.ContainsFunc(size.Symbols(), func(s dim.Expr) bool { return !count.Mentions(s) }) {
		return false
	}
	if hasAtom(size, dim.Quotient) || size.NonNegative() && (hasAtom(size, dim.Minimum) || hasAtom(size, dim.Maximum) || count.Mod(size) == dim.Zero) {
		return true
	}
	return dim.One.AtMost(size.Substitute(whereNotEmpty(count, size.Symbols())))
}

// hasAtom reports whether a term of e has a factor of the given kind.
func hasAtom(e dim.Expr, kind dim.Kind) bool {
	for _, t := range e.Terms() {
		for _, atom := range t.Atoms {
			if k, _, _ := atom.Atom(); k == kind {
				return true
			}
		}
	}
	return false
}

// whereNotEmpty shifts each of some symbols, so that its range starts past the values that make a count of elements 0.
func whereNotEmpty(count dim.Expr, symbols []dim.Expr) dim.Bindings {
	const maxRaise = 64
	raised := dim.Bindings{}
	for _, s := range symbols {
		least := int64(0)
		for s.NonNegative() && least < maxRaise && count.Substitute(dim.Bindings{s: dim.Const(least)}) == dim.Zero {
			least++
		}
		raised[s] = s.Plus(least)
	}
	return raised
}

// inferAtRunTime returns the new shape of x, where only the running program knows which entry is -1, if any.
func (n *node) inferAtRunTime(x *tensor, shape dim.Shape) dim.Shape {
	given := dim.One
	for _, size := range shape {
		n.Require(dim.LessEq(minusOne, size), "a size of the new shape is below -1")
		given = n.symbol(given.Mul(dim.Max(size, size.Neg())))
	}
	rest, open := x.Shape.Count().Div(dim.Max(given, dim.One)), dim.Zero
	for axis, size := range shape {
		if !size.NonNegative() {
			open = open.Add(dim.Less(size, dim.Zero))
			shape[axis] = n.symbol(dim.Select(dim.Less(size, dim.Zero), rest, size))
		}
	}
	n.Require(dim.LessEq(open, dim.One), "more than one size of the new shape is -1")
	return shape
}

func (n *node) copyZeros(x *tensor, shape dim.Shape, allowZero bool) dim.Shape {
	for axis, size := range shape {
		if size == dim.Zero && !allowZero {
			shape = shape.With(axis, x.Shape[n.axis(int64(axis), x.Rank())])
		}
	}
	return shape
}

// reshapeTo reshapes x to a shape in which 0 copies a size, and one -1 takes what is left.
func (n *node) reshapeTo(x *tensor, shape dim.Shape, allowZero bool) *tensor {
	shape = n.copyZeros(x, shape, allowZero)
	open := slices.Index(shape, minusOne)
	if open < 0 {
		return n.Reshape(x, shape)
	}
	// Sizes that both shapes have cancel first, which keeps the quotient plain, and defined where they are 0.
	from, to := slices.Clone(x.Shape), dim.Shape{}
	for _, size := range shape.Drop([]int{open}) {
		if size == minusOne {
			n.Failf("more than one size of the shape %v is -1", shape)
		}
		if i := slices.Index(from, size); i >= 0 {
			from = slices.Delete(from, i, i+1)
		} else {
			to = append(to, size)
		}
	}
	if n.RequireShape(to); to.Count() == dim.Zero {
		n.Failf("cannot tell what -1 stands for in the shape %v", shape)
	}
	return n.Reshape(x, shape.With(open, from.Count().Div(to.Count())))
}
