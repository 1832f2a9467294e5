package kernel

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
)

// Verify checks what emitters take for granted: that each value is defined before its uses and in a block around them, that
// operands have the types that their operation takes, and that the kernel writes only memory that it may.
func (f *Func) Verify() error {
	v := verifier{f, make([]bool, f.values)}
	return v.block(f.Body, nil)
}

type verifier struct {
	*Func
	visible []bool // by ID
}

// block verifies b, at whose end the given values must be visible.
func (w verifier) block(b *Block, results []*Value) error {
	defer func() {
		for _, v := range b.Values {
			w.visible[v.ID] = false
		}
	}()
	for _, v := range b.Values {
		if err := w.value(v); err != nil {
			return fmt.Errorf("%v = %v: %w", v, v.Op, err)
		}
	}
	return w.defined(results)
}

func (w verifier) defined(values []*Value) error {
	for _, x := range values {
		if x.ID >= len(w.visible) || !w.visible[x.ID] {
			return fmt.Errorf("%v is used where it is not defined", x)
		}
	}
	return nil
}

func (w verifier) value(v *Value) error {
	if v.Op == While { // whose condition is computed in its first block
		return cmp.Or(w.block(v.Blocks[0], v.Args), w.block(v.Blocks[1], nil), w.operands(v))
	}
	if err := cmp.Or(w.defined(v.Args), w.operands(v), w.access(v)); err != nil {
		return err
	}
	w.visible[v.ID] = true
	for _, inner := range v.Blocks {
		if err := w.block(inner, nil); err != nil {
			return err
		}
	}
	w.visible[v.ID] = len(v.Blocks) == 0 // A loop's counter ends with it.
	return nil
}

// operands checks the types of v's arguments, for the ops where they follow from v's own.
func (w verifier) operands(v *Value) error {
	t, boolean := v.Type, Type{dtype.Bool, 1}
	var want []Type
	switch v.Op {
	case Neg, Abs, Sqrt, Floor, Ceil, RoundEven, Popcount, LeadingZeros, TrailingZeros, Get, SubgroupFold, Butterfly, RoughExp2:
		want = []Type{t}
	case Add, Sub, Mul, Div, Rem, Min, Max, And, Or, Xor, Shl, Shr, Shuffle, Zip, MaxNumber:
		want = []Type{t, t}
	case MulAdd, LooseMulAdd, For:
		want = []Type{t, t, t}
	case Eq, Ne, Lt, Le:
		operand := t.Of(v.Args[0].Type.Elem)
		want = []Type{operand, operand}
	case Convert, Bitcast, FromHalf, ToHalf:
		want = []Type{t.Of(v.Args[0].Type.Elem)}
	case Select:
		want = []Type{t.Of(dtype.Bool), t, t}
	case MaskBits:
		want = []Type{{dtype.Bool, t.Elem.Bits()}}
	case Splat:
		want = []Type{{t.Elem, 1}}
	case Assemble:
		want = slices.Repeat([]Type{{t.Elem, 1}}, t.Lanes)
	case Set:
		want = []Type{v.Args[0].Type, v.Args[0].Type}
	case If, While:
		want = []Type{boolean}
	case Dot:
		lanes := v.Args[0].Type.Lanes / t.Lanes * t.Lanes
		want = []Type{{v.Args[0].Type.Elem, lanes}, {v.Args[1].Type.Elem, lanes}, t}
	case RoundPair:
		want = []Type{{dtype.F32, 1}, {dtype.F32, 1}}
	case CopyAsync:
		want = []Type{{dtype.I32, 1}, {}, {dtype.I32, 1}, boolean}
	case Permute:
		want = []Type{{dtype.U8, 16}, t.Of(dtype.U8)}
	case Extract:
		want = []Type{{t.Elem, max(v.Args[0].Type.Lanes, int(v.Imm)+t.Lanes)}}
	default:
		return nil
	}
	if !slices.EqualFunc(v.Args, want, func(x *Value, t Type) bool { return x.Type == t }) {
		return fmt.Errorf("its operands are not %v", want)
	}
	if (v.Op == Get || v.Op == Set) && v.Args[0].Op != Declare {
		return fmt.Errorf("%v is no variable", v.Args[0])
	}
	return nil
}

// access checks an operation on memory.
func (w verifier) access(v *Value) error {
	m := v.Memory
	switch {
	case m == nil:
		return nil
	case !slices.Contains(w.Buffers, m) && !slices.Contains(w.Locals, m):
		return fmt.Errorf("%s is not this kernel's", m.Name)
	case m.ReadOnly && (v.Op == Store || v.Op == StoreBits || v.Op == CompareSwap):
		return fmt.Errorf("%s is read-only", m.Name)
	case v.Op != Address && !v.Args[0].Type.Elem.Is(dtype.Integer):
		return fmt.Errorf("the position is %v", v.Args[0].Type)
	case v.Op == CopyAsync && (!m.Shared || !slices.Contains(w.Buffers, v.Args[1].Memory) || v.Args[1].Memory.Elem != m.Elem):
		return fmt.Errorf("it does not copy from a buffer to shared memory of the same type")
	case v.Op != Load && v.Op != Store:
		return nil
	}
	moved, mask := v.Type, v.Args[1:]
	if v.Op == Store {
		moved, mask = v.Args[1].Type, v.Args[2:]
	}
	if moved.Elem != m.Elem || len(mask) > 0 && mask[0].Type != moved.Of(dtype.Bool) {
		return fmt.Errorf("it moves %v in an array of %v, or has a mask of other lanes", moved, m.Elem)
	}
	return nil
}
