package canon

import (
	"math"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
)

// oneHotAsGather turns the product of one-hot rows and a finite constant matrix into a look-up of its rows.
func oneHotAsGather(b *hlo.Builder, v *hlo.Value) *hlo.Value {
	hot, table, attr := v.Args[0], v.Args[1], v.Attr.(hlo.DotAttr)
	last := v.Rank() - 1
	if hot.Op != hlo.Convert || hot.Args[0].Op != hlo.Eq || table.Op != hlo.Const || table.DType != v.DType || last < 0 ||
		!slices.Equal(attr.Left, append(hlo.Range(last), last+1)) || !slices.Equal(attr.Right, []int{last + 1, last}) {
		return nil
	}
	sides := hot.Args[0].Args
	for i, ids := range sides {
		if ids.Op != hlo.Broadcast || slices.Contains(ids.Axes(), last) || !countsAlong(sides[1-i], last) ||
			table.Shape[0] == dim.Zero || !Finite(table.Literal()) {
			continue
		}
		ids = b.Convert(b.Broadcast(ids.Args[0], v.Shape[:last], ids.Axes()), dtype.I64)
		found := b.Map(hlo.Lt, b.Convert(ids, dtype.U64), b.Size(dtype.U64, table.Shape[0]))
		return b.Select(b.Broadcast(found, v.Shape, hlo.Range(last)), b.Take(table, 0, ids), b.Float(v.DType, 0))
	}
	return nil
}

// countsAlong reports whether each element of v is an integer equal to its index along an axis.
func countsAlong(v *hlo.Value, axis int) bool {
	switch {
	case !v.DType.Is(dtype.Integer) || v.DType.Bits() < 32:
		return false
	case v.Op == hlo.Iota:
		return v.Attr.(int) == axis
	case v.Op == hlo.Broadcast:
		return slices.Equal(v.Axes(), []int{axis}) && v.Args[0].Shape[0] == v.Shape[axis] && countsAlong(v.Args[0], 0)
	case v.Op != hlo.Const || v.Rank() != 1:
		return false
	}
	for i := range v.Literal().Len() {
		if v.Literal().Int(i) != int64(i) {
			return false
		}
	}
	return true
}

// Finite reports whether x is real, and holds no infinity or NaN.
func Finite(x *literal.Tensor) bool {
	if !x.DType.Is(dtype.Real) {
		return false
	}
	for i := range x.Len() {
		if f := x.Float(i); math.IsNaN(f) || math.IsInf(f, 0) {
			return false
		}
	}
	return true
}
