package gpu

import (
	"github.com/tenon/tenon/internal/codegen/loops"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// emitCustom gives each invocation one index of the grid at a time.
func emitCustom(call *formula.Call, b *kernel.Builder, threads int) *kernel.Func {
	c, size := loops.NewCustom(call, b), b.Index(threads)
	first := b.Builtin(kernel.Part).Mul(size).Add(b.Builtin(kernel.Thread))
	b.Stride(first, c.Count(call.Grid), b.Builtin(kernel.Parts).Mul(size), func(i *kernel.Value) { c.Iteration(c.Unflatten(call.Grid, i)) })
	return b.Finish()
}
