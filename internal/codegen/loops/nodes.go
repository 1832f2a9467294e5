package loops

import (
	"cmp"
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

func (g *Generator) key(n *formula.Node, p Point) nodeKey {
	key := nodeKey{node: n, at: string(dim.AppendKey(nil, p.values(n.Free)...))}
	if g.Varies(n, p) {
		key.mask = p.Mask
	}
	return key
}

func (p Point) values(vars []dim.Expr) []dim.Expr {
	values := make([]dim.Expr, len(vars))
	for i, v := range vars {
		values[i] = p.At[v]
	}
	return values
}

// Varies reports whether n may differ between the lanes of p.
func (g *Generator) Varies(n *formula.Node, p Point) bool {
	return slices.ContainsFunc(p.values(n.Free), g.variesByLane)
}

// Lookup returns the value that n has at p, if an open block has computed it.
func (g *Generator) Lookup(n *formula.Node, p Point) (*kernel.Value, bool) {
	return recall(g, func(s *scope) map[nodeKey]*kernel.Value { return s.nodes }, g.key(n, p))
}

// Define gives n a value at p, for the rest of the scope.
func (g *Generator) Define(n *formula.Node, p Point, x *kernel.Value) {
	g.scope().nodes[g.key(n, p)] = x
}

// Replace has the node by evaluated in place of n from now on, or n itself again if by is nil.
func (g *Generator) Replace(n, by *formula.Node) { g.replaced[n] = by }

// Eval computes n at p. The result is a scalar if it is plainly the same in all lanes.
func (g *Generator) Eval(n *formula.Node, p Point) *kernel.Value {
	x, ok := g.Lookup(n, p)
	if !ok {
		x = g.compute(n, p)
		g.Define(n, p, x)
	}
	return x
}

// ScalarOf returns the kernel's type for one element of type t.
func ScalarOf(t dtype.Type) kernel.Type { return kernel.Type{Elem: kernel.Storage(t), Lanes: 1} }

// Zero returns a value of the type that n has at p.
func (g *Generator) Zero(n *formula.Node, p Point) *kernel.Value {
	t := ScalarOf(n.DType)
	if g.Varies(n, p) {
		t.Lanes = g.Lanes
	}
	return g.B.Bits(t, 0)
}

func (g *Generator) compute(n *formula.Node, p Point) *kernel.Value {
	n = cmp.Or(g.replaced[n], n)
	switch n.Kind {
	case formula.Const:
		return g.B.Bits(ScalarOf(n.DType), n.Bits)
	case formula.Index:
		return g.wide(g.Exprs(n, p)[0])
	case formula.Scalar:
		x := g.B.WideSize(len(g.Interface.Symbols) + slices.Index(g.Interface.Scalars, n.Tensor))
		return maths.Apply(hlo.Convert, n.DType, dtype.I64, x)
	case formula.Load:
		if index := n.TableIndex(); index != nil && g.Lanes >= 16 && g.Lanes <= g.B.Features.PermuteLanes && g.Varies(n, p) {
			return g.Eval(index, p).Splat(g.Lanes).Lookup(g.Memory[n.Tensor])
		}
		return g.Load(g.Memory[n.Tensor], g.Exprs(n, p)[0], p.Mask)
	case formula.Bind:
		_, lo, hi := n.Exprs[0].Atom()
		return g.asIndex(g.Eval(n.Args[0], p)).Max(g.Bounded(lo)).Min(g.Bounded(hi))
	case formula.Choose:
		return g.choose(n, p)
	case formula.Reduce, formula.Fold:
		g.reduce(n, []Point{p})
		return g.Eval(n, p)
	case formula.Apply:
		return g.apply(n, p)
	}
	panic("loops: a carried value is used outside its fold")
}

// asIndex converts an integer to the type of positions. One that does not fit becomes one that is beyond any.
func (g *Generator) asIndex(x *kernel.Value) *kernel.Value {
	from, to := x.Type.Elem, g.B.IndexType.Elem
	if from != to && from.Bits() >= to.Bits() {
		most := int64(1)<<(to.Bits()-1) - 1
		if x = x.Min(x.Int(most)); from.Is(dtype.Signed) {
			x = x.Max(x.Int(-most))
		}
	}
	return x.Convert(to)
}

// Exprs returns n's expressions at p, in terms of the generator's symbols.
func (g *Generator) Exprs(n *formula.Node, p Point) []dim.Expr {
	at := p.At
	if len(n.Binds) > 0 {
		at = dim.Bindings{}
		maps.Copy(at, p.At)
		for _, bind := range n.Binds {
			_, lo, hi := bind.Exprs[0].Atom()
			at[bind.Exprs[0]] = g.Symbol(g.Eval(bind, p), lo, hi)
		}
	}
	exprs := make([]dim.Expr, len(n.Exprs))
	for i, e := range n.Exprs {
		exprs[i] = e.Substitute(at)
	}
	return exprs
}

func (g *Generator) apply(n *formula.Node, p Point) *kernel.Value {
	if n.Op == hlo.Add || n.Op == hlo.Sub {
		for i, product := range n.Args {
			if !g.contracts(product) {
				continue
			}
			x, y, z := g.Eval(product.Args[0], p), g.Eval(product.Args[1], p), g.Eval(n.Args[1-i], p)
			switch {
			case n.Op == hlo.Add:
				return x.LooseMulAdd(y, z)
			case i == 0:
				return x.LooseMulAdd(y, z.Neg())
			}
			return x.Neg().LooseMulAdd(y, z)
		}
	}
	if m, ok := g.asGelu(n); ok {
		return g.gelu(m, p)
	}
	if x := g.compareAsPositions(n, p); x != nil {
		return x
	}
	args := make([]*kernel.Value, len(n.Args))
	for i, arg := range n.Args {
		args[i] = g.Eval(arg, p)
	}
	return maths.Apply(n.Op, n.DType, n.Args[len(args)-1].DType, args...)
}

// compareAsPositions does a comparison of I64 in the narrower type of positions, where that is exact because one side is a
// position. For any other node it returns nil.
func (g *Generator) compareAsPositions(n *formula.Node, p Point) *kernel.Value {
	if g.Host == nil || n.Op != hlo.Lt && n.Op != hlo.Le {
		return nil
	}
	for i, x := range n.Args {
		if x.Kind != formula.Index {
			continue
		}
		position := g.Exprs(x, p)[0]
		if _, isHosts := g.precomputed(position); !isHosts {
			sides := []*kernel.Value{g.Bounded(position)}
			sides = slices.Insert(sides, 1-i, g.asIndex(g.Eval(n.Args[1-i], p)))
			return maths.Apply(n.Op, n.DType, g.B.IndexType.Elem, sides...)
		}
	}
	return nil
}

// contracts reports whether n is a product that may be fused into a multiply-add. One with a second user may not, since
// the users would then see different roundings, and a softmax relies on x*s - max(x*s) being at most zero.
func (g *Generator) contracts(n *formula.Node) bool {
	_, isGelu := g.asGelu(n)
	return n.Applies(hlo.Mul) && n.DType.Is(dtype.Float) && g.uses[n] == 1 && !isGelu
}

// Predicates returns the open predicates of a Choose at p: those that are the same in all lanes, and the others.
func (g *Generator) Predicates(n *formula.Node, p Point) (uniform, varying []dim.Expr, possible bool) {
	predicates := g.Exprs(n, p)
	for i, m := range predicates {
		if g.variesByLane(m) {
			predicates[i] = dim.SimplifyPredicate(m)
		}
	}
	predicates, possible = g.Undecided(predicates)
	for _, m := range predicates {
		if !g.variesByLane(m) {
			uniform = append(uniform, m)
		} else if !g.holdsInAllLanes(m) {
			varying = append(varying, m)
		}
	}
	return uniform, varying, possible
}

// holdsInAllLanes reports whether the enclosing branches have established that.
func (g *Generator) holdsInAllLanes(predicate dim.Expr) bool {
	ends, linear := g.AtEnds([]dim.Expr{predicate})
	open, possible := g.Undecided(ends)
	return linear && possible && len(open) == 0
}

func (g *Generator) choose(n *formula.Node, p Point) *kernel.Value {
	yes, no := n.Args[0], n.Args[1]
	uniform, varying, possible := g.Predicates(n, p)
	switch {
	case !possible:
		return g.Eval(no, p)
	case len(uniform) == 0 && len(varying) == 0:
		return g.Eval(yes, p)
	case yes.Kind == formula.Const && no.Kind == formula.Const:
		return g.Test(slices.Concat(uniform, varying)).Select(g.Eval(yes, p), g.Eval(no, p))
	case len(varying) == 0 && p.Mask == nil && yes.Kind == formula.Load && len(yes.Binds) == 0 && no.Kind == formula.Const:
		// Padding, with no branch.
		inside := g.Test(uniform)
		x := g.Load(g.Memory[yes.Tensor], g.Exprs(yes, p)[0], inside)
		if no.Bits == 0 {
			return x
		}
		return inside.Select(x, g.Eval(no, p))
	}
	result := g.B.Variable(g.Zero(n, p))
	g.If(uniform, func() {
		if len(varying) == 0 {
			result.Set(g.Eval(yes, p))
			return
		}
		mixed := func() {
			inside := g.Test(varying)
			result.Set(inside.Select(g.masked(yes, p, inside), g.masked(no, p, inside.Not())))
		}
		if ends, ok := g.AtEnds(varying); ok && yes.Unconverted().Kind == formula.Load {
			g.If(ends, func() { result.Set(g.Eval(yes, p)) }, mixed)
		} else {
			mixed()
		}
	}, func() { result.Set(g.Eval(no, p)) })
	return result.Get()
}

// AtEnds returns the predicates at the first lane and the last, if they are linear in the lane and so hold between those too.
func (g *Generator) AtEnds(predicates []dim.Expr) (ends []dim.Expr, ok bool) {
	for _, m := range predicates {
		base, stride, linear := g.LaneStride(m)
		if !linear {
			return nil, false
		}
		ends = append(ends, base, base.Add(stride.Times(int64(g.Lanes-1))))
	}
	return ends, true
}

// masked computes n for some of p's lanes, which may be none.
func (g *Generator) masked(n *formula.Node, p Point, lanes *kernel.Value) *kernel.Value {
	if n.Kind == formula.Const {
		return g.Eval(n, p)
	}
	if p.Mask != nil {
		lanes = lanes.And(p.Mask)
	}
	result := g.B.Variable(g.Zero(n, p))
	g.B.If(AnyLane(lanes), g.Scoped(func() { result.Set(g.Eval(n, Point{p.At, lanes})) }), nil)
	return result.Get()
}

// AnyLane reports whether a mask has an active lane.
func AnyLane(mask *kernel.Value) *kernel.Value { return mask.FoldLanes((*kernel.Value).Or) }

// StoreResult stores x in the element of the region's output that p names.
func (g *Generator) StoreResult(p Point, x *kernel.Value) {
	g.Store(g.Memory[g.Region.Output()], g.Exprs(g.Region.Target, p)[0], x, p.Mask)
}

// StorePoint evaluates the region's Body at p and stores it, where the Guard holds.
func (g *Generator) StorePoint(p Point) {
	r := g.Region
	if r.Guard == nil {
		g.StoreResult(p, g.Eval(r.Body, p))
		return
	}
	inside := g.Eval(r.Guard, p)
	if inside.Type.Lanes > 1 {
		if p.Mask != nil {
			inside = inside.And(p.Mask)
		}
		p.Mask, inside = inside, AnyLane(inside)
	}
	g.B.If(inside, g.Scoped(func() { g.StoreResult(p, g.Eval(r.Body, p)) }), nil)
}
