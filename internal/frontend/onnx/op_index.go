package onnx

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/format"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

func indexOperators() []operator {
	return []operator{
		{"Gather", 1, gather},
		{"GatherElements", 11, gatherElements},
		{"GatherND", 11, gatherND},
		{"Scatter", 9, scatterElements},
		{"ScatterElements", 11, scatterElements},
		{"ScatterND", 11, scatterND},
		{"TensorScatter", 24, tensorScatter},
	}
}

// indices is Indices for an input, which may be of any type.
func (n *node) indices(x *tensor, size dim.Expr) *tensor { return n.Indices(n.integers(x), size) }

func gather(n *node) *tensor {
	x := n.in(0)
	return n.gather(x, n.axisOf(x, 0), n.in(1))
}

func (n *node) gather(x *tensor, axis int, indices *tensor) *tensor {
	size := x.Shape[axis]
	if exprs, ok := n.integers(indices).Exprs(); ok && len(exprs) == 1 {
		position := exprs[0]
		if number, ok := position.Value(); ok {
			position = bounded(number)
		}
		n.Require(dim.LessEq(size.Neg(), position).Mul(dim.Less(position, size)), "index {} is outside an axis of size {}", position, size)
		position = position.Add(dim.Less(position, dim.Zero).Mul(size))
		return n.splitAxis(n.SliceAxis(x, axis, position, dim.One), axis, indices.Shape...)
	}
	return n.Take(x, axis, n.indices(indices, size))
}

func gatherElements(n *node) *tensor {
	x := n.in(0)
	axis := n.axisOf(x, 0)
	return n.TakeAlong(x, axis, n.indices(n.ranked(1, x.Rank()), x.Shape[axis]))
}

// coordinates splits the last axis of indices into one start for each of the axes of x after the first batch.
// It returns them with the index and the shape of the slices that they pick.
func (n *node) coordinates(x, indices *tensor, batch int) (hlo.IndexAttr, dim.Shape, []*tensor) {
	last := indices.Rank() - 1
	depth, ok := indices.Shape[last].Value()
	if !ok {
		n.needConstant(indices, "the length of an index")
	}
	if batch < 0 || batch > last || int64(batch)+depth > int64(x.Rank()) {
		n.Failf("indices of shape %v with %d batch axes do not fit %v", indices.Shape, batch, x.Type)
	}
	rest := x.Shape[batch+int(depth):]
	index := make(hlo.IndexAttr, x.Rank())
	var starts []*tensor
	for axis := range index {
		switch k := axis - batch; {
		case k < 0:
			index[axis] = hlo.Index{Start: hlo.None, Offset: axis}
		case k < int(depth):
			index[axis] = hlo.Index{Start: k, Offset: hlo.None}
			start := n.indices(n.at(indices, last, k), x.Shape[axis])
			starts = append(starts, n.Reshape(start, slices.Concat(start.Shape, ones(len(rest)))))
		default:
			index[axis] = hlo.Index{Start: hlo.None, Offset: last + k - int(depth)}
		}
	}
	return index, slices.Concat(indices.Shape[:last], rest), starts
}

func gatherND(n *node) *tensor {
	x := n.in(0)
	index, shape, starts := n.coordinates(x, n.atLeast(1, 1), int(n.int("batch_dims", 0)))
	return n.Gather(x, shape, index, starts...)
}

// combiner returns what the attribute "reduction" asks of a scatter.
func (n *node) combiner() func(old, update *tensor) *tensor {
	ops := map[string]hlo.Op{"add": hlo.Add, "mul": hlo.Mul, "max": hlo.Max, "min": hlo.Min}
	op, ok := ops[n.choice("reduction", "none", "add", "mul", "max", "min")]
	if !ok {
		return nil
	}
	return func(old, update *tensor) *tensor { return n.Map(op, old, update) }
}

func scatterElements(n *node) *tensor {
	x := n.in(0)
	axis := n.axisOf(x, 0)
	indices := n.indices(n.ranked(1, x.Rank()), x.Shape[axis])
	for _, other := range hlo.Others(x.Rank(), []int{axis}) {
		n.Require(dim.LessEq(indices.Shape[other], x.Shape[other]),
			"cannot put {} elements into an axis of size {}", indices.Shape[other], x.Shape[other])
	}
	return n.Scatter(x, n.Conform(n.in(2), indices.Shape), hlo.Along(x.Rank(), axis), n.combiner(), indices)
}

func scatterND(n *node) *tensor {
	x := n.in(0)
	index, shape, starts := n.coordinates(x, n.atLeast(1, 1), 0)
	return n.Scatter(x, n.Conform(n.in(2), shape), index, n.combiner(), starts...)
}

func tensorScatter(n *node) *tensor {
	cache := n.atLeast(0, 2)
	axis := n.axisOf(cache, -2)
	if axis == 0 {
		n.Failf("the axis cannot be that of the batch")
	}
	update := n.ranked(1, cache.Rank())
	length, capacity := update.Shape[axis], cache.Shape[axis]
	update = n.Conform(update, cache.Shape.With(axis, length))
	starts := n.zeros(dtype.I64, cache.Shape[:1])
	if n.has(2) {
		starts = n.Conform(n.Convert(n.integers(n.in(2)), dtype.I64), cache.Shape[:1])
	}
	starts = n.along(starts, 0, cache.Rank())
	if n.choice("mode", "linear", "circular") == "circular" {
		positions := n.add(starts, n.along(n.arange(dtype.I64, length), axis, cache.Rank()))
		return n.Scatter(cache, update, hlo.Along(cache.Rank(), axis), nil, n.floorMod(positions, n.Size(dtype.I64, capacity)))
	}
	last := n.Reduce(hlo.Max, starts, hlo.Range(cache.Rank())...)
	n.Check(n.le(last, n.Size(dtype.I64, capacity.Sub(length))), format.CacheFull, n.Size(dtype.I64, capacity), n.Add(last, n.Size(dtype.I64, length)))
	n.CheckRange(starts, dim.Zero, capacity.Sub(length), "an update at {} does not fit a cache of length {}", capacity)
	return n.UpdateAlong(cache, update, axis, starts)
}
