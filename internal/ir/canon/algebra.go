package canon

import (
	"bytes"
	"math"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
)

func cancelInvolution(_ *hlo.Builder, v *hlo.Value) *hlo.Value {
	if x := v.Args[0]; x.Op == v.Op {
		return x.Args[0]
	}
	return nil
}

// dropIdentity removes x*1, max(x, -inf) and the like. For floats x+0 stays, since it turns -0 into 0.
func dropIdentity(_ *hlo.Builder, v *hlo.Value) *hlo.Value {
	if v.DType.Is(dtype.Complex) {
		return nil
	}
	var identity *literal.Tensor
	switch {
	case v.Op == hlo.Div:
		identity = hlo.Identity(hlo.Mul, v.DType)
	case v.Op == hlo.Add && v.DType.Is(dtype.Float):
		identity = literal.Floats(v.DType, []float64{math.Copysign(0, -1)})
	default:
		identity = hlo.Identity(v.Op, v.DType)
	}
	for i, x := range v.Args {
		if c := x.Splat(); c != nil && bytes.Equal(c.Data, identity.Data) && (i == 1 || v.Op.Is(hlo.Commutative)) {
			return v.Args[1-i]
		}
	}
	return nil
}

// divideByPowerOfTwo multiplies by a reciprocal that is exact.
func divideByPowerOfTwo(b *hlo.Builder, v *hlo.Value) *hlo.Value {
	c := v.Args[1].Splat()
	if c == nil || v.DType != dtype.F32 && v.DType != dtype.F64 {
		return nil
	}
	if fraction, exponent := math.Frexp(c.Float(0)); math.Abs(fraction) != 0.5 || exponent < -100 || exponent > 100 {
		return nil
	}
	return b.Mul(v.Args[0], b.Float(v.DType, 1/c.Float(0)))
}

// expandPower multiplies out the small powers. A cube rounds twice.
func expandPower(b *hlo.Builder, v *hlo.Value) *hlo.Value {
	x, c := v.Args[0], v.Args[1].Splat()
	if c == nil || v.DType.Is(dtype.Complex) {
		return nil
	}
	switch exponent := c.Float(0); {
	case exponent == 1:
		return x
	case exponent == 2:
		return b.Mul(x, x)
	case exponent == 3 && !v.DType.IsNarrowFloat():
		return b.Mul(b.Mul(x, x), x)
	case exponent == -1 && v.DType.Is(dtype.Float):
		return b.Div(b.Float(v.DType, 1), x)
	}
	return nil
}

func foldSelect(_ *hlo.Builder, v *hlo.Value) *hlo.Value {
	if c := v.Args[0].Splat(); c != nil {
		return v.Args[2-c.Int(0)]
	}
	if v.Args[1] == v.Args[2] {
		return v.Args[1]
	}
	return nil
}

// mergeConverts skips a conversion that lost nothing.
func mergeConverts(b *hlo.Builder, v *hlo.Value) *hlo.Value {
	x := v.Args[0]
	if x.DType == v.DType {
		return x
	}
	if x.Op != hlo.Convert {
		return nil
	}
	narrow, wide := x.Args[0].DType, x.DType
	if narrow.Is(dtype.Integer) && wide.Is(dtype.Signed) && wide.Bits() > narrow.Bits() {
		return b.Convert(x.Args[0], v.DType)
	}
	if narrow != v.DType {
		return nil
	}
	if narrow == dtype.Bool && wide != dtype.F8E8M0FNU ||
		narrow.Is(dtype.Integer) && wide.Is(dtype.Integer) && wide.Bits() >= narrow.Bits() ||
		narrow.Is(dtype.Float) && wide.Is(dtype.Float) && wide.Bits() >= max(narrow.Bits(), 32) {
		return x.Args[0]
	}
	return nil
}
