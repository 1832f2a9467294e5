package onnx

import (
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

func quantizeOperators() []operator {
	return []operator{
		{"ConvInteger", 10, func(n *node) *tensor { return n.integerConv(n.in(0), n.optional(2), n.in(1), n.optional(3)) }},
		{"DequantizeLinear", 10, dequantizeLinear},
		{"DynamicQuantizeLinear", 11, dynamicQuantizeLinear},
		{"MatMulInteger", 10, func(n *node) *tensor { return n.integerMatMul(n.in(0), n.optional(2), n.in(1), n.optional(3)) }},
		{"QLinearConv", 10, qLinearConv},
		{"QLinearMatMul", 10, qLinearMatMul},
		{"QuantizeLinear", 10, quantizeLinear},
	}
}

// laidOver makes a scale or a zero point, which may be nil, broadcast to x: as one number, as one for each position
// of the node's axis, or as one for each block along it.
func (n *node) laidOver(x, parameter *tensor) *tensor {
	switch block := n.int("block_size", 0); {
	case parameter == nil:
		return nil
	case parameter.Shape.Count() == dim.One:
		return n.Reshape(parameter, nil)
	case block == 0:
		return n.spread(parameter, x, n.axisOf(x, 1))
	}
	return n.overBlocks(parameter, x.Shape, n.axisOf(x, 1), n.count("block_size", 0))
}

// overBlocks repeats each element along an axis for its block of the given shape. The last block may be short.
func (n *node) overBlocks(parameter *tensor, shape dim.Shape, axis int, block int64) *tensor {
	parameter = n.Conform(parameter, shape.With(axis, shape[axis].CeilDiv(dim.Const(block))))
	return n.SliceAxis(n.Repeat(parameter, axis, dim.Const(block)), axis, dim.Zero, shape[axis])
}

// dequantize returns F32s. The zero point may be nil.
func (n *node) dequantize(x, scale, zero *tensor) *tensor {
	y := n.Convert(x, dtype.F32)
	if zero != nil && !isAll(zero, 0) {
		y = n.sub(y, n.Convert(zero, dtype.F32))
	}
	return n.mul(y, n.Convert(scale, dtype.F32))
}

func dequantizeLinear(n *node) *tensor {
	x, scale, zero := n.in(0), n.in(1), n.optional(2)
	t := scale.DType
	if t == dtype.F8E8M0FNU {
		t = dtype.F32
	}
	if zero != nil && isAll(zero, 0) {
		zero = nil
	}
	return n.Convert(n.dequantize(x, n.laidOver(x, scale), n.laidOver(x, zero)), n.elementType("output_dtype", t))
}

// quantize rounds floats that are in units of the scale, ties to even, and saturates. The zero point may be nil.
func (n *node) quantize(x, zero *tensor, t dtype.Type) *tensor {
	if x = n.Widen(x); t.Is(dtype.Integer) {
		x = n.Map(hlo.RoundEven, x)
	}
	if zero != nil && !isAll(zero, 0) {
		x = n.add(x, n.Convert(zero, x.DType))
	}
	if t.Is(dtype.Integer) {
		return n.Convert(x, t)
	}
	return n.cast(x, t)
}

func quantizeLinear(n *node) *tensor {
	x, scale, zero := n.in(0), n.in(1), n.optional(2)
	t := n.elementType("output_dtype", dtype.U8)
	if zero != nil {
		t = zero.DType
	}
	precision := scale.DType
	if !precision.Is(dtype.Float) || precision == dtype.F8E8M0FNU {
		precision = dtype.F32
	}
	precision = n.elementType("precision", precision)
	return n.quantize(n.div(n.Convert(x, precision), n.laidOver(x, n.Convert(scale, precision))), n.laidOver(x, zero), t)
}

// quantizeDynamically spreads the range of x, with 0 in it, over a U8.
func (n *node) quantizeDynamically(x *tensor) (y, scale, zero *tensor) {
	x = n.Widen(x)
	axes, none := hlo.Range(x.Rank()), n.like(x, 0)
	lo, hi := n.min(n.Reduce(hlo.Min, x, axes...), none), n.max(n.Reduce(hlo.Max, x, axes...), none)
	scale = n.where(n.eq(lo, hi), n.like(x, 1), n.Div(n.Sub(hi, lo), n.like(x, 255)))
	zero = n.quantize(n.Div(n.Map(hlo.Neg, lo), scale), nil, dtype.U8)
	return n.quantize(n.Div(x, scale), zero, dtype.U8), scale, zero
}

func dynamicQuantizeLinear(n *node) *tensor {
	y, scale, zero := n.quantizeDynamically(n.in(0))
	n.set(1, scale)
	n.set(2, zero)
	return y
}

// centred subtracts a zero point, which may be nil, from small integers, in a type that holds the difference.
func (n *node) centred(x, zero *tensor) *tensor {
	t := dtype.I16
	switch {
	case x.DType.Is(dtype.Float):
		t = dtype.F32
	case x.DType.Bits() > 8:
		t = dtype.I32
	}
	if x = n.Convert(x, t); zero == nil || isAll(zero, 0) {
		return x
	}
	return n.Sub(x, n.BroadcastTo(n.Convert(zero, t), x.Shape))
}

// perRow makes a vector, which may be nil, of one number for each row of a matrix broadcast to it.
func (n *node) perRow(parameter *tensor) *tensor {
	if parameter == nil || parameter.Rank() != 1 {
		return parameter
	}
	if parameter.Shape[0] == dim.One {
		return n.Reshape(parameter, nil)
	}
	return n.Unsqueeze(parameter, 1)
}

// integerMatMul multiplies matrices less their zero points, which are by row for a and by column for b.
func (n *node) integerMatMul(a, aZero, b, bZero *tensor) *tensor {
	a, b = n.centred(a, n.perRow(aZero)), n.centred(b, bZero)
	if a.DType == dtype.F32 {
		return n.MatMul(dtype.F32, a, b)
	}
	return n.MatMul(dtype.I32, a, b)
}

// integerConv convolves tensors less their zero points. That of the weights may be by output channel.
func (n *node) integerConv(x, xZero, weights, weightZero *tensor) *tensor {
	if xZero != nil {
		xZero = n.Reshape(xZero, nil)
	}
	if weightZero != nil && !isAll(weightZero, 0) {
		weightZero = n.spread(weightZero, weights, 0)
	}
	return n.conv(dtype.I32, n.centred(x, xZero), n.centred(weights, weightZero))
}

// requantize turns sums of products, whose unit is the product of two scales, into the type of a zero point.
func (n *node) requantize(sums, aScale, bScale, scale, zero *tensor) *tensor {
	factor := n.div(n.mul(n.Widen(aScale), n.Widen(bScale)), n.Widen(scale))
	return n.quantize(n.mul(n.Convert(sums, dtype.F32), factor), zero, zero.DType)
}

func qLinearMatMul(n *node) *tensor {
	sums := n.integerMatMul(n.in(0), n.optional(2), n.in(3), n.optional(5))
	return n.requantize(sums, n.perRow(n.in(1)), n.in(4), n.perRow(n.in(6)), n.perRow(n.in(7)))
}

func qLinearConv(n *node) *tensor {
	sums := n.biased(n.integerConv(n.in(0), n.optional(2), n.in(3), n.optional(5)), n.optional(8))
	return n.requantize(sums, n.Reshape(n.in(1), nil), n.along(n.in(4), 1, sums.Rank()), n.Reshape(n.in(6), nil), n.Reshape(n.in(7), nil))
}
