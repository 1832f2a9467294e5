package maths

// A pair is the unevaluated sum of two floats, which carries twice their precision.
type pair struct{ hi, lo value }

// exactSum returns x + y.
func exactSum(x, y value) pair {
	sum := x.Add(y)
	yPart := sum.Sub(x)
	return pair{sum, x.Sub(sum.Sub(yPart)).Add(y.Sub(yPart))}
}

// orderedSum is exactSum for an x that is zero, or no smaller in magnitude than y.
func orderedSum(x, y value) pair {
	sum := x.Add(y)
	return pair{sum, x.Sub(sum).Add(y)}
}

// exactProduct returns x × y, where neither is near overflow or underflow.
func exactProduct(x, y value) pair {
	product := x.Mul(y)
	if x.Builder().Features.FMA {
		return pair{product, x.MulAdd(y, product.Neg())}
	}
	a, b := halves(x), halves(y)
	return pair{product, a.hi.Mul(b.hi).Sub(product).Add(a.hi.Mul(b.lo)).Add(a.lo.Mul(b.hi)).Add(a.lo.Mul(b.lo))}
}

// halves splits x into parts so short that their products are exact.
func halves(x value) pair {
	n, dropped := bitsOf(x), formatOf(x).Mantissa/2+1
	hi := asFloat(n.Add(n.Int(1 << (dropped - 1))).And(n.Int(-1 << dropped)))
	return pair{hi, x.Sub(hi)}
}

// residual returns z - x × y, rounded once, for a product that is zero or near z.
func residual(z, x, y value) value {
	if x.Builder().Features.FMA {
		return x.Neg().MulAdd(y, z)
	}
	product := exactProduct(x, y)
	return z.Sub(product.hi).Sub(product.lo)
}

// plus returns p with a small amount added to its low part.
func (p pair) plus(small value) pair { return pair{p.hi, p.lo.Add(small)} }

func (p pair) times(q pair) pair {
	product := exactProduct(p.hi, q.hi)
	return pair{product.hi, p.hi.MulAdd(q.lo, p.lo.MulAdd(q.hi, product.lo))}
}

func (p pair) over(q pair) pair {
	quotient := p.hi.Div(q.hi)
	return pair{quotient, quotient.Neg().MulAdd(q.lo, residual(p.hi, quotient, q.hi).Add(p.lo)).Div(q.hi)}
}

func (p pair) rounded() value { return p.hi.Add(p.lo) }

// constantPair returns the first two parts of a constant, in x's type.
func constantPair(x value, parts []float64) pair { return pair{x.Float(parts[0]), x.Float(parts[1])} }
