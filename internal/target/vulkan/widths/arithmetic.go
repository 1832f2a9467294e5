package widths

import (
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// arithmetic does one lane of an operation that has no effect.
func (a *adjuster) arithmetic(v value, args []number) number {
	to := v.Type.Elem
	switch {
	case v.Op == kernel.Const:
		return a.constant(to, v.Imm)
	case v.Op == kernel.Size && a.splits(to):
		return halves(a.Like(v, kernel.Halves))
	case len(args) == 0:
		return number{lo: a.Like(v, v.Type)}
	case v.Op == kernel.Splat:
		return args[0]
	case v.Op == kernel.Select:
		return choose(args[0].lo, args[1], args[2])
	}
	x, from := args[0], v.Args[0].Type.Elem
	switch {
	case v.Op == kernel.Convert, v.Op == kernel.Bitcast && !from.Is(dtype.Float) && !to.Is(dtype.Float):
		return a.convert(x, to, from)
	case a.splits(from) && v.Op == kernel.Bitcast:
		return number{lo: x.join(to)}
	case a.splits(to) && v.Op == kernel.Bitcast:
		return halves(x.lo.Split())
	case a.splits(from):
		return long(v.Op, from.Is(dtype.Signed), x, args[len(args)-1])
	case v.Op == kernel.Popcount, v.Op == kernel.LeadingZeros:
		return number{lo: count(v.Op, x.lo, from)}
	}
	result := a.Like(v, a.held(to), parts(args)...)
	switch v.Op {
	case kernel.Neg, kernel.Add, kernel.Sub, kernel.Mul, kernel.Shl:
		result = wrap(result, to)
	}
	return number{lo: result}
}

// wrap reduces a word to the range of t, if that is narrow.
func wrap(x value, t dtype.Type) value {
	switch {
	case !isNarrow(t):
		return x
	case t.Is(dtype.Signed):
		x = x.Bitcast(dtype.I32)
		spare := x.Int(int64(32 - t.Bits()))
		return x.Shl(spare).Shr(spare)
	}
	return lowBits(x, t.Bits())
}

func lowBits(x value, n int) value {
	x = x.Bitcast(dtype.U32)
	return x.And(x.Int(1<<n - 1))
}

// count does a Popcount or a LeadingZeros of an x of type t.
func count(op kernel.Op, x value, t dtype.Type) value {
	switch {
	case isLong(t):
		return long(op, false, halves(x.Split()), number{}).lo.Convert(t)
	case isNarrow(t):
		n := lowBits(x, t.Bits()).Unary(op)
		if op == kernel.LeadingZeros {
			n = n.Sub(n.Int(int64(32 - t.Bits())))
		}
		return n.Bitcast(x.Type.Elem)
	}
	return x.Unary(op)
}

func (a *adjuster) convert(x number, to, from dtype.Type) number {
	switch {
	case to == dtype.Bool:
		return number{lo: x.lo.Ne(x.lo.Int(0))}
	case a.splits(from) && a.splits(to):
		return x
	case a.splits(from) && to.Is(dtype.Float):
		return number{lo: x.toFloat(to, from.Is(dtype.Signed))}
	case a.splits(to) && from.Is(dtype.Float):
		return truncate(x.lo)
	case a.splits(to):
		lo := x.lo.Convert(dtype.U32)
		if from.Is(dtype.Signed) {
			return number{lo, signOf(lo)}
		}
		return number{lo, lo.Int(0)}
	}
	return number{lo: wrap(x.lo.Convert(a.held(to).Elem), to)}
}
