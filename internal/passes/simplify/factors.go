package simplify

import (
	"cmp"
	"math"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/canon"
	"github.com/tenon/tenon/internal/ir/eval"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
)

// NarrowFactors gives each Dot the narrowest types that its factors are known to have, so that lowering can pick an
// instruction by the types alone. Front ends spell a narrow factor as a widening Convert, and a quantised one as bytes less
// a zero point, in I16.
//
// It assumes legal element types. Afterwards no factor is a widening Convert, nor a view of one. A product of quantised
// activations and weights is a Dot of bytes, with the zero points taken out: Σ (a - z)(w + c) = Σ a w + c Σ a - z Σ (w + c).
// Weights that may be multiplied in blocks are unsigned, and contiguous along the depth. No result changes.
func NarrowFactors(f *hlo.Func) *hlo.Func {
	return hlo.Rewrite(f, canon.Rule, func(r *hlo.Rewriter, v *hlo.Value) *hlo.Value {
		if v.Op != hlo.Dot {
			return nil
		}
		x, y := r.New(v.Args[0]), r.New(v.Args[1])
		if quantised := quantisedProduct(r.Builder, v, []*hlo.Value{x, y}); quantised != nil {
			return quantised
		}
		if v.Attr.(hlo.DotAttr).Narrow == dtype.I8 && canon.WeightsSide(v.Args) == 1 {
			y = unsignedAlong(r.Builder, y, v.DepthAxes(1))
		} else if v.Attr.(hlo.DotAttr).Narrow == dtype.I8 {
			x = unsignedAlong(r.Builder, x, v.DepthAxes(0))
		}
		return r.Clone(v, []*hlo.Value{narrowest(r.Builder, x), narrowest(r.Builder, y)}, nil)
	})
}

// unsignedAlong returns dequantised weights with their integers unsigned, and stored with the depth innermost.
func unsignedAlong(b *hlo.Builder, weights *hlo.Value, depth []int) *hlo.Value {
	d, ok := canon.AsDequantized(b, weights)
	if !ok || len(depth) != 1 || d.Integers.DType.Is(dtype.Unsigned) && canon.IsContiguous(d.Integers, depth[0]) {
		return weights
	}
	order := append(hlo.Others(weights.Rank(), depth), depth...)
	x, ok := eval.Constant(b.Transpose(d.Integers, order...))
	if !ok {
		return weights
	}
	least, _ := x.DType.IntRange()
	unsigned := literal.New(dtype.Of(dtype.Unsigned, x.DType.Bits()), x.Shape...)
	for i, n := range x.Data {
		unsigned.Data[i] = n - byte(least)
	}
	integers := b.Convert(b.Transpose(b.Const(unsigned), hlo.Inverse(order)...), dtype.F32)
	return b.Mul(b.Sub(integers, b.Sub(d.Zero, b.Float(dtype.F32, float64(least)))), d.Scale)
}

// narrowest returns the same values as v, without the exact conversions that v applies beneath its views.
func narrowest(b *hlo.Builder, v *hlo.Value) *hlo.Value {
	if v.Op == hlo.Convert && v.DType.Holds(v.Args[0].DType) {
		return narrowest(b, v.Args[0])
	}
	if !canon.IsRearrangement(v) {
		return v
	}
	args := []*hlo.Value{narrowest(b, v.Args[0])}
	t := args[0].DType
	if v.Op == hlo.Pad {
		if zero := v.Args[1].Splat(); zero == nil || zero.Bits(0) != 0 || t == dtype.F8E8M0FNU { // which has no zero
			return v
		}
		args = append(args, b.Int(t, 0))
	}
	return b.Emit(v.Op, hlo.Type{DType: t, Shape: v.Shape}, v.Attr, args...)
}

// quantisedProduct returns nil unless a Dot multiplies bytes less a zero point by constant weights.
func quantisedProduct(b *hlo.Builder, dot *hlo.Value, args []*hlo.Value) *hlo.Value {
	side := canon.WeightsSide(args)
	if dot.DType != dtype.I32 || !args[side].IsConstant() || !args[side].DType.Is(dtype.Integer) {
		return nil
	}
	bytes, zero := bytesLessZeroPoint(b, args[1-side])
	if bytes == nil {
		return nil
	}
	values, ok := eval.Constant(args[side])
	if !ok {
		return nil
	}
	weights := b.Const(values)
	narrow, offsets := values.Narrowed(dtype.I8), (*literal.Tensor)(nil)
	if narrow == nil && !dot.IsDepthwise(side) {
		narrow, offsets = centreColumns(dot, side, weights)
	}
	args[1-side], args[side] = bytes, b.Const(cmp.Or(narrow, values))
	y := b.Clone(dot, args, nil)
	if offsets != nil {
		rows := b.Reduce(hlo.Add, b.Convert(bytes, dot.DType), dot.DepthAxes(1-side)...)
		y = b.Add(y, b.Mul(canon.SpreadOverResult(b, dot, 1-side, rows), canon.SpreadOverResult(b, dot, side, b.Const(offsets))))
	}
	if z := zero.Splat(); z != nil && z.Int(0) == 0 {
		return y
	}
	return b.Sub(y, b.Mul(b.Convert(zero, dot.DType), canon.SumOverDepth(b, dot, side, weights)))
}

// centreColumns writes weights as I8 plus an offset for each column, or returns nils if some column's range is too wide.
func centreColumns(dot *hlo.Value, side int, weights *hlo.Value) (narrow, offsets *literal.Tensor) {
	least := canon.CombineOverDepth(dot, side, weights, math.MaxInt32, func(least, w int64) int64 { return min(least, w) })
	x, ok := eval.Constant(weights)
	if !ok {
		return nil, nil
	}
	narrow, offsets = literal.New(dtype.I8, x.Shape...), literal.New(dot.DType, least.Shape...)
	for i, column := range x.Without(dot.DepthAxes(side)) {
		offset := least.Int(column) - math.MinInt8
		if x.Int(i)-offset > math.MaxInt8 {
			return nil, nil
		}
		narrow.SetInt(i, x.Int(i)-offset)
		offsets.SetInt(column, offset)
	}
	return narrow, offsets
}

func isByte(t dtype.Type) bool { return t == dtype.U8 || t == dtype.I8 }

// bytesLessZeroPoint writes an integer tensor as bytes less a scalar of their type. It returns nil if it is not of that form.
func bytesLessZeroPoint(b *hlo.Builder, v *hlo.Value) (bytes, zero *hlo.Value) {
	if x := narrowest(b, v); isByte(x.DType) {
		return x, b.Int(x.DType, 0)
	}
	switch {
	case v.Op == hlo.Sub && v.DType.Is(dtype.Signed) && v.Args[1].Op == hlo.Broadcast && v.Args[1].Args[0].Rank() == 0:
		x, z := narrowest(b, v.Args[0]), narrowest(b, v.Args[1].Args[0])
		if c := z.Splat(); isByte(x.DType) && (z.DType == x.DType || c != nil && x.DType.Wrap(c.Int(0)) == c.Int(0)) {
			return x, b.Convert(z, x.DType)
		}
	case canon.IsRearrangement(v) && (v.Op != hlo.Pad || v.Args[1].Splat() != nil && v.Args[1].Splat().Int(0) == 0):
		if bytes, zero = bytesLessZeroPoint(b, v.Args[0]); bytes != nil {
			return b.Emit(v.Op, hlo.Type{DType: bytes.DType, Shape: v.Shape}, v.Attr, []*hlo.Value{bytes, zero}[:len(v.Args)]...), zero
		}
	}
	return nil, nil
}
