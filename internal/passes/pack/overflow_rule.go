package pack

import (
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// lessen moves the weights of a group towards zero, until those of each sign add up to no more than a limit. One weight gives up
// the whole excess if any can, and otherwise each in turn gives what it has.
//
// The compiler applies this rule to list the corrections, and a kernel applies it to derive the panels as a module loads. They must
// agree, so it is written once for both kinds of arithmetic.
func lessen[T any](a arithmetic[T], group []T, limit T) {
	zero := a.number(0)
	for range 2 { // The group is negated after each round.
		excess := a.apply(hlo.Sub, zero, limit)
		for _, w := range group {
			excess = a.apply(hlo.Add, excess, a.apply(hlo.Max, w, zero))
		}
		excess = a.apply(hlo.Max, excess, zero)
		give := func(i int, part T) {
			group[i], excess = a.apply(hlo.Sub, group[i], part), a.apply(hlo.Sub, excess, part)
		}
		for i, w := range group {
			give(i, a.ifLess(w, excess, zero, excess))
		}
		for i, w := range group {
			give(i, a.apply(hlo.Min, a.apply(hlo.Max, w, zero), excess))
			group[i] = a.apply(hlo.Sub, zero, group[i])
		}
	}
}

// An arithmetic works on small integers.
type arithmetic[T any] interface {
	number(n int) T
	apply(op hlo.Op, x, y T) T
	ifLess(x, y, yes, no T) T
}

// integers is the arithmetic that is done at once.
type integers struct{}

func (integers) number(n int) int { return n }

func (integers) apply(op hlo.Op, x, y int) int {
	switch op {
	case hlo.Add:
		return x + y
	case hlo.Sub:
		return x - y
	case hlo.Min:
		return min(x, y)
	}
	return max(x, y)
}

func (integers) ifLess(x, y, yes, no int) int {
	if x < y {
		return yes
	}
	return no
}

// nodes is the arithmetic that builds a formula, in I16.
type nodes struct{ b *formula.Builder }

func (a nodes) number(n int) *formula.Node { return a.b.Int(dtype.I16, int64(n)) }

func (a nodes) apply(op hlo.Op, x, y *formula.Node) *formula.Node {
	return a.b.Apply(op, dtype.I16, x, y)
}

func (a nodes) ifLess(x, y, yes, no *formula.Node) *formula.Node {
	return a.b.Apply(hlo.Select, dtype.I16, a.b.Apply(hlo.Lt, dtype.Bool, x, y), yes, no)
}
