package onnx

import (
	"cmp"
	"math"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/frontend/compose"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

func signalOperators() []operator {
	return []operator{
		{"BlackmanWindow", 17, cosineWindow(0.42, -0.5, 0.08)},
		{"DFT", 17, inF32(func(n *node) *tensor { return n.dft(n.int("axis", 1)) })},
		{"DFT", 20, inF32(dft)},
		{"HammingWindow", 17, cosineWindow(25.0/46, -21.0/46)},
		{"HannWindow", 17, cosineWindow(0.5, -0.5)},
		{"MelWeightMatrix", 17, melWeightMatrix},
		{"STFT", 17, inF32(stft)},
	}
}

// cosineWindow is for a window that is a sum of harmonics, from the constant one up.
func cosineWindow(weights ...float64) builder {
	return func(n *node) *tensor {
		size, t := n.counts(n.Reshape(n.in(0), nil))[0], n.elementType("output_datatype", dtype.F32)
		period, wide := size, dtype.F32
		if n.int("periodic", 1) == 0 {
			period = size.Plus(-1)
		}
		if t == dtype.F64 || size.IsConst() {
			wide = dtype.F64
		}
		turns := n.Div(n.arange(wide, size), n.Size(wide, period))
		y := n.Float(wide, weights[0])
		for k := 1; k < len(weights); k++ {
			y = n.Add(n.times(n.Map(hlo.Cos, n.times(turns, 2*math.Pi*float64(k))), weights[k]), y)
		}
		return n.settled(n.Convert(y, t))
	}
}

// settled replaces a table by a constant if it is one.
func (n *node) settled(x *tensor) *tensor {
	if known := folded(x); known != nil {
		return n.Const(known)
	}
	return x
}

// complexParts splits a last axis of 1 or 2. The imaginary part of real numbers is nil.
func (n *node) complexParts(x *tensor) (re, im *tensor) {
	last := x.Rank() - 1
	if x.Shape[last] == dim.Const(2) {
		return n.at(x, last, 0), n.at(x, last, 1)
	}
	n.RequireEqual(x.Shape[last], dim.One, "the last axis must have size 1, or be fixed at 2, but has size {}", x.Shape[last])
	return n.Squeeze(x, last), nil
}

// spectrum returns the transform along an axis, with its two parts along a new last one.
func (n *node) spectrum(re, im *tensor, axis int, oneSided, inverse bool) *tensor {
	half := re.Shape[axis].Div(dim.Const(2)).Plus(1)
	if oneSided && im == nil && !inverse {
		re, im = compose.RealFFT(n.Builder, re, axis)
	} else {
		re, im = compose.FFT(n.Builder, re, im, axis, inverse)
	}
	y := n.Stack(re.Rank(), re, im)
	if oneSided {
		return n.SliceAxis(y, axis, dim.Zero, half)
	}
	return y
}

func dft(n *node) *tensor {
	if n.has(2) {
		return n.dft(n.knownInt(2, "the axis"))
	}
	return n.dft(-2)
}

func (n *node) dft(position int64) *tensor {
	x := n.atLeast(0, 2)
	axis := n.axis(position, x.Rank())
	if axis == x.Rank()-1 {
		n.Failf("the last axis holds the parts of a number, and cannot be transformed")
	}
	oneSided, inverse := n.flag("onesided"), n.flag("inverse")
	toReal := oneSided && inverse // from half of a spectrum
	length := x.Shape[axis]
	if toReal {
		length = length.Plus(-1).Times(2)
	}
	if n.has(1) {
		length = n.counts(n.Reshape(n.in(1), nil))[0]
	}
	n.Require(dim.Less(dim.Zero, length), "the length of the transform is {}", length)
	terms := length
	if toReal {
		terms = length.Div(dim.Const(2)).Plus(1)
	}
	re, im := n.complexParts(n.PadAxis(x, n.like(x, 0), axis, dim.Zero, terms.Sub(x.Shape[axis])))
	if toReal {
		return n.Unsqueeze(compose.InverseRealFFT(n.Builder, re, cmp.Or(im, n.zeros(re.DType, re.Shape)), axis, length), re.Rank())
	}
	return n.spectrum(re, im, axis, oneSided, inverse)
}

func stft(n *node) *tensor {
	x, window := n.atLeast(0, 2), n.optional(2)
	if x.Rank() == 2 {
		x = n.Unsqueeze(x, 2) // PyTorch's exporters leave that axis out.
	}
	if x.Rank() != 3 {
		n.Failf("the signal must have rank 3, but is %v", x.Type)
	}
	hop, length := n.size(n.in(1)), x.Shape[1]
	if window != nil {
		length = window.Shape.Count()
	}
	if n.has(3) {
		length = n.counts(n.Reshape(n.in(3), nil))[0]
	}
	n.Require(dim.Less(dim.Zero, hop), "the step between frames is {}", hop)
	n.Require(dim.Less(dim.Zero, length).Mul(dim.LessEq(length, x.Shape[1])), "a frame of {} does not fit a signal of {}", length, x.Shape[1])
	var frames *tensor
	if stride, ok := hop.Value(); ok {
		frames = n.Transpose(n.Window(x, hlo.WindowAttr{{Axis: 1, Stride: stride, Dilation: 1}}, dim.Shape{length}), 0, 1, 3, 2)
	} else {
		count := n.symbol(x.Shape[1].Sub(length).Div(dim.Max(hop, dim.One)).Plus(1))
		starts := n.Mul(n.arange(dtype.I64, count), n.Size(dtype.I64, hop))
		frames = n.Take(x, 1, n.add(n.Unsqueeze(starts, 1), n.arange(dtype.I64, length)))
	}
	if window != nil {
		frames = n.Mul(frames, n.spread(n.reshape(window, length), frames, 2))
	}
	re, im := n.complexParts(frames)
	return n.spectrum(re, im, 2, n.int("onesided", 1) != 0, false)
}

func melWeightMatrix(n *node) *tensor {
	number := func(i int) *tensor { return n.Convert(n.Reshape(n.in(i), nil), dtype.F64) }
	bands, length := n.counts(n.Reshape(n.in(0), nil))[0], n.counts(n.Reshape(n.in(1), nil))[0]
	// The edges of the bands are even on a scale of log(1 + hertz/700), and each falls on a bin of the spectrum.
	const knee = 700
	low, high := n.Map(hlo.Log1p, n.times(number(3), 1.0/knee)), n.Map(hlo.Log1p, n.times(number(4), 1.0/knee))
	pitch := n.Add(n.Mul(n.arange(dtype.F64, bands.Plus(2)), n.Div(n.Sub(high, low), n.Size(dtype.F64, bands.Plus(2)))), low)
	edges := n.Map(hlo.Floor, n.Div(n.Mul(n.times(n.Map(hlo.Expm1, pitch), knee), n.plus(number(1), 1)), number(2)))
	edge := func(i int) *tensor { return n.SliceAxis(edges, 0, dim.Const(i), bands) }
	bin := n.Unsqueeze(n.arange(dtype.F64, length.Div(dim.Const(2)).Plus(1)), 1)
	rising, falling := n.div(n.sub(bin, edge(0)), n.Sub(edge(1), edge(0))), n.div(n.sub(edge(2), bin), n.Sub(edge(2), edge(1)))
	slopes := n.where(n.lt(bin, edge(1)), rising, falling)
	y := n.where(n.eq(bin, edge(1)), n.like(bin, 1), n.orZero(n.and(n.lt(edge(0), bin), n.lt(bin, edge(2))), slopes))
	return n.settled(n.Convert(y, n.elementType("output_datatype", dtype.F32)))
}
