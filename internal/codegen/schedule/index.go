package schedule

import (
	"math/bits"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// index computes an expression over the generator's symbols: a scalar, unless it varies between lanes.
func (g *generator) index(e dim.Expr) *kernel.Value {
	sum, offset := e.Split()
	if sum == dim.Zero {
		return g.b.Int(g.b.IndexType, offset)
	}
	x, ok := recall(g, func(s *scope) map[dim.Expr]*kernel.Value { return s.indexes }, sum)
	if !ok {
		x = g.polynomial(sum)
		g.scope().indexes[sum] = x
	}
	return x.Add(x.Int(offset))
}

// polynomial adds and multiplies from the outermost loop inwards, so that what is invariant can be hoisted.
func (g *generator) polynomial(e dim.Expr) *kernel.Value {
	terms := e.Terms()
	for _, t := range terms {
		slices.SortStableFunc(t.Atoms, func(a, b dim.Expr) int { return g.depth(a) - g.depth(b) })
	}
	slices.SortStableFunc(terms, func(s, t dim.Term) int { return g.depth(s.Atoms[len(s.Atoms)-1]) - g.depth(t.Atoms[len(t.Atoms)-1]) })
	var total *kernel.Value
	for _, t := range terms {
		product := g.b.Int(g.b.IndexType, t.Coefficient)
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
func (g *generator) depth(e dim.Expr) int {
	depth := 0
	for _, s := range e.Symbols() {
		if depth = max(depth, g.symbols[s].depth); g.symbols[s].value.Type.Lanes > 1 {
			return len(g.scopes) + 1
		}
	}
	return depth
}

// varies reports whether e may differ between lanes.
func (g *generator) varies(e dim.Expr) bool { return g.depth(e) > len(g.scopes) }

func (g *generator) atom(a dim.Expr) *kernel.Value {
	kind, left, right := a.Atom()
	if kind == dim.Symbol {
		return g.symbols[a].value
	}
	if g.gpu != nil && g.gpu.host.invariant(a) {
		return g.b.Size(g.gpu.host.size(a))
	}
	x, y := g.bounded(left), g.bounded(right)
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

// laneStride writes e as base + stride*lane, where neither varies between lanes.
func (g *generator) laneStride(e dim.Expr) (base, stride dim.Expr, ok bool) {
	if g.lanes == 1 {
		return e, dim.Zero, true
	}
	stride, ok = e.Stride(g.lane)
	base = e.Sub(stride.Mul(g.lane))
	return base, stride, ok && !g.varies(base) && !g.varies(stride)
}

// holds computes whether no margin is negative.
func (g *generator) holds(margins []dim.Expr) *kernel.Value {
	all := g.b.Int(kernel.Index.Of(dtype.Bool), 1)
	for _, m := range margins {
		all = all.And(g.nonNegative(m))
	}
	return all
}

func (g *generator) nonNegative(margin dim.Expr) *kernel.Value {
	base, stride, ok := g.laneStride(margin)
	step, fixed := stride.Value()
	const reach = 1 << 24
	if !ok || !fixed || step == 0 || max(step, -step)*int64(g.lanes) > reach {
		return g.b.Index(0).Le(g.bounded(margin))
	}
	// Comparing in 32 bits gives a mask of the width that the data has.
	lanes := g.b.LaneIDs(kernel.Type{Elem: dtype.I32, Lanes: g.lanes})
	bound := g.index(dim.Clamp(base, dim.Const(-reach), dim.Const(reach))).Convert(dtype.I32)
	return lanes.Mul(lanes.Int(-step)).Le(bound)
}

// load reads the element at a position, for each lane of the mask.
func (g *generator) load(m *kernel.Memory, position dim.Expr, mask *kernel.Value) *kernel.Value {
	base, stride, strided := g.laneStride(position)
	switch {
	case strided && stride == dim.Zero:
		if mask != nil && mask.Type.Lanes > 1 {
			mask = nil
		}
		return g.b.Load(m, g.index(base), 1, mask)
	case strided && stride == dim.One:
		return g.b.Load(m, g.index(base), g.lanes, mask)
	case strided && stride.Within(dim.Const(2)):
		// A broadcast whose source may turn out to have size 1.
		x := g.b.Variable(g.b.Int(kernel.Type{Elem: m.Elem, Lanes: g.lanes}, 0))
		g.branch([]dim.Expr{stride.Plus(-1)},
			func() { x.Set(g.load(m, base.Add(g.lane), mask)) },
			func() { x.Set(g.load(m, base, mask)) })
		return x.Get()
	case strided && mask == nil:
		lanes := make([]*kernel.Value, g.lanes)
		for i := range lanes {
			lanes[i] = g.b.Load(m, g.index(base.Add(stride.Times(int64(i)))), 1, nil)
		}
		return g.b.Assemble(lanes)
	}
	return g.b.Load(m, g.index(position), g.lanes, mask)
}

// store is the inverse of load.
func (g *generator) store(m *kernel.Memory, position dim.Expr, x, mask *kernel.Value) {
	switch base, stride, strided := g.laneStride(position); {
	case strided && stride == dim.Zero:
		// Only the first lane counts: the others would have other positions.
		if x.Type.Lanes > 1 {
			x = x.Extract(0, 1)
		}
		g.b.Store(m, g.index(base), x, nil)
	case strided && stride == dim.One && g.firstLanes[mask] > 0:
		// A few narrow stores are quicker than a masked one, on some chips by far.
		for done, count := 0, g.firstLanes[mask]; done < count; {
			lanes := 1 << (bits.Len(uint(count-done)) - 1)
			g.b.Store(m, g.index(base.Plus(int64(done))), x.Splat(g.lanes).Extract(done, lanes), nil)
			done += lanes
		}
	case strided && stride == dim.One:
		g.b.Store(m, g.index(base), x.Splat(g.lanes), mask)
	default:
		g.b.Store(m, g.index(position), x, mask)
	}
}
