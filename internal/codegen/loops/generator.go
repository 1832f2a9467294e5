// Package loops is the loop generator: it evaluates the formula of a region inside loops and branches, and writes kernel IR.
// It chooses nothing. The schedules in packages cpu and gpu say which loops there are, and call it to fill them.
//
// Loop counters and positions are expressions of package dim, whose symbols stand for registers, so index arithmetic is
// simplified before any instruction is written. A condition on them is a list of predicates. A predicate is an expression,
// and holds where that is not negative: i < n is the predicate n - 1 - i.
package loops

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// Generator writes one kernel. It remembers what it has computed in each open block, and computes nothing twice.
type Generator struct {
	Config
	B      *kernel.Builder
	Lane   dim.Expr // the symbol for a lane's number within a vector
	Memory map[*formula.Tensor]*kernel.Memory

	symbols    map[dim.Expr]symbol
	uses       map[*formula.Node]int
	hasLoops   map[*formula.Node]bool          // the nodes that are or contain a reduction
	replaced   map[*formula.Node]*formula.Node // see Replace
	firstLanes map[*kernel.Value]int           // the masks that are known to select just the first so many lanes
	scopes     []*scope                        // the open blocks, innermost last
}

// Config is what a schedule tells a Generator.
type Config struct {
	Region    *formula.Region
	Interface *formula.Interface
	Lanes     int // in a vector, or 1 for scalar code
	// Reduce writes the loops of a Reduce node, and calls Define for it at each of the points.
	Reduce func(n *formula.Node, points []Point)
	// Host is needed if the builder's positions are narrower than the host program's 64 bits.
	Host Host
}

// Host is the host program's help to a kernel whose positions could overflow.
type Host interface {
	// Precompute returns the ordinal of a size argument that holds e, if the host program can compute e.
	Precompute(e dim.Expr) (size int, ok bool)
	// Bound has the host program check that e fits the type of positions.
	Bound(e dim.Expr)
}

// A symbol is a register that index expressions can mention.
type symbol struct {
	value *kernel.Value
	depth int // of the scope that defines it
}

// A scope is what is known within a block of the kernel.
type scope struct {
	nodes   map[nodeKey]*kernel.Value
	indexes map[dim.Expr]*kernel.Value
	named   map[*kernel.Value]dim.Expr
	holds   []dim.Expr // predicates that are known to hold
	fails   []dim.Expr // predicates of which at least one is known to fail
}

// Point is one iteration of the region's loops, or a vector of iterations if its variables mention the Generator's Lane.
type Point struct {
	At   dim.Bindings  // each variable that is bound so far, in terms of the generator's symbols
	Mask *kernel.Value // the active lanes, of which there is at least one, or nil for all
}

// With returns p with more variables bound: to the index that a linear position has in their row-major order.
func (p Point) With(vars []dim.Expr, position dim.Expr) Point {
	at := make(dim.Bindings, len(p.At)+len(vars))
	maps.Copy(at, p.At)
	for i, e := range formula.Extents(vars).Unflatten(position) {
		at[vars[i]] = e
	}
	return Point{at, p.Mask}
}

// Binds reports whether n can be evaluated at p.
func (p Point) Binds(n *formula.Node) bool {
	return !slices.ContainsFunc(n.Free, func(v dim.Expr) bool { _, ok := p.At[v]; return !ok })
}

// New declares the kernel's buffers, tables and sizes in b, and returns a Generator for its body.
func New(b *kernel.Builder, config Config) *Generator {
	g := &Generator{B: b, Memory: map[*formula.Tensor]*kernel.Memory{}, symbols: map[dim.Expr]symbol{}, firstLanes: map[*kernel.Value]int{}}
	g.open()
	parts := config.Region.Parts()
	for _, t := range config.Interface.Buffers {
		g.Memory[t] = b.Buffer(kernel.Storage(t.Stored()), t != parts[len(parts)-1].Output() && t != config.Interface.Scratch)
	}
	for _, part := range parts[:len(parts)-1] {
		t := part.Output()
		g.Memory[t] = b.Local(kernel.Storage(t.Stored()), t.Bytes()/t.DType.Size())
	}
	for _, t := range config.Region.Inlined() {
		x := *t.Literal
		x.DType = t.Stored()
		bits := make([]uint64, x.Len())
		for i := range bits {
			bits[i] = x.Bits(i)
		}
		g.Memory[t] = b.Table(kernel.Storage(x.DType), bits)
	}
	for i, s := range config.Interface.Symbols {
		g.symbols[s] = symbol{value: b.Size(i)}
	}
	return g.Part(config)
}

// Part returns a Generator for one of the Parts of g's region. It writes into the block that is open.
func (g *Generator) Part(config Config) *Generator {
	part := *g
	part.Config, part.scopes = config, slices.Clip(g.scopes)
	part.uses, part.hasLoops, part.replaced = map[*formula.Node]int{}, map[*formula.Node]bool{}, map[*formula.Node]*formula.Node{}
	for n := range config.Region.Nodes() {
		part.hasLoops[n] = n.Loops()
		for _, arg := range n.Args {
			part.uses[arg]++
			part.hasLoops[n] = part.hasLoops[n] || part.hasLoops[arg]
		}
	}
	part.Lane = g.Symbol(g.B.LaneIDs(kernel.Type{Elem: g.B.IndexType.Elem, Lanes: config.Lanes}), dim.Zero, dim.Const(config.Lanes-1))
	return &part
}

// Bind computes the value of a symbol that the region mentions, and that the host program does not give.
func (g *Generator) Bind(s, value dim.Expr) { g.symbols[s] = symbol{g.Index(value), len(g.scopes)} }

func (g *Generator) open() {
	g.scopes = append(g.scopes, &scope{
		nodes: map[nodeKey]*kernel.Value{}, indexes: map[dim.Expr]*kernel.Value{}, named: map[*kernel.Value]dim.Expr{},
	})
}

func (g *Generator) scope() *scope { return g.scopes[len(g.scopes)-1] }

// Scoped wraps body so that what it computes is forgotten afterwards. Each block of the kernel needs that.
func (g *Generator) Scoped(body func()) func() {
	if body == nil {
		return nil
	}
	return func() {
		g.open()
		body()
		g.scopes = g.scopes[:len(g.scopes)-1]
	}
}

// recall looks a key up in the open scopes.
func recall[K comparable, V any](g *Generator, table func(*scope) map[K]V, key K) (V, bool) {
	for _, s := range slices.Backward(g.scopes) {
		if v, ok := table(s)[key]; ok {
			return v, true
		}
	}
	return *new(V), false
}

// Symbol returns a symbol that stands for a register, whose value lies from lo to hi.
func (g *Generator) Symbol(value *kernel.Value, lo, hi dim.Expr) dim.Expr {
	if value.Op == kernel.Const {
		return dim.Const(value.Signed())
	}
	if lo == hi {
		return lo
	}
	s, ok := recall(g, func(s *scope) map[*kernel.Value]dim.Expr { return s.named }, value)
	if !ok {
		s = dim.Bounded(fmt.Sprint("$r", len(g.symbols)), lo, hi)
		g.symbols[s], g.scope().named[value] = symbol{value, len(g.scopes)}, s
	}
	return s
}

// Materialize computes e, which is below extent, into a register now, and returns a symbol for it. Later expressions then
// reuse the register, where they would otherwise expand e and repeat its divisions.
func (g *Generator) Materialize(e, extent dim.Expr) dim.Expr {
	return g.Symbol(g.Index(e), dim.Zero, extent.Plus(-1))
}

// ForRange writes a loop from from up to to. The counter is known to be below extent.
func (g *Generator) ForRange(from, to, extent dim.Expr, body func(i dim.Expr)) {
	g.B.For(g.Bounded(from), g.Bounded(to), 1, func(i *kernel.Value) {
		g.Scoped(func() { body(g.Symbol(i, dim.Zero, extent.Plus(-1))) })()
	})
}

// For writes a loop from 0 up to extent.
func (g *Generator) For(extent dim.Expr, body func(i dim.Expr)) {
	g.ForRange(dim.Zero, extent, extent, body)
}

// If runs yes where all the predicates hold, and otherwise no, which may be nil. The predicates are the same in all lanes.
// It writes no branch for what the bounds of the symbols or the enclosing branches decide.
func (g *Generator) If(predicates []dim.Expr, yes, no func()) {
	predicates, possible := g.Undecided(predicates)
	switch {
	case possible && len(predicates) == 0:
		yes()
	case possible:
		g.B.If(g.Test(predicates), g.Scoped(func() { g.scope().holds = predicates; yes() }), g.Scoped(func() {
			if g.scope().fails = predicates; no != nil {
				no()
			}
		}))
	case no != nil:
		no()
	}
}

// Undecided is formula.Undecided with what the enclosing branches have established. Of predicates that differ only by a
// constant it keeps the strictest.
func (g *Generator) Undecided(predicates []dim.Expr) (open []dim.Expr, possible bool) {
	implies := func(known []dim.Expr, m dim.Expr) bool {
		terms, offset := m.Split()
		return slices.ContainsFunc(known, func(k dim.Expr) bool {
			knownTerms, knownOffset := k.Split()
			return knownTerms == terms && knownOffset <= offset
		})
	}
	if predicates, possible = formula.Undecided(predicates); !possible {
		return nil, false
	}
	for _, s := range g.scopes {
		if len(s.fails) > 0 && !slices.ContainsFunc(s.fails, func(m dim.Expr) bool { return !implies(predicates, m) }) {
			return nil, false
		}
	}
	for _, m := range predicates {
		if !implies(open, m) && !slices.ContainsFunc(g.scopes, func(s *scope) bool { return implies(s.holds, m) }) {
			open = append(slices.DeleteFunc(open, func(weaker dim.Expr) bool { return implies([]dim.Expr{m}, weaker) }), m)
		}
	}
	return open, true
}

// While is kernel.Builder.While, with a scope for each block.
func (g *Generator) While(condition func() *kernel.Value, body func()) {
	g.B.While(func() (holds *kernel.Value) {
		g.Scoped(func() { holds = condition() })()
		return holds
	}, g.Scoped(body))
}

// Delinearize materializes the index that a linear position has in a shape.
func (g *Generator) Delinearize(shape dim.Shape, position dim.Expr) []dim.Expr {
	index := shape.Unflatten(position)
	for i := range index {
		index[i] = g.Materialize(index[i], shape[i])
	}
	return index
}

// Variables are mutable registers.
type Variables []kernel.Variable

// NewVariables declares a variable for each of the values.
func (g *Generator) NewVariables(initial []*kernel.Value) Variables {
	all := make(Variables, len(initial))
	for i, x := range initial {
		all[i] = g.B.Variable(x)
	}
	return all
}

// Get returns the present values.
func (all Variables) Get() []*kernel.Value {
	values := make([]*kernel.Value, len(all))
	for i, v := range all {
		values[i] = v.Get()
	}
	return values
}

// Set replaces the first len(values) of them.
func (all Variables) Set(values []*kernel.Value) {
	for i, x := range values {
		all[i].Set(x)
	}
}
