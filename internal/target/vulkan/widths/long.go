package widths

import (
	"fmt"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// long does an op on integers of 64 bits that are each held in two U32. A unary op ignores y.
func long(op kernel.Op, signed bool, x, y number) number {
	switch op {
	case kernel.Neg:
		return x.neg()
	case kernel.Add:
		return x.add(y)
	case kernel.Sub:
		return x.sub(y)
	case kernel.Mul:
		return number{x.lo.Mul(y.lo), highProduct(x.lo, y.lo).Add(x.lo.Mul(y.hi)).Add(x.hi.Mul(y.lo))}
	case kernel.Div, kernel.Rem:
		return divide(op, signed, x, y)
	case kernel.Min:
		return choose(x.less(y, signed), x, y)
	case kernel.Max:
		return choose(x.less(y, signed), y, x)
	case kernel.And, kernel.Or, kernel.Xor:
		return number{x.lo.Binary(op, y.lo), x.hi.Binary(op, y.hi)}
	case kernel.Shl:
		return x.shiftLeft(y.lo)
	case kernel.Shr:
		return x.shiftRight(y.lo, signed)
	case kernel.Eq:
		return number{lo: x.lo.Eq(y.lo).And(x.hi.Eq(y.hi))}
	case kernel.Ne:
		return number{lo: x.lo.Ne(y.lo).Or(x.hi.Ne(y.hi))}
	case kernel.Lt:
		return number{lo: x.less(y, signed)}
	case kernel.Le:
		return number{lo: y.less(x, signed).Not()}
	case kernel.Popcount:
		return number{x.lo.Unary(op).Add(x.hi.Unary(op)), x.lo.Int(0)}
	case kernel.LeadingZeros:
		return number{x.hi.Eq(x.hi.Int(0)).Select(x.lo.Unary(op).Add(x.lo.Int(32)), x.hi.Unary(op)), x.lo.Int(0)}
	}
	panic(fmt.Sprintf("widths: no %v of 64 bits", op))
}

// halves takes apart a value of type kernel.Halves.
func halves(x value) number { return number{x.Extract(0, 1), x.Extract(1, 1)} }

// join returns the scalar of type t that has x's bits.
func (x number) join(t dtype.Type) value { return x.lo.Builder().Assemble([]value{x.lo, x.hi}).Join(t) }

func choose(condition value, yes, no number) number {
	if yes.hi == nil {
		return number{lo: condition.Select(yes.lo, no.lo)}
	}
	return number{condition.Select(yes.lo, no.lo), condition.Select(yes.hi, no.hi)}
}

// signOf returns a word that is filled with the top bit of x.
func signOf(x value) value {
	x = x.Bitcast(dtype.I32)
	return x.Shr(x.Int(31)).Bitcast(dtype.U32)
}

func (x number) isNegative() value { return x.hi.Int(1<<31 - 1).Lt(x.hi) }

func (x number) add(y number) number {
	lo := x.lo.Add(y.lo)
	return number{lo, x.hi.Add(y.hi).Add(lo.Lt(x.lo).Convert(dtype.U32))}
}

func (x number) sub(y number) number {
	return number{x.lo.Sub(y.lo), x.hi.Sub(y.hi).Sub(x.lo.Lt(y.lo).Convert(dtype.U32))}
}

func (x number) neg() number { return number{x.lo.Int(0), x.lo.Int(0)}.sub(x) }

func (x number) negateIf(condition value) number { return choose(condition, x.neg(), x) }

func (x number) less(y number, signed bool) value {
	above := x.hi.Lt(y.hi)
	if signed {
		above = x.hi.Bitcast(dtype.I32).Lt(y.hi.Bitcast(dtype.I32))
	}
	return x.hi.Eq(y.hi).Select(x.lo.Lt(y.lo), above)
}

// highProduct returns the upper word of x × y, from the products of their halves.
func highProduct(x, y value) value {
	low, high := func(n value) value { return lowBits(n, 16) }, func(n value) value { return n.Shr(n.Int(16)) }
	first := high(x).Mul(low(y)).Add(high(low(x).Mul(low(y))))
	second := low(x).Mul(high(y)).Add(low(first))
	return high(x).Mul(high(y)).Add(high(first)).Add(high(second))
}

// The shifts move the bits that cross between the words in two steps, since no shift may be by 32.

func (x number) shiftLeft(n value) number {
	within := lowBits(n, 5)
	lo, crossing := x.lo.Shl(within), x.lo.Shr(n.Int(1)).Shr(n.Int(31).Sub(within))
	return choose(n.Lt(n.Int(32)), number{lo, x.hi.Shl(within).Or(crossing)}, number{n.Int(0), lo})
}

func (x number) shiftRight(n value, signed bool) number {
	within := lowBits(n, 5)
	hi, fill := x.hi.Shr(within), n.Int(0)
	if signed {
		hi, fill = x.hi.Bitcast(dtype.I32).Shr(within.Bitcast(dtype.I32)).Bitcast(dtype.U32), signOf(x.hi)
	}
	crossing := x.hi.Shl(n.Int(1)).Shl(n.Int(31).Sub(within))
	return choose(n.Lt(n.Int(32)), number{x.lo.Shr(within).Or(crossing), hi}, number{hi, fill})
}

func divide(op kernel.Op, signed bool, x, y number) number {
	if signed {
		negative := x.isNegative()
		if op == kernel.Div {
			negative = negative.Xor(y.isNegative())
		}
		return divide(op, false, x.negateIf(x.isNegative()), y.negateIf(y.isNegative())).negateIf(negative)
	}
	b, zero, one := x.lo.Builder(), x.lo.Int(0), x.lo.Int(1)
	// The dividend's bits move from the top of the quotient into the remainder, one in each step.
	quotient, rest := []kernel.Variable{b.Variable(x.lo), b.Variable(x.hi)}, []kernel.Variable{b.Variable(zero), b.Variable(zero)}
	get := func(words []kernel.Variable) number { return number{words[0].Get(), words[1].Get()} }
	b.If(x.hi.Or(y.hi).Eq(zero), func() {
		quotient[0].Set(x.lo.Div(y.lo))
		rest[0].Set(x.lo.Rem(y.lo))
	}, func() {
		b.For(b.Index(0), b.Index(64), 1, func(value) {
			q, r := get(quotient), get(rest)
			r = r.add(r)
			r.lo = r.lo.Or(q.hi.Shr(one.Int(31)))
			short := r.less(y, false)
			q = q.add(q)
			set(quotient, []number{{q.lo.Or(short.Select(zero, one)), q.hi}})
			set(rest, []number{choose(short, r, r.sub(y))})
		})
	})
	if op == kernel.Div {
		return get(quotient)
	}
	return get(rest)
}

// toFloat rounds x once.
func (x number) toFloat(t dtype.Type, signed bool) value {
	if signed {
		magnitude := x.negateIf(x.isNegative()).toFloat(t, false)
		return x.isNegative().Select(magnitude.Neg(), magnitude)
	}
	if t == dtype.F64 {
		hi := x.hi.Convert(t)
		return hi.Mul(hi.Float(1 << 32)).Add(x.lo.Convert(t))
	}
	// The top 32 bits decide, with one more to say whether any of the rest is set.
	spare := x.hi.Unary(kernel.LeadingZeros)
	x = x.shiftLeft(spare)
	f := t.Format()
	scale := spare.Int(int64(f.Bias + 32)).Sub(spare).Shl(spare.Int(int64(f.Mantissa))).Bitcast(t)
	return x.hi.Or(x.lo.Min(x.lo.Int(1))).Convert(t).Mul(scale)
}

// truncate converts a float. Each step is exact.
func truncate(x value) number {
	magnitude := x.Abs()
	hi := magnitude.Mul(x.Float(1.0 / (1 << 32))).Convert(dtype.U32)
	lo := magnitude.Sub(hi.Convert(x.Type.Elem).Mul(x.Float(1 << 32))).Convert(dtype.U32)
	return number{lo, hi}.negateIf(x.Lt(x.Float(0)))
}
