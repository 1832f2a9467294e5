// Package compose builds, out of the tensor IR's primitives, the larger operations that more than one front end
// has: NumPy's broadcasting, products and reductions, Fourier transforms, counter-based random numbers and top-k.
package compose

import (
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// TopK returns the I64 positions of the k greatest or least elements along an axis, the most extreme first.
// Equal elements keep their order, and NaN is greater than any number. Builder.TakeAlong gives their values.
func TopK(b *hlo.Builder, x *hlo.Value, axis int, k dim.Expr, greatest bool) *hlo.Value {
	order := b.Argsort([]*hlo.Value{x}, axis, func(first, second []*hlo.Value) *hlo.Value {
		if greatest {
			first, second = second, first
		}
		return lessWithNaNLast(b, first[0], second[0])
	})
	b.Require(dim.LessEq(dim.Zero, k).Mul(dim.LessEq(k, x.Shape[axis])), "cannot take the top {} of {} elements", k, x.Shape[axis])
	return b.SliceAxis(order, axis, dim.Zero, k)
}

func lessWithNaNLast(b *hlo.Builder, x, y *hlo.Value) *hlo.Value {
	less := b.Map(hlo.Lt, x, y)
	if !x.DType.Is(dtype.Float) {
		return less
	}
	return b.Map(hlo.Or, less, b.Map(hlo.And, b.Map(hlo.Eq, x, x), b.Map(hlo.Ne, y, y)))
}

// TotalOrder returns integers that compare as the floats in x do under IEEE 754's total order:
// -NaN < -Inf < -0 < +0 < +Inf < +NaN. Any other type is returned as it is.
func TotalOrder(b *hlo.Builder, x *hlo.Value) *hlo.Value {
	if !x.DType.Is(dtype.Float) {
		return x
	}
	if specials := x.DType.Format().Specials; specials != dtype.IEEE && specials != dtype.OnesAreNaN {
		x = b.Convert(x, dtype.F32)
	}
	t := dtype.Of(dtype.Signed, x.DType.Bits())
	bits := b.Bitcast(x, t)
	_, magnitude := t.IntRange()
	return b.Select(b.Map(hlo.Lt, bits, b.Int(t, 0)), b.Map(hlo.Xor, bits, b.Int(t, int64(magnitude))), bits)
}
