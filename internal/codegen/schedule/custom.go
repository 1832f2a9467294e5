package schedule

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// A customKernel writes a kernel whose loops the user chose. All that is left to choose is who does which part of its grid.
type customKernel struct {
	*formula.Call
	b      *kernel.Builder
	sizes  []dim.Expr
	memory []*kernel.Memory // of the results, and then of the operands
}

func newCustomKernel(call *formula.Call, b *kernel.Builder) *customKernel {
	c := &customKernel{Call: call, b: b, sizes: call.Sizes()}
	for i, t := range slices.Concat(call.Operands, call.Results) {
		c.memory = append(c.memory, b.Buffer(kernel.Storage(t.Stored()), i < len(call.Operands)))
	}
	c.memory = slices.Concat(c.memory[len(call.Operands):], c.memory[:len(call.Operands)])
	return c
}

// size returns one of the call's Sizes, or a constant, as an I64.
func (c *customKernel) size(e dim.Expr) *kernel.Value {
	if n, ok := e.Value(); ok {
		return c.b.Int(kernel.Index, n)
	}
	return c.b.WideSize(slices.Index(c.sizes, e))
}

// count returns the product of some sizes, in the type of positions.
func (c *customKernel) count(shape dim.Shape) *kernel.Value {
	count := c.b.Index(1)
	for _, size := range shape {
		count = c.size(size).Convert(c.b.IndexType.Elem).Mul(count)
	}
	return count
}

// unflatten returns the index, in I64s, of a row-major position in a shape that is not empty.
func (c *customKernel) unflatten(shape dim.Shape, position *kernel.Value) []*kernel.Value {
	index := make([]*kernel.Value, len(shape))
	for axis := range slices.Backward(shape) {
		if index[axis] = position; axis > 0 {
			size := c.count(shape[axis : axis+1]).Max(c.b.Index(1))
			index[axis], position = position.Rem(size), position.Div(size)
		}
		index[axis] = index[axis].Convert(dtype.I64)
	}
	return index
}

// customForCPU gives each thread a range of the grid, and steps along its last axis without dividing.
func customForCPU(call *formula.Call, name string, m Machine) *kernel.Func {
	c := newCustomKernel(call, kernel.NewBuilder(name, m.Features))
	b, last := c.b, len(call.Grid)-1
	from, to := b.Share(c.count(call.Grid))
	switch {
	case call.Body == nil:
		b.If(from.Lt(to), c.callLinked, nil)
	case last < 0:
		b.If(from.Lt(to), func() { c.body(nil) }, nil)
	default:
		one := b.Index(1)
		width := c.size(call.Grid[last]).Max(one)
		b.For(from.Div(width), to.Add(width).Sub(one).Div(width), 1, func(row *kernel.Value) {
			outer, start := c.unflatten(call.Grid[:last], row), row.Mul(width)
			b.For(from.Sub(start).Max(b.Index(0)), to.Sub(start).Min(width), 1, func(i *kernel.Value) { c.body(append(outer, i)) })
		})
	}
	return b.Finish()
}

// generateCustom gives each invocation one index of the grid at a time.
func (p *GPUPlan) generateCustom(machines []GPU) {
	call, face := p.plan.region.Call, p.Interface()
	if call.Body == nil {
		panic(&hlo.Error{Loc: call.Loc, Err: fmt.Errorf("the linked function %q can run only on a CPU: compile for the target cpu alone", call.Name)})
	}
	const threads = 64 // Few, since an index may stand for a whole row.
	for _, m := range machines {
		c := newCustomKernel(call, kernel.NewGPUBuilder("", m.Features, threads))
		b, size := c.b, c.b.Index(threads)
		first := b.Builtin(kernel.Part).Mul(size).Add(b.Builtin(kernel.Thread))
		b.Stride(first, c.count(call.Grid), b.Builtin(kernel.Parts).Mul(size), func(i *kernel.Value) { c.body(c.unflatten(call.Grid, i)) })
		p.kernels = append(p.kernels, b.Finish())
	}
	face.Reach = call.Grid.Count()
	face.Work = dim.Min(face.Reach.CeilDiv(dim.Const(threads)), dim.Const(maxGroups))
}

// callLinked passes each tensor as MLIR passes a memref: its pointer twice, an offset, its sizes and its strides.
func (c *customKernel) callLinked() {
	var args []*kernel.Value
	for i, t := range slices.Concat(c.Results, c.Operands) {
		sizes, strides := make([]*kernel.Value, t.Rank()), make([]*kernel.Value, t.Rank())
		for stored, axis := range c.Orders[i] {
			sizes[axis], strides[axis] = c.size(t.Shape[stored]), c.count(t.Shape[stored+1:])
		}
		pointer := c.b.Address(c.memory[i])
		args = slices.Concat(args, []*kernel.Value{pointer, pointer, c.b.Index(0)}, sizes, strides)
	}
	c.b.Call(c.Name, args...)
}

// Linked reports whether the kernel calls a function of a linked file.
func (p *Plan) Linked() bool { return p.region.Kind == formula.Custom && p.region.Call.Body == nil }
