package gpu

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// Diagonal is a mask that is spelled out as one comparison of a key's position with a query's, as exporters write a causal one.
// Keys beyond it need not be visited.
type Diagonal struct {
	Condition   *formula.Node // the only way in which the mask depends on the key or the query
	End         dim.Expr      // the key at which Condition changes, in terms of the loops
	HoldsBefore bool          // Condition holds for the keys before End, and not for those from it on
}

// findDiagonal returns nil if the mask is of another kind.
func findDiagonal(s *Attention) *Diagonal {
	if s.First != nil || !s.unranged().HasMask() || len(s.Keys.Vars) != 1 {
		return nil
	}
	var found *Diagonal
	seen := map[*formula.Node]bool{s.Product: true}
	var isDiagonal func(n *formula.Node) bool
	isDiagonal = func(n *formula.Node) bool {
		if seen[n] || !n.DependsOn(s.Keys.Vars...) {
			return true
		}
		seen[n] = true
		if d := asDiagonal(n, s.Keys.Vars[0]); d != nil && found == nil {
			found = d
			return true
		}
		return n.Kind == formula.Apply && !slices.ContainsFunc(n.Args, func(x *formula.Node) bool { return !isDiagonal(x) })
	}
	if !isDiagonal(s.Unranged) {
		return nil
	}
	return found
}

// asDiagonal returns nil unless n compares sums of positions, in which the key stands once.
func asDiagonal(n *formula.Node, key dim.Expr) *Diagonal {
	if n.Kind != formula.Apply || n.Op != hlo.Le && n.Op != hlo.Lt {
		return nil
	}
	x, ok := asPosition(n.Args[0])
	y, alsoOK := asPosition(n.Args[1])
	predicate := y.Sub(x)
	if n.Op == hlo.Lt {
		predicate = predicate.Plus(-1)
	}
	switch stride, linear := predicate.Stride(key); {
	case !ok || !alsoOK || !linear:
	case stride == dim.Const(-1):
		return &Diagonal{n, predicate.Add(key).Plus(1), true}
	case stride == dim.One:
		return &Diagonal{n, key.Sub(predicate), false}
	}
	return nil
}

// asPosition returns the value of a signed integer that is a sum of positions and small constants, which cannot wrap around.
func asPosition(n *formula.Node) (e dim.Expr, ok bool) {
	const maxOffset = 1 << 20
	switch {
	case !n.DType.Is(dtype.Signed) || n.DType.Bits() < 32 || len(n.Binds) > 0:
	case n.Kind == formula.Index:
		return n.Exprs[0], true
	case n.Kind == formula.Const:
		offset := n.DType.Wrap(int64(n.Bits))
		return dim.Const(offset), -maxOffset <= offset && offset <= maxOffset
	case n.Applies(hlo.Convert):
		return asPosition(n.Args[0])
	case n.Kind == formula.Apply && (n.Op == hlo.Add || n.Op == hlo.Sub):
		x, ok := asPosition(n.Args[0])
		y, alsoOK := asPosition(n.Args[1])
		if n.Op == hlo.Sub {
			y = y.Neg()
		}
		return x.Add(y), ok && alsoOK
	}
	return dim.Zero, false
}
