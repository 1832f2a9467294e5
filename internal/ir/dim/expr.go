// Package dim is the integer algebra of sizes and indices.
//
// An Expr is a polynomial over atoms: symbols, floor divisions, minima and maxima. Expressions are kept in
// one canonical form and interned, so == compares them and they serve as map keys. Equal expressions have
// equal values; unequal ones may too. A remainder is written a - b*(a/b), which lets an index that was split
// and joined again cancel by ordinary arithmetic.
package dim

import (
	"cmp"
	"errors"
	"slices"
	"sync"
)

// Expr is an integer expression. The zero Expr is 0.
type Expr struct {
	sum    *sum // the terms that are not constant, or nil
	offset int64
}

type sum struct {
	terms   []term // in descending order of compareFactors
	digest  digest
	symbols []*atom
	proofs  sync.Map // from an offset to what NonNegative said of it
}

type term struct {
	coefficient int64
	factors     []*atom // in descending order of compareAtoms; never empty within a sum
}

// Const returns the expression n.
func Const[T int | int64](n T) Expr { return Expr{offset: int64(n)} }

// The commonest constants.
var (
	Zero = Const(0)
	One  = Const(1)
)

// Value returns the value of a constant expression.
func (e Expr) Value() (int64, bool) { return e.offset, e.sum == nil }

// IsConst reports whether e mentions no symbol.
func (e Expr) IsConst() bool { return e.sum == nil }

// Split returns e without its constant term, and that term.
func (e Expr) Split() (Expr, int64) { return Expr{sum: e.sum}, e.offset }

// Plus returns e + n.
func (e Expr) Plus(n int64) Expr { return Expr{e.sum, e.offset + n} }

// Times returns e * n.
func (e Expr) Times(n int64) Expr { return e.Mul(Const(n)) }

// Neg returns -e.
func (e Expr) Neg() Expr { return e.Times(-1) }

// Sub returns e - f.
func (e Expr) Sub(f Expr) Expr { return e.Add(f.Neg()) }

// Add returns e + f.
func (e Expr) Add(f Expr) Expr {
	switch {
	case f.sum == nil:
		return e.Plus(f.offset)
	case e.sum == nil:
		return f.Plus(e.offset)
	}
	return collect(append(e.terms(), f.terms()...))
}

// ErrTooComplex is what Mul panics with for a product that is beyond these limits. Multiplying out sums, or squaring
// again and again, takes a few nodes of a model and exponential memory.
var ErrTooComplex = errors.New("a size is too complex an expression of the open sizes: fix some with --dim or --shape")

const maxTerms, maxDegree = 1 << 14, 1 << 8

// Mul returns e * f.
func (e Expr) Mul(f Expr) Expr {
	switch {
	case e.sum == nil && f.sum == nil:
		return Const(e.offset * f.offset)
	case e == One:
		return f
	case f == One:
		return e
	case e.sum == nil:
		return f.scaled(e.offset)
	case f.sum == nil:
		return e.scaled(f.offset)
	}
	var product []term
	left, right := e.terms(), f.terms()
	if n := len(left) * len(right); n > maxTerms || n > 0 && len(left[0].factors)+len(right[0].factors) > maxDegree {
		panic(ErrTooComplex)
	}
	for _, s := range left {
		for _, t := range right {
			factors := slices.Concat(s.factors, t.factors)
			slices.SortFunc(factors, func(a, b *atom) int { return compareAtoms(b, a) })
			product = append(product, term{s.coefficient * t.coefficient, factors})
		}
	}
	return collect(product)
}

// scaled is Mul by a constant, which keeps the terms and their order.
func (e Expr) scaled(n int64) Expr {
	terms := slices.Clone(e.sum.terms)
	for i := range terms {
		terms[i].coefficient *= n
	}
	if terms = slices.DeleteFunc(terms, func(t term) bool { return t.coefficient == 0 }); len(terms) == 0 {
		return Const(e.offset * n)
	}
	return Expr{internSum(terms), e.offset * n}
}

// Product multiplies its arguments.
func Product(factors ...Expr) Expr {
	product := One
	for _, f := range factors {
		product = product.Mul(f)
	}
	return product
}

// terms returns a fresh list of e's terms, the constant one last.
func (e Expr) terms() []term {
	var terms []term
	if e.sum != nil {
		terms = append(make([]term, 0, len(e.sum.terms)+1), e.sum.terms...)
	}
	if e.offset != 0 {
		terms = append(terms, term{coefficient: e.offset})
	}
	return terms
}

// collect adds up terms, reordering the slice.
func collect(terms []term) Expr {
	slices.SortFunc(terms, func(s, t term) int { return compareFactors(t.factors, s.factors) })
	var offset int64
	merged := make([]term, 0, len(terms))
	for _, t := range terms {
		switch last := len(merged) - 1; {
		case len(t.factors) == 0:
			offset += t.coefficient
		case last >= 0 && slices.Equal(merged[last].factors, t.factors):
			merged[last].coefficient += t.coefficient
		default:
			merged = append(merged, t)
		}
	}
	merged = slices.DeleteFunc(merged, func(t term) bool { return t.coefficient == 0 })
	if len(merged) == 0 {
		return Const(offset)
	}
	return Expr{internSum(merged), offset}
}

// compareFactors is the graded lexicographic order, under which long division ends.
func compareFactors(a, b []*atom) int {
	if c := cmp.Compare(len(a), len(b)); c != 0 {
		return c
	}
	return slices.CompareFunc(a, b, compareAtoms)
}

// factorOut writes e as coefficient*a + rest, where a is not a factor of any term of rest.
func (e Expr) factorOut(a *atom) (coefficient, rest Expr) {
	var with, without []term
	for _, t := range e.terms() {
		if i := slices.Index(t.factors, a); i >= 0 {
			with = append(with, term{t.coefficient, slices.Concat(t.factors[:i], t.factors[i+1:])})
		} else {
			without = append(without, t)
		}
	}
	return collect(with), collect(without)
}
