package lower

import (
	"math"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/canon"
	"github.com/tenon/tenon/internal/ir/eval"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
)

// maxLargePairs bounds the chance that two weights of one sign add up to more than 128. Chips that multiply bytes
// in pairs overflow on those, and a kernel has to do them again.
const maxLargePairs = 0.005

// MultiplyBytes takes the zero point out of products of quantised activations and weights that fit in I8, so that
// their factors are plain bytes: Σ (a - z) w is Σ a w - z Σ w. A product that is too shallow to gain by that is done in
// floats, which hold its sums exactly.
func MultiplyBytes(f *hlo.Func) *hlo.Func {
	return hlo.Rewrite(f, canon.Rule, func(r *hlo.Rewriter, v *hlo.Value) *hlo.Value {
		if v.Op != hlo.Dot || v.DType != dtype.I32 || v.Args[0].DType != dtype.I16 {
			return nil
		}
		attr := v.Attr.(hlo.DotAttr)
		depth := slices.DeleteFunc(hlo.Range(len(attr.Right)), func(axis int) bool { return attr.Right[axis] < v.Rank() })
		steps, _ := v.Args[1].Shape.Pick(depth).Count().Value()
		activations, zero := unsignedBytes(r.Builder, r.New(v.Args[0]))
		if activations == nil || !r.New(v.Args[1]).IsConstant() {
			return nil
		}
		wide, ok := eval.Constant(r.New(v.Args[1]))
		if !ok {
			return nil
		}
		if steps < canon.MinIntegerDepth && exactInFloats(wide, steps) {
			y := r.Emit(hlo.Dot, hlo.Type{DType: dtype.F32, Shape: v.Shape}, attr,
				r.Convert(r.New(v.Args[0]), dtype.F32), r.Convert(r.New(v.Args[1]), dtype.F32))
			return r.Convert(y, v.DType)
		}
		weights, sums, ok := signedBytes(wide, depth)
		if !ok || steps%4 != 0 {
			return nil
		}
		y := r.Emit(hlo.Dot, v.Type, attr, r.Convert(activations, dtype.I16), r.Convert(r.Const(weights), dtype.I16))
		columns := hlo.Pick(attr.Right, hlo.Others(len(attr.Right), depth))
		return r.Sub(y, r.Mul(r.Convert(zero, dtype.I32), r.Broadcast(r.Const(sums), v.Shape, columns)))
	})
}

func exactInFloats(weights *literal.Tensor, steps int64) bool {
	for i := range weights.Len() {
		if w := weights.Int(i); max(w, -w)*math.MaxUint8*steps >= 1<<24 {
			return false
		}
	}
	return true
}

// unsignedBytes writes an I16 tensor as U8 less a U8 scalar. It returns nil if it is not of that form.
func unsignedBytes(b *hlo.Builder, v *hlo.Value) (bytes, zero *hlo.Value) {
	// unsigned adds 128 to signed bytes.
	unsigned := func(x *hlo.Value) *hlo.Value {
		if x.DType == dtype.I8 {
			return b.Map(hlo.Xor, b.Bitcast(x, dtype.U8), b.Int(dtype.U8, 128))
		}
		return x
	}
	isBytes := func(x *hlo.Value) bool {
		return x.Op == hlo.Convert && (x.Args[0].DType == dtype.U8 || x.Args[0].DType == dtype.I8)
	}
	switch v.Op {
	case hlo.Convert:
		if isBytes(v) {
			return unsigned(v.Args[0]), unsigned(b.Int(v.Args[0].DType, 0))
		}
	case hlo.Sub:
		x, z := v.Args[0], v.Args[1]
		if !isBytes(x) || z.Op != hlo.Broadcast || z.Args[0].Rank() > 0 {
			break
		}
		t, c := x.Args[0].DType, z.Splat()
		if z = z.Args[0]; isBytes(z) && z.Args[0].DType == t || c != nil && t.Wrap(c.Int(0)) == c.Int(0) {
			return unsigned(x.Args[0]), unsigned(b.Convert(z, t))
		}
	case hlo.Reshape, hlo.Transpose, hlo.Slice, hlo.Window, hlo.Pad:
		if v.Op == hlo.Pad && (v.Args[1].Splat() == nil || v.Args[1].Splat().Int(0) != 0) {
			break
		}
		if bytes, zero = unsignedBytes(b, v.Args[0]); bytes != nil {
			return b.Emit(v.Op, hlo.Type{DType: dtype.U8, Shape: v.Shape}, v.Attr, []*hlo.Value{bytes, zero}[:len(v.Args)]...), zero
		}
	}
	return nil, nil
}

// signedBytes returns weights as I8, and their sums along some axes, unless too many of them are too large.
func signedBytes(wide *literal.Tensor, axes []int) (weights, sums *literal.Tensor, ok bool) {
	weights = literal.New(dtype.I8, wide.Shape...)
	var counts [256]float64
	for i := range weights.Data {
		w := wide.Int(i)
		if w < math.MinInt8 || w > math.MaxInt8 {
			return nil, nil, false
		}
		weights.Data[i] = byte(w)
		counts[byte(w)]++
	}
	large := 0.0
	for x := range counts {
		for y := range counts {
			if sum := int(int8(x)) + int(int8(y)); sum < -128 || sum > 128 {
				large += counts[x] * counts[y]
			}
		}
	}
	if n := float64(weights.Len()); large > maxLargePairs*n*n {
		return nil, nil, false
	}
	b := hlo.NewBuilder("sums", nil)
	sums, ok = eval.Constant(b.Reduce(hlo.Add, b.Convert(b.Const(weights), dtype.I32), axes...))
	return weights, sums, ok
}
