package partition

import (
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/canon"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// isSparse decides formula.Region.Sparse.
func isSparse(d *product) bool {
	weights := d.factors[1]
	for weights.IsPlainView() || weights.Op == hlo.Convert && weights.Args[0].DType.Bits() <= weights.DType.Bits() {
		weights = weights.Args[0]
	}
	return d.factors[0].DType == dtype.F32 && weights.Op == hlo.Const && canon.IsRectified(d.factors[0]) && canon.Finite(weights.Literal())
}
