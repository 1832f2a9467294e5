package eval

import (
	"math"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/hlo"
)

var unaryFloatOps = map[hlo.Op]func(float64) float64{
	hlo.Neg:       func(x float64) float64 { return -x },
	hlo.Abs:       math.Abs,
	hlo.Sign:      signum,
	hlo.Floor:     math.Floor,
	hlo.Ceil:      math.Ceil,
	hlo.RoundEven: math.RoundToEven,
	hlo.RoundAway: math.Round,
	hlo.Sqrt:      math.Sqrt,
	hlo.Cbrt:      math.Cbrt,
	hlo.Exp:       exp,
	hlo.Expm1:     math.Expm1,
	hlo.Log:       math.Log,
	hlo.Log1p:     math.Log1p,
	hlo.Logistic:  logistic,
	hlo.Tanh:      math.Tanh,
	hlo.Sin:       math.Sin,
	hlo.Cos:       math.Cos,
	hlo.Tan:       math.Tan,
	hlo.Erf:       math.Erf,
	hlo.Erfc:      math.Erfc,
}

var binaryFloatOps = map[hlo.Op]func(x, y float64) float64{
	hlo.Add:   func(x, y float64) float64 { return x + y },
	hlo.Sub:   func(x, y float64) float64 { return x - y },
	hlo.Mul:   func(x, y float64) float64 { return x * y },
	hlo.Div:   func(x, y float64) float64 { return x / y },
	hlo.Max:   func(x, y float64) float64 { return max(x, y) },
	hlo.Min:   func(x, y float64) float64 { return min(x, y) },
	hlo.Rem:   math.Mod,
	hlo.Pow:   math.Pow,
	hlo.Atan2: math.Atan2,
}

func floatOp(op hlo.Op, to, from dtype.Type) scalarFunc {
	unary, binary := unaryFloatOps[op], binaryFloatOps[op]
	switch {
	case unary != nil:
		return func(x, _ element) element { return element{bits: to.Encode(unary(from.Decode(x.bits)))} }
	case binary != nil:
		return func(x, y element) element {
			return element{bits: to.Encode(binary(from.Decode(x.bits), from.Decode(y.bits)))}
		}
	case op == hlo.Complex:
		return func(x, y element) element {
			return encodeComplex(to, complex(from.Decode(x.bits), from.Decode(y.bits)))
		}
	}
	return func(x, y element) element { return compare(op, from.Decode(x.bits), from.Decode(y.bits)) }
}

// signum keeps zeros and NaN.
func signum(x float64) float64 {
	if x == 0 || math.IsNaN(x) {
		return x
	}
	return math.Copysign(1, x)
}

// exp covers the last stretch before overflow, which math.Exp gives up on in its assembly for amd64.
func exp(x float64) float64 {
	if x > 709 {
		return math.Exp(x-1) * math.E
	}
	return math.Exp(x)
}

func logistic(x float64) float64 {
	if x < 0 {
		e := math.Exp(x)
		return e / (1 + e)
	}
	return 1 / (1 + math.Exp(-x))
}
