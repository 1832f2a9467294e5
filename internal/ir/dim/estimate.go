package dim

import (
	"math"
	"slices"
)

// TypicalSize is the estimate of a symbol that nothing is known of, such as a count of tokens or the side of an image.
const TypicalSize = 512

// Estimates says what values symbols are likely to have. Cost models go by them, but the code must be right for any value.
type Estimates map[Expr]int64

// Of returns the likely value of a size, and at least 1. A symbol with no estimate is TypicalSize, as far as its bounds allow.
func (s Estimates) Of(size Expr) int {
	return int(min(max(s.evaluate(size, map[Expr]float64{}), 1), math.MaxInt32))
}

// IfSeveral is Of for code that has to serve a symbolic size whenever that is more than 1. An estimate of 1, as a batch size
// has, says nothing about that case.
func (s Estimates) IfSeveral(size Expr) int {
	if n := s.Of(size); n > 1 || size.IsConst() {
		return n
	}
	return Estimates(nil).Of(size)
}

// IsGuess reports whether a size depends on a symbol that has no estimate.
func (s Estimates) IsGuess(size Expr) bool {
	return slices.ContainsFunc(size.Symbols(), func(symbol Expr) bool { return s[symbol] == 0 })
}

// evaluate works in floats, since a product of several estimates need not be a size that could occur.
func (s Estimates) evaluate(e Expr, atoms map[Expr]float64) (total float64) {
	for _, t := range e.Terms() {
		product := float64(t.Coefficient)
		for _, a := range t.Atoms {
			if _, known := atoms[a]; !known {
				atoms[a] = s.atom(a, atoms)
			}
			product *= atoms[a]
		}
		total += product
	}
	return total
}

func (s Estimates) atom(a Expr, atoms map[Expr]float64) float64 {
	if n, given := s[a]; given {
		return float64(n)
	}
	kind, left, right := a.Atom()
	switch x, y := s.evaluate(left, atoms), s.evaluate(right, atoms); kind {
	case Quotient:
		return math.Floor(x / max(y, 1))
	case Minimum:
		return min(x, y)
	case Maximum:
		return max(x, y)
	default:
		return min(max(TypicalSize, x), y)
	}
}
