package partition

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// maxHeadSize bounds the vectors of an attention, whose blocks are on the stack.
const maxHeadSize = 256

// findAttention recognises a Dot of values with the softmax of another Dot, however that is spelled, so that neither
// the scores nor their softmax is ever stored.
func (p *partitioner) findAttention(v *hlo.Value, d *product) {
	if v.DType != dtype.F32 || len(d.rows) == 0 || len(d.depth) != 1 || !d.sizes.Pick(d.columns).Count().AtMost(dim.Const(maxHeadSize)) {
		return
	}
	vars := d.vars(&formula.Builder{})
	weights, index := p.underViews(d.factors[0], hlo.Pick(vars, d.labels[0]))
	key := vars[d.depth[0]]
	axis := slices.Index(index, key)
	if axis < 0 || slices.ContainsFunc(dim.Shape(index).Drop([]int{axis}), func(e dim.Expr) bool { return e.Mentions(key) }) {
		return
	}
	users := 1
	if guarded := p.withoutNaN(weights); guarded != nil {
		weights, users = guarded, 2
	}
	if scores := p.softmaxOf(weights, users, axis); scores != nil && scores.Shape[axis] == key.Extent() {
		if inner := p.productUnder(scores); inner != nil {
			d.scores, d.dropsNaN, d.tiled = scores, users == 2, true
			p.of(inner).product.tiled, p.of(inner).product.inAttention = false, true
		}
	}
}

// private reports whether v has so many users and is needed by nothing else.
func (p *partitioner) private(v *hlo.Value, users int) bool {
	return len(slices.Compact(slices.Clone(p.of(v).users))) == users && !p.of(v).stored
}

// underViews follows an element through the plain views that have one user.
func (p *partitioner) underViews(v *hlo.Value, index []dim.Expr) (*hlo.Value, []dim.Expr) {
	for ; isPlainView(v) && p.private(v, 1); v = v.Args[0] {
		index = viewIndex(v, index)
	}
	return v, index
}

// withoutNaN returns x if v is x with 0 for each NaN, as PyTorch guards a row that is wholly masked. Otherwise it returns nil.
func (p *partitioner) withoutNaN(v *hlo.Value) *hlo.Value {
	if v.Op != hlo.Select || !p.private(v, 1) {
		return nil
	}
	test, zero, x := v.Args[0], v.Args[1].Splat(), v.Args[2]
	if test.Op != hlo.Ne || test.Args[0] != x || test.Args[1] != x || !p.private(test, 1) || zero == nil || zero.Float(0) != 0 {
		return nil
	}
	return x
}

// softmaxOf returns x if v, which has so many users, is exp(x - max x) / Σ exp(x - max x) along an axis. Otherwise it
// returns nil.
func (p *partitioner) softmaxOf(v *hlo.Value, users, axis int) *hlo.Value {
	// against returns the first argument of an op, if the second is that argument's reduction.
	against := func(v *hlo.Value, users int, op, combine hlo.Op) *hlo.Value {
		if v.Op != op || !p.private(v, users) || !p.private(v.Args[0], 2) {
			return nil
		}
		index := new(region).everyElement(v.Type, hlo.Range(v.Rank())).index
		total, at := p.underViews(v.Args[1], index)
		if attr, _ := total.Attr.(hlo.ReduceAttr); total.Op != hlo.Reduce || total.Args[0] != v.Args[0] || !p.private(total, 1) ||
			attr.Combine != combine || !slices.Equal(attr.Axes, []int{axis}) || !dim.Shape(index).Drop(attr.Axes).Equal(at) {
			return nil
		}
		return v.Args[0]
	}
	if e := against(v, users, hlo.Div, hlo.Add); e != nil && e.Op == hlo.Exp {
		return against(e.Args[0], 1, hlo.Sub, hlo.Max)
	}
	return nil
}

// productUnder returns the Dot of short vectors that v is made from element by element, or nil.
func (p *partitioner) productUnder(v *hlo.Value) *hlo.Value {
	if d := p.of(v).product; v.Op == hlo.Dot {
		if v.DType == dtype.F32 && d.scores == nil && len(d.depth) > 0 && d.sizes.Pick(d.depth).Count().AtMost(dim.Const(maxHeadSize)) {
			return v
		}
		return nil
	}
	// A broadcast that adds no axis is there only because a mask's sizes have other names.
	nominal := v.Op == hlo.Broadcast && len(v.Shape.NonUnit()) == v.Args[0].Rank()
	if v.Op.Is(hlo.Elementwise) || v.Op == hlo.Reshape || v.Op == hlo.Transpose || nominal {
		for _, x := range v.Args {
			if p.private(x, 1) && p.of(x).block == p.of(v).block {
				if dot := p.productUnder(x); dot != nil {
					return dot
				}
			}
		}
	}
	return nil
}

// attend computes the element of an attention that its epilogue is at.
func (p *partitioner) attend(d *product, e *epilogue) thunk {
	b := e.region
	a := access{region: b, scope: loopsOf(e.vars), context: context{flat: true, packing: true}}
	_, index := p.underViews(d.factors[0], hlo.Pick(e.vars, d.labels[0]))
	score, value := p.request(d.scores, a.at(index)), p.request(d.factors[1], a.at(hlo.Pick(e.vars, d.labels[1])))
	return func() *formula.Node {
		b.product = b.Attend(e.vars[d.depth[0]], score.node(), value.node(), d.dropsNaN)
		return b.product
	}
}

// isSoftmaxLike is a first look at what may be the weights of an attention.
func isSoftmaxLike(v *hlo.Value) bool {
	for isPlainView(v) {
		v = v.Args[0]
	}
	if v.Op == hlo.Select {
		v = v.Args[2]
	}
	return v.Op == hlo.Div && v.Args[0].Op == hlo.Exp
}
