package canon

import (
	"bytes"
	"math"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/eval"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
)

// A quantiser is the steps that take floats to bytes, the last first: a conversion, perhaps a zero point, a rounding and a
// positive scale. It never changes the order of two numbers.
type quantiser []*hlo.Value

// scalarSteps follows v's first arguments through ops of the given kinds, each of which may be missing, whose other
// argument is one finite constant. It returns those ops, and what they start from.
func scalarSteps(v *hlo.Value, ops ...hlo.Op) (steps []*hlo.Value, source *hlo.Value) {
	for _, op := range ops {
		if v.Op != op {
			continue
		}
		if len(v.Args) > 1 {
			if c := v.Args[1].Splat(); c == nil || !(math.Abs(c.Float(0)) < math.Inf(1)) || (op == hlo.Mul || op == hlo.Div) && c.Float(0) <= 0 {
				break
			}
		}
		steps, v = append(steps, v), v.Args[0]
	}
	return steps, v
}

// repeat does some steps, the last first, to x.
func repeat(b *hlo.Builder, steps []*hlo.Value, x *hlo.Value) *hlo.Value {
	if len(steps) == 0 {
		return x
	}
	x = repeat(b, steps[1:], x)
	switch last := steps[0]; {
	case last.Op == hlo.Convert:
		return b.Convert(x, last.DType)
	case len(last.Args) == 1:
		return b.Map(last.Op, x)
	default:
		return b.Map(last.Op, x, b.Const(last.Args[1].Splat()))
	}
}

func isByte(t dtype.Type) bool { return t == dtype.U8 || t == dtype.I8 }

// quantiseEarly moves a quantiser up through pooling, padding and concatenation to the tensors that were dequantised for
// them, so that those work on bytes. Where it then undoes the dequantising, both go.
func quantiseEarly(b *hlo.Builder, v *hlo.Value) *hlo.Value {
	if !isByte(v.DType) || v.Args[0].DType != dtype.F32 {
		return nil
	}
	steps, x := scalarSteps(v, hlo.Convert, hlo.Add, hlo.RoundEven, hlo.Div, hlo.Mul)
	if q := quantiser(steps); q.undoes(x) != nil || !x.Op.Is(hlo.Elementwise) && x.Op != hlo.Broadcast && fromBytes(x, maxViewDepth) {
		return q.before(b, x)
	}
	return nil
}

// dequantiser returns the steps that make v from bytes, and those bytes; or nil.
func dequantiser(v *hlo.Value) (steps []*hlo.Value, source *hlo.Value) {
	if steps, source = scalarSteps(v, hlo.Mul, hlo.Sub, hlo.Convert); v.DType != dtype.F32 || !isByte(source.DType) {
		return nil, nil
	}
	return steps, source
}

// picks reports whether each element of v is an element of one of its arguments, or the extreme of several.
func picks(v *hlo.Value) bool {
	attr, _ := v.Attr.(hlo.ReduceAttr)
	return v.Op.Is(hlo.View) || v.Op == hlo.Reduce && (attr.Combine == hlo.Max || attr.Combine == hlo.Min)
}

// fromBytes reports whether v only picks from dequantised tensors and padding, and so holds no NaN.
func fromBytes(v *hlo.Value, depth int) bool {
	if _, source := dequantiser(v); source != nil {
		return true
	}
	if !picks(v) || depth == 0 {
		return false
	}
	for i, x := range v.Args {
		if padding := x.Splat(); (v.Op != hlo.Pad || i == 0 || padding == nil || math.IsNaN(padding.Float(0))) && !fromBytes(x, depth-1) {
			return false
		}
	}
	return true
}

// undoes returns the bytes that v is dequantised from, if q gives each possible byte back. Otherwise it returns nil.
func (q quantiser) undoes(v *hlo.Value) *hlo.Value {
	steps, source := dequantiser(v)
	if source == nil || source.DType != q[0].DType {
		return nil
	}
	all := literal.New(source.DType, 256)
	for i := range all.Data {
		all.Data[i] = byte(i)
	}
	b := hlo.NewBuilder("trial", nil)
	if again, ok := eval.Constant(repeat(b, q, repeat(b, steps, b.Const(all)))); !ok || !bytes.Equal(again.Data, all.Data) {
		return nil
	}
	return source
}

func (q quantiser) before(b *hlo.Builder, v *hlo.Value) *hlo.Value {
	if source := q.undoes(v); source != nil {
		return source
	}
	if !picks(v) || v.Splat() != nil {
		return repeat(b, q, v)
	}
	args := make([]*hlo.Value, len(v.Args))
	for i, x := range v.Args {
		args[i] = q.before(b, x)
	}
	return b.Emit(v.Op, hlo.Type{DType: q[0].DType, Shape: v.Shape}, v.Attr, args...)
}
