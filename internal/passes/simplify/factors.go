package simplify

import (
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
// activations and of weights that fit in I8 is a Dot of bytes, with the zero point taken out: Σ (a - z) w = Σ a w - z Σ w.
// If it is too shallow to gain by that, it is a Dot of F32, which holds its sums exactly. No result changes.
func NarrowFactors(f *hlo.Func) *hlo.Func {
	return hlo.Rewrite(f, canon.Rule, func(r *hlo.Rewriter, v *hlo.Value) *hlo.Value {
		if v.Op != hlo.Dot {
			return nil
		}
		x, y := r.New(v.Args[0]), r.New(v.Args[1])
		if quantised := quantisedProduct(r.Builder, v, x, y); quantised != nil {
			return quantised
		}
		return r.Clone(v, []*hlo.Value{narrowest(r.Builder, x), narrowest(r.Builder, y)}, nil)
	})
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
func quantisedProduct(b *hlo.Builder, dot, activations, weights *hlo.Value) *hlo.Value {
	if dot.DType != dtype.I32 || !weights.IsConstant() {
		return nil
	}
	bytes, zero := bytesLessZeroPoint(b, activations)
	if bytes == nil {
		return nil
	}
	values, ok := eval.Constant(weights)
	if !ok {
		return nil
	}
	depth, _ := dot.Attr.(hlo.DotAttr).Sizes(activations.Shape, weights.Shape)[dot.Rank():].Count().Value()
	if depth < canon.MinIntegerDepth && exactInFloats(values, depth) {
		t := hlo.Type{DType: dtype.F32, Shape: dot.Shape}
		return b.Convert(b.Emit(hlo.Dot, t, dot.Attr, b.Convert(activations, t.DType), b.Convert(weights, t.DType)), dot.DType)
	}
	narrow := values.Narrowed(dtype.I8)
	if narrow == nil {
		return nil
	}
	weights = b.Const(narrow)
	y := b.Clone(dot, []*hlo.Value{bytes, weights}, nil)
	if z := zero.Splat(); z != nil && z.Int(0) == 0 {
		return y
	}
	sums := canon.SumOverDepth(b, dot, 1, weights)
	if sums == nil {
		return nil
	}
	return b.Sub(y, b.Mul(b.Convert(zero, dot.DType), sums))
}

func exactInFloats(weights *literal.Tensor, depth int64) bool {
	for i := range weights.Len() {
		if w := weights.Float(i); math.Abs(w)*math.MaxUint8*float64(depth) >= 1<<24 {
			return false
		}
	}
	return true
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
