package schedule

import (
	"maps"
	"slices"

	"github.com/tenon/tenon/internal/codegen/maths"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/kernel"
)

// A nodeKey is a node and all that its value depends on.
type nodeKey struct {
	node *formula.Node
	at   string
	mask *kernel.Value
}

func (g *generator) key(n *formula.Node, p point) nodeKey {
	key := nodeKey{node: n, at: string(dim.AppendKey(nil, p.values(n.Free)...))}
	if g.differs(n, p) {
		key.mask = p.mask
	}
	return key
}

func (p point) values(vars []dim.Expr) []dim.Expr {
	values := make([]dim.Expr, len(vars))
	for i, v := range vars {
		values[i] = p.at[v]
	}
	return values
}

// differs reports whether n may differ between the lanes of p.
func (g *generator) differs(n *formula.Node, p point) bool {
	return slices.ContainsFunc(p.values(n.Free), g.varies)
}

func (g *generator) known(n *formula.Node, p point) (*kernel.Value, bool) {
	return recall(g, func(s *scope) map[nodeKey]*kernel.Value { return s.nodes }, g.key(n, p))
}

// define gives n a value at p, for the rest of the scope.
func (g *generator) define(n *formula.Node, p point, x *kernel.Value) {
	g.scope().nodes[g.key(n, p)] = x
}

// value computes n at p. The result is a scalar if it is plainly the same in all lanes.
func (g *generator) value(n *formula.Node, p point) *kernel.Value {
	x, ok := g.known(n, p)
	if !ok {
		x = g.compute(n, p)
		g.define(n, p, x)
	}
	return x
}

func scalarOf(t dtype.Type) kernel.Type { return kernel.Type{Elem: kernel.Storage(t), Lanes: 1} }

// zero returns a value of the type that n has at p.
func (g *generator) zero(n *formula.Node, p point) *kernel.Value {
	t := scalarOf(n.DType)
	if g.differs(n, p) {
		t.Lanes = g.lanes
	}
	return g.b.Bits(t, 0)
}

func (g *generator) compute(n *formula.Node, p point) *kernel.Value {
	if n == g.stash.node && g.stash.filled {
		n = g.region.Target
	}
	switch n.Kind {
	case formula.Const:
		return g.b.Bits(scalarOf(n.DType), n.Bits)
	case formula.Index:
		return g.wide(g.exprs(n, p)[0])
	case formula.Scalar:
		x := g.b.WideSize(len(g.face.Symbols) + slices.Index(g.face.Scalars, n.Tensor))
		return maths.Apply(hlo.Convert, n.DType, dtype.I64, x)
	case formula.Load:
		return g.load(g.memory[n.Tensor], g.exprs(n, p)[0], p.mask)
	case formula.Bind:
		_, lo, hi := n.Exprs[0].Atom()
		return g.asIndex(g.value(n.Args[0], p)).Max(g.bounded(lo)).Min(g.bounded(hi))
	case formula.Choose:
		return g.choose(n, p)
	case formula.Reduce, formula.Fold:
		g.reduce(n, []point{p})
		return g.value(n, p)
	case formula.Apply:
		return g.apply(n, p)
	}
	panic("schedule: a carried value is used outside its fold")
}

// asIndex converts an integer to the type of positions. One that does not fit becomes one that is beyond any.
func (g *generator) asIndex(x *kernel.Value) *kernel.Value {
	from, to := x.Type.Elem, g.b.IndexType.Elem
	if from != to && from.Bits() >= to.Bits() {
		most := int64(1)<<(to.Bits()-1) - 1
		if x = x.Min(x.Int(most)); from.Is(dtype.Signed) {
			x = x.Max(x.Int(-most))
		}
	}
	return x.Convert(to)
}

// exprs returns n's expressions at p, in terms of the generator's symbols.
func (g *generator) exprs(n *formula.Node, p point) []dim.Expr {
	at := p.at
	if len(n.Binds) > 0 {
		at = dim.Bindings{}
		maps.Copy(at, p.at)
		for _, bind := range n.Binds {
			_, lo, hi := bind.Exprs[0].Atom()
			at[bind.Exprs[0]] = g.name(g.value(bind, p), lo, hi)
		}
	}
	exprs := make([]dim.Expr, len(n.Exprs))
	for i, e := range n.Exprs {
		exprs[i] = e.Substitute(at)
	}
	return exprs
}

func (g *generator) apply(n *formula.Node, p point) *kernel.Value {
	if n.Op == hlo.Add || n.Op == hlo.Sub {
		for i, product := range n.Args {
			if !g.contracts(product) {
				continue
			}
			x, y, z := g.value(product.Args[0], p), g.value(product.Args[1], p), g.value(n.Args[1-i], p)
			switch {
			case n.Op == hlo.Add:
				return x.LooseMulAdd(y, z)
			case i == 0:
				return x.LooseMulAdd(y, z.Neg())
			}
			return x.Neg().LooseMulAdd(y, z)
		}
	}
	args := make([]*kernel.Value, len(n.Args))
	for i, arg := range n.Args {
		args[i] = g.value(arg, p)
	}
	return maths.Apply(n.Op, n.DType, n.Args[len(args)-1].DType, args...)
}

// contracts reports whether n is a product that may go unrounded into a sum. One with a second user may not: a
// softmax relies on x*s - max(x*s) being at most zero.
func (g *generator) contracts(n *formula.Node) bool {
	return n.Kind == formula.Apply && n.Op == hlo.Mul && n.DType.Is(dtype.Float) && g.uses[n] == 1
}

// margins returns the conditions of a Choose at p, as those that are the same in all lanes and the others.
func (g *generator) margins(n *formula.Node, p point) (uniform, varying []dim.Expr, possible bool) {
	margins := g.exprs(n, p)
	for i, m := range margins {
		if g.varies(m) {
			margins[i] = dim.Margin(m)
		}
	}
	margins, possible = g.undecided(margins)
	for _, m := range margins {
		if g.varies(m) {
			varying = append(varying, m)
		} else {
			uniform = append(uniform, m)
		}
	}
	return uniform, varying, possible
}

func (g *generator) choose(n *formula.Node, p point) *kernel.Value {
	yes, no := n.Args[0], n.Args[1]
	uniform, varying, possible := g.margins(n, p)
	switch {
	case !possible:
		return g.value(no, p)
	case len(uniform) == 0 && len(varying) == 0:
		return g.value(yes, p)
	case yes.Kind == formula.Const && no.Kind == formula.Const:
		return g.holds(slices.Concat(uniform, varying)).Select(g.value(yes, p), g.value(no, p))
	case len(varying) == 0 && p.mask == nil && yes.Kind == formula.Load && len(yes.Binds) == 0 && no.Kind == formula.Const:
		// Padding, with no branch.
		inside := g.holds(uniform)
		x := g.load(g.memory[yes.Tensor], g.exprs(yes, p)[0], inside)
		if no.Bits == 0 {
			return x
		}
		return inside.Select(x, g.value(no, p))
	}
	result := g.b.Variable(g.zero(n, p))
	g.branch(uniform, func() {
		if len(varying) == 0 {
			result.Set(g.value(yes, p))
			return
		}
		mixed := func() {
			inside := g.holds(varying)
			result.Set(inside.Select(g.masked(yes, p, inside), g.masked(no, p, inside.Not())))
		}
		if ends, ok := g.atEnds(varying); ok && yes.Kind == formula.Load {
			g.branch(ends, func() { result.Set(g.value(yes, p)) }, mixed)
		} else {
			mixed()
		}
	}, func() { result.Set(g.value(no, p)) })
	return result.Get()
}

// atEnds returns margins at the first lane and the last, if what holds there holds between them.
func (g *generator) atEnds(margins []dim.Expr) (ends []dim.Expr, ok bool) {
	for _, m := range margins {
		base, stride, linear := g.laneStride(m)
		if !linear {
			return nil, false
		}
		ends = append(ends, base, base.Add(stride.Times(int64(g.lanes-1))))
	}
	return ends, true
}

// masked computes n for some of p's lanes, which may be none.
func (g *generator) masked(n *formula.Node, p point, lanes *kernel.Value) *kernel.Value {
	if n.Kind == formula.Const {
		return g.value(n, p)
	}
	if p.mask != nil {
		lanes = lanes.And(p.mask)
	}
	result := g.b.Variable(g.zero(n, p))
	g.b.If(anyLane(lanes), g.scoped(func() { result.Set(g.value(n, point{p.at, lanes})) }), nil)
	return result.Get()
}

func anyLane(mask *kernel.Value) *kernel.Value { return mask.FoldLanes((*kernel.Value).Or) }

// write stores x in the region's output.
func (g *generator) write(p point, x *kernel.Value) {
	g.store(g.memory[g.region.Output()], g.exprs(g.region.Target, p)[0], x, p.mask)
}
