package schedule

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// A generator writes one variant of one kernel.
type generator struct {
	*Plan
	b       *kernel.Builder
	machine Machine
	lanes   int
	lane    dim.Expr // the symbol for which lane of a vector

	memory     map[*formula.Tensor]*kernel.Memory
	symbols    map[dim.Expr]symbol
	uses       map[*formula.Node]int
	reduces    map[*formula.Node]bool // the nodes that are or contain a reduction
	firstLanes map[*kernel.Value]int  // the masks that are known to hold just so many lanes
	scopes     []*scope               // the open blocks, innermost last
	stash      stash
	gpu        *group // nil on a CPU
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
	holds   []dim.Expr // margins that are not negative
	fails   []dim.Expr // margins of which one is
}

// A point is one iteration of the region's loops, or a vector of them.
type point struct {
	at   dim.Bindings  // each variable that is bound so far, in terms of the generator's symbols
	mask *kernel.Value // the lanes that count, or nil for all; at least one does
}

// with binds variables to the index that a position has in their row-major order.
func (p point) with(vars []dim.Expr, position dim.Expr) point {
	at := make(dim.Bindings, len(p.at)+len(vars))
	maps.Copy(at, p.at)
	for i, e := range formula.Extents(vars).Unflatten(position) {
		at[vars[i]] = e
	}
	return point{at, p.mask}
}

// binds reports whether n can be evaluated at p.
func (p point) binds(n *formula.Node) bool {
	return !slices.ContainsFunc(n.Free, func(v dim.Expr) bool { _, ok := p.at[v]; return !ok })
}

func newGenerator(p *Plan, b *kernel.Builder, m Machine) *generator {
	g := &generator{
		Plan: p, b: b, machine: m, lanes: m.Lanes,
		memory: map[*formula.Tensor]*kernel.Memory{}, symbols: map[dim.Expr]symbol{}, uses: map[*formula.Node]int{},
		reduces: map[*formula.Node]bool{}, firstLanes: map[*kernel.Value]int{},
	}
	g.open()
	for n := range p.region.Nodes() {
		g.reduces[n] = n.Loops()
		for _, arg := range n.Args {
			g.uses[arg]++
			g.reduces[n] = g.reduces[n] || g.reduces[arg]
		}
		if n.DType == dtype.F64 {
			g.lanes = max(m.Lanes/2, 1)
		}
	}
	if p.quads != nil {
		g.lanes = cmp.Or(m.Features.PairLanes, m.Lanes)
	}
	for _, t := range p.face.Buffers {
		g.memory[t] = g.b.Buffer(kernel.Storage(t.Stored()), t != p.region.Output() && t != p.region.Scratch)
	}
	for _, t := range p.tables {
		x := *t.Literal
		x.DType = t.Stored()
		bits := make([]uint64, x.Len())
		for i := range bits {
			bits[i] = x.Bits(i)
		}
		g.memory[t] = g.b.Table(kernel.Storage(x.DType), bits)
	}
	for i, s := range p.face.Symbols {
		g.symbols[s] = symbol{value: g.b.Size(i)}
	}
	g.lane = g.name(g.b.LaneIDs(kernel.Type{Elem: b.IndexType.Elem, Lanes: g.lanes}), dim.Zero, dim.Const(g.lanes-1))
	return g
}

func (g *generator) open() {
	g.scopes = append(g.scopes, &scope{
		nodes: map[nodeKey]*kernel.Value{}, indexes: map[dim.Expr]*kernel.Value{}, named: map[*kernel.Value]dim.Expr{},
	})
}

func (g *generator) scope() *scope { return g.scopes[len(g.scopes)-1] }

// scoped returns body as a function that runs it in a scope of its own.
func (g *generator) scoped(body func()) func() {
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
func recall[K comparable, V any](g *generator, table func(*scope) map[K]V, key K) (V, bool) {
	for _, s := range slices.Backward(g.scopes) {
		if v, ok := table(s)[key]; ok {
			return v, true
		}
	}
	return *new(V), false
}

// name returns an expression for a register whose value lies from lo to hi.
func (g *generator) name(value *kernel.Value, lo, hi dim.Expr) dim.Expr {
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

// settle computes e now, and returns a symbol for it that is below extent. That keeps its form out of later algebra.
func (g *generator) settle(e, extent dim.Expr) dim.Expr {
	return g.name(g.index(e), dim.Zero, extent.Plus(-1))
}

// loop runs body for each number from from up to to, all of which are below extent.
func (g *generator) loop(from, to, extent dim.Expr, body func(i dim.Expr)) {
	g.b.For(g.bounded(from), g.bounded(to), 1, func(i *kernel.Value) {
		g.scoped(func() { body(g.name(i, dim.Zero, extent.Plus(-1))) })()
	})
}

// each runs body for each number below extent.
func (g *generator) each(extent dim.Expr, body func(i dim.Expr)) {
	g.loop(dim.Zero, extent, extent, body)
}

// branch runs yes if no margin is negative, and otherwise no, which may be nil. Margins are the same in all lanes.
func (g *generator) branch(margins []dim.Expr, yes, no func()) {
	margins, possible := g.undecided(margins)
	switch {
	case possible && len(margins) == 0:
		yes()
	case possible:
		g.b.If(g.holds(margins), g.scoped(func() { g.scope().holds = margins; yes() }), g.scoped(func() {
			if g.scope().fails = margins; no != nil {
				no()
			}
		}))
	case no != nil:
		no()
	}
}

// undecided is formula.Undecided with what the enclosing branches have established. Of margins that differ by a
// constant it keeps the least.
func (g *generator) undecided(margins []dim.Expr) (open []dim.Expr, possible bool) {
	implies := func(known []dim.Expr, m dim.Expr) bool {
		terms, offset := m.Split()
		return slices.ContainsFunc(known, func(k dim.Expr) bool {
			knownTerms, knownOffset := k.Split()
			return knownTerms == terms && knownOffset <= offset
		})
	}
	if margins, possible = formula.Undecided(margins); !possible {
		return nil, false
	}
	for _, s := range g.scopes {
		if len(s.fails) > 0 && !slices.ContainsFunc(s.fails, func(m dim.Expr) bool { return !implies(margins, m) }) {
			return nil, false
		}
	}
	for _, m := range margins {
		if !implies(open, m) && !slices.ContainsFunc(g.scopes, func(s *scope) bool { return implies(s.holds, m) }) {
			open = append(slices.DeleteFunc(open, func(weaker dim.Expr) bool { return implies([]dim.Expr{m}, weaker) }), m)
		}
	}
	return open, true
}

// repeatWhile is Builder.While, with a scope for each block.
func (g *generator) repeatWhile(condition func() *kernel.Value, body func()) {
	g.b.While(func() (holds *kernel.Value) {
		g.scoped(func() { holds = condition() })()
		return holds
	}, g.scoped(body))
}

// settleAll computes now the index that a position has in a shape.
func (g *generator) settleAll(shape dim.Shape, position dim.Expr) []dim.Expr {
	index := shape.Unflatten(position)
	for i := range index {
		index[i] = g.settle(index[i], shape[i])
	}
	return index
}

type variables []kernel.Variable

func (g *generator) variables(initial []*kernel.Value) variables {
	all := make(variables, len(initial))
	for i, x := range initial {
		all[i] = g.b.Variable(x)
	}
	return all
}

func (all variables) get() []*kernel.Value {
	values := make([]*kernel.Value, len(all))
	for i, v := range all {
		values[i] = v.Get()
	}
	return values
}

func (all variables) set(values []*kernel.Value) {
	for i, x := range values {
		all[i].Set(x)
	}
}
