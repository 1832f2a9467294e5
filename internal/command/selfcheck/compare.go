package selfcheck

import (
	"fmt"
	"math"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/frontend/stablehlo"
	"github.com/tenon/tenon/internal/ir/literal"
)

// compare describes the element of got that is furthest off, if any is. Complex numbers are compared part by part.
func compare(check stablehlo.Check, got, want *literal.Tensor) error {
	if len(want.Shape) > 0 && got.Len() != want.Len() {
		return fmt.Errorf("the shape is %v, want %v", got.Shape, want.Shape)
	}
	parts := func(x *literal.Tensor) *literal.Tensor { return &literal.Tensor{DType: x.DType.Part(), Data: x.Data} }
	x, y := parts(got), parts(want)
	per := got.DType.Size() / x.DType.Size()
	off, worst, furthest := 0, 0, -1.0
	for i := range got.Len() {
		var d float64
		for part := i * per; part < (i+1)*per; part++ {
			d = max(d, distance(check.Measure, x.DType, x.Bits(part), y.Bits(part%y.Len())))
		}
		if d < check.Least || d > check.Tolerance {
			if off++; d > furthest {
				worst, furthest = i, d
			}
		}
	}
	if off == 0 {
		return nil
	}
	var by string
	switch {
	case check.Measure == stablehlo.Exact || math.IsInf(furthest, 0):
	case furthest < check.Least:
		by = fmt.Sprintf(", %g ULP away where it must be at least %g", furthest, check.Least)
	case check.Measure == stablehlo.ULP:
		by = fmt.Sprintf(", %g ULP away where %g are allowed", furthest, check.Tolerance)
	default:
		by = fmt.Sprintf(", %.3g away where %g is allowed", furthest, check.Tolerance)
	}
	return fmt.Errorf("element %v is %s, want %s%s; %d of %d are off",
		got.Index(worst), got.Format(worst), want.Format(worst%want.Len()), by, off, got.Len())
}

// distance measures between two bit patterns of a type. Any NaN equals any other, and the zeros are equal.
// Values that cannot be measured against each other, unequal integers among them, are infinitely far apart.
func distance(measure stablehlo.Measure, t dtype.Type, x, y uint64) float64 {
	if x == y {
		return 0
	}
	if !t.Is(dtype.Float) {
		return math.Inf(1)
	}
	a, b := t.Decode(x), t.Decode(y)
	switch sign := t.Format().SignBit(); {
	case a == b || math.IsNaN(a) && math.IsNaN(b):
		return 0
	case measure == stablehlo.Exact || math.IsNaN(a-b) || math.IsInf(a, 0) || math.IsInf(b, 0):
		return math.Inf(1)
	case measure == stablehlo.Absolute:
		return math.Abs(a - b)
	case (x^y)&sign != 0:
		return float64(x&^sign + y&^sign)
	}
	return float64(max(x, y) - min(x, y))
}
