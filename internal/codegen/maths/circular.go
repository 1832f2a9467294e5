package maths

import (
	"math"
	"math/bits"
)

// quarterTurns writes a ≥ 0 as r plus a multiple of π/2, whose low bits are those of the second result.
func quarterTurns(a value) (r pair, quadrant value) {
	b, halfPi := a.Builder(), constantsFor(a).halfPi
	n, quadrant := nearestMultiple(a, 2/math.Pi, 0)
	second := exactProduct(n, a.Float(-halfPi[1]))
	r = exactSum(residual(a, n, a.Float(halfPi[0])), second.hi).plus(n.MulAdd(a.Float(-halfPi[2]), second.lo))

	// Three parts of π/2 are enough for all but huge arguments.
	limit := twoTo(a, pick(a, 17, 40))
	huge := limit.Lt(a).And(a.Lt(infinity(a)))
	hi, lo, turns := b.Variable(r.hi), b.Variable(r.lo), b.Variable(quadrant)
	b.If(anyLane(huge), func() {
		far, farQuadrant := hugeQuarterTurns(huge.Select(a, limit))
		hi.Set(huge.Select(far.hi, r.hi))
		lo.Set(huge.Select(far.lo, r.lo))
		turns.Set(huge.Select(farQuadrant, quadrant))
	}, nil)
	return orderedSum(hi.Get(), lo.Get()), turns.Get()
}

// hugeQuarterTurns multiplies a by the digits of 2/π, modulo 4, after Payne and Hanek. The early digits only give
// whole turns and are skipped, and the sum of the others' products is exact for as long as it cancels.
func hugeQuarterTurns(a value) (r pair, quadrant value) {
	const digits = 7
	b, c, f, t := a.Builder(), constantsFor(a), formatOf(a), a.Type.Elem
	width := t.Bits() / 2
	table := make([]uint64, len(c.twoOverPi))
	for i, digit := range c.twoOverPi {
		table[i] = t.Encode(float64(digit))
	}

	// With its last place worth 2^e, a has no use for (e-2) / width digits after the point.
	n := bitsOf(a)
	place := shiftRight(n, f.Mantissa).Add(n.Int(int64(width - 2 - f.Bias - f.Mantissa)))
	first := shiftRight(place, bits.TrailingZeros(uint(width)))
	scaled := b.Variable(asFloat(n.Sub(shiftLeft(first.Mul(n.Int(int64(width))), f.Mantissa))))

	zero := a.Float(0)
	hi, lo, turns := b.Variable(zero), b.Variable(zero), b.Variable(zero)
	b.For(b.Index(0), b.Index(digits), 1, func(i value) {
		digit := b.Load(b.Table(t, table), first.Convert(b.IndexType.Elem).Add(i), a.Type.Lanes, nil)
		product := exactProduct(scaled.Get(), digit)
		for _, term := range []value{product.hi, product.lo} {
			term = term.Sub(roundEven(term.Mul(a.Float(0.25))).Mul(a.Float(4)))
			sum := exactSum(hi.Get(), term).plus(lo.Get())
			whole := roundEven(sum.hi)
			sum = exactSum(sum.hi.Sub(whole), sum.lo)
			hi.Set(sum.hi)
			lo.Set(sum.lo)
			turns.Set(turns.Get().Add(whole))
		}
		scaled.Set(scaled.Get().Mul(twoTo(a, -width)))
	})
	_, quadrant = nearestMultiple(turns.Get(), 1, 0)
	return pair{hi.Get(), lo.Get()}.times(constantPair(a, c.halfPi)), quadrant
}

func isOdd(n value) value { return n.And(n.Int(1)).Ne(n.Int(0)) }

// sineAfter returns sin(|x| + turns × π/2).
func sineAfter(x value, turns int64) value {
	c := constantsFor(x)
	r, quadrant := quarterTurns(x.Abs())
	quadrant = quadrant.Add(quadrant.Int(turns))
	square := r.hi.Mul(r.hi)
	sine := r.hi.Add(square.Mul(r.hi).MulAdd(polynomial(square, c.sin...), r.lo))
	cosine := x.Float(1).Add(square.MulAdd(polynomial(square, c.cos...), r.hi.Mul(r.lo).Neg()))
	return timesSign(isOdd(quadrant).Select(cosine, sine), asFloat(shiftLeft(quadrant, x.Type.Elem.Bits()-2)))
}

func sin(x value) value { return timesSign(sineAfter(x, 0), x) }

func cos(x value) value { return sineAfter(x, 1) }

func tan(x value) value {
	r, quadrant := quarterTurns(x.Abs())
	square := r.hi.Mul(r.hi)
	t := orderedSum(r.hi, square.Mul(r.hi).MulAdd(polynomial(square, constantsFor(x).tan...), r.lo.MulAdd(square, r.lo)))
	cotangent := pair{x.Float(-1), x.Float(0)}.over(t)
	return timesSign(isOdd(quadrant).Select(cotangent.rounded(), t.hi), x)
}

// atan2 finds the angle to the nearer axis, and adds it to that axis's or subtracts it.
func atan2(y, x value) value {
	c, zero, one := constantsFor(x), x.Float(0), x.Float(1)
	across, up := x.Abs(), y.Abs()
	steep, left := across.Lt(up), isNegative(x)
	ratio := steep.Select(across, up).Div(steep.Select(up, across))
	ratio = across.Eq(up).Select(up.Eq(zero).Select(zero, one), ratio) // not 0/0 or ∞/∞
	square := ratio.Mul(ratio)
	angle := square.Mul(ratio).MulAdd(polynomial(square, c.atan...), ratio)

	axis := steep.Select(one, left.Select(x.Float(2), zero))
	angle = steep.Xor(left).Select(angle.Neg(), angle)
	return timesSign(axis.MulAdd(x.Float(c.halfPi[0]), axis.MulAdd(x.Float(c.halfPi[1]), angle)), y)
}
