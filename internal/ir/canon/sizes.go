package canon

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/eval"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
)

// foldSizes evaluates ops on small tensors of size expressions, so that shape chains leave no kernels.
// It takes sizes to fit in 32 bits where a model converts them to that.
func foldSizes(b *hlo.Builder, v *hlo.Value) *hlo.Value {
	shape, static := v.Shape.Ints()
	if !static || literal.Count(shape) > hlo.MaxSizes || !holdsSizes(v.DType) ||
		!slices.ContainsFunc(v.Args, func(x *hlo.Value) bool { return x.Op == hlo.Sizes }) {
		return nil
	}
	args := make([][]dim.Expr, len(v.Args))
	for i, x := range v.Args {
		var ok bool
		if args[i], ok = x.Exprs(); !ok || !holdsSizes(x.DType) {
			return nil
		}
	}
	var exprs []dim.Expr
	switch {
	case v.Op.Is(hlo.Elementwise):
		exprs = mapSizes(v, args)
	case v.Op.Is(hlo.View), v.Op == hlo.Gather:
		exprs = moveSizes(v, args)
	case v.Op == hlo.Reduce && literal.Count(shape) == 1:
		exprs = reduceSizes(v, args[0])
	}
	if exprs == nil {
		return nil
	}
	return b.Sizes(v.DType, exprs, shape...)
}

func holdsSizes(t dtype.Type) bool { return t == dtype.I64 || t == dtype.I32 || t == dtype.Bool }

func mapSizes(v *hlo.Value, args [][]dim.Expr) []dim.Expr {
	// More than this are positions, not a shape or its pads. A kernel would have code of its own for each quotient.
	const mostQuotients = 16
	exprs := make([]dim.Expr, len(args[0]))
	if (v.Op == hlo.Div || v.Op == hlo.Rem) && len(exprs) > mostQuotients && !args[1][0].IsConst() {
		return nil
	}
	for i := range exprs {
		var operands [3]dim.Expr
		for j, arg := range args {
			operands[j] = arg[i]
		}
		var ok bool
		if exprs[i], ok = applyToSizes(v.Op, v.DType, operands[0], operands[1], operands[2]); !ok {
			return nil
		}
	}
	return exprs
}

func reduceSizes(v *hlo.Value, elements []dim.Expr) []dim.Expr {
	total := elements[0]
	for _, e := range elements[1:] {
		var ok bool
		if total, ok = applyToSizes(v.Attr.(hlo.ReduceAttr).Combine, v.DType, total, e, dim.Zero); !ok {
			return nil
		}
	}
	return []dim.Expr{total}
}

// applyToSizes applies an elementwise op whose result has type t, if the algebra of sizes can express it.
func applyToSizes(op hlo.Op, t dtype.Type, x, y, z dim.Expr) (dim.Expr, bool) {
	switch op {
	case hlo.Max, hlo.Or:
		return dim.Max(x, y), op == hlo.Max || t == dtype.Bool
	case hlo.Min, hlo.And:
		return dim.Min(x, y), op == hlo.Min || t == dtype.Bool
	case hlo.Convert:
		if t == dtype.Bool {
			return dim.Not(dim.Equal(x, dim.Zero)), true
		}
		return x, true
	}
	// Arithmetic on sizes does not wrap around, so it is not for hashes and the like.
	limit := int64(dim.MaxSize)
	if t == dtype.I32 && op == hlo.Mul {
		limit = 1 << 16
	}
	for _, e := range []dim.Expr{x, y, z} {
		for _, term := range e.Terms() {
			if term.Coefficient > limit || term.Coefficient < -limit {
				return dim.Zero, false
			}
		}
	}
	switch op {
	case hlo.Not:
		return dim.Not(x), t == dtype.Bool
	case hlo.Neg:
		return x.Neg(), true
	case hlo.Abs:
		return dim.Max(x, x.Neg()), true
	case hlo.Sign:
		return dim.Clamp(x, dim.Const(-1), dim.One), true
	case hlo.Add:
		return x.Add(y), t != dtype.Bool
	case hlo.Sub:
		return x.Sub(y), true
	case hlo.Mul:
		return x.Mul(y), true
	case hlo.Div:
		return truncatedQuotient(x, y)
	case hlo.Rem:
		quotient, ok := truncatedQuotient(x, y)
		return x.Sub(quotient.Mul(y)), ok
	case hlo.Eq:
		return dim.Equal(x, y), true
	case hlo.Ne:
		return dim.Not(dim.Equal(x, y)), true
	case hlo.Lt:
		return dim.Less(x, y), true
	case hlo.Le:
		return dim.LessEq(x, y), true
	case hlo.Select:
		return dim.Select(x, y, z), true
	}
	return dim.Zero, false
}

// truncatedQuotient takes a divisor that is a size to be positive.
func truncatedQuotient(x, y dim.Expr) (dim.Expr, bool) {
	if y == dim.Zero || !y.NonNegative() {
		return dim.Zero, false
	}
	return dim.Max(x, dim.Zero).Div(y).Sub(dim.Max(x.Neg(), dim.Zero).Div(y)), true
}

// moveSizes has the evaluator rearrange the elements' numbers, and looks up the expressions.
func moveSizes(v *hlo.Value, args [][]dim.Expr) []dim.Expr {
	var pool []dim.Expr
	moved := &hlo.Value{Op: v.Op, Type: hlo.Type{DType: dtype.I64, Shape: v.Shape}, Attr: v.Attr, Args: slices.Clone(v.Args)}
	for i, x := range v.Args {
		if v.Op == hlo.Gather && i > 0 {
			break
		}
		shape, _ := x.Shape.Ints()
		numbers := literal.New(dtype.I64, shape...)
		for j, e := range args[i] {
			numbers.SetInt(j, int64(len(pool)))
			pool = append(pool, e)
		}
		moved.Args[i] = &hlo.Value{Op: hlo.Const, Type: hlo.TypeOf(numbers), Attr: numbers}
	}
	numbers, ok := eval.Constant(moved)
	if !ok {
		return nil
	}
	exprs := make([]dim.Expr, numbers.Len())
	for i := range exprs {
		exprs[i] = pool[numbers.Int(i)]
	}
	return exprs
}
