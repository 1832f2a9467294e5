package kernel

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
)

// Arithmetic is written as methods, so that a formula reads from left to right. A scalar that meets a vector is
// splatted.

// Builder returns the builder that made x.
func (x *Value) Builder() *Builder { return x.b }

// Signed returns the number that an integer Const stands for.
func (x *Value) Signed() int64 { return x.Type.Elem.Wrap(int64(x.Imm)) }

// Int returns a constant of x's type.
func (x *Value) Int(n int64) *Value { return x.b.Int(x.Type, n) }

// Float returns a constant of x's type.
func (x *Value) Float(f float64) *Value { return x.b.Float(x.Type, f) }

// Splat returns x with the given lanes, which it must have unless it is a scalar.
func (x *Value) Splat(lanes int) *Value {
	t := Type{x.Type.Elem, lanes}
	switch {
	case x.Type == t:
		return x
	case x.Type.Lanes != 1:
		panic(fmt.Sprintf("kernel: %v meets %d lanes", x.Type, lanes))
	case x.Op == Const:
		return x.b.Bits(t, x.Imm)
	}
	return x.b.pure(Value{Op: Splat, Type: t, Args: []*Value{x}})
}

// Extract returns count of x's lanes.
func (x *Value) Extract(first, count int) *Value {
	if count == x.Type.Lanes {
		return x
	}
	return x.b.pure(Value{Op: Extract, Type: Type{x.Type.Elem, count}, Args: []*Value{x}, Imm: uint64(first)})
}

// Join applies Join.
func (x *Value) Join(elem dtype.Type) *Value {
	if x.Type.Elem == elem {
		return x
	}
	return x.b.pure(Value{Op: Join, Type: Type{elem, x.Type.Lanes * x.Type.Elem.Bits() / elem.Bits()}, Args: []*Value{x}})
}

// MaskBits applies MaskBits to a vector of 8 lanes or more.
func (x *Value) MaskBits() *Value {
	return x.b.pure(Value{Op: MaskBits, Type: Type{dtype.Of(dtype.Unsigned, x.Type.Lanes), 1}, Args: []*Value{x}})
}

// Assemble applies Assemble.
func (b *Builder) Assemble(lanes []*Value) *Value {
	if len(lanes) == 1 {
		return lanes[0]
	}
	return b.append(&Value{Op: Assemble, Type: Type{lanes[0].Type.Elem, len(lanes)}, Args: lanes})
}

// Shuffle applies both forms of Shuffle, on blocks of so many lanes. Doing so twice gives x and y back.
func (x *Value) Shuffle(y *Value, block int) (even, odd *Value) {
	half := func(which int) *Value {
		return x.b.pure(Value{Op: Shuffle, Type: x.Type, Args: []*Value{x, y}, Imm: uint64(2*block + which)})
	}
	return half(0), half(1)
}

// Riffle applies Zip to each vector of the first half and its like in the second, so many times over. Each time rotates left by
// one the bits that number an element: its vector, and then its lane within 16 bytes.
func Riffle(vectors []*Value, times int) []*Value {
	for range times {
		half, zipped := len(vectors)/2, make([]*Value, len(vectors))
		for i := range zipped {
			x, y := vectors[i/2], vectors[half+i/2]
			zipped[i] = x.b.pure(Value{Op: Zip, Type: x.Type, Args: []*Value{x, y}, Imm: uint64(i % 2)})
		}
		vectors = zipped
	}
	return vectors
}

// Lookup returns, for each byte of x, that element of a table of 256 bytes. It permutes each sixteenth of the table by the low
// bits, and selects by the high ones, which is several times quicker than a gather.
func (x *Value) Lookup(table *Memory) *Value {
	low := x.And(x.Int(15))
	var within func(first, length int) *Value
	within = func(first, length int) *Value {
		if length == 16 {
			part := x.b.Load(table, x.b.Index(first), 16, nil).Bitcast(dtype.U8)
			return x.b.pure(Value{Op: Permute, Type: x.Type, Args: []*Value{part, low}})
		}
		half := length / 2
		return x.And(x.Int(int64(half))).Eq(x.Int(0)).Select(within(first, half), within(first+half, half))
	}
	return within(0, 256).Bitcast(table.Elem)
}

// Transpose transposes a square matrix in registers. Its rows are vectors, whose number of lanes is a power of two.
func Transpose(rows []*Value) []*Value {
	rows = slices.Clone(rows)
	for block := len(rows) / 2; block > 0; block /= 2 {
		for i, x := range rows {
			if i&block == 0 {
				rows[i], rows[i+block] = x.Shuffle(rows[i+block], block)
			}
		}
	}
	return rows
}

// SumEach returns a vector whose i'th lane is the sum of the lanes of rows[i]. There is a row for each lane. It is Transpose
// with an addition after each step, which halves the rows.
func SumEach(rows []*Value) *Value {
	rows = slices.Clone(rows)
	for block := len(rows) / 2; block > 0; block /= 2 {
		for i := range block {
			even, odd := rows[i].Shuffle(rows[i+block], block)
			rows[i] = even.Add(odd)
		}
	}
	return rows[0]
}

// FoldLanes combines x's lanes, whose number is a power of two, into a scalar.
func (x *Value) FoldLanes(combine func(x, y *Value) *Value) *Value {
	for half := x.Type.Lanes / 2; half > 0; half /= 2 {
		x = combine(x.Extract(0, half), x.Extract(half, half))
	}
	return x
}

// Unary applies an op that keeps the type.
func (x *Value) Unary(op Op) *Value { return x.b.pure(Value{Op: op, Type: x.Type, Args: []*Value{x}}) }

// Cast applies an op that changes the element type.
func (x *Value) Cast(op Op, elem dtype.Type) *Value {
	switch {
	case x.Type.Elem == elem:
		return x
	case op == Convert && x.Op == Convert && x.Type.Elem == dtype.I64 && x.Args[0].Type.Elem == dtype.I32:
		return x.Args[0].Convert(elem)
	case x.Op == Const && x.Type.Elem.Is(dtype.Integer) && elem.Is(dtype.Integer):
		return x.b.Int(x.Type.Of(elem), x.Signed())
	}
	return x.b.pure(Value{Op: op, Type: x.Type.Of(elem), Args: []*Value{x}})
}

// Convert applies Convert.
func (x *Value) Convert(elem dtype.Type) *Value { return x.Cast(Convert, elem) }

// Bitcast applies Bitcast.
func (x *Value) Bitcast(elem dtype.Type) *Value { return x.Cast(Bitcast, elem) }

// Neg applies Neg.
func (x *Value) Neg() *Value { return x.Unary(Neg) }

// Abs applies Abs.
func (x *Value) Abs() *Value { return x.Unary(Abs) }

// Not flips every bit of an integer or a Bool.
func (x *Value) Not() *Value { return x.Xor(x.Int(-1)) }

func (x *Value) apply(op Op, elem dtype.Type, args ...*Value) *Value {
	lanes := 1
	for _, arg := range args {
		lanes = max(lanes, arg.Type.Lanes)
	}
	for i, arg := range args {
		if arg.Type.Elem != args[len(args)-1].Type.Elem && (op != Select || i > 0) {
			panic(fmt.Sprintf("kernel: %v of %v and %v", op, arg.Type, args[len(args)-1].Type))
		}
		args[i] = arg.Splat(lanes)
	}
	if folded := fold(op, args); folded != nil {
		return folded
	}
	return x.b.pure(Value{Op: op, Type: Type{elem, lanes}, Args: args})
}

// Binary applies an op of two operands that keeps their type.
func (x *Value) Binary(op Op, y *Value) *Value { return x.apply(op, x.Type.Elem, x, y) }

// Add applies Add.
func (x *Value) Add(y *Value) *Value { return x.Binary(Add, y) }

// Sub applies Sub.
func (x *Value) Sub(y *Value) *Value { return x.Binary(Sub, y) }

// Mul applies Mul.
func (x *Value) Mul(y *Value) *Value { return x.Binary(Mul, y) }

// Div applies Div.
func (x *Value) Div(y *Value) *Value { return x.Binary(Div, y) }

// Rem applies Rem.
func (x *Value) Rem(y *Value) *Value { return x.Binary(Rem, y) }

// Min applies Min.
func (x *Value) Min(y *Value) *Value { return x.Binary(Min, y) }

// Max applies Max.
func (x *Value) Max(y *Value) *Value { return x.Binary(Max, y) }

// And applies And.
func (x *Value) And(y *Value) *Value { return x.Binary(And, y) }

// Or applies Or.
func (x *Value) Or(y *Value) *Value { return x.Binary(Or, y) }

// Xor applies Xor.
func (x *Value) Xor(y *Value) *Value { return x.Binary(Xor, y) }

// Shl applies Shl.
func (x *Value) Shl(y *Value) *Value { return x.Binary(Shl, y) }

// Shr applies Shr.
func (x *Value) Shr(y *Value) *Value { return x.Binary(Shr, y) }

// Eq applies Eq.
func (x *Value) Eq(y *Value) *Value { return x.apply(Eq, dtype.Bool, x, y) }

// Ne applies Ne.
func (x *Value) Ne(y *Value) *Value { return x.apply(Ne, dtype.Bool, x, y) }

// Lt applies Lt.
func (x *Value) Lt(y *Value) *Value { return x.apply(Lt, dtype.Bool, x, y) }

// Le applies Le.
func (x *Value) Le(y *Value) *Value { return x.apply(Le, dtype.Bool, x, y) }

// MulAdd returns x*y + z.
func (x *Value) MulAdd(y, z *Value) *Value {
	if !x.Type.Elem.Is(dtype.Float) || !x.b.Features.FMA {
		return x.Mul(y).Add(z)
	}
	return x.apply(MulAdd, x.Type.Elem, x, y, z)
}

// LooseMulAdd is MulAdd for arithmetic that does not rely on how it is rounded.
func (x *Value) LooseMulAdd(y, z *Value) *Value {
	if x.Type.Elem.Is(dtype.Float) && x.b.Features.LooseFMA {
		return x.apply(LooseMulAdd, x.Type.Elem, x, y, z)
	}
	return x.MulAdd(y, z)
}

// Dot applies a dot instruction to x and y, which have the same number of lanes for each of sum's.
func (x *Value) Dot(instruction string, y, sum *Value) *Value {
	return x.b.append(&Value{Op: Dot, Type: sum.Type, Args: []*Value{x, y, sum}, Symbol: instruction})
}

// Select returns yes where the Bool x holds, and no elsewhere.
func (x *Value) Select(yes, no *Value) *Value { return x.apply(Select, yes.Type.Elem, x, yes, no) }
