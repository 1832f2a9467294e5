package cpu

import (
	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// emitCustom gives each thread a range of the grid, and steps along its last axis without dividing.
func emitCustom(call *formula.Call, b *kernel.Builder) *kernel.Func {
	c := loops.NewCustom(call, b)
	last := len(call.Grid) - 1
	from, to := b.Share(c.Count(call.Grid))
	switch {
	case call.Body == nil:
		b.If(from.Lt(to), c.CallLinked, nil)
	case last < 0:
		b.If(from.Lt(to), func() { c.Iteration(nil) }, nil)
	default:
		one := b.Index(1)
		width := c.Size(call.Grid[last]).Max(one)
		b.For(from.Div(width), to.Add(width).Sub(one).Div(width), 1, func(row *kernel.Value) {
			outer, start := c.Unflatten(call.Grid[:last], row), row.Mul(width)
			b.For(from.Sub(start).Max(b.Index(0)), to.Sub(start).Min(width), 1, func(i *kernel.Value) { c.Iteration(append(outer, i)) })
		})
	}
	return b.Finish()
}
