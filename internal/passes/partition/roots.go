package partition

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// Each function here starts one kind of region at the value that it stores. It requests what the region needs, and
// returns a function that builds it.

// everyElement returns the access that loops over a shape, with its axes in the given order.
func (r *region) everyElement(t hlo.Type, order []int) *access {
	a := &access{region: r, index: make([]dim.Expr, t.Rank())}
	for _, axis := range order {
		a.index[axis] = r.Var(t.Shape[axis])
	}
	if a.scope = loopsOf(hlo.Pick(a.index, order)); t.DType.Is(dtype.Complex) {
		a.part = r.Var(dim.Const(2))
		a.scope = append(a.scope, a.part)
	}
	return a
}

// store returns a region of the given kind whose loops are a's, and which stores in t at index.
func (a *access) store(kind formula.RegionKind, t *formula.Tensor, index []dim.Expr, body *formula.Node) *formula.Region {
	return &formula.Region{Kind: kind, Loops: a.scope, Target: a.region.Element(t, t.Position(index), a.part), Body: body}
}

func (p *partitioner) elements(v *hlo.Value, r *region) func() *formula.Region {
	t := p.tensor(v)
	a := r.everyElement(v.Type, t.Order)
	body := p.compute(v, a)
	return func() *formula.Region { return a.store(formula.Map, t, a.index, body()) }
}

func (p *partitioner) contraction(e *epilogue) func() *formula.Region {
	d := p.of(e.anchor).product
	a := &access{region: e.region, index: e.index, scope: loopsOf(hlo.Pick(e.loops, slices.Concat(d.batch, d.rows, d.columns)))}
	a.flat = true
	body := p.compute(e.root, a)
	return func() *formula.Region {
		region := a.store(formula.Contraction, p.tensor(e.root), e.index, body())
		region.Product, region.Factors, region.Rows, region.Columns = e.region.product, e.region.factors, len(loopsOf(hlo.Pick(e.loops, d.rows))), len(d.columns)
		attr, _ := e.anchor.Attr.(hlo.DotAttr)
		region.Block, region.Headroom, region.FewRows, region.Remark = e.region.blockSum, attr.Headroom, attr.FewRows, attr.Remark
		region.Sparse = p.SkipsZeros && e.anchor.Op == hlo.Dot && isSparse(d)
		region.WarmWeights = p.Prefetches && p.of(e.anchor).warm && e.anchor.Op == hlo.Dot && p.of(d.factors[1]).constant
		if region.Attention = e.region.attention; region.Attention != nil {
			region.Kind = formula.Attention
		}
		return region
	}
}

func (p *partitioner) update(v *hlo.Value, r *region) func() *formula.Region {
	patch := v.Args[1]
	a := r.everyElement(patch.Type, hlo.Range(patch.Rank()))
	index := slices.Clone(a.index)
	for axis, start := range v.Args[2:] {
		index[axis] = index[axis].Add(p.bind(start, a.at(startIndex(start, a.index)), dim.Zero, v.Shape[axis].Sub(patch.Shape[axis])))
	}
	body := p.request(patch, *a)
	return func() *formula.Region { return a.store(formula.Map, p.tensor(v), index, body.node()) }
}

func (p *partitioner) scatter(v *hlo.Value, r *region) func() *formula.Region {
	updates := v.Args[1]
	a := r.everyElement(updates.Type, hlo.Range(updates.Rank()))
	a.guarded = true
	// A start that is clamped to these bounds is still wholly outside.
	index := p.indexed(v, v.Args[2:], a, func(axis int, window dim.Expr) (lo, hi dim.Expr) { return window.Neg(), v.Shape[axis] })
	update, combine := p.request(updates, *a), p.scalarBlock(v, a)
	return func() *formula.Region {
		region := a.store(formula.Scatter, p.tensor(v), index, nil)
		region.Body = combine(region.Target, update.node())[0]
		var predicates []dim.Expr
		for axis, i := range index {
			predicates = append(predicates, i, v.Shape[axis].Plus(-1).Sub(i))
		}
		region.Guard = r.Guard(predicates)
		return region
	}
}

// along returns the access that loops over v with one axis innermost. That loop is there even if its extent is 1.
func (p *partitioner) along(v *hlo.Value, axis int, r *region) *access {
	order := slices.DeleteFunc(slices.Clone(p.of(v).order), func(other int) bool { return other == axis })
	a := r.everyElement(v.Type, order)
	a.index[axis] = r.Loop(v.Shape[axis])
	a.scope, a.flat = append(a.scope, a.index[axis]), true
	return a
}

func (p *partitioner) prefix(v *hlo.Value, r *region) func() *formula.Region {
	attr := v.Attr.(hlo.ReduceAttr)
	a := p.along(v, attr.Axes[0], r)
	element := p.request(v.Args[0], *a)
	return func() *formula.Region {
		region := a.store(formula.Prefix, p.tensor(v), a.index, element.node())
		region.Combine = attr.Combine
		return region
	}
}

// maxSelection bounds the positions that are found without sorting the rest, unless the policy is SelectsMany.
const maxSelection = 256

// isSelection reports whether v is the first positions of an Argsort, and is stored in its place.
func (p *partitioner) isSelection(v *hlo.Value) bool {
	if !isCrop(v) || v.Args[0].Op != hlo.Argsort {
		return false
	}
	order, axis := v.Args[0], v.Args[0].Attr.(int)
	pays := v.Shape[axis].AtMost(dim.Const(maxSelection)) || p.SelectsMany && len(p.of(order).users) == 1
	return pays && v.Shape.With(axis, order.Shape[axis]).Equal(order.Shape)
}

// sort stores v, which is an Argsort or a selection from it.
func (p *partitioner) sort(v, order *hlo.Value, r *region) func() *formula.Region {
	axis := order.Attr.(int)
	a := p.along(v, axis, r)
	pair := [2]dim.Expr{r.Loop(order.Shape[axis]), r.Loop(order.Shape[axis])}
	var keys []*access
	for _, key := range order.Args {
		for _, position := range pair {
			element := a.at(dim.Shape(a.index).With(axis, position))
			element.repeats = true
			keys = append(keys, p.request(key, element))
		}
	}
	less := p.scalarBlock(order, a)
	return func() *formula.Region {
		region := a.store(formula.Sort, p.tensor(v), a.index, less(nodes(keys)...)[0])
		region.Pair, region.TopK = pair, v != order
		return region
	}
}
