package dim

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"weak"
)

// MaxSize bounds the magnitude of every symbol. It is far above any tensor that fits in memory.
const MaxSize = 1 << 48

// Kind tells the forms of an atom apart.
type Kind uint8

// The forms of an atom.
const (
	Symbol   Kind = iota // an unknown between two bounds
	Quotient             // rounded down
	Minimum
	Maximum
)

// An atom is an expression that sums and products cannot take apart.
type atom struct {
	kind Kind
	name string
	x, y Expr // the operands, or the inclusive bounds of a symbol

	digest  digest
	depth   int      // greater than that of any atom in x and y
	symbols []*atom  // those that the value depends on
	span    interval // holds every value

	alone atomic.Pointer[sum] // the sum of only this atom, once it has been asked for
}

// Size returns the symbol of the given name for a number that is never negative.
func Size(name string) Expr { return Bounded(name, Zero, Const[int64](MaxSize)) }

// Int returns the symbol of the given name for a number of either sign.
func Int(name string) Expr { return Bounded(name, Const[int64](-MaxSize), Const[int64](MaxSize)) }

// Index returns the symbol of the given name for a number from 0 up to, but not including, extent.
func Index(name string, extent Expr) Expr { return Bounded(name, Zero, extent.Plus(-1)) }

// Bounded returns the symbol of the given name for a number from lo to hi. The bounds are part of its identity.
func Bounded(name string, lo, hi Expr) Expr { return newAtom(Symbol, name, lo, hi) }

// Name returns the name of an expression that is one symbol.
func (e Expr) Name() (string, bool) {
	if a := e.atom(); a != nil && a.kind == Symbol {
		return a.name, true
	}
	return "", false
}

// Extent returns the number of values of a symbol made by Index.
func (e Expr) Extent() Expr { return e.atom().y.Plus(1) }

// atom returns the atom that e consists of, or nil.
func (e Expr) atom() *atom {
	if e.sum == nil || e.offset != 0 || len(e.sum.terms) != 1 {
		return nil
	}
	if t := e.sum.terms[0]; t.coefficient == 1 && len(t.factors) == 1 {
		return t.factors[0]
	}
	return nil
}

func (a *atom) expr() Expr {
	alone := a.alone.Load()
	if alone == nil {
		alone = internSum([]term{{1, []*atom{a}}})
		a.alone.Store(alone)
	}
	return Expr{sum: alone}
}

func newAtom(kind Kind, name string, x, y Expr) Expr {
	key := append(y.appendKey(x.appendKey([]byte{byte(kind)})), name...)
	return atoms.intern(key, func(d digest) *atom {
		a := &atom{kind: kind, name: name, x: x, y: y, digest: d}
		if top := deepest(x, y); top != nil {
			a.depth = top.depth + 1
		}
		if a.symbols = union(x.symbols(), y.symbols()); kind == Symbol {
			a.symbols = []*atom{a}
		}
		a.span = a.interval()
		return a
	}).expr()
}

func internSum(terms []term) *sum {
	key := make([]byte, 0, 256)
	for _, t := range terms {
		key = binary.AppendVarint(binary.AppendVarint(key, t.coefficient), int64(len(t.factors)))
		for _, a := range t.factors {
			key = append(key, a.digest[:]...)
		}
	}
	return sums.intern(key, func(d digest) *sum {
		var symbols []*atom
		for _, t := range terms {
			for _, a := range t.factors {
				symbols = append(symbols, a.symbols...)
			}
		}
		return &sum{terms: terms, digest: d, symbols: union(symbols, nil)}
	})
}

// AppendKey appends bytes that identify e, the same in every process.
func AppendKey(key []byte, exprs ...Expr) []byte {
	for _, e := range exprs {
		key = e.appendKey(key)
	}
	return key
}

func (e Expr) appendKey(key []byte) []byte {
	key = binary.AppendVarint(key, e.offset)
	if e.sum == nil {
		return append(key, 0)
	}
	return append(append(key, 1), e.sum.digest[:]...)
}

func (e Expr) symbols() []*atom {
	if e.sum == nil {
		return nil
	}
	return e.sum.symbols
}

func union(a, b []*atom) []*atom {
	all := slices.Concat(a, b)
	slices.SortFunc(all, compareAtoms)
	return slices.Compact(all)
}

// deepest returns the greatest atom that is a factor in any of exprs, or nil.
func deepest(exprs ...Expr) *atom {
	var top *atom
	for _, e := range exprs {
		for _, t := range e.terms() {
			if len(t.factors) > 0 && (top == nil || compareAtoms(t.factors[0], top) > 0) {
				top = t.factors[0]
			}
		}
	}
	return top
}

// compareAtoms orders by content alone, so that no address or history reaches the compiler's output.
func compareAtoms(a, b *atom) int {
	if a == b {
		return 0
	}
	return cmp.Or(cmp.Compare(a.depth, b.depth), cmp.Compare(b.name, a.name), bytes.Compare(a.digest[:], b.digest[:]))
}

type digest [sha256.Size]byte

// A table holds the one live value for each digest.
type table[T any] struct {
	mu   sync.Mutex
	live map[digest]weak.Pointer[T]
}

var (
	atoms = table[atom]{live: map[digest]weak.Pointer[atom]{}}
	sums  = table[sum]{live: map[digest]weak.Pointer[sum]{}}
)

func (t *table[T]) intern(key []byte, build func(digest) *T) *T {
	d := digest(sha256.Sum256(key))
	t.mu.Lock()
	defer t.mu.Unlock()
	value := t.live[d].Value()
	if value == nil {
		value = build(d)
		t.live[d] = weak.Make(value)
		runtime.AddCleanup(value, t.forget, d)
	}
	return value
}

func (t *table[T]) forget(d digest) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.live[d].Value() == nil {
		delete(t.live, d)
	}
}
