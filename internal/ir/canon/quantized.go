package canon

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// MaxIntegerDepth keeps a sum of products of 9-bit numbers within I32.
const MaxIntegerDepth = 1 << 15

// multiplyIntegers does the product of two dequantised tensors on their integers, and scales the sums. They are then
// exact, where those of floats would round.
func multiplyIntegers(b *hlo.Builder, v *hlo.Value) *hlo.Value {
	attr := v.Attr.(hlo.DotAttr)
	depth, static := attr.Sizes(v.Args[0].Shape, v.Args[1].Shape)[v.Rank():].Count().Value()
	if v.DType != dtype.F32 || !static || depth > MaxIntegerDepth {
		return nil
	}
	labels := [2][]int{attr.Left, attr.Right}
	var sides [2]dequantized
	for i, x := range v.Args {
		var ok bool
		if sides[i], ok = asDequantized(b, x); !ok ||
			slices.ContainsFunc(sides[i].Axes, func(axis int) bool { return labels[i][axis] >= v.Rank() }) {
			return nil
		}
	}
	attr.Narrow = dtype.Invalid
	y := b.Convert(b.Emit(hlo.Dot, hlo.Type{DType: dtype.I32, Shape: v.Shape}, attr, sides[0].integers, sides[1].integers), v.DType)
	spread := func(i int) *hlo.Value {
		return b.Broadcast(sides[i].Factors, v.Shape, hlo.Pick(labels[i], sides[i].Axes))
	}
	return b.Mul(y, b.Mul(spread(0), spread(1)))
}

// dequantized is a tensor as I16 integers, which are differences of bytes, times a scale.
type dequantized struct {
	integers *hlo.Value
	Scale
}

func asDequantized(b *hlo.Builder, v *hlo.Value) (d dequantized, ok bool) {
	if v.Op == hlo.Mul {
		if d.Scale, ok = AsScale(v.Args[1]); ok {
			d.integers = centred(b, v.Args[0])
		}
		return d, d.integers != nil
	}
	if !v.Op.Is(hlo.View) || v.Op == hlo.Concat || v.Op == hlo.Broadcast {
		return d, false
	}
	if d, ok = asDequantized(b, v.Args[0]); !ok {
		return d, false
	}
	args := []*hlo.Value{d.integers}
	switch v.Op {
	case hlo.Transpose:
		d.Axes = hlo.Pick(hlo.Inverse(v.Axes()), d.Axes)
	case hlo.Reshape:
		d.Scale, ok = d.Reshaped(b, v.Args[0].Shape, v.Shape)
	case hlo.Pad:
		padding := v.Args[1].Splat()
		args, ok = append(args, b.Int(dtype.I16, 0)), len(d.Axes) == 0 && padding != nil && padding.Float(0) == 0
	default:
		ok = len(d.Axes) == 0
	}
	d.integers = b.Emit(v.Op, hlo.Type{DType: dtype.I16, Shape: v.Shape}, v.Attr, args...)
	return d, ok
}

// centred returns as I16 a float tensor that is bytes, perhaps less a constant zero point. Otherwise it returns nil.
func centred(b *hlo.Builder, v *hlo.Value) *hlo.Value {
	bytes := v
	if v.Op == hlo.Sub {
		bytes = v.Args[0]
	}
	if bytes.Op != hlo.Convert || !bytes.Args[0].DType.Is(dtype.Integer) || bytes.Args[0].DType.Bits() > 8 {
		return nil
	}
	x := b.Convert(bytes.Args[0], dtype.I16)
	if v == bytes {
		return x
	}
	zero := v.Args[1]
	if zero.Op != hlo.Broadcast || zero.Args[0].Op != hlo.Const {
		return nil
	}
	lo, hi := bytes.Args[0].DType.IntRange()
	for points, i := zero.Args[0].Literal(), 0; i < points.Len(); i++ {
		if f := points.Float(i); !(f >= float64(lo) && f <= float64(hi) && f == float64(int64(f))) {
			return nil
		}
	}
	return b.Sub(x, b.Convert(zero, dtype.I16))
}
