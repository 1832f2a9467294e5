package pack

import (
	"slices"

	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
)

// withChoices returns the outer loops of a load that reads one of several matrices, as a mixture of experts does. The symbol that
// chooses the matrix counts as a loop, so that each matrix is packed by itself and a call touches only those that it has chosen.
// It takes the place of any loops that only it depends on. For any other load, the result is outer.
func withChoices(n *formula.Node, outer, depth, columns []dim.Expr) []dim.Expr {
	position, inner := n.Exprs[0], slices.Concat(depth, columns)
	choices := slices.DeleteFunc(position.Symbols(), func(s dim.Expr) bool {
		_, least, most := s.Atom()
		return least != dim.Zero || !most.AtMost(dim.Const(elements(n.Tensor))) || slices.Contains(outer, s) || slices.Contains(inner, s)
	})
	// A lookup has no depth, and a symbol that changes within the matrix does not choose one.
	if len(choices) == 0 || len(depth) == 0 || slices.ContainsFunc(n.Binds, func(b *formula.Node) bool { return b.DependsOn(inner...) }) {
		return outer
	}
	return append(choices, slices.DeleteFunc(slices.Clone(outer), func(v dim.Expr) bool { return !position.Mentions(v) })...)
}
