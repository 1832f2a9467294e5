package onnx

import (
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
)

func convOperators() []operator {
	return []operator{
		{"Conv", 1, conv},
		{"ConvTranspose", 1, convTranspose},
	}
}

func conv(n *node) *tensor {
	x := n.in(0)
	return n.Convert(n.biased(n.conv(sumType(x), x, n.in(1)), n.optional(2)), x.DType)
}

// conv convolves as the node's attributes say, and gives elements of type t.
func (n *node) conv(t dtype.Type, x, weights *tensor) *tensor {
	n.requireKernel(x, weights)
	w := n.window(x.Shape, weights.Shape[2:])
	x = n.padded(x, n.Int(x.DType, 0), w)
	for i, size := range x.Shape[2:] {
		if !w.reach(i).AtMost(w.low[2+i].Add(w.high[2+i]).Plus(1)) { // Otherwise only an empty input is too small.
			n.Require(dim.LessEq(w.reach(i), size), "the kernel spans {} elements, but the padded input has only {}", w.reach(i), size)
		}
	}
	return n.Conv(t, x, weights, n.count("group", 1), w.strides, w.dilations)
}

func (n *node) requireKernel(x, weights *tensor) {
	if x.Rank() < 3 || weights.Rank() != x.Rank() {
		n.Failf("cannot convolve %v with %v: they need one rank, of 3 or more", x.Type, weights.Type)
	}
}

// biased adds a number, unless bias is nil, to each channel.
func (n *node) biased(y, bias *tensor) *tensor {
	if bias == nil {
		return y
	}
	return n.Add(y, n.spread(n.Convert(bias, y.DType), y, 1))
}

func convTranspose(n *node) *tensor {
	x, weights := n.in(0), n.in(1)
	n.requireKernel(x, weights)
	groups := n.count("group", 1)
	w := n.transposedWindow(x, weights.Shape[2:])
	g := dim.Const(groups)
	n.RequireEqual(x.Shape[1], weights.Shape[0], "the input has {} channels, but the weights take {}", x.Shape[1], weights.Shape[0])
	weights = n.splitAxis(weights, 0, g, weights.Shape[0].Div(g))

	whole := true
	for i, taps := range w.taps {
		whole = whole && w.dilations[i] == 1 && taps.Mod(dim.Const(w.strides[i])) == dim.Zero
	}
	var y *tensor
	if whole && slices.Max(w.strides) > 1 {
		y = n.padded(n.convByPhase(x, weights, w), n.Int(sumType(x), 0), w)
	} else {
		interior := make([]dim.Expr, x.Rank())
		for i, stride := range w.strides {
			margin := w.reach(i).Plus(-1)
			w.low[2+i], w.high[2+i], interior[2+i] = w.low[2+i].Add(margin), w.high[2+i].Add(margin), dim.Const(stride-1)
		}
		weights = n.mergeAxes(n.moveAxis(weights, 2, 1), 0, 1)
		y = n.Conv(sumType(x), n.Pad(x, n.Int(x.DType, 0), w.low, w.high, interior), n.Reverse(weights, span(2, x.Rank())...),
			groups, slices.Repeat([]int64{1}, len(w.taps)), w.dilations)
	}
	return n.Convert(n.biased(y, n.optional(2)), x.DType)
}

// transposedWindow reads the attributes of a ConvTranspose. Its padding is what must be added to the full result,
// in which every product has a place, and so is mostly negative.
func (n *node) transposedWindow(x *tensor, taps dim.Shape) window {
	spatial := len(taps)
	w := n.window(x.Shape, taps)
	extra, mode, wanted := n.perAxis("output_padding", spatial, 0), n.autoPad(), exprsOf(n.ints("output_shape"))
	if len(wanted) > 0 && len(wanted) != x.Rank() {
		n.requireLength("sizes in output_shape", len(wanted), spatial)
	}
	for i, size := range x.Shape[2:] {
		low, high := w.low[2+i], w.high[2+i]
		if len(wanted) > 0 || strings.HasPrefix(mode, "SAME") {
			target := size.Times(w.strides[i])
			if len(wanted) > 0 {
				target = wanted[len(wanted)-spatial+i]
			}
			total := size.Plus(-1).Times(w.strides[i]).Add(w.reach(i)).Plus(extra[i]).Sub(target)
			low, _ = halves(dim.Max(total, dim.Zero), mode == "SAME_UPPER")
			high = total.Sub(low)
		}
		w.low[2+i], w.high[2+i] = low.Neg(), high.Neg().Plus(extra[i])
	}
	return w
}

// convByPhase gives the full result of a ConvTranspose whose kernel is a whole number of strides. The outputs at
// each offset within a stride are an ordinary convolution with their share of the taps, so no zeros are multiplied.
// The weights are laid out as (group, input channel, output channel, space...).
func (n *node) convByPhase(x, weights *tensor, w window) *tensor {
	spatial := len(w.taps)
	groups, outputs := weights.Shape[0], weights.Shape[2]
	unit := slices.Repeat([]int64{1}, spatial)
	inner := window{strides: unit, dilations: unit, low: make([]dim.Expr, x.Rank())}
	split := slices.Clone(weights.Shape[:3])
	var tapAxes, phaseAxes []int
	for i, taps := range w.taps {
		stride := dim.Const(w.strides[i])
		inner.taps, inner.low[2+i] = append(inner.taps, taps.Div(stride)), taps.Div(stride).Plus(-1)
		split, tapAxes, phaseAxes = append(split, taps.Div(stride), stride), append(tapAxes, 3+2*i), append(phaseAxes, 4+2*i)
	}
	inner.high = inner.low
	weights = n.Reverse(n.Reshape(weights, split), tapAxes...)
	weights = n.mergeAxes(n.Transpose(weights, slices.Concat([]int{0}, phaseAxes, []int{2, 1}, tapAxes)...), 0, 1+spatial)
	phases := split.Pick(phaseAxes)
	count, _ := groups.Value()
	y := n.Conv(sumType(x), n.padded(x, n.Int(x.DType, 0), inner), weights, count, unit, unit)

	// From (batch, group, phase..., channel, space...), put each phase after its axis of space.
	order, shape := []int{0, 1, 2 + spatial}, dim.Shape{y.Shape[0], groups.Mul(outputs)}
	for i, phase := range phases {
		order, shape = append(order, 3+spatial+i, 2+i), append(shape, y.Shape[2+i].Mul(phase))
	}
	return n.Reshape(n.Transpose(n.splitAxis(y, 1, slices.Concat(dim.Shape{groups}, phases, dim.Shape{outputs})...), order...), shape)
}
