package compose

import (
	"math"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
)

// This file keeps indices within their axes. The IR clamps them, where NumPy and ONNX ask for an error.

// Indices returns integer positions along an axis as I64s that do not count from the end, and makes sure that it has them.
func (b *NumPy) Indices(x *hlo.Value, size dim.Expr) *hlo.Value {
	x = b.Convert(x, dtype.I64)
	b.CheckRange(x, size.Neg(), size.Plus(-1), "index {} is outside an axis of size {}", size)
	return b.FromEnd(x, size)
}

// FromEnd adds size to the negative elements of an I64 tensor.
func (b *NumPy) FromEnd(x *hlo.Value, size dim.Expr) *hlo.Value {
	if r, ok := rangeOfValues(x, boundsDepth); ok && r.lo.NonNegative() {
		return x
	}
	return b.Apply(hlo.Select, b.Apply(hlo.Lt, x, b.Int(x.DType, 0)), b.Add(x, b.Size(dtype.I64, size)), x)
}

// CheckRange makes sure that each element of an I64 tensor is from lo to hi. The first {} of the message stands
// for one that is not, and the second for detail.
func (b *NumPy) CheckRange(x *hlo.Value, lo, hi dim.Expr, message string, detail dim.Expr) {
	if x.Shape.Count() == dim.Zero {
		return
	}
	r, ok := rangeOfValues(x, boundsDepth)
	if ok && lo.AtMost(r.lo) && r.hi.AtMost(hi) {
		return
	}
	if ok && r.reached {
		empty := dim.Equal(x.Shape.Count(), dim.Zero)
		b.Require(dim.Or(empty, dim.LessEq(lo, r.lo)), message, r.lo, detail)
		b.Require(dim.Or(empty, dim.LessEq(r.hi, hi)), message, r.hi, detail)
		return
	}
	// One reduction finds both whether there is a bad element and its value.
	none := b.Int(dtype.I64, math.MinInt64)
	bad := b.Apply(hlo.Or, b.Apply(hlo.Lt, x, b.Size(dtype.I64, lo)), b.Apply(hlo.Lt, b.Size(dtype.I64, hi), x))
	worst := b.Reduce(hlo.Max, b.Apply(hlo.Select, bad, b.Apply(hlo.Max, x, b.Int(dtype.I64, math.MinInt64+1)), none), hlo.Range(x.Rank())...)
	b.Check(b.Apply(hlo.Eq, worst, none), message, worst, b.Size(dtype.I64, detail))
}

// A valueRange holds all the elements of an integer tensor.
type valueRange struct {
	lo, hi  dim.Expr
	reached bool // both ends are among the elements, if there are any
}

// boundsDepth is how many ops rangeOfValues looks back through.
const boundsDepth = 12

// rangeOfValues bounds the elements of an I64 tensor by how it was made.
func rangeOfValues(x *hlo.Value, depth int) (r valueRange, ok bool) {
	if depth == 0 || x.DType != dtype.I64 {
		return r, false
	}
	switch x.Op {
	case hlo.Const:
		return rangeOfLiteral(x.Literal())
	case hlo.Sizes:
		exprs, _ := x.Exprs()
		r = valueRange{exprs[0], exprs[0], true}
		for _, e := range exprs {
			r.lo, r.hi = dim.Min(r.lo, e), dim.Max(r.hi, e)
		}
		return r, true
	case hlo.Iota, hlo.Argsort:
		return valueRange{dim.Zero, x.Shape[x.Attr.(int)].Plus(-1), true}, true
	case hlo.Broadcast, hlo.Reshape, hlo.Transpose:
		return rangeOfValues(x.Args[0], depth-1)
	case hlo.Slice, hlo.Gather:
		r, ok = rangeOfValues(x.Args[0], depth-1)
		return valueRange{lo: r.lo, hi: r.hi}, ok
	case hlo.Add, hlo.Mul:
		a, aKnown := rangeOfValues(x.Args[0], depth-1)
		if !aKnown {
			return r, false
		}
		b, bKnown := rangeOfValues(x.Args[1], depth-1)
		reached := a.reached && b.reached && (a.lo == a.hi || b.lo == b.hi)
		if x.Op == hlo.Add {
			return valueRange{a.lo.Add(b.lo), a.hi.Add(b.hi), reached}, bKnown
		}
		small := func(e dim.Expr) bool { number, ok := e.Value(); return !ok || number <= 1<<24 }
		if bKnown && a.lo.NonNegative() && b.lo.NonNegative() && small(a.hi) && small(b.hi) {
			return valueRange{a.lo.Mul(b.lo), a.hi.Mul(b.hi), reached}, true
		}
	}
	return r, false
}

func rangeOfLiteral(x *literal.Tensor) (valueRange, bool) {
	lo, hi := int64(math.MaxInt64), int64(math.MinInt64)
	for i := range x.Len() {
		lo, hi = min(lo, x.Int(i)), max(hi, x.Int(i))
	}
	return valueRange{dim.Const(lo), dim.Const(hi), true}, lo <= hi && -dim.MaxSize <= lo && hi <= dim.MaxSize
}
