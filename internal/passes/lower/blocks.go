package lower

import (
	"math"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/canon"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/machine"
)

// blockSizes are those in which activations are quantised, the best first. A block of weights must be made of whole ones.
var blockSizes = []int{32, 16}

// MultiplyBlocks returns the pass that does in integers each Dot whose weights are quantised in blocks, if its Narrow type is I8.
// The activations x are quantised as they come, to bytes q with a scale s for each block. With weights (w - z) t, the product is
//
//	Σ over blocks of (s Σ q w - z s Σ q) t
//
// It assumes unsigned weights that are contiguous along the depth. Afterwards the Dot has the types of one of the instructions,
// and a last axis for the blocks, over which a Reduce follows. Results change by the rounding of the activations.
func MultiplyBlocks(dots machine.Dots) func(*hlo.Func) *hlo.Func {
	return eachDot(func(p product) *hlo.Value {
		if p.attr.Narrow != dtype.I8 {
			return nil
		}
		p.side = canon.WeightsSide(p.args)
		w, ok := canon.AsDequantized(p.b, p.weights())
		depth := p.dot.DepthAxes(p.side)
		if !ok || len(depth) != 1 || p.dot.IsDepthwise(p.side) || !w.Integers.DType.Is(dtype.Unsigned) {
			return p.inF32("the weights are not a matrix of integers with scales")
		}
		d := dots.ForBlocks(w.Integers.DType.Bits())
		if d == nil {
			return p.inF32("this CPU has no instruction for bytes")
		}
		length, _ := w.Integers.Shape[depth[0]].Value()
		for _, size := range blockSizes {
			if int(length)%size == 0 && int(length) > size && canon.IsUniformInBlocks(w.Scale, depth[0], size) && canon.IsUniformInBlocks(w.Zero, depth[0], size) {
				return blocked{p, size, w.Integers.DType.PerByte()}.multiply(w, d)
			}
		}
		return p.inF32("the depth does not divide into blocks of 16 with one scale each")
	})
}

// inF32 returns the product as it is, with a remark.
func (p product) inF32(remark string) *hlo.Value {
	p.attr.Remark = remark
	return p.b.Emit(hlo.Dot, p.dot.Type, p.attr, p.args...)
}

// blocked is a product that is cut into blocks.
type blocked struct {
	product
	size   int
	fields int // the weights in a byte
}

// wordBytes is the bytes of weights that lie together for each column.
const wordBytes = 4

// inBlocks returns something of a factor's shape with the depth last, as the two axes (block, within it).
func (p blocked) inBlocks(x *hlo.Value, side int) *hlo.Value {
	depth := p.dot.DepthAxes(side)
	others := hlo.Others(x.Rank(), depth)
	size := dim.Const(p.size)
	return p.b.Reshape(p.b.Transpose(x, append(others, depth...)...), append(x.Shape.Pick(others), x.Shape[depth[0]].Div(size), size))
}

// byFields splits the last axis into (word, field, byte). A shift and a mask then make one word of weights into the factors of one
// instruction, and the activations must come in that order.
func (p blocked) byFields(x *hlo.Value) *hlo.Value {
	last := x.Rank() - 1
	split := slices.Concat(x.Shape[:last], dim.Static(p.size/wordBytes/p.fields, wordBytes, p.fields))
	return p.b.Transpose(p.b.Reshape(x, split), append(hlo.Range(last+1), last+2, last+1)...)
}

// quantise returns the activations as bytes, by fields, with the scale of each block and its sum times that.
func (p blocked) quantise(t dtype.Type) (q, scales, sums *hlo.Value) {
	const leastScale = 0x1p-100
	b := p.b
	x := p.inBlocks(b.Convert(p.activations(), dtype.F32), 1-p.side)
	last, number := x.Rank()-1, func(f float64) *hlo.Value { return b.Float(dtype.F32, f) }
	scales = b.Map(hlo.Max, b.Mul(b.Reduce(hlo.Max, b.Map(hlo.Abs, x), last), number(1.0/math.MaxInt8)), number(leastScale))
	ordered := p.byFields(x)
	q = b.Mul(b.Reshape(ordered, x.Shape), b.Broadcast(b.Div(number(1), scales), x.Shape, hlo.Range(last)))
	q = b.Convert(b.Convert(b.Map(hlo.RoundEven, q), dtype.I8), t)
	sums = b.Mul(b.Convert(b.Reduce(hlo.Add, b.Convert(q, dtype.I32), last), dtype.F32), scales)
	return b.Reshape(q, ordered.Shape), scales, sums
}

func (p blocked) multiply(w canon.Dequantized, d *machine.Dot) *hlo.Value {
	b, rank := p.b, p.dot.Rank()
	left, right := d.BlockFactors()
	q, scales, sums := p.quantise(left)
	perBlock := func(x *hlo.Value) *hlo.Value {
		x = p.inBlocks(x, p.side)
		last := x.Rank() - 1
		return b.Reshape(b.SliceAxis(x, last, dim.Zero, dim.One), x.Shape[:last])
	}
	integers, zero := p.byFields(p.inBlocks(w.Integers, p.side)), perBlock(w.Zero)
	if !right.Holds(integers.DType) {
		integers = b.Bitcast(b.Map(hlo.Xor, integers, b.Int(dtype.U8, -math.MinInt8)), right)
		zero = b.Add(zero, b.Float(dtype.F32, math.MinInt8))
	}

	labels := func(side int) []int {
		all := p.attr.Labels(side)
		return append(hlo.Pick(all, hlo.Others(len(all), p.dot.DepthAxes(side))), rank)
	}
	within, shape := []int{rank + 1, rank + 2, rank + 3}, append(slices.Clip(p.dot.Shape), scales.Shape[scales.Rank()-1])
	attr := hlo.DotAttr{Left: append(labels(1-p.side), within...), Right: append(labels(p.side), within...), Blocked: true}
	spread := func(x *hlo.Value, side int) *hlo.Value { return b.Broadcast(x, shape, labels(side)) }
	y := b.Emit(hlo.Dot, hlo.Type{DType: dtype.I32, Shape: shape}, attr, q, b.Convert(integers, right))
	y = b.Mul(b.Convert(y, dtype.F32), spread(scales, 1-p.side))
	if z := zero.Splat(); z != nil {
		y = b.Sub(y, spread(b.Mul(sums, b.Const(z)), 1-p.side))
	} else {
		y = b.Sub(y, b.Mul(spread(zero, p.side), spread(sums, 1-p.side)))
	}
	return b.Reduce(hlo.Add, b.Mul(y, spread(perBlock(w.Scale), p.side)), rank)
}
