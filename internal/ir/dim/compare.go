package dim

import "bytes"

// Min returns the lesser of e and f.
func Min(e, f Expr) Expr {
	switch {
	case e.AtMost(f):
		return e
	case f.AtMost(e):
		return f
	}
	return newCommutative(Minimum, e, f)
}

// Max returns the greater of e and f.
func Max(e, f Expr) Expr {
	switch {
	case e.AtMost(f):
		return f
	case f.AtMost(e):
		return e
	}
	return newCommutative(Maximum, e, f)
}

func newCommutative(kind Kind, e, f Expr) Expr {
	if e.IsConst() || !f.IsConst() && bytes.Compare(e.appendKey(nil), f.appendKey(nil)) > 0 {
		e, f = f, e
	}
	return newAtom(kind, "", e, f)
}

// Clamp returns Min(Max(e, lo), hi).
func Clamp(e, lo, hi Expr) Expr { return Min(Max(e, lo), hi) }

// Less returns the condition e < f. A condition is an expression that is 1 or 0; Mul is their conjunction.
func Less(e, f Expr) Expr {
	switch {
	case f.AtMost(e):
		return Zero
	case e.IsConst() && f.IsConst():
		return One
	}
	return Clamp(f.Sub(e), Zero, One)
}

// LessEq returns the condition e ≤ f.
func LessEq(e, f Expr) Expr { return Not(Less(f, e)) }

// Equal returns the condition e = f.
func Equal(e, f Expr) Expr {
	difference := e.Sub(f)
	if difference.sum != nil {
		var g int64
		for _, t := range difference.sum.terms {
			g = gcd(g, t.coefficient)
		}
		if difference.offset%g != 0 {
			return Zero
		}
	}
	return Not(Less(e, f).Add(Less(f, e)))
}

// Not returns the opposite of a condition.
func Not(condition Expr) Expr { return One.Sub(condition) }

// Or returns the condition that either holds.
func Or(c, d Expr) Expr { return Max(c, d) }

// Select returns yes where condition holds, and no elsewhere.
func Select(condition, yes, no Expr) Expr { return no.Add(condition.Mul(yes.Sub(no))) }

// SimplifyPredicate returns an expression that is negative exactly where e is, with as few symbols as can be found.
// For a lane below 8, it makes i - 3 of 8*i + lane - 24.
func SimplifyPredicate(e Expr) Expr {
	for _, t := range e.terms() {
		if g := max(t.coefficient, -t.coefficient); g > 1 && len(t.factors) > 0 {
			if q, ok := e.exactQuotient(g); ok {
				return q
			}
			if q, ok := e.Neg().Plus(-1).exactQuotient(g); ok {
				return q.Neg().Plus(-1)
			}
		}
	}
	return e
}
