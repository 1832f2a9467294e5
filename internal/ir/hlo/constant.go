package hlo

import (
	"slices"

	"github.com/tenon/tenon/internal/ir/dim"
)

// IsConstant reports whether v depends on no parameter, symbol or effect. It need not have been inserted yet.
// The cost does not grow with the graph behind v, since each value remembers its answer.
func (v *Value) IsConstant() bool {
	varies := func(x *Value) bool { return x.Op != Const && !x.constant }
	return v.Op != Param && !slices.ContainsFunc(v.Args, varies) && !v.HasEffect() &&
		!v.mentionsSymbols() && !slices.ContainsFunc(v.Captures(), varies)
}

func (v *Value) mentionsSymbols() bool {
	return slices.ContainsFunc(v.SizeExprs(), func(e dim.Expr) bool { return !e.IsConst() }) ||
		slices.ContainsFunc(v.Blocks, func(b *Block) bool { return slices.ContainsFunc(b.Values, (*Value).mentionsSymbols) })
}
