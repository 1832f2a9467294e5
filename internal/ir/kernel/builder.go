package kernel

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
)

// Builder adds operations to a kernel, merging those that give the same value. Misuse is a fault of the
// compiler, and panics.
type Builder struct {
	Features  Features
	IndexType Type // of sizes, positions and loop counters

	fn     *Func
	scopes []scope // the open blocks, innermost last
}

type scope struct {
	block *Block
	known map[key]*Value
}

type key struct {
	op     Op
	typ    Type
	args   [3]*Value
	imm    uint64
	memory *Memory
}

// NewBuilder starts a kernel.
func NewBuilder(name string, features Features) *Builder {
	body := &Block{}
	return &Builder{Features: features, IndexType: Index, fn: &Func{Name: name, Body: body}, scopes: []scope{{body, map[key]*Value{}}}}
}

// Finish returns the kernel.
func (b *Builder) Finish() *Func { return b.fn }

// Buffer adds an argument.
func (b *Builder) Buffer(elem dtype.Type, readOnly bool) *Memory {
	m := &Memory{Name: fmt.Sprint("buffer", len(b.fn.Buffers)), Elem: elem, ReadOnly: readOnly}
	b.fn.Buffers = append(b.fn.Buffers, m)
	return m
}

// Local adds an array that belongs to one call.
func (b *Builder) Local(elem dtype.Type, length int) *Memory {
	m := &Memory{Name: fmt.Sprint("local", len(b.fn.Locals)), Elem: elem, Len: length}
	b.fn.Locals = append(b.fn.Locals, m)
	return m
}

// Table returns a constant array with the given bits in each element.
func (b *Builder) Table(elem dtype.Type, bits []uint64) *Memory {
	for _, m := range b.fn.Locals {
		if m.ReadOnly && m.Elem == elem && slices.Equal(m.Table, bits) {
			return m
		}
	}
	m := b.Local(elem, len(bits))
	m.Table, m.ReadOnly = bits, true
	return m
}

// append adds an operation that is never merged with another.
func (b *Builder) append(v *Value) *Value {
	v.ID, v.b = b.fn.values, b
	b.fn.values++
	block := b.scopes[len(b.scopes)-1].block
	block.Values = append(block.Values, v)
	return v
}

// pure adds an operation whose result depends on its operands alone.
func (b *Builder) pure(v Value) *Value {
	k := key{op: v.Op, typ: v.Type, imm: v.Imm, memory: v.Memory}
	copy(k.args[:], v.Args)
	for _, s := range slices.Backward(b.scopes) {
		if known := s.known[k]; known != nil {
			return known
		}
	}
	b.scopes[len(b.scopes)-1].known[k] = &v
	return b.append(&v)
}

func (b *Builder) block(body func()) *Block {
	block := &Block{}
	b.scopes = append(b.scopes, scope{block, map[key]*Value{}})
	body()
	b.scopes = b.scopes[:len(b.scopes)-1]
	return block
}

// Bits returns the constant with the given bits in each lane.
func (b *Builder) Bits(t Type, bits uint64) *Value {
	return b.pure(Value{Op: Const, Type: t, Imm: bits & (1<<t.Elem.Bits() - 1)})
}

// Int returns a constant of any type.
func (b *Builder) Int(t Type, n int64) *Value {
	if t.Elem.Is(dtype.Float) {
		return b.Float(t, float64(n))
	}
	return b.Bits(t, uint64(t.Elem.Wrap(n)))
}

// Float returns a constant of a float type.
func (b *Builder) Float(t Type, x float64) *Value { return b.Bits(t, t.Elem.Encode(x)) }

// Index returns a constant of the IndexType.
func (b *Builder) Index(n int) *Value { return b.Int(b.IndexType, int64(n)) }

// Size returns the kernel's i'th size.
func (b *Builder) Size(i int) *Value {
	return b.pure(Value{Op: Size, Type: b.IndexType, Imm: uint64(i)})
}

// WideSize is Size as an I64.
func (b *Builder) WideSize(i int) *Value { return b.pure(Value{Op: Size, Type: Index, Imm: uint64(i)}) }

// Share returns the range, out of count units of work, that this call of the kernel does.
func (b *Builder) Share(count *Value) (from, to *Value) {
	part, parts := b.Builtin(Part), b.Builtin(Parts)
	boundary := func(i *Value) *Value {
		return count.Mul(i).Bitcast(dtype.U64).Div(parts.Bitcast(dtype.U64)).Bitcast(dtype.I64)
	}
	return boundary(part), boundary(part.Add(b.Index(1)))
}

// LaneIDs returns the integer vector 0, 1, 2...
func (b *Builder) LaneIDs(t Type) *Value {
	if t.Lanes == 1 {
		return b.Int(t, 0)
	}
	return b.pure(Value{Op: LaneIDs, Type: t})
}

// Load reads lanes elements from a scalar position on, or one for each lane of a vector of positions. The mask is
// nil, or has the result's lanes; where it is false, memory is not touched and the result is 0.
func (b *Builder) Load(m *Memory, position *Value, lanes int, mask *Value) *Value {
	v := Value{Op: Load, Type: Type{m.Elem, lanes}, Args: withMask(lanes, mask, position), Memory: m}
	if m.ReadOnly {
		return b.pure(v)
	}
	return b.append(&v)
}

// Reloaded returns x, read again if it is only a view of memory. On x86 the load can then be an operand of its one user, and needs no register.
func (x *Value) Reloaded() *Value {
	switch x.Op {
	case Join, Bitcast:
		return x.b.Like(x, x.Type, x.Args[0].Reloaded())
	case Load:
		return x.b.append(&Value{Op: Load, Type: x.Type, Args: x.Args, Memory: x.Memory, Imm: 1})
	}
	return x
}

// Store is the inverse of Load.
func (b *Builder) Store(m *Memory, position, x, mask *Value) {
	if x.Type.Elem != m.Elem {
		panic(fmt.Sprintf("kernel: storing %v in an array of %v", x.Type, m.Elem))
	}
	x = x.Splat(max(x.Type.Lanes, position.Type.Lanes))
	b.append(&Value{Op: Store, Args: withMask(x.Type.Lanes, mask, position, x), Memory: m})
}

func withMask(lanes int, mask *Value, args ...*Value) []*Value {
	if mask == nil {
		return args
	}
	return append(args, mask.Splat(lanes))
}

// Prefetch hints that the memory at a position will be read before long.
func (b *Builder) Prefetch(m *Memory, position *Value) {
	b.append(&Value{Op: Prefetch, Args: []*Value{position}, Memory: m})
}

// Variable is a register whose value can be replaced.
type Variable struct{ declaration *Value }

// Variable declares a variable with a first value, whose type it keeps.
func (b *Builder) Variable(initial *Value) Variable {
	v := Variable{b.append(&Value{Op: Declare, Type: initial.Type})}
	v.Set(initial)
	return v
}

// Get returns the variable's present value.
func (v Variable) Get() *Value {
	return v.declaration.b.append(&Value{Op: Get, Type: v.declaration.Type, Args: []*Value{v.declaration}})
}

// Set replaces the variable's value.
func (v Variable) Set(x *Value) {
	if x = x.Splat(v.declaration.Type.Lanes); x.Type != v.declaration.Type {
		panic(fmt.Sprintf("kernel: setting a variable of %v to %v", v.declaration.Type, x.Type))
	}
	x.b.append(&Value{Op: Set, Args: []*Value{v.declaration, x}})
}

// For runs body for from, from+step... while that is less than to.
func (b *Builder) For(from, to *Value, step int, body func(i *Value)) {
	if from.Op == Const && to.Op == Const && to.Signed()-from.Signed() <= int64(step) {
		if from.Signed() < to.Signed() {
			body(from)
		}
		return
	}
	b.Stride(from, to, b.Index(step), body)
}

// Stride is For with a step that is known only when the kernel runs.
func (b *Builder) Stride(from, to, step *Value, body func(i *Value)) {
	loop := b.append(&Value{Op: For, Type: b.IndexType, Args: []*Value{from, to, step}})
	loop.Blocks = []*Block{b.block(func() { body(loop) })}
}

// While runs body for as long as a scalar condition holds.
func (b *Builder) While(condition func() *Value, body func()) {
	loop := b.append(&Value{Op: While})
	loop.Blocks = []*Block{b.block(func() { loop.Args = []*Value{condition()} }), b.block(body)}
}

// If runs one of two bodies by a scalar condition. The second may be nil.
func (b *Builder) If(condition *Value, yes, no func()) {
	if no == nil {
		no = func() {}
	}
	switch {
	case condition.Op != Const:
		branch := b.append(&Value{Op: If, Args: []*Value{condition}})
		branch.Blocks = []*Block{b.block(yes), b.block(no)}
	case condition.Imm != 0:
		yes()
	default:
		no()
	}
}
