package canon

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// Dequantized is weights spelled as (Integers - Zero) × Scale. All three have the shape of the weights.
type Dequantized struct {
	Integers    *hlo.Value // constant, of 2, 4 or 8 bits
	Zero, Scale *hlo.Value // F32
}

// AsDequantized takes weights apart, through any views of them. It reports false if they are not of that form.
func AsDequantized(b *hlo.Builder, w *hlo.Value) (d Dequantized, ok bool) {
	if w.IsPlainView() {
		if d, ok = AsDequantized(b, w.Args[0]); ok {
			view := func(x *hlo.Value) *hlo.Value {
				return b.Emit(w.Op, hlo.Type{DType: x.DType, Shape: w.Shape}, w.Attr, x)
			}
			d = Dequantized{view(d.Integers), view(d.Zero), view(d.Scale)}
		}
		return d, ok
	}
	if w.Op != hlo.Mul || w.DType != dtype.F32 || !IsMadeOfWeights(w) {
		return d, false
	}
	x := w.Args[0]
	if d.Zero, d.Scale = b.Fill(b.Float(w.DType, 0), w.Shape), w.Args[1]; x.Op == hlo.Sub {
		x, d.Zero = x.Args[0], x.Args[1]
	}
	if x.Op != hlo.Convert {
		return d, false
	}
	d.Integers = x.Args[0]
	return d, IsWeights(d.Integers) && d.Integers.DType.Is(dtype.Integer) && slices.Contains([]int{2, 4, 8}, d.Integers.DType.Bits())
}

// IsUniformInBlocks reports whether v is plainly the same throughout each block of so many elements along an axis.
func IsUniformInBlocks(v *hlo.Value, axis, size int) bool {
	index, within := indexOf(v), dim.Index("$within", dim.Const(size))
	index[axis] = dim.Index("$block", v.Shape[axis].Div(dim.Const(size))).Times(int64(size)).Add(within)
	var uniform func(v *hlo.Value, index []dim.Expr) bool
	uniform = func(v *hlo.Value, index []dim.Expr) bool {
		switch {
		case !slices.ContainsFunc(index, func(e dim.Expr) bool { return e.Mentions(within) }):
			return true
		case v.IsPlainView():
			return uniform(v.Args[0], v.SourceIndex(index))
		}
		return v.Op.Is(hlo.Elementwise) && !slices.ContainsFunc(v.Args, func(x *hlo.Value) bool { return !uniform(x, index) })
	}
	return uniform(v, index)
}

// IsContiguous reports whether the elements of some weights along an axis are neighbours in the constant under them.
func IsContiguous(v *hlo.Value, axis int) bool {
	index := indexOf(v)
	along := index[axis]
	for ; v.IsPlainView(); v = v.Args[0] {
		index = v.SourceIndex(index)
	}
	stride, ok := v.Shape.Flatten(index).Stride(along)
	return ok && stride == dim.One
}

// indexOf returns a variable for each axis of v.
func indexOf(v *hlo.Value) []dim.Expr {
	index := make([]dim.Expr, v.Rank())
	for axis, size := range v.Shape {
		index[axis] = dim.Index(fmt.Sprint("$axis", axis), size)
	}
	return index
}
