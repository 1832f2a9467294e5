package dim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Symbols lists the symbols that e depends on.
func (e Expr) Symbols() []Expr {
	var symbols []Expr
	for _, a := range e.symbols() {
		symbols = append(symbols, a.expr())
	}
	return symbols
}

// Mentions reports whether e depends on any of the symbols.
func (e Expr) Mentions(symbols ...Expr) bool {
	return slices.ContainsFunc(symbols, func(s Expr) bool { return slices.Contains(e.symbols(), s.atom()) })
}

// Depth returns how deeply quotients, minima, maxima and the bounds of symbols nest in e.
func (e Expr) Depth() int {
	if a := deepest(e); a != nil {
		return a.depth
	}
	return 0
}

// Stride returns how much e grows for each step of symbol, if that is the same for every step.
func (e Expr) Stride(symbol Expr) (Expr, bool) {
	coefficient, rest := e.factorOut(symbol.atom())
	return coefficient, !coefficient.Mentions(symbol) && !rest.Mentions(symbol)
}

// Bindings gives symbols their values.
type Bindings map[Expr]Expr

// Substitute replaces the symbols that have a binding, all at once, and simplifies the result.
func (e Expr) Substitute(b Bindings) Expr {
	if e.sum == nil {
		return e
	}
	s := make(substitution, len(b))
	for symbol, value := range b {
		s[symbol.atom()] = value
	}
	return s.apply(e)
}

// Renamer returns a function that gives some symbols other names, also where they are in the bounds of a symbol.
func Renamer(names map[Expr]string) func(Expr) Expr {
	renamed := substitution{}
	var rename func(Expr) Expr
	rename = func(e Expr) Expr {
		for _, a := range e.symbols() {
			if _, done := renamed[a]; !done {
				renamed[a] = Bounded(cmp.Or(names[a.expr()], a.name), rename(a.x), rename(a.y))
			}
		}
		return renamed.apply(e)
	}
	return rename
}

// A substitution holds the bound symbols, and the atoms over them that have been rebuilt so far.
type substitution map[*atom]Expr

func (s substitution) affects(symbols []*atom) bool {
	return slices.ContainsFunc(symbols, func(a *atom) bool { _, ok := s[a]; return ok })
}

func (s substitution) apply(e Expr) Expr {
	if !s.affects(e.symbols()) {
		return e
	}
	var terms []term
	for _, t := range e.terms() {
		product := Const(t.coefficient)
		var kept []*atom
		for _, a := range t.factors {
			if s.affects(a.symbols) {
				product = product.Mul(s.atom(a))
			} else {
				kept = append(kept, a)
			}
		}
		terms = append(terms, product.Mul(collect([]term{{1, kept}})).terms()...)
	}
	return collect(terms)
}

func (s substitution) atom(a *atom) Expr {
	value, ok := s[a]
	if !ok {
		value = Apply(a.kind, s.apply(a.x), s.apply(a.y))
		s[a] = value
	}
	return value
}

// Apply returns the Quotient, Minimum or Maximum of x and y.
func Apply(kind Kind, x, y Expr) Expr {
	switch kind {
	case Minimum:
		return Min(x, y)
	case Maximum:
		return Max(x, y)
	}
	return x.Div(y)
}

// A Term is a constant times a product of atoms.
type Term struct {
	Coefficient int64
	Atoms       []Expr
}

// Terms returns the terms whose sum is e. The constant one comes last, unless it is zero.
func (e Expr) Terms() []Term {
	var terms []Term
	for _, t := range e.terms() {
		atoms := make([]Expr, len(t.factors))
		for i, a := range t.factors {
			atoms[i] = a.expr()
		}
		terms = append(terms, Term{t.coefficient, atoms})
	}
	return terms
}

// Atom takes apart one of a Term's atoms. The operands of a Symbol are its bounds.
func (e Expr) Atom() (kind Kind, x, y Expr) {
	a := e.atom()
	return a.kind, a.x, a.y
}

func (e Expr) String() string { return e.format(8) }

// format elides what is nested deeper than depth, since an expression can share its parts many times over.
func (e Expr) format(depth int) string {
	if e.sum == nil {
		return fmt.Sprint(e.offset)
	}
	if depth == 0 {
		return "…"
	}
	var text strings.Builder
	for i, t := range e.terms() {
		magnitude := t.coefficient
		if magnitude < 0 {
			text.WriteByte('-')
			magnitude = -magnitude
		} else if i > 0 {
			text.WriteByte('+')
		}
		var factors []string
		if magnitude != 1 || len(t.factors) == 0 {
			factors = append(factors, fmt.Sprint(magnitude))
		}
		for _, a := range t.factors {
			factors = append(factors, a.format(depth-1))
		}
		text.WriteString(strings.Join(factors, "*"))
	}
	return text.String()
}

func (a *atom) format(depth int) string {
	if a.kind == Symbol {
		return a.name
	}
	name := [...]string{Quotient: "div", Minimum: "min", Maximum: "max"}[a.kind]
	return name + "(" + a.x.format(depth) + "," + a.y.format(depth) + ")"
}
