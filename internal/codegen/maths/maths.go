// Package maths gives each elementwise op of the tensor IR its meaning in kernel IR, once for every target.
//
// Nothing here calls a library unless asked to. The functions of floats are written for both F32 and F64, with constants fitted to
// each, and use no wider type. They are free of branches, but for the remainder and for huge arguments of the
// circular functions. docs/numerics.md gives their accuracy.
package maths

import (
	"fmt"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/kernel"
)

type value = *kernel.Value

// Apply returns the result of an elementwise op, whose arguments may mix scalars and vectors. The last has elements
// of type from, and the result of type to; both are held as kernel.Storage says.
//
// Narrow floats and integers under a byte are allowed in Select, Bitcast and Convert only, and complex numbers nowhere.
func Apply(op hlo.Op, to, from dtype.Type, args ...*kernel.Value) *kernel.Value {
	x, y := args[0], args[len(args)-1]
	switch {
	case from.Is(dtype.Complex) || to.Is(dtype.Complex):
	case op == hlo.Select:
		return x.Select(args[1], y)
	case op == hlo.Convert:
		return convert(x, to, from)
	case op == hlo.Bitcast:
		return wrap(x.Bitcast(kernel.Storage(to)), to)
	case kernel.Storage(from) == from:
		lanes := max(x.Type.Lanes, y.Type.Lanes)
		if result := arithmetic(op, x.Splat(lanes), y.Splat(lanes)); result != nil {
			return result
		}
	}
	panic(fmt.Sprintf("maths: no %v of %v", op, from))
}

// arithmetic returns nil for an op that is not defined on the type. A unary op ignores y.
func arithmetic(op hlo.Op, x, y value) value {
	switch t := x.Type.Elem; {
	case op == hlo.Eq:
		return x.Eq(y)
	case op == hlo.Ne:
		return x.Ne(y)
	case t == dtype.Bool:
		return logic(op, x, y)
	case op == hlo.Lt:
		return x.Lt(y)
	case op == hlo.Le:
		return x.Le(y)
	case op == hlo.Neg:
		return x.Neg()
	case op == hlo.Add:
		return x.Add(y)
	case op == hlo.Sub:
		return x.Sub(y)
	case op == hlo.Mul:
		return x.Mul(y)
	case t.Is(dtype.Integer):
		return integerOp(op, x, y)
	case unaryFloatOps[op] != nil:
		return floatOp(op, x)
	case binaryFloatOps[op] != nil:
		return floatOp(op, x, y)
	}
	return nil
}

// floatOp prefers the library of the device's maker, where the user has asked for it.
func floatOp(op hlo.Op, args ...value) value {
	if result := args[0].Builder().Library(op.String(), args...); result != nil {
		return result
	}
	if len(args) == 1 {
		return unaryFloatOps[op](args[0])
	}
	return binaryFloatOps[op](args[0], args[1])
}

var unaryFloatOps = map[hlo.Op]func(x value) value{
	hlo.Abs:       value.Abs,
	hlo.Sign:      signum,
	hlo.Floor:     floor,
	hlo.Ceil:      ceil,
	hlo.RoundEven: roundEven,
	hlo.RoundAway: roundAway,
	hlo.Sqrt:      func(x value) value { return x.Unary(kernel.Sqrt) },
	hlo.Cbrt:      cbrt,
	hlo.Exp:       exp,
	hlo.Expm1:     expm1,
	hlo.Log:       log,
	hlo.Log1p:     log1p,
	hlo.Logistic:  logistic,
	hlo.Tanh:      tanh,
	hlo.Sin:       sin,
	hlo.Cos:       cos,
	hlo.Tan:       tan,
	hlo.Erf:       erf,
	hlo.Erfc:      erfc,
}

var binaryFloatOps = map[hlo.Op]func(x, y value) value{
	hlo.Div:   divide,
	hlo.Rem:   fmod,
	hlo.Pow:   pow,
	hlo.Max:   maximum,
	hlo.Min:   minimum,
	hlo.Atan2: atan2,
}

// anyLane returns a scalar that says whether a condition holds in some lane.
func anyLane(condition value) value {
	lanes := condition.Type.Lanes
	if odd := lanes & -lanes; odd != lanes {
		return anyLane(condition.Extract(0, lanes-odd)).Or(anyLane(condition.Extract(lanes-odd, odd)))
	}
	return condition.FoldLanes(value.Or)
}
