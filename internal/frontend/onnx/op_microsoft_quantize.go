package onnx

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
)

func fusedQuantizeOperators() []operator {
	return []operator{
		{"DequantizeLinear", 1, dequantizeLinear},
		{"DynamicQuantizeLSTM", 1, quantizedLSTM},
		{"DynamicQuantizeMatMul", 1, dynamicQuantizeMatMul},
		{"GatherBlockQuantized", 1, gatherBlockQuantized},
		{"MatMulBnb4", 1, matMulBnb4},
		{"MatMulIntegerToFloat", 1, matMulIntegerToFloat},
		{"MatMulNBits", 1, matMulNBits},
		{"QGemm", 1, qGemm},
		{"QLinearAdd", 1, qLinearBinary(hlo.Add)},
		{"QLinearAveragePool", 1, qLinearPool((*node).averagePool)},
		{"QLinearConcat", 1, qLinearConcat},
		{"QLinearGlobalAveragePool", 1, qLinearPool(func(n *node, x *tensor) *tensor {
			return n.Unsqueeze(n.Mean(x, span(2, x.Rank())...), span(2, x.Rank())...)
		})},
		{"QLinearLeakyRelu", 1, qLinearUnary(func(n *node, x *tensor) *tensor { return n.leaky(x, n.like(x, n.float("alpha", 0.01))) })},
		{"QLinearMul", 1, qLinearBinary(hlo.Mul)},
		{"QLinearSigmoid", 1, qLinearUnary(func(n *node, x *tensor) *tensor { return n.Map(hlo.Logistic, x) })},
		{"QLinearSoftmax", 1, qLinearUnary(qLinearSoftmax)},
		{"QLinearWhere", 1, qLinearWhere},
		{"QuantizeLinear", 1, quantizeLinear},
	}
}

// rescale turns sums of products into F32s, by the scales of their two factors.
func (n *node) rescale(sums, aScale, bScale *tensor) *tensor {
	return n.mul(n.Convert(sums, dtype.F32), n.mul(n.Widen(aScale), n.Widen(bScale)))
}

// dynamicMatMul quantises floats by their own range, and multiplies them by quantised weights. The zero point may be nil.
func (n *node) dynamicMatMul(x, weights, weightScale, weightZero *tensor) *tensor {
	x, scale, zero := n.quantizeDynamically(x)
	return n.rescale(n.integerMatMul(x, zero, weights, weightZero), scale, weightScale)
}

func dynamicQuantizeMatMul(n *node) *tensor {
	return n.biasedLast(n.dynamicMatMul(n.in(0), n.in(1), n.in(2), n.optional(3)), n.optional(4))
}

func quantizedLSTM(n *node) *tensor {
	c := lstmCell()
	c.quantized = true
	return c.build(n)
}

func matMulIntegerToFloat(n *node) *tensor {
	sums := n.integerMatMul(n.in(0), n.optional(4), n.in(1), n.optional(5))
	return n.Convert(n.biasedLast(n.rescale(sums, n.in(2), n.in(3)), n.optional(6)), n.in(2).DType)
}

// smallIntegers splits each byte along the last axis of a constant into unsigned integers, the low bits first.
func (n *node) smallIntegers(x *tensor, bits int64) *tensor {
	t := dtype.Of(dtype.Unsigned, int(bits))
	if bits > 8 || t == dtype.Invalid || x.DType != dtype.U8 || x.Rank() == 0 {
		n.refusef("%v cannot hold weights of %d bits; they must be bytes of 2, 4 or 8", x.Type, bits)
	}
	if t == dtype.U8 {
		return x
	}
	known := n.known(x, "the weights")
	shape := slices.Clone(known.Shape)
	shape[len(shape)-1] *= t.PerByte()
	key := packedWeights{known, t}
	if n.unpacked[key] == nil {
		n.unpacked[key] = literal.Unpack(t, known.Data, shape...)
	}
	return n.Const(n.unpacked[key])
}

// packedWeights are bytes that hold smaller elements. They are unpacked once, though a node of halves is built twice.
type packedWeights struct {
	bytes   *literal.Tensor
	element dtype.Type
}

// refusePrepacked refuses weights that an attribute says are in the layout of one of ONNX Runtime's GPU kernels.
func (n *node) refusePrepacked(attribute string) {
	if n.int(attribute, 0) > 0 {
		n.refusef("the attribute %s says that the weights are laid out for ONNX Runtime's CUDA kernels: export the model for the CPU", attribute)
	}
}

// accuracyOfInt8 is the accuracy_level that lets a product quantise its activations.
const accuracyOfInt8 = 4

func matMulNBits(n *node) *tensor {
	n.refusePrepacked("weight_prepacked")
	a, bits, block := n.in(0), n.count("bits", 4), n.count("block_size", 0)
	depth, columns := dim.Const(n.count("K", 0)), dim.Const(n.count("N", 0))
	blocks := depth.CeilDiv(dim.Const(block))
	// byColumn gives a tensor a row for each column of the result, and drops the padding at the end of each.
	byColumn := func(x *tensor, length dim.Expr) *tensor {
		return n.SliceAxis(n.reshape(x, columns, x.Shape.Count().Div(columns)), 1, dim.Zero, length)
	}
	weights := byColumn(n.smallIntegers(n.in(1), bits), depth)
	spread := func(x *tensor) *tensor {
		if n.has(4) {
			return n.Take(byColumn(x, blocks), 1, n.indices(n.reshape(n.in(4), depth), blocks))
		}
		return n.overBlocks(byColumn(x, blocks), weights.Shape, 1, block)
	}
	zero := n.index(1 << (bits - 1))
	if n.has(3) {
		if zero = n.in(3); zero.DType == dtype.U8 {
			zero = n.smallIntegers(zero, bits)
		}
		zero = spread(zero)
	}
	if n.int("accuracy_level", 0) == accuracyOfInt8 {
		defer func(narrow dtype.Type) { n.Narrow = narrow }(n.Narrow)
		n.Narrow = dtype.I8
	}
	y := n.MatMul(dtype.F32, n.Widen(a), n.Transpose(n.dequantize(weights, spread(n.in(2)), zero), 1, 0))
	return n.Convert(n.biasedLast(y, n.optional(5)), a.DType)
}

func gatherBlockQuantized(n *node) *tensor {
	x, scales, zero := n.in(0), n.in(2), n.optional(3)
	bits, block := n.count("bits", 4), n.count("block_size", 128)
	along, axis := n.axis(n.int("gather_axis", 0), x.Rank()), n.axis(n.int("quantize_axis", 1), x.Rank())
	if x.DType == dtype.U8 {
		if x = n.smallIntegers(x, bits); zero == nil {
			zero = n.Fill(n.index(1<<(bits-1)), scales.Shape)
		} else {
			zero = n.SliceAxis(n.smallIntegers(zero, bits), axis, dim.Zero, scales.Shape[axis])
		}
	}
	if zero != nil {
		zero = n.gather(n.overBlocks(zero, x.Shape, axis, block), along, n.in(1))
	}
	y := n.dequantize(n.gather(x, along, n.in(1)), n.gather(n.overBlocks(scales, x.Shape, axis, block), along, n.in(1)), zero)
	return n.Convert(y, scales.DType)
}

// real returns the F32s that an input stands for, by the scale and the zero point that follow it.
func (n *node) real(i int) *tensor {
	return n.dequantize(n.in(i), n.Reshape(n.in(i+1), nil), n.scalar(i+2))
}

// quantizeBy is the inverse of real, for a scale at the given input and the zero point after it.
func (n *node) quantizeBy(y *tensor, i int, t dtype.Type) *tensor {
	return n.quantize(n.Div(y, n.Reshape(n.in(i), nil)), n.scalar(i+1), t)
}

func qLinearUnary(f func(n *node, x *tensor) *tensor) builder {
	return func(n *node) *tensor { return n.quantizeBy(f(n, n.real(0)), 3, n.in(0).DType) }
}

func qLinearBinary(op hlo.Op) builder {
	return func(n *node) *tensor { return n.quantizeBy(n.Apply(op, n.real(0), n.real(3)), 6, n.in(0).DType) }
}

func qLinearPool(pool func(n *node, x *tensor) *tensor) builder {
	return qLinearUnary(func(n *node, x *tensor) *tensor {
		last := n.atLeast(0, 3).Rank() - 1
		if n.flag("channels_last") {
			return n.moveAxis(pool(n, n.moveAxis(x, last, 1)), 1, last)
		}
		return pool(n, x)
	})
}

func qLinearSoftmax(n *node, x *tensor) *tensor {
	axis := n.axisOf(x, -1)
	if n.int("opset", 13) < 13 {
		return n.Reshape(n.Softmax(n.mergeAxes(x, axis, x.Rank()-1), axis), x.Shape)
	}
	return n.Softmax(x, axis)
}

func qLinearConcat(n *node) *tensor {
	t := n.in(2).DType
	var parts []*tensor
	for i := 2; i < len(n.inputs); i += 3 {
		parts = append(parts, n.quantizeBy(n.real(i), 0, t))
	}
	return n.concat(parts, n.required("axis").GetI())
}

func qLinearWhere(n *node) *tensor {
	return n.quantizeBy(n.where(n.in(0), n.real(1), n.real(4)), 7, n.in(1).DType)
}

func qGemm(n *node) *tensor {
	a, b := n.ranked(0, 2), n.ranked(3, 2)
	if n.flag("transA") {
		a = n.Transpose(a, 1, 0)
	}
	if n.flag("transB") {
		b = n.Transpose(b, 1, 0)
	}
	sums := n.plusAny(n.integerMatMul(a, n.optional(2), b, n.optional(5)), n.optional(6))
	y := n.times(n.rescale(sums, n.in(1), n.in(4)), n.float("alpha", 1))
	if !n.has(7) {
		return y
	}
	return n.quantizeBy(y, 7, n.in(8).DType)
}
