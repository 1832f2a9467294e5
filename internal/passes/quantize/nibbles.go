package quantize

import (
	"math"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
)

// blockSize is the weights of four bits that share a scale and a zero point.
const blockSize = 32

// hasBlocks reports whether the layer is a product with a matrix whose columns divide into blocks.
func (l layer) hasBlocks() bool {
	w, depth := l.weights(), l.DepthAxes(l.side)
	return w.Rank() == 2 && len(depth) == 1 && len(l.OwnAxes(l.side)) == 1 && w.Shape[depth[0]].Mod(dim.Const(blockSize)) == dim.Zero
}

// inNibbles builds a layer from weights of U4, in blocks along the depth, as ONNX's MatMulNBits has them.
func (l layer) inNibbles(b *hlo.Builder, x *hlo.Value, weights *literal.Tensor) *hlo.Value {
	depthAxis := l.DepthAxes(l.side)[0]
	columns, depth, strides := weights.Shape[1-depthAxis], weights.Shape[depthAxis], []int{weights.Shape[1], 1}
	blocks := depth / blockSize
	nibbles := literal.New(dtype.U4, columns, blocks, blockSize)
	scales, zeros := literal.New(dtype.BF16, columns, blocks), literal.New(dtype.U8, columns, blocks)
	block := make([]float64, blockSize)
	for i := range columns * blocks {
		for k := range block {
			block[k] = weights.Float(i/blocks*strides[1-depthAxis] + (i%blocks*blockSize+k)*strides[depthAxis])
		}
		scale, zero := fitBlock(block)
		scales.SetFloat(i, scale)
		zeros.SetFloat(i, zero)
		for k, w := range block {
			nibbles.Data[i*blockSize+k] = byte(nearestNibble(w, scale, zero))
		}
	}
	shape := dim.Static(nibbles.Shape...)
	overBlock := func(x *literal.Tensor) *hlo.Value {
		return b.Convert(b.Broadcast(b.Const(x), shape, []int{0, 1}), dtype.F32)
	}
	w := b.Mul(b.Sub(b.Convert(b.Const(nibbles), dtype.F32), overBlock(zeros)), overBlock(scales))
	w = b.Transpose(b.Reshape(w, dim.Static(columns, depth)), 1-depthAxis, depthAxis)
	return l.product(b, dtype.F32, dtype.I8, x, w)
}

const largestNibble = 15

func nearestNibble(w, scale, zero float64) float64 {
	return min(max(math.RoundToEven(w/scale)+zero, 0), largestNibble)
}

// fitBlock returns a scale, which is a BF16, and a zero point. Clipping the extremes a little often lessens the squared error.
func fitBlock(block []float64) (scale, zero float64) {
	lo, hi, least := min(slices.Min(block), 0), max(slices.Max(block), 0), math.Inf(1)
	for _, share := range []float64{1, 0.95, 0.9} {
		s := dtype.BF16.Decode(dtype.BF16.Encode(max(share*(hi-lo)/largestNibble, leastScale)))
		z, squares := nearestNibble(-share*lo, s, 0), 0.0
		for _, w := range block {
			e := (nearestNibble(w, s, z)-z)*s - w
			squares += e * e
		}
		if squares < least {
			scale, zero, least = s, z, squares
		}
	}
	return scale, zero
}
