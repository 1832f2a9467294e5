package graphs

import (
	"math"
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
	"github.com/tenon/tenon/internal/ir/literal"
)

// quantised is the structures on bytes and on narrower integers.
var quantised = []Structure{
	{"integers with zero points", func(g Graph) *hlo.Value {
		centred := func(x, zero *hlo.Value) *hlo.Value {
			return g.Sub(g.Convert(x, dtype.I16), g.BroadcastTo(g.Convert(zero, dtype.I16), x.Shape))
		}
		x := centred(g.Input(dtype.U8, m, c(602)), g.Input(dtype.U8))
		return g.MatMul(dtype.I32, x, centred(g.Weights(dtype.I8, c(602), c(221)), g.Weights(dtype.I8, c(221))))
	}, "map reduction map contraction", At(0, 0, 1, 0, 2, 0, 6, 0, 13, 0)},

	{"bytes, with a few weights that would overflow a pair", func(g Graph) *hlo.Value {
		x := g.Convert(g.Input(dtype.U8, m, c(132)), dtype.I16)
		return g.MatMul(dtype.I32, g.Sub(x, g.Convert(g.Input(dtype.U8), dtype.I16)), g.Quantised(132, 1021))
	}, "map contraction", At(0, 0, 1, 0, 2, 0, 5, 0, 13, 0)},

	{"bytes, with many weights that would overflow a pair", func(g Graph) *hlo.Value {
		return g.MatMul(dtype.I32, g.Convert(g.Input(dtype.U8, m, c(172)), dtype.I16), g.ByChannel(172, 91))
	}, "contraction", At(0, 0, 1, 0, 2, 0, 17, 0, 301, 0)},
	{"bytes whose products are added in 16 bits for two steps, which a few runs of weights would overflow", func(g Graph) *hlo.Value {
		w := literal.Ints(dtype.I8, slices.Repeat([]int64{-20, 3, 5, 24, -9}, 200*18), 200, 90)
		for column, run := range [][]int64{{127, 127, 0, 0, 127, 127}, {-128, -128, 0, 0, -128, -128}, {127, -128, 0, 0, -128, 127}, {33, 32, 1, 1, 32, 32}} {
			for k := range 48 {
				w.SetInt((k+8*column)*90+29*column, run[k%8%len(run)])
			}
		}
		x := g.Select(g.Reshape(g.Input(dtype.Bool, m, c(1000)), dim.Shape{m.Times(5), c(200)}), g.Builder.Int(dtype.U8, 255), g.Builder.Int(dtype.U8, 254))
		return g.MatMul(dtype.I32, g.Convert(x, dtype.I16), g.Convert(g.Const(w), dtype.I16))
	}, "map contraction", At(0, 0, 1, 0, 7, 0, 61, 0)},
	{"bytes in a grouped convolution, with many weights that would overflow a pair", func(g Graph) *hlo.Value {
		x := g.Convert(g.Transpose(g.Input(dtype.U8, c(2), m, n, c(72)), 0, 3, 1, 2), dtype.I16)
		return g.Conv(dtype.I32, g.Padded(x, 0, map[int]int{2: 1, 3: 1}), g.ByChannel(48, 36, 3, 3), 2, []int64{2, 2}, []int64{1, 1})
	}, "map contraction", At(1, 1, 9, 14)},

	{"a convolution of signed bytes", func(g Graph) *hlo.Value {
		x := g.Convert(g.Transpose(g.Input(dtype.I8, c(1), m, n, c(24)), 0, 3, 1, 2), dtype.I16)
		x = g.Padded(g.Sub(x, g.Builder.Int(dtype.I16, -100)), 0, map[int]int{2: 1, 3: 1})
		return g.Conv(dtype.I32, x, g.Quantised(40, 12, 3, 3), 2, []int64{1, 2}, []int64{1, 1})
	}, "map contraction", At(1, 1, 5, 7)},

	{"a depthwise convolution of bytes", func(g Graph) *hlo.Value {
		x := g.Convert(g.Input(dtype.U8, c(1), c(9), m, n), dtype.I16)
		return g.Conv(dtype.I32, g.Padded(x, 0, map[int]int{2: 1, 3: 1}), g.Quantised(9, 1, 3, 3), 9, []int64{1, 1}, []int64{1, 1})
	}, "reduction", At(1, 1, 5, 17)},

	{"weights of four bits, with a scale for each block", func(g Graph) *hlo.Value {
		w := g.Convert(g.Weights(dtype.I4, c(1030), c(3), c(96)), f32)
		w = g.Reshape(g.Mul(w, g.Broadcast(g.Weights(f32, c(1030), c(3)), w.Shape, []int{0, 1})), dim.Static(1030, 288))
		return g.MatMul(f32, g.Input(f32, m, c(288)), g.Transpose(w, 1, 0))
	}, "contraction", At(1, 0, 2, 0, 7, 0)},

	{"bytes that span their whole range, with a zero point", func(g Graph) *hlo.Value {
		x := g.Sub(g.Convert(g.Input(dtype.U8, m, c(136)), dtype.I16), g.Builder.Int(dtype.I16, 131))
		return g.MatMul(dtype.I32, x, g.Convert(g.Weights(dtype.I8, c(136), c(75)), dtype.I16))
	}, "map contraction", At(0, 0, 1, 0, 2, 0, 13, 0)},
	{"the greatest bytes, by weights with a few neighbours that are all extreme", func(g Graph) *hlo.Value {
		w := literal.Ints(dtype.I8, slices.Repeat([]int64{-20, 3, 5, 24, -9}, 128*64), 128, 320)
		for k := range 8 {
			w.SetInt((16+k)*320+7, 127)
			w.SetInt((40+k)*320+300, -128)
		}
		product := func(t dtype.Type, extreme int64) *hlo.Value {
			x := g.Select(g.Input(dtype.Bool, m, c(128)), g.Builder.Int(t, extreme), g.Builder.Int(t, extreme^1))
			return g.MatMul(dtype.I32, g.Convert(x, dtype.I16), g.Convert(g.Const(w), dtype.I16))
		}
		return g.Sub(product(dtype.U8, 255), product(dtype.I8, -128))
	}, "map contraction map contraction", At(1, 0, 7, 0)},
	{"bytes by bytes, neither of them weights", func(g Graph) *hlo.Value {
		return g.MatMul(dtype.I32, g.Convert(g.Input(dtype.U8, m, c(70)), dtype.I16), g.Convert(g.Input(dtype.I8, c(70), n), dtype.I16))
	}, "map contraction", At(0, 3, 1, 1, 7, 9, 13, 35)},
	{"weights of bytes on the left", func(g Graph) *hlo.Value {
		return g.MatMul(dtype.I32, g.Quantised(21, 72), g.Convert(g.Transpose(g.Input(dtype.I8, m, c(72)), 1, 0), dtype.I16))
	}, "map contraction", At(1, 0, 9, 0)},
	{"a convolution of dequantised tensors", func(g Graph) *hlo.Value {
		x := g.Convert(g.Transpose(g.Input(dtype.U8, c(1), m, n, c(16)), 0, 3, 1, 2), f32)
		x = g.Padded(g.Mul(g.Sub(x, g.F32(7)), g.F32(0.1)), 0, map[int]int{2: 1, 3: 1})
		w := g.Convert(g.Weights(dtype.I8, dim.Static(40, 16, 3, 3)...), f32)
		w = g.Mul(w, g.Broadcast(g.Weights(f32, c(40)), w.Shape, []int{0}))
		return g.Conv(f32, x, w, 1, []int64{1, 1}, []int64{1, 1})
	}, "map winograd", At(1, 1, 5, 7)},

	{"a narrow product of bytes, whose weights are folded", func(g Graph) *hlo.Value {
		return g.MatMul(dtype.I32, g.Convert(g.Input(dtype.U8, m, c(64)), dtype.I16), g.Const(literal.Ints(dtype.I16, slices.Repeat([]int64{-60, 3, 5, 64, -9}, 256), 64, 20)))
	}, "contraction", At(1, 0, 7, 0)},

	{"pooling and joining between quantisers", func(g Graph) *hlo.Value {
		dequantised := func(scale float64) *hlo.Value {
			return g.Mul(g.Sub(g.Convert(g.Input(dtype.I8, m, n), f32), g.F32(-3)), g.F32(scale))
		}
		x := g.Padded(g.Concat(0, dequantised(0.37), dequantised(0.5)), math.Inf(-1), map[int]int{1: 1})
		x = g.Reduce(hlo.Max, g.Reshape(x, dim.Shape{c(2), m, n.Plus(2)}), 0)
		return g.Convert(g.Add(g.Map(hlo.RoundEven, g.Div(x, g.F32(0.37))), g.F32(-3)), dtype.I8)
	}, "reduction", At(0, 3, 1, 1, 9, 30)},

	{"extreme bytes of each sign, by extreme weights of each sign", func(g Graph) *hlo.Value {
		product := func(x, w dtype.Type) *hlo.Value {
			return g.MatMul(dtype.I32, g.extremeInput(x, m, c(256)), g.extremeWeights(w, 256, 40))
		}
		return g.Sub(g.Add(product(dtype.U8, dtype.I8), product(dtype.I8, dtype.I8)), product(dtype.U8, dtype.U8))
	}, "map contraction map contraction map map reduction contraction", At(1, 0, 7, 0, 50, 0)},
	{"a convolution of extreme bytes, which Winograd's transforms magnify", func(g Graph) *hlo.Value {
		x := g.Transpose(g.extremeInput(dtype.U8, c(1), m, n, c(64)), 0, 3, 1, 2)
		return g.Conv(dtype.I32, g.Padded(x, 0, map[int]int{2: 1, 3: 1}), g.extremeWeights(dtype.I8, 64, 64, 3, 3), 1, []int64{1, 1}, []int64{1, 1})
	}, "map winograd", At(1, 1, 9, 6)},
	{"a first layer and a depthwise layer of extreme bytes", func(g Graph) *hlo.Value {
		layer := func(channels, groups int) *hlo.Value {
			x := g.Padded(g.extremeInput(dtype.U8, c(1), c(channels), m, n), 0, map[int]int{2: 2, 3: 2})
			return g.Conv(dtype.I32, x, g.extremeWeights(dtype.I8, 24, channels/groups, 5, 5), int64(groups), []int64{2, 2}, []int64{1, 1})
		}
		return g.Add(layer(3, 1), layer(24, 24))
	}, "map map reduction contraction", At(1, 1, 7, 18)},
	{"a sigmoid from bytes to bytes", func(g Graph) *hlo.Value {
		x := g.Mul(g.Sub(g.Convert(g.Input(dtype.U8, m, n), f32), g.F32(120)), g.F32(0.043))
		return g.Convert(g.Map(hlo.RoundEven, g.Mul(g.Mul(x, g.Map(hlo.Logistic, x)), g.F32(21.3))), dtype.I8)
	}, "map", At(0, 3, 1, 1, 3, 65, 9, 300)},
	{"blocks of four bits, multiplied as bytes", blocksOf(dtype.U4, f32, 32, false), "map reduction map reduction contraction", At(0, 0, 1, 0, 2, 0, 5, 0, 23, 0)},
	{"long blocks of two bits, with zero points and scales in half precision", blocksOf(dtype.U2, dtype.F16, 128, true), "map reduction map reduction contraction", At(1, 0, 7, 0)},
	{"short blocks of eight bits, with zero points", blocksOf(dtype.U8, f32, 16, true), "map reduction map map reduction contraction", At(1, 0, 7, 0)},
	{"blocks of signed weights", blocksOf(dtype.I4, f32, 64, false), "map reduction map reduction contraction", At(1, 0, 7, 0)},
}

// extremeInput returns the least and the greatest numbers of a type at random, as I16.
func (g Graph) extremeInput(t dtype.Type, shape ...dim.Expr) *hlo.Value {
	lo, hi := t.IntRange()
	return g.Convert(g.Select(g.Input(dtype.Bool, shape...), g.Builder.Int(t, lo), g.Builder.Int(t, int64(hi))), dtype.I16)
}

// extremeWeights is extremeInput for a constant. The first quarter is all least, and the last all greatest.
func (g Graph) extremeWeights(t dtype.Type, shape ...int) *hlo.Value {
	lo, hi := t.IntRange()
	w := literal.New(t, shape...)
	for i := range w.Len() {
		quarter := 4 * i / w.Len()
		w.SetInt(i, []int64{lo, oneOf(g, lo, int64(hi)), oneOf(g, lo, int64(hi)), int64(hi)}[quarter])
	}
	return g.Convert(g.Const(w), dtype.I16)
}

// blocksOf builds a product that may round its activations to bytes, with weights that are quantised in blocks. The activations are
// bytes times a power of two for each row, and every sixteenth is the greatest, so that the rounding changes nothing.
func blocksOf(weights, scales dtype.Type, size int, zeroPoints bool) func(Graph) *hlo.Value {
	const columns, depth = 75, 384
	return func(g Graph) *hlo.Value {
		shape := dim.Static(columns, depth/size, size)
		perBlock := func(t dtype.Type) *hlo.Value {
			return g.Convert(g.Broadcast(g.Weights(t, shape[:2]...), shape, []int{0, 1}), f32)
		}
		w := g.Convert(g.Weights(weights, shape...), f32)
		if zeroPoints {
			w = g.Sub(w, perBlock(weights))
		} else if weights.Is(dtype.Unsigned) {
			w = g.Sub(w, g.F32(8))
		}
		w = g.Reshape(g.Mul(w, perBlock(scales)), dim.Static(columns, depth))

		x := g.Map(hlo.Max, g.Convert(g.Input(dtype.I8, m, c(depth)), f32), g.F32(-127))
		x = g.Select(g.Map(hlo.Eq, g.Map(hlo.And, g.Iota(dtype.I32, x.Shape, 1), g.Builder.Int(dtype.I32, 15)), g.Builder.Int(dtype.I32, 3)), g.F32(127), x)
		x = g.Mul(x, g.Broadcast(g.Select(g.Input(dtype.Bool, m), g.F32(0.25), g.F32(2)), x.Shape, []int{0}))
		g.Narrow = dtype.I8
		defer func() { g.Narrow = dtype.Invalid }()
		return g.MatMul(f32, x, g.Transpose(w, 1, 0))
	}
}
