package eval

import (
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
)

func transform(x *literal.Tensor, t dtype.Type, shape []int, attr hlo.TransformAttr) *literal.Tensor {
	y, inner := literal.New(t, shape...), literal.Count(shape[attr.Axis+1:])
	column := make([]float64, x.Shape[attr.Axis])
	for outer := range literal.Count(shape[:attr.Axis]) {
		for i := range inner {
			for k := range column {
				column[k] = x.Float((outer*len(column)+k)*inner + i)
			}
			for r, row := range attr.Rows {
				var sum float64
				for k, factor := range row {
					if factor != 0 {
						sum += factor * column[k]
					}
				}
				if at := (outer*len(attr.Rows)+r)*inner + i; t == dtype.F32 {
					y.SetFloat(at, sum)
				} else {
					y.SetInt(at, int64(sum))
				}
			}
		}
	}
	return y
}
