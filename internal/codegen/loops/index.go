package loops

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// Index computes an expression over the generator's symbols: a scalar, unless it varies between lanes.
func (g *Generator) Index(e dim.Expr) *kernel.Value {
	sum, offset := e.Split()
	if sum == dim.Zero {
		return g.B.Int(g.B.IndexType, offset)
	}
	x, ok := recall(g, func(s *scope) map[dim.Expr]*kernel.Value { return s.indexes }, sum)
	if !ok {
		x = g.polynomial(sum)
		g.scope().indexes[sum] = x
	}
	return x.Add(x.Int(offset))
}

// polynomial adds and multiplies from the outermost loop inwards, so that what is invariant can be hoisted.
func (g *Generator) polynomial(e dim.Expr) *kernel.Value {
	terms := e.Terms()
	for _, t := range terms {
		slices.SortStableFunc(t.Atoms, func(a, b dim.Expr) int { return g.depth(a) - g.depth(b) })
	}
	slices.SortStableFunc(terms, func(s, t dim.Term) int { return g.depth(s.Atoms[len(s.Atoms)-1]) - g.depth(t.Atoms[len(t.Atoms)-1]) })
	var total *kernel.Value
	for _, t := range terms {
		product := g.B.Int(g.B.IndexType, t.Coefficient)
		for _, a := range t.Atoms {
			product = g.atom(a).Mul(product)
		}
		if total != nil {
			product = total.Add(product)
		}
		total = product
	}
	return total
}

// depth is that of the innermost scope that e depends on. Lanes count as deeper than any.
func (g *Generator) depth(e dim.Expr) int {
	depth := 0
	for _, s := range e.Symbols() {
		if depth = max(depth, g.symbols[s].depth); g.symbols[s].value.Type.Lanes > 1 {
			return len(g.scopes) + 1
		}
	}
	return depth
}

// variesByLane reports whether e may differ between lanes.
func (g *Generator) variesByLane(e dim.Expr) bool { return g.depth(e) > len(g.scopes) }

func (g *Generator) atom(a dim.Expr) *kernel.Value {
	kind, left, right := a.Atom()
	if kind == dim.Symbol {
		return g.symbols[a].value
	}
	if size, ok := g.precomputed(a); ok {
		return g.B.Size(size)
	}
	x, y := g.Bounded(left), g.Bounded(right)
	switch kind {
	case dim.Minimum:
		return x.Min(y)
	case dim.Maximum:
		return x.Max(y)
	}
	t := x.Type.Elem
	divide := func(x *kernel.Value) *kernel.Value {
		unsigned := dtype.Of(dtype.Unsigned, t.Bits())
		return x.Bitcast(unsigned).Div(y.Max(y.Int(1)).Bitcast(unsigned)).Bitcast(t)
	}
	if left.NonNegative() {
		return divide(x)
	}
	// Below zero, the floor of x/y is the complement of ^x/y.
	sign := x.Shr(x.Int(int64(t.Bits() - 1)))
	return divide(x.Xor(sign)).Xor(sign)
}

func (g *Generator) precomputed(e dim.Expr) (size int, ok bool) {
	if g.Host == nil {
		return 0, false
	}
	return g.Host.Precompute(e)
}

// Bounded is Index for a number that is compared or divided. Sums and products may wrap around, but such a number must fit.
func (g *Generator) Bounded(e dim.Expr) *kernel.Value {
	if g.Host != nil {
		g.Host.Bound(e)
	}
	return g.Index(e)
}

// wide computes e as an I64.
func (g *Generator) wide(e dim.Expr) *kernel.Value {
	if n, fixed := e.Value(); fixed {
		return g.B.Int(kernel.Index, n)
	}
	if size, ok := g.precomputed(e); ok {
		return g.B.WideSize(size)
	}
	return g.Bounded(e).Convert(kernel.Index.Elem)
}

// LaneStride writes e as base + stride*lane, where neither varies between lanes.
func (g *Generator) LaneStride(e dim.Expr) (base, stride dim.Expr, ok bool) {
	if g.Lanes == 1 {
		return e, dim.Zero, true
	}
	stride, ok = e.Stride(g.Lane)
	base = e.Sub(stride.Mul(g.Lane))
	return base, stride, ok && !g.variesByLane(base) && !g.variesByLane(stride)
}

// Test computes whether all the predicates hold.
func (g *Generator) Test(predicates []dim.Expr) *kernel.Value {
	all := g.B.Int(kernel.Index.Of(dtype.Bool), 1)
	for _, m := range predicates {
		all = all.And(g.nonNegative(m))
	}
	return all
}

func (g *Generator) nonNegative(predicate dim.Expr) *kernel.Value {
	base, stride, ok := g.LaneStride(predicate)
	step, fixed := stride.Value()
	const reach = 1 << 24
	if !ok || !fixed || step == 0 || max(step, -step)*int64(g.Lanes) > reach {
		return g.B.Index(0).Le(g.Bounded(predicate))
	}
	// Comparing in 32 bits gives a mask of the width that the data has.
	lanes := g.B.LaneIDs(kernel.Type{Elem: dtype.I32, Lanes: g.Lanes})
	bound := g.Index(dim.Clamp(base, dim.Const(-reach), dim.Const(reach))).Convert(dtype.I32)
	return lanes.Mul(lanes.Int(-step)).Le(bound)
}

// Load reads the element at a position for each active lane: as one scalar, one vector or a gather, by the position's stride.
func (g *Generator) Load(m *kernel.Memory, position dim.Expr, mask *kernel.Value) *kernel.Value {
	base, stride, strided := g.LaneStride(position)
	switch {
	case strided && stride == dim.Zero:
		if mask != nil && mask.Type.Lanes > 1 {
			mask = nil
		}
		return g.B.Load(m, g.Index(base), 1, mask)
	case strided && stride == dim.One:
		return g.B.Load(m, g.Index(base), g.Lanes, mask)
	case strided && stride.Within(dim.Const(2)):
		// A broadcast whose source may turn out to have size 1.
		x := g.B.Variable(g.B.Int(kernel.Type{Elem: m.Elem, Lanes: g.Lanes}, 0))
		g.If([]dim.Expr{stride.Plus(-1)},
			func() { x.Set(g.Load(m, base.Add(g.Lane), mask)) },
			func() { x.Set(g.Load(m, base, mask)) })
		return x.Get()
	case strided && mask == nil:
		lanes := make([]*kernel.Value, g.Lanes)
		for i := range lanes {
			lanes[i] = g.B.Load(m, g.Index(base.Add(stride.Times(int64(i)))), 1, nil)
		}
		return g.B.Assemble(lanes)
	}
	if first, offsets := g.asPermutation(position); offsets != nil && mask == nil {
		x, lanes := g.B.Load(m, g.Index(first), g.Lanes, nil), make([]*kernel.Value, g.Lanes)
		for i, offset := range offsets {
			lanes[i] = x.Extract(offset, 1)
		}
		return g.B.Assemble(lanes)
	}
	return g.B.Load(m, g.Index(position), g.Lanes, mask)
}

// asPermutation returns each lane's offset from the first, if the lanes have the positions of one vector in some fixed order.
func (g *Generator) asPermutation(position dim.Expr) (first dim.Expr, offsets []int) {
	if first = position.Substitute(dim.Bindings{g.Lane: dim.Zero}); g.variesByLane(first) {
		return first, nil
	}
	for lane := range g.Lanes {
		offset, fixed := position.Substitute(dim.Bindings{g.Lane: dim.Const(lane)}).Sub(first).Value()
		if !fixed || offset < 0 || int(offset) >= g.Lanes || slices.Contains(offsets, int(offset)) {
			return first, nil
		}
		offsets = append(offsets, int(offset))
	}
	return first, offsets
}

// Store is the inverse of load.
func (g *Generator) Store(m *kernel.Memory, position dim.Expr, x, mask *kernel.Value) {
	switch base, stride, strided := g.LaneStride(position); {
	case strided && stride == dim.Zero:
		// Only the first lane counts: the others would have other positions.
		if x.Type.Lanes > 1 {
			x = x.Extract(0, 1)
		}
		g.B.Store(m, g.Index(base), x, nil)
	case strided && stride == dim.One && g.firstLanes[mask] == 0:
		g.B.Store(m, g.Index(base), x.Splat(g.Lanes), mask)
	case !g.storeRuns(m, position, x, mask):
		g.B.Store(m, g.Index(position), x, mask)
	}
}

// storeRuns stores each run of lanes that are neighbours in memory, if the active lanes are known and their positions follow from
// their numbers. A few narrow stores are quicker than a scatter, or than a masked store, which AMD's cores run as microcode.
func (g *Generator) storeRuns(m *kernel.Memory, position dim.Expr, x, mask *kernel.Value) bool {
	count := g.firstLanes[mask]
	if mask == nil {
		count = g.Lanes
	}
	positions := make([]dim.Expr, count)
	for lane := range positions {
		if positions[lane] = position.Substitute(dim.Bindings{g.Lane: dim.Const(lane)}); g.variesByLane(positions[lane]) {
			return false
		}
	}
	for done := 0; done < count; {
		run := 1
		for done+2*run <= count && Adjacent(positions[done:done+2*run]) {
			run *= 2
		}
		g.B.Store(m, g.Index(positions[done]), x.Splat(g.Lanes).Extract(done, run), nil)
		done += run
	}
	return count > 0
}
