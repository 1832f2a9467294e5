package eval

import (
	"encoding/binary"
	"math"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
)

func transform(x *literal.Tensor, shape []int, attr hlo.TransformAttr) *literal.Tensor {
	y, inner := literal.New(dtype.F32, shape...), literal.Count(shape[attr.Axis+1:])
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
				binary.LittleEndian.PutUint32(y.Data[4*((outer*len(attr.Rows)+r)*inner+i):], math.Float32bits(float32(sum)))
			}
		}
	}
	return y
}
