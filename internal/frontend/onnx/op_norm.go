package onnx

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

func normOperators() []operator {
	return []operator{
		{"BatchNormalization", 1, batchNorm},
		{"GroupNormalization", 18, inF32(groupNorm)},
		{"InstanceNormalization", 1, inF32(instanceNorm)},
		{"LayerNormalization", 17, layerNorm},
		{"LpNormalization", 1, inF32(lpNorm)},
		{"LRN", 1, inF32(localResponseNorm)},
		{"MeanVarianceNormalization", 9, inF32(meanVarianceNorm)},
		{"RMSNormalization", 23, rmsNorm},
		{"SimplifiedLayerNormalization", 1, rmsNorm}, // ONNX Runtime's name for it, from before the standard had one.
	}
}

// moments returns the mean and variance over some axes, and x less its mean. Subtracting the mean before squaring
// keeps the variance of numbers that are far from zero.
func (n *node) moments(x *tensor, axes []int) (centred, mean, variance *tensor) {
	mean = n.Mean(x, axes...)
	centred = n.Sub(x, n.Restore(mean, x, axes))
	return centred, mean, n.Mean(n.square(centred), axes...)
}

func (n *node) inverseDeviation(variance *tensor, epsilon float64) *tensor {
	return n.reciprocal(n.Map(hlo.Sqrt, n.plus(variance, epsilon)))
}

// standardize gives x a mean of 0 and a variance of 1 over some axes.
func (n *node) standardize(x *tensor, axes []int, epsilon float64) (y, mean, inverse *tensor) {
	centred, mean, variance := n.moments(x, axes)
	inverse = n.inverseDeviation(variance, epsilon)
	return n.Mul(centred, n.Restore(inverse, x, axes)), mean, inverse
}

// unitRMS gives x a root mean square of 1 over some axes.
func (n *node) unitRMS(x *tensor, axes []int, epsilon float64) (y, inverse *tensor) {
	inverse = n.inverseDeviation(n.Mean(n.square(x), axes...), epsilon)
	return n.Mul(x, n.Restore(inverse, x, axes)), inverse
}

// affine scales and shifts x by tensors that broadcast to it. The bias may be nil.
func (n *node) affine(x, scale, bias *tensor) *tensor {
	x = n.Mul(x, n.BroadcastTo(n.Convert(scale, x.DType), x.Shape))
	if bias == nil {
		return x
	}
	return n.Add(x, n.BroadcastTo(n.Convert(bias, x.DType), x.Shape))
}

// stashed returns the first input in the type that the statistics are taken in, which is F32 at least.
func (n *node) stashed() *tensor {
	if n.elementType("stash_type", dtype.F32) == dtype.F64 {
		return n.Convert(n.in(0), dtype.F64)
	}
	return n.Widen(n.in(0))
}

func layerNorm(n *node) *tensor {
	x := n.stashed()
	axes := span(n.axisOf(x, -1), x.Rank())
	y, mean, inverse := n.standardize(x, axes, n.float("epsilon", 1e-5))
	stash := n.elementType("stash_type", dtype.F32)
	n.set(1, n.Convert(n.Unsqueeze(mean, axes...), stash))
	n.set(2, n.Convert(n.Unsqueeze(inverse, axes...), stash))
	return n.Convert(n.affine(y, n.in(1), n.optional(2)), n.in(0).DType)
}

func rmsNorm(n *node) *tensor {
	x, scale := n.stashed(), n.in(1)
	axes := span(n.axisOf(x, -1), x.Rank())
	y, inverse := n.unitRMS(x, axes, n.float("epsilon", 1e-5))
	n.set(1, n.Unsqueeze(inverse, axes...))
	return n.Convert(n.affine(y, scale, nil), scale.DType)
}

func batchNorm(n *node) *tensor {
	x := n.Widen(n.atLeast(0, 1))
	if x.Rank() == 1 {
		x = n.Unsqueeze(x, 1)
	}
	// The statistics are by channel, or in old opsets by all of an example's axes.
	kept := []int{1}
	if n.int("spatial", 1) == 0 && n.in(1).Rank() > 1 {
		kept = span(1, x.Rank())
	}
	operand := func(i int) *tensor { return n.Reshape(n.Convert(n.in(i), x.DType), x.Shape.Pick(kept)) }
	spread := func(v *tensor) *tensor { return n.Broadcast(v, x.Shape, kept) }
	scale, bias, mean, variance := operand(1), operand(2), operand(3), operand(4)
	epsilon, momentum := n.float("epsilon", 1e-5), n.float("momentum", 0.9)

	if training := n.flag("training_mode") || n.opset < 14 && n.wants(1) && !n.flag("is_test"); training {
		running := func(old, now *tensor) *tensor {
			return n.Convert(n.Add(n.times(old, momentum), n.times(now, 1-momentum)), n.in(3).DType)
		}
		centred, batchMean, batchVariance := n.moments(x, hlo.Others(x.Rank(), kept))
		n.set(1, running(mean, batchMean))
		n.set(2, running(variance, batchVariance))
		x, mean, variance = centred, n.zeros(x.DType, mean.Shape), batchVariance
	}
	scale = n.Mul(scale, n.inverseDeviation(variance, epsilon))
	y := n.Add(n.Mul(x, spread(scale)), spread(n.Sub(bias, n.Mul(mean, scale))))
	return n.Reshape(n.Convert(y, n.in(0).DType), n.in(0).Shape)
}

func instanceNorm(n *node) *tensor {
	x, epsilon := n.atLeast(0, 2), n.float("epsilon", 1e-5)
	// PyTorch writes a group norm as this, on a reshape that gives each group one channel.
	if x.Op == hlo.Reshape && x.Args[0].Rank() > 2 && x.Args[0].Shape[0] == x.Shape[0] && x.Shape[1].IsConst() && x.Shape[1] != dim.Zero {
		if whole, groups := x.Args[0], x.Shape[1]; whole.Shape[1].Mod(groups) == dim.Zero {
			return n.Reshape(n.scaledGroups(whole, groups, epsilon, groups), x.Shape)
		}
	}
	y, _, _ := n.standardize(x, span(2, x.Rank()), epsilon)
	return n.affine(y, n.spread(n.in(1), y, 1), n.spread(n.in(2), y, 1))
}

func groupNorm(n *node) *tensor {
	x, groups := n.atLeast(0, 2), dim.Const(n.count("num_groups", 0))
	// Until opset 21 there was a scale for each group, not for each channel.
	scales := groups
	if count := n.in(1).Shape.Count(); n.opset >= 21 || count.IsConst() && count != groups {
		scales = x.Shape[1]
	}
	return n.scaledGroups(x, groups, n.float("epsilon", 1e-5), scales)
}

// scaledGroups standardises groups of channels, and applies so many scales and biases. All that is not of x's size is
// by channel, so that the work suits any layout of x.
func (n *node) scaledGroups(x *tensor, groups dim.Expr, epsilon float64, scales dim.Expr) *tensor {
	channels, space := x.Shape[1], span(2, x.Rank())
	// repeated gives the last axis of y, which has one element for each group, one for each channel.
	repeated := func(y *tensor) *tensor {
		last := y.Rank() - 1
		shape := append(slices.Clone(y.Shape), channels.Div(y.Shape[last]))
		return n.Reshape(n.Broadcast(y, shape, hlo.Range(y.Rank())), y.Shape.With(last, channels))
	}
	groupMean := func(y *tensor) *tensor {
		if len(space) > 0 {
			y = n.Mean(y, space...)
		}
		each := channels.Div(groups)
		return n.Div(repeated(n.Reduce(hlo.Add, n.splitAxis(y, 1, groups, each), 2)), n.Size(y.DType, each))
	}
	overSpace := func(y *tensor) *tensor { return n.Broadcast(y, x.Shape, []int{0, 1}) }
	parameter := func(i int) *tensor { return n.spread(repeated(n.Reshape(n.in(i), dim.Shape{scales})), x, 1) }
	centred := n.Sub(x, overSpace(groupMean(x)))
	y := n.Mul(centred, overSpace(n.inverseDeviation(groupMean(n.square(centred)), epsilon)))
	return n.affine(y, parameter(1), parameter(2))
}

func lpNorm(n *node) *tensor {
	x := n.in(0)
	axes := []int{n.axisOf(x, -1)}
	norm := n.Restore(n.pNorm(x, float64(n.count("p", 2)), axes), x, axes)
	return n.orZero(n.ne(norm, n.like(x, 0)), n.Div(x, norm))
}

func (n *node) pNorm(x *tensor, p float64, axes []int) *tensor {
	switch p {
	case 1:
		return n.Reduce(hlo.Add, n.Map(hlo.Abs, x), axes...)
	case 2:
		return n.l2Norm(x, axes...)
	}
	return n.Map(hlo.Pow, n.Reduce(hlo.Add, n.Map(hlo.Pow, n.Map(hlo.Abs, x), n.like(x, p)), axes...), n.like(x, 1/p))
}

func localResponseNorm(n *node) *tensor {
	x, size := n.atLeast(0, 2), n.count("size", 0)
	squares := n.PadAxis(n.square(x), n.like(x, 0), 1, dim.Const((size-1)/2), dim.Const(size/2))
	sum := n.Reduce(hlo.Add, n.Window(squares, hlo.WindowAttr{{Axis: 1, Stride: 1, Dilation: 1}}, dim.Shape{dim.Const(size)}), x.Rank())
	base := n.plus(n.times(sum, n.float("alpha", 1e-4)/float64(size)), n.float("bias", 1))
	return n.Div(x, n.Map(hlo.Pow, base, n.like(x, n.float("beta", 0.75))))
}

func meanVarianceNorm(n *node) *tensor {
	x, list := n.in(0), n.ints("axes")
	if len(list) == 0 {
		list = []int64{0, 2, 3}
	}
	axes := n.axes(list, x.Rank())
	centred, _, variance := n.moments(x, axes)
	return n.Div(centred, n.Restore(n.plus(n.Map(hlo.Sqrt, variance), 1e-9), x, axes))
}
