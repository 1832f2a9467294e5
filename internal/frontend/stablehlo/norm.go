package stablehlo

import (
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/hlo"
)

func normRules() table {
	return table{
		"batch_norm_inference": batchNorm(5, func(f features, args []term) []term {
			return []term{f.normalise(args[3], args[4]).times(f.spread(args[1])).plus(f.spread(args[2]))}
		}),
		"batch_norm_training": batchNorm(3, func(f features, args []term) []term {
			mean := f.mean(f.x)
			centred := f.x.minus(f.spread(mean))
			variance := f.mean(centred.times(centred))
			return []term{f.normalise(mean, variance).times(f.spread(args[1])).plus(f.spread(args[2])), mean, variance}
		}),
		"batch_norm_grad": batchNorm(5, func(f features, args []term) []term {
			scale, normal, gradient := args[1], f.normalise(args[2], args[3]), args[4]
			product := gradient.times(normal)
			residue := gradient.minus(f.spread(f.mean(gradient))).minus(normal.times(f.spread(f.mean(product))))
			return []term{residue.times(f.spread(scale.over(f.deviation(args[3])))), f.sum(product), f.sum(gradient)}
		}),
	}
}

// features relates a tensor to vectors with an element for each position along one of its axes.
type features struct {
	n    *node
	x    term
	axis int
}

func batchNorm(arity int, formula func(f features, args []term) []term) rule {
	return several(arity, func(n *node) []*hlo.Value {
		args := each(n.args, func(x *hlo.Value) term { return n.term(x).widened() })
		results := formula(features{n, args[0], n.attrs().axis("feature_index", args[0].Rank())}, args)
		return each(results, func(y term) *hlo.Value { return y.narrowed(n.args[0].DType).Value })
	}).on(dtype.Float)
}

func (f features) spread(vector term) term {
	return f.n.term(f.n.Broadcast(vector.Value, f.x.Shape, []int{f.axis}))
}

func (f features) sum(y term) term {
	return f.n.term(f.n.Reduce(hlo.Add, y.Value, hlo.Others(f.x.Rank(), []int{f.axis})...))
}

func (f features) mean(y term) term {
	return f.sum(y).over(f.n.term(f.n.Size(y.DType, f.x.Shape.Drop([]int{f.axis}).Count())))
}

func (f features) deviation(variance term) term {
	return variance.plus(f.n.attrs().float("epsilon")).sqrt()
}

func (f features) normalise(mean, variance term) term {
	return f.x.minus(f.spread(mean)).over(f.spread(f.deviation(variance)))
}
