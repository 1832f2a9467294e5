package partition

import (
	"fmt"

	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// A thunk builds a node, once the fate of every value under it has been decided.
type thunk = func() *formula.Node

// compute requests what one element of v is made of.
func (p *partitioner) compute(v *hlo.Value, a *access) thunk {
	b := a.region
	switch v.Op {
	case hlo.Const:
		return func() *formula.Node { return b.Const(v.Literal()) }
	case hlo.Iota:
		return func() *formula.Node { return b.Index(v.DType, a.index[v.Attr.(int)]) }
	case hlo.Sizes:
		exprs := v.Attr.([]dim.Expr)
		if step, ok := commonDifference(exprs); ok {
			return func() *formula.Node { return b.Index(v.DType, exprs[0].Add(v.Shape.Flatten(a.index).Mul(step))) }
		}
		return b.bisect(v.Shape.Flatten(a.index), dim.Static(hlo.Range(len(exprs))...), func(i int) thunk {
			return func() *formula.Node { return b.Index(v.DType, exprs[i]) }
		})
	case hlo.Real, hlo.Imag:
		part := a.at(a.index)
		part.part = dim.Const(int(v.Op - hlo.Real))
		return p.request(v.Args[0], part).node
	case hlo.Complex:
		return b.bisect(a.part, dim.Static(0, 1), func(i int) thunk {
			half := a.at(a.index)
			half.part, half.guarded = dim.Zero, true
			return p.request(v.Args[i], half).node
		})
	case hlo.Pad:
		return p.pad(v, a)
	case hlo.Concat:
		return p.concat(v, a)
	case hlo.Gather:
		return p.gather(v, a)
	case hlo.Reduce:
		if p.of(v).product != nil {
			return p.sumOfBlocks(v)
		}
		return p.reduce(v, a)
	case hlo.Result:
		return p.fold(v.Args[0], v.Attr.(int), a)
	case hlo.Transform:
		return p.transformElement(v, a)
	case hlo.Attention:
		return p.attend(v)
	case hlo.Dot:
		return p.dot(v, a)
	}
	if v.IsPlainView() {
		source := a.at(v.SourceIndex(a.index))
		source.repeats = source.repeats || repeatsElements(v, a)
		return p.request(v.Args[0], source).node
	}
	if !v.Op.Is(hlo.Elementwise) {
		panic(fmt.Sprintf("partition: %v cannot be fused", v.Op))
	}
	args := p.requestAll(v.Args, a.at(a.index))
	return func() *formula.Node { return b.Apply(v.Op, v.DType, nodes(args)...) }
}

func (p *partitioner) requestAll(values []*hlo.Value, a access) []*access {
	accesses := make([]*access, len(values))
	for i, v := range values {
		accesses[i] = p.request(v, a)
	}
	return accesses
}

func nodes(accesses []*access) []*formula.Node {
	built := make([]*formula.Node, len(accesses))
	for i, a := range accesses {
		built[i] = a.node()
	}
	return built
}

// commonDifference returns the step of an arithmetic progression, such as the positions that follow a cache.
func commonDifference(exprs []dim.Expr) (step dim.Expr, ok bool) {
	if len(exprs) < 3 {
		return dim.Zero, false
	}
	step = exprs[1].Sub(exprs[0])
	for i, e := range exprs[1:] {
		if e.Sub(exprs[i]) != step {
			return dim.Zero, false
		}
	}
	return step, true
}

// bisect chooses the last piece whose start is at most position.
func (r *region) bisect(position dim.Expr, starts []dim.Expr, piece func(i int) thunk) thunk {
	if len(starts) == 1 {
		return piece(0)
	}
	half := len(starts) / 2
	lower := func() thunk { return r.bisect(position, starts[:half], piece) }
	upper := func() thunk { return r.bisect(position, starts[half:], func(i int) thunk { return piece(half + i) }) }
	return r.choose([]dim.Expr{position.Sub(starts[half])}, upper, lower)
}

// choose requests only the sides that can be chosen.
func (r *region) choose(predicates []dim.Expr, yes, no func() thunk) thunk {
	predicates, possible := formula.Undecided(predicates)
	switch {
	case !possible:
		return no()
	case len(predicates) == 0:
		return yes()
	}
	first, second := yes(), no()
	return func() *formula.Node { return r.Choose(predicates, first(), second()) }
}
