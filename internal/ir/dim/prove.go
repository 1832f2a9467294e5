package dim

import "math"

// NonNegative reports whether e ≥ 0 can be proved.
func (e Expr) NonNegative() bool {
	if span := e.interval(); span.lo >= 0 || span.hi < 0 {
		return span.lo >= 0
	}
	holds, known := e.sum.proofs.Load(e.offset)
	if !known {
		p := prover{fuel: 64}
		holds = p.nonNegative(e)
		e.sum.proofs.Store(e.offset, holds)
	}
	return holds == true
}

// AtMost reports whether e ≤ f can be proved.
func (e Expr) AtMost(f Expr) bool {
	if e.sum == f.sum {
		return e.offset <= f.offset
	}
	// Comparing ranges first keeps constants at the ends of int64 out of a subtraction.
	left, right := e.interval(), f.interval()
	switch {
	case left.hi <= right.lo && left.hi != math.MaxInt64 && right.lo != math.MinInt64:
		return true
	case left.lo > right.hi:
		return false
	case e == Const(int64(math.MinInt64)) || f == Const(int64(math.MaxInt64)):
		return true
	case max(e.offset, f.offset) > math.MaxInt64/4 || min(e.offset, f.offset) < math.MinInt64/4:
		return false
	}
	return f.Sub(e).NonNegative()
}

// Within reports whether 0 ≤ e < extent can be proved.
func (e Expr) Within(extent Expr) bool { return e.NonNegative() && e.Plus(1).AtMost(extent) }

// A prover eliminates atoms from the outside in, replacing each by the bound that makes the expression least.
type prover struct{ fuel int }

func (p *prover) nonNegative(e Expr) bool {
	span := e.interval()
	if span.lo >= 0 {
		return true
	}
	if p.fuel--; p.fuel < 0 || span.hi < 0 {
		return false
	}
	a := deepest(e)
	coefficient, rest := e.factorOut(a)
	rising := p.nonNegative(coefficient)
	if !rising && !p.nonNegative(coefficient.Neg()) {
		return false
	}
	holdsAt := func(bound Expr) bool {
		return productFits(coefficient, bound) && p.nonNegative(coefficient.Mul(bound).Add(rest))
	}
	switch a.kind {
	case Symbol:
		if rising {
			return holdsAt(a.x)
		}
		return holdsAt(a.y)
	case Minimum, Maximum:
		if rising == (a.kind == Minimum) {
			return holdsAt(a.x) && holdsAt(a.y)
		}
		return holdsAt(a.x) || holdsAt(a.y)
	}
	if rising && a.span.lo >= 0 && holdsAt(Const(a.span.lo)) {
		return true
	}
	// x - y < y*(x/y) ≤ x, and y*e > -y implies e ≥ 0.
	scaled := a.x
	if rising {
		scaled = a.x.Sub(a.y).Plus(1)
	}
	return productFits(coefficient, scaled) && productFits(a.y, rest) &&
		p.nonNegative(coefficient.Mul(scaled).Add(a.y.Mul(rest.Plus(1))).Plus(-1))
}

// productFits reports whether the coefficients of e*f are well within int64.
func productFits(e, f Expr) bool {
	weight := func(e Expr) (total float64) {
		for _, t := range e.terms() {
			total += math.Abs(float64(t.coefficient))
		}
		return total
	}
	return weight(e)*weight(f) < 1<<56
}

// An interval is an inclusive range. The ends of int64 stand for infinity.
type interval struct{ lo, hi int64 }

func (e Expr) interval() interval {
	total := interval{e.offset, e.offset}
	if e.sum == nil {
		return total
	}
	for _, t := range e.sum.terms {
		span := interval{t.coefficient, t.coefficient}
		for _, a := range t.factors {
			span = span.times(a.span)
		}
		total = interval{addBound(total.lo, span.lo, math.MinInt64), addBound(total.hi, span.hi, math.MaxInt64)}
	}
	return total
}

func (a *atom) interval() interval {
	x, y := a.x.interval(), a.y.interval()
	switch a.kind {
	case Symbol:
		return interval{x.lo, max(x.lo, y.hi)}
	case Minimum:
		return interval{min(x.lo, y.lo), min(x.hi, y.hi)}
	case Maximum:
		return interval{max(x.lo, y.lo), max(x.hi, y.hi)}
	}
	least, greatest := max(y.lo, 1), max(y.hi, 1)
	span := x
	if x.lo != math.MinInt64 {
		span.lo = min(floorDiv(x.lo, least), floorDiv(x.lo, greatest))
	}
	if x.hi != math.MaxInt64 {
		span.hi = max(floorDiv(x.hi, least), floorDiv(x.hi, greatest))
	}
	return span
}

func (s interval) times(t interval) interval {
	a, b, c, d := mulBound(s.lo, t.lo), mulBound(s.lo, t.hi), mulBound(s.hi, t.lo), mulBound(s.hi, t.hi)
	return interval{min(a, b, c, d), max(a, b, c, d)}
}

// addBound adds two bounds, giving infinity if either is that or the sum overflows.
func addBound(a, b, infinity int64) int64 {
	total := a + b
	if a == infinity || b == infinity || (total < a) != (b < 0) {
		return infinity
	}
	return total
}

func mulBound(a, b int64) int64 {
	switch product := float64(a) * float64(b); {
	case product >= 1<<62:
		return math.MaxInt64
	case product <= -(1 << 62):
		return math.MinInt64
	}
	return a * b
}
