package stablehlo

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/frontend/compose"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

func sortRules() table {
	topK := func(a func(*node) attrs) rule {
		return several(1, func(n *node) []*hlo.Value { return n.topK(dim.Const(a(n).integer("k"))) })
	}
	return table{
		"sort":                            several(variadic, sort),
		"chlo.top_k":                      topK((*node).attrs),
		"@mhlo.topk":                      topK(func(n *node) attrs { return n.attrs().fields("mhlo.attributes") }),
		"@stablehlo.dynamic_top_k":        several(2, func(n *node) []*hlo.Value { return n.topK(n.perAxis(n.args[1], 1)[0]) }),
		"@ApproxTopK":                     several(variadic, approxTopK),
		"@stablehlo.dynamic_approx_top_k": several(variadic, approxTopK),
	}
}

func sort(n *node) []*hlo.Value {
	n.requireArgs(1)
	rank, axis := int64(n.args[0].Rank()), n.attrs().integerOr("dimension", -1)
	n.require(-rank <= axis && axis < rank, "%v has no axis %d", n.args[0].Type, axis)
	return n.sorted(n.args, int((axis+rank)%rank), n.combiner(0, 2*len(n.args), 1))
}

// sorted orders tensors together by a comparison that takes two elements of each in turn.
func (n *node) sorted(xs []*hlo.Value, axis int, less combiner) []*hlo.Value {
	n.require(less.Results[0].DType == dtype.Bool, "the comparison must give an i1, not %v", less.Results[0].Type)
	// Tensors that the comparison ignores need only follow the others.
	used := sources(less.Results[0])
	keys := slices.DeleteFunc(hlo.Range(len(xs)), func(i int) bool {
		return i > 0 && !slices.Contains(used, less.Params[2*i]) && !slices.Contains(used, less.Params[2*i+1])
	})
	order := n.Argsort(hlo.Pick(xs, keys), axis, func(first, second []*hlo.Value) *hlo.Value {
		args := make([]*hlo.Value, len(less.Params))
		for i, key := range keys {
			args[2*key], args[2*key+1] = first[i], second[i]
		}
		return less.copy(less.Results[0], less.bind(args))
	})
	return each(xs, func(x *hlo.Value) *hlo.Value { return n.TakeAlong(n.Conform(x, order.Shape), axis, order) })
}

func (n *node) topK(k dim.Expr) []*hlo.Value {
	x, axis := n.args[0], n.args[0].Rank()-1
	n.require(axis >= 0, "is not defined on a scalar")
	positions := compose.TopK(n.Builder, compose.TotalOrder(n.Builder, x), axis, k, true)
	return []*hlo.Value{n.TakeAlong(x, axis, positions), n.Convert(positions, dtype.I32)}
}

// approxTopK is exact, as XLA's is on CPUs and GPUs. It takes inputs, an initial value for each, and perhaps k.
func approxTopK(n *node) []*hlo.Value {
	n.requireArgs(2)
	count, config := len(n.args)/2, n.attrs().fields("mhlo.backend_config")
	axis := config.axis("reduction_dim", n.args[0].Rank())
	var k dim.Expr
	if len(n.args)%2 == 1 {
		k = n.perAxis(n.args[2*count], 1)[0]
	} else if declared := n.result(0).Dims; axis < len(declared) && declared[axis] >= 0 {
		k = dim.Const(declared[axis]) // which is more than top_k, unless aggregate_to_topk is set
	} else {
		k = dim.Const(config.integer("top_k"))
	}
	return each(n.sorted(n.args[:count], axis, n.calledCombiner(2*count, 1)), func(x *hlo.Value) *hlo.Value {
		return n.SliceAxis(x, axis, dim.Zero, k)
	})
}
