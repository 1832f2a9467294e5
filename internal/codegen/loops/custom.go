package loops

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// Custom writes a kernel that the user wrote. Its schedule only divides the grid.
type Custom struct {
	*formula.Call
	b      *kernel.Builder
	sizes  []dim.Expr
	memory []*kernel.Memory // of the results, and then of the operands
}

// NewCustom declares the kernel's buffers in b.
func NewCustom(call *formula.Call, b *kernel.Builder) *Custom {
	c := &Custom{Call: call, b: b, sizes: call.Sizes()}
	for i, t := range slices.Concat(call.Operands, call.Results) {
		c.memory = append(c.memory, b.Buffer(kernel.Storage(t.Stored()), i < len(call.Operands)))
	}
	c.memory = slices.Concat(c.memory[len(call.Operands):], c.memory[:len(call.Operands)])
	return c
}

// Size returns one of the call's Sizes, or a constant, as an I64.
func (c *Custom) Size(e dim.Expr) *kernel.Value {
	if n, ok := e.Value(); ok {
		return c.b.Int(kernel.Index, n)
	}
	return c.b.WideSize(slices.Index(c.sizes, e))
}

// Count returns the product of some sizes, in the type of positions.
func (c *Custom) Count(shape dim.Shape) *kernel.Value {
	count := c.b.Index(1)
	for _, size := range shape {
		count = c.Size(size).Convert(c.b.IndexType.Elem).Mul(count)
	}
	return count
}

// Unflatten returns the index, in I64s, of a row-major position in a shape that is not empty.
func (c *Custom) Unflatten(shape dim.Shape, position *kernel.Value) []*kernel.Value {
	index := make([]*kernel.Value, len(shape))
	for axis := range slices.Backward(shape) {
		if index[axis] = position; axis > 0 {
			size := c.Count(shape[axis : axis+1]).Max(c.b.Index(1))
			index[axis], position = position.Rem(size), position.Div(size)
		}
		index[axis] = index[axis].Convert(dtype.I64)
	}
	return index
}

// CallLinked passes each tensor as MLIR passes a memref: its pointer twice, an offset, its sizes and its strides.
func (c *Custom) CallLinked() {
	var args []*kernel.Value
	for i, t := range slices.Concat(c.Results, c.Operands) {
		sizes, strides := make([]*kernel.Value, t.Rank()), make([]*kernel.Value, t.Rank())
		for stored, axis := range c.Orders[i] {
			sizes[axis], strides[axis] = c.Size(t.Shape[stored]), c.Count(t.Shape[stored+1:])
		}
		pointer := c.b.Address(c.memory[i])
		args = slices.Concat(args, []*kernel.Value{pointer, pointer, c.b.Index(0)}, sizes, strides)
	}
	c.b.Call(c.Name, args...)
}
