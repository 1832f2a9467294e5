package kernel

import (
	"iter"

	"github.com/tenon/tenon/internal/dtype"
)

// This file serves passes that build one kernel from another.

// All yields the block's operations, and after each one those of its own blocks.
func (b *Block) All() iter.Seq[*Value] {
	return func(yield func(*Value) bool) { b.each(yield) }
}

func (b *Block) each(yield func(*Value) bool) bool {
	for _, v := range b.Values {
		if !yield(v) {
			return false
		}
		for _, inner := range v.Blocks {
			if !inner.each(yield) {
				return false
			}
		}
	}
	return true
}

// Like repeats an operation that has no effect, with another type and other arguments.
func (b *Builder) Like(v *Value, t Type, args ...*Value) *Value {
	return b.pure(Value{Op: v.Op, Type: t, Args: args, Imm: v.Imm})
}

// Halves is the type of a number of 64 bits as two words, the low one first.
var Halves = Type{dtype.U32, 2}

// Split is the inverse of Join, for a scalar of 64 bits.
func (x *Value) Split() *Value { return x.b.pure(Value{Op: Split, Type: Halves, Args: []*Value{x}}) }

// StoreBits replaces those bits of a U32 that are set in field with x's, whose others are clear. Other invocations
// may replace the element's other bits at the same time.
func (b *Builder) StoreBits(m *Memory, position, x, field *Value) {
	b.append(&Value{Op: StoreBits, Args: []*Value{position, x, field}, Memory: m})
}
