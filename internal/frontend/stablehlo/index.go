package stablehlo

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

func indexRules() table {
	return table{
		"dynamic_slice": single(variadic, func(n *node) *hlo.Value {
			n.requireArgs(1)
			return n.DynamicSlice(n.args[0], n.attrs().exprs("slice_sizes", n.args[0].Rank()), n.args[1:]...)
		}),
		"dynamic_update_slice": single(variadic, func(n *node) *hlo.Value {
			n.requireArgs(2)
			return n.Update(n.args[0], n.args[1], n.args[2:]...)
		}),
		"gather":         single(2, func(n *node) *hlo.Value { return n.gather(n.attrs().exprs("slice_sizes", n.args[0].Rank())) }),
		"dynamic_gather": single(3, func(n *node) *hlo.Value { return n.gather(n.perAxis(n.args[2], n.args[0].Rank())) }),
		"scatter":        several(variadic, scatter),
	}
}

// indexNames are the names that gather and scatter each give to the same dimension numbers.
type indexNames struct{ window, dropped, operandBatch, indicesBatch, started string }

var (
	gatherNames  = indexNames{"offset_dims", "collapsed_slice_dims", "operand_batching_dims", "start_indices_batching_dims", "start_index_map"}
	scatterNames = indexNames{"update_window_dims", "inserted_window_dims", "input_batching_dims", "scatter_indices_batching_dims", "scatter_dims_to_operand_dims"}
)

// An indexing maps the elements of a domain, which is a gather's result or a scatter's updates, into an operand.
type indexing struct {
	index  hlo.IndexAttr
	starts []*hlo.Value
	shape  dim.Shape // of the domain, but with 1 along the axes of the window
	window []int     // the domain's axes that run within a window
	within []int     // the operand's axis for each of those
}

func (n *node) indexing(a attrs, names indexNames, operandRank int, indices *hlo.Value) indexing {
	vector := a.integerOr("index_vector_dim", 0)
	n.require(0 <= vector && vector <= int64(indices.Rank()), "index_vector_dim is %d, but the indices are %v", vector, indices.Type)
	if vector == int64(indices.Rank()) {
		indices = n.Reshape(indices, slices.Concat(indices.Shape, dim.Static(1)))
	}
	outer := hlo.Others(indices.Rank(), []int{int(vector)})
	rank := len(outer) + len(a.integers(names.window))
	m := indexing{
		index:  slices.Repeat(hlo.IndexAttr{{Start: hlo.None, Offset: hlo.None}}, operandRank),
		shape:  slices.Repeat(dim.Shape{dim.One}, rank),
		window: a.axes(rank, names.window),
		within: hlo.Others(operandRank, a.axes(operandRank, names.dropped, names.operandBatch)),
	}
	n.require(len(m.window) == len(m.within), "%s must have %d elements, not %d", names.window, len(m.within), len(m.window))
	for i, axis := range m.within {
		m.index[axis].Offset = m.window[i]
	}
	batch := hlo.Others(rank, m.window)
	for i, axis := range batch {
		m.shape[axis] = indices.Shape[outer[i]]
	}
	paired, partners := a.axes(operandRank, names.operandBatch), a.axes(indices.Rank(), names.indicesBatch)
	n.require(len(paired) == len(partners) && !slices.Contains(partners, int(vector)), "%s do not match %s", names.indicesBatch, names.operandBatch)
	for i, axis := range paired {
		m.index[axis].Offset = batch[slices.Index(outer, partners[i])]
	}
	started := a.axes(operandRank, names.started)
	n.RequireEqual(indices.Shape[vector], dim.Const(len(started)), "an index has {} elements, but "+names.started+" has {}",
		indices.Shape[vector], dim.Const(len(started)))
	for i, axis := range started {
		m.index[axis].Start = i
		m.starts = append(m.starts, n.Reshape(n.element(indices, int(vector), i), m.shape))
	}
	return m
}

func (n *node) gather(sizes []dim.Expr) *hlo.Value {
	x := n.args[0]
	m := n.indexing(n.attrs().fields("dimension_numbers"), gatherNames, x.Rank(), n.args[1])
	shape := slices.Clone(m.shape)
	for i, axis := range m.window {
		shape[axis] = sizes[m.within[i]]
	}
	return n.Gather(x, shape, m.index, m.starts...)
}

func scatter(n *node) []*hlo.Value {
	count := len(n.args) / 2
	n.require(count > 0 && len(n.args) == 2*count+1, "takes inputs, indices and as many updates as inputs")
	combine := n.combiner(0, 2*count, count)
	xs, updates := combine.widen(n.args[:count]), combine.widen(n.args[count+1:])
	m := n.indexing(n.attrs().fields("scatter_dimension_numbers"), scatterNames, xs[0].Rank(), n.args[count])
	n.require(updates[0].Rank() == len(m.shape), "the updates must have %d axes, not %d", len(m.shape), updates[0].Rank())
	domain := slices.Clone(m.shape)
	for _, axis := range m.window {
		domain[axis] = updates[0].Shape[axis]
	}
	separable := true
	for i, result := range combine.Results {
		xs[i], updates[i] = n.Conform(xs[i], xs[0].Shape), n.Conform(updates[i], domain)
		for _, param := range sources(result) {
			if j := slices.Index(combine.Params, param); j >= 0 && j%count != i {
				separable = false
			}
		}
	}
	if !separable {
		return n.scatterInTurn(xs, updates, m, combine)
	}
	for i, x := range xs {
		xs[i] = n.Scatter(x, updates[i], m.index, func(old, update *hlo.Value) *hlo.Value {
			args := make([]*hlo.Value, 2*count)
			args[i], args[count+i] = old, update
			return combine.copy(combine.Results[i], combine.bind(args))
		}, m.starts...)
	}
	return xs
}

// scatterInTurn applies one update in each step of a loop, for inputs whose new values depend on each other.
func (n *node) scatterInTurn(xs, updates []*hlo.Value, m indexing, combine combiner) []*hlo.Value {
	shape, domain := xs[0].Shape, updates[0].Shape
	zero := n.term(n.Fill(n.Int(dtype.I64, 0), domain))
	target, inside := zero, zero.equals(0)
	for axis, part := range m.index {
		i, size := zero, n.term(n.Size(dtype.I64, shape[axis]))
		if part.Start != hlo.None {
			i = n.term(n.BroadcastTo(m.starts[part.Start], domain)).convert(dtype.I64)
		}
		if part.Offset != hlo.None {
			i = i.plus(n.term(n.Iota(dtype.I64, domain, part.Offset)))
		}
		target, inside = target.times(size).plus(i), inside.and(i.atLeast(0)).and(i.below(size))
	}
	// Updates that fall outside go to one spare element at the end.
	targets := n.flatten(inside.apply(hlo.Select, target, n.term(n.Size(dtype.I64, shape.Count()))).Value)
	spared := each(xs, func(x *hlo.Value) *hlo.Value {
		return n.Pad(n.flatten(x), n.Int(x.DType, 0), dim.Static(0), dim.Static(1), nil)
	})
	updates = each(updates, n.flatten)
	at := func(i *hlo.Value) func(x *hlo.Value) *hlo.Value {
		return func(x *hlo.Value) *hlo.Value { return n.DynamicSlice(x, dim.Static(1), i) }
	}
	return each(n.repeat(domain.Count(), spared, func(i *hlo.Value, carried []*hlo.Value) []*hlo.Value {
		position := n.Reshape(at(i)(targets), nil)
		next := combine.apply(slices.Concat(each(carried, at(position)), each(updates, at(i)))...)
		for j, x := range carried {
			next[j] = n.Update(x, next[j], position)
		}
		return next
	}), func(x *hlo.Value) *hlo.Value { return n.Reshape(n.SliceAxis(x, 0, dim.Zero, shape.Count()), shape) })
}
