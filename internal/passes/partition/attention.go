package partition

import (
	"slices"

	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/formula"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// attentionLoops sorts the axes of an Attention's result as those of a product: its rows are the queries.
func attentionLoops(v *hlo.Value) *product {
	d := &product{sizes: v.Shape, order: hlo.Range(v.Rank()), tiled: true}
	for _, axis := range v.Shape.NonUnit() {
		switch axis {
		case v.Rank() - 1:
			d.columns = []int{axis}
		case v.Rank() - 2:
			d.rows = []int{axis}
		default:
			d.batch = append(d.batch, axis)
		}
	}
	return d
}

// layOutScoreInputs puts the keys innermost in each bias or mask that the program computes, should that be stored, since an
// attention's kernel reads it along them.
func (p *partitioner) layOutScoreInputs(v *hlo.Value) {
	for _, x := range v.AttentionArgs().Inputs {
		index := new(region).everyElement(x.Type, hlo.Range(x.Rank())).index
		key := index[len(index)-1]
		for ; x.IsPlainView(); x = x.Args[0] {
			index = x.SourceIndex(index)
		}
		axis := slices.IndexFunc(index, func(e dim.Expr) bool { return !key.IsConst() && e.Mentions(key) })
		if info := p.of(x); axis >= 0 && !info.rowMajor && x.Op.Is(hlo.Elementwise) {
			info.order = append(hlo.Others(x.Rank(), []int{axis}), axis)
		}
	}
}

// markQueries has the queries stored if they are made from several tensors, as rotated ones are. An attention's kernel reads
// them across their rows or once for each key, where a map computes them once, along their rows.
func (p *partitioner) markQueries(v *hlo.Value) {
	for x := v.AttentionArgs().Query; x.Op.Is(hlo.Elementwise|hlo.View) && !p.of(x).stored; {
		tensors := slices.DeleteFunc(slices.Clone(x.Args), func(arg *hlo.Value) bool { return p.of(arg).trivial > 0 })
		if len(tensors) != 1 {
			p.of(x).stored = len(tensors) > 1
			return
		}
		x = tensors[0]
	}
}

// attend computes the element of an Attention that its epilogue is at.
func (p *partitioner) attend(v *hlo.Value) thunk {
	e, args, last := p.of(v).epilogue, v.AttentionArgs(), v.Rank()-1
	b, batch, query, column := e.region, e.vars[:last-1], e.vars[last-1], e.vars[last]
	key, feature := b.Loop(args.Key.Shape[last-1]), b.Loop(args.Key.Shape[last])
	inside := access{region: b, scope: loopsOf(append(slices.Clone(e.vars), key, feature)), context: context{flat: true, packing: true}}
	// element requests an element of an argument. For one that is absent, it gives nil.
	element := func(x *hlo.Value, index ...dim.Expr) thunk {
		if x == nil {
			return func() *formula.Node { return nil }
		}
		return p.request(x, inside.at(slices.Concat(batch, index))).node
	}
	q, k, value := element(args.Query, query, feature), element(args.Key, key, feature), element(args.Value, key, column)
	first, end, sink := element(args.First, query), element(args.End, query), element(args.Sink, query)
	inputs, score := p.requestAll(args.Inputs, inside.at(slices.Concat(batch, []dim.Expr{query, key}))), p.scalarBlock(v, &inside)
	return func() *formula.Node {
		t := v.DType
		parts := &formula.AttentionParts{
			Query: b.Convert(t, q()), Key: b.Convert(t, k()), Value: b.Convert(t, value()),
			First: first(), End: end(), Sink: sink(), Masked: v.Attr.(hlo.AttentionAttr).Masked,
		}
		if narrow := v.Attr.(hlo.AttentionAttr).Narrow; p.RoundsAttention && p.Dots.Find(narrow, narrow, t) != nil {
			parts.Narrow = narrow
		}
		parts.Product = b.Reduce(hlo.Add, []dim.Expr{feature}, b.Apply(hlo.Mul, t, parts.Query, parts.Key))
		parts.Score = score(append([]*formula.Node{parts.Product}, nodes(inputs)...)...)[0]
		b.attention, b.product = parts, b.Attend(key, parts)
		return b.product
	}
}
