package onnx

import (
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/literal"
)

// codebooks has the values of the 4-bit formats of bitsandbytes, by quant_type: FP4, whose top bit is the sign, and
// NF4, the quantiles of a normal distribution that the QLoRA paper defines.
var codebooks = [][]float32{
	{0, 1.0 / 192, 2.0 / 3, 1, 1.0 / 3, 1.0 / 2, 1.0 / 6, 1.0 / 4, 0, -1.0 / 192, -2.0 / 3, -1, -1.0 / 3, -1.0 / 2, -1.0 / 6, -1.0 / 4},
	{
		-1, -0.6961928, -0.52507305, -0.3949175, -0.28444138, -0.18477343, -0.091050036, 0,
		0.0795803, 0.1609302, 0.2461123, 0.33791524, 0.44070983, 0.562617, 0.72295684, 1,
	},
}

// matMulBnb4 multiplies by an N×K matrix of 4-bit codes. Its blocks run through the flattened matrix, so one may span
// two rows.
func matMulBnb4(n *node) *tensor {
	a, depth, columns := n.in(0), dim.Const(n.count("K", 0)), dim.Const(n.count("N", 0))
	format := n.required("quant_type").GetI()
	if format < 0 || format >= int64(len(codebooks)) {
		n.refusef("quant_type must be 0 for FP4 or 1 for NF4, not %d", format)
	}
	size := columns.Mul(depth)
	bytes := n.smallIntegers(n.Conform(n.flatten(n.in(1)), dim.Shape{size.CeilDiv(dim.Const(2))}), 8)
	packed := n.known(bytes, "the weights").Data
	codes := literal.New(dtype.U4, 2*len(packed))
	for i, pair := range packed { // The high half comes first, unlike in ONNX's own 4-bit types.
		codes.Data[2*i], codes.Data[2*i+1] = pair>>4, pair&15
	}
	matrix := func(flat *tensor) *tensor { return n.reshape(n.SliceAxis(flat, 0, dim.Zero, size), columns, depth) }
	scales := n.overBlocks(n.flatten(n.in(2)), dim.Shape{size}, 0, n.count("block_size", 0))
	weights := n.Take(n.floats(codebooks[format]), 0, n.Convert(matrix(n.Const(codes)), dtype.I32))
	weights = n.Mul(weights, n.Convert(matrix(scales), dtype.F32))
	if n.int("transB", 1) != 0 {
		weights = n.Transpose(weights, 1, 0)
	}
	return n.Convert(n.MatMul(dtype.F32, n.Widen(a), weights), a.DType)
}
