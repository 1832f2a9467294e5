package dim

import "slices"

// Div returns e / d rounded down. The divisor must not be negative; where it is zero, the result is unspecified.
func (e Expr) Div(d Expr) Expr {
	n, isConst := d.Value()
	switch {
	case isConst && n <= 0:
		return Zero
	case isConst && e.IsConst():
		return Const(floorDiv(e.offset, n))
	case d == One:
		return e
	}
	quotient, rest := longDivide(e, d)
	switch {
	case rest == Zero, rest.Within(d):
		return quotient
	case isConst:
		return quotient.Add(divideByConst(rest, n))
	}
	return quotient.Add(newAtom(Quotient, "", rest, d))
}

// CeilDiv returns e / d rounded up.
func (e Expr) CeilDiv(d Expr) Expr { return e.Add(d).Plus(-1).Div(d) }

// Mod returns the remainder of Div, which is never negative.
func (e Expr) Mod(d Expr) Expr { return e.Sub(d.Mul(e.Div(d))) }

// longDivide writes e as quotient*d + rest, moving to the quotient each term that d's leading term divides.
func longDivide(e, d Expr) (quotient, rest Expr) {
	lead := d.terms()[0]
	for rest = e; ; {
		var step []term
		for _, t := range rest.terms() {
			if factors, ok := without(t.factors, lead.factors); ok && t.coefficient%lead.coefficient == 0 {
				step = append(step, term{t.coefficient / lead.coefficient, factors})
			}
		}
		if step == nil {
			return quotient, rest
		}
		q := collect(step)
		quotient, rest = quotient.Add(q), rest.Sub(q.Mul(d))
	}
}

// without removes one of each of drop from factors, if all are there.
func without(factors, drop []*atom) ([]*atom, bool) {
	for _, a := range drop {
		i := slices.Index(factors, a)
		if i < 0 {
			return nil, false
		}
		factors = slices.Concat(factors[:i], factors[i+1:])
	}
	return factors, true
}

// divideByConst returns e / n where n > 1 divides no term of e.
func divideByConst(e Expr, n int64) Expr {
	if whole := floorDiv(e.offset, n); whole != 0 {
		return e.Plus(-whole * n).Div(Const(n)).Plus(whole)
	}
	if e.IsConst() {
		return Zero
	}
	// (x/m + k) / n is (x + k*m) / (m*n).
	if a := (Expr{sum: e.sum}).atom(); a != nil && a.kind == Quotient {
		if m, ok := a.y.Value(); ok && m < MaxSize/n {
			return a.x.Plus(e.offset * m).Div(Const(m * n))
		}
	}
	// (g*x + r) / (g*m) is x / m when 0 ≤ r < g.
	for _, t := range e.sum.terms {
		if g := gcd(t.coefficient, n); g > 1 {
			if x, ok := e.exactQuotient(g); ok {
				return x.Div(Const(n / g))
			}
		}
	}
	return newAtom(Quotient, "", e, Const(n))
}

// exactQuotient returns e / g if that takes no division: if the terms that g does not divide add up to less than g.
func (e Expr) exactQuotient(g int64) (Expr, bool) {
	whole := floorDiv(e.offset, g)
	quotient, rest := longDivide(e.Plus(-whole*g), Const(g))
	return quotient.Plus(whole), rest.Within(Const(g))
}

func floorDiv(a, b int64) int64 {
	if a%b < 0 {
		return a/b - 1
	}
	return a / b
}

func gcd(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return max(a, -a)
}
