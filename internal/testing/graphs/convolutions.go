package graphs

import (
	"math"
	"strings"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// convolutions is the structures that a CPU does not compute as one plain product of windows.
var convolutions = []Structure{
	{"Winograd along two axes", func(g Graph) *hlo.Value {
		x := g.SameConv(g.Input(f32, c(2), c(4), m, n), 36, 1, 1, 1, 1)
		return g.SameConv(g.Relu(g.SameConv(x, 36, 1, 1, 3, 3)), 5, 1, 1, 1, 1)
	}, "contraction winograd contraction", At(0, 4, 1, 1, 3, 4, 5, 8, 13, 14)},

	{"Winograd in several bands, with groups and a residual that is computed later", func(g Graph) *hlo.Value {
		x := g.channelsLast(c(2), m, n, c(48))
		y := g.SameConv(x, 40, 2, 1, 3, 3)
		return g.Transpose(g.Relu(g.Add(y, g.Bounded(g.Reduce(hlo.Max, g.Input(f32, c(2), c(40), m, n, c(2)), 4)))), 0, 2, 3, 1)
	}, "reduction winograd", At(0, 4, 1, 1, 21, 18)},
	{"Winograd with weights too large for bands", func(g Graph) *hlo.Value {
		return g.SameConv(g.channelsLast(c(1), m, n, c(120)), 128, 1, 1, 3, 3)
	}, "transform contraction transform", At(1, 1, 5, 7)},
	{"a first layer with a large window, over planes of open size", func(g Graph) *hlo.Value {
		return g.Relu(g.SameConv(g.Input(f32, c(2), c(3), m, n), 20, 1, 2, 7, 7))
	}, "map contraction", At(0, 4, 1, 1, 5, 11, 3, 39)},

	{"Winograd with a stride", func(g Graph) *hlo.Value {
		return g.SameConv(g.channelsLast(c(2), m, n, c(64)), 88, 1, 2, 3, 3)
	}, "winograd", At(0, 4, 1, 1, 2, 7, 6, 13)},
	{"Winograd along one axis, with a long stride and no padding", func(g Graph) *hlo.Value {
		return g.Conv(f32, g.channelsLast(c(2), c(1), m, c(80)), g.Weights(f32, dim.Static(96, 80, 1, 6)...), 1, []int64{1, 3}, []int64{1, 1})
	}, "transform contraction transform", At(6, 0, 8, 0, 14, 0, 41, 0)},
	{"Winograd with another dilation along each axis", func(g Graph) *hlo.Value {
		x := g.Padded(g.channelsLast(c(1), m, n, c(48)), 0, map[int]int{2: 2, 3: 3})
		return g.Relu(g.Conv(f32, x, g.Weights(f32, dim.Static(56, 48, 3, 3)...), 1, []int64{1, 1}, []int64{2, 3}))
	}, "winograd", At(0, 4, 1, 1, 9, 14)},
	{"Winograd with many dilated taps, which are folded into the channels", func(g Graph) *hlo.Value {
		x := g.Padded(g.channelsLast(c(2), m, c(40)), 0, map[int]int{2: 15})
		return g.Conv(f32, x, g.Weights(f32, dim.Static(64, 40, 11)...), 1, []int64{1}, []int64{3})
	}, "transform contraction transform", At(0, 0, 1, 0, 10, 0, 47, 0)},
	{"Winograd of a filter bank on one channel", func(g Graph) *hlo.Value {
		return g.Conv(f32, g.Input(f32, c(2), c(1), m), g.Weights(f32, dim.Static(96, 1, 101)...), 1, []int64{8}, []int64{1})
	}, "transform contraction transform", At(100, 0, 101, 0, 116, 0, 333, 0)},
	{"Winograd of a first layer, whose stride's phases join its channels", func(g Graph) *hlo.Value {
		return g.Relu(g.SameConv(g.Input(f32, c(2), c(3), m, n), 64, 1, 2, 7, 7))
	}, "map winograd", At(0, 4, 1, 1, 2, 3, 8, 13, 31, 18)},
	{"Winograd of a first layer with a long stride and no padding", func(g Graph) *hlo.Value {
		return g.Conv(f32, g.channelsLast(c(1), m, n, c(3)), g.Weights(f32, dim.Static(40, 3, 11, 11)...), 1, []int64{4, 4}, []int64{1, 1})
	}, "map winograd", At(10, 11, 11, 11, 14, 15, 45, 28)},
	{"a large depthwise window, a few channels at a time", func(g Graph) *hlo.Value {
		return g.Transpose(g.Relu(g.SameConv(g.channelsLast(c(2), m, n, c(75)), 75, 75, 1, 5, 5)), 0, 2, 3, 1)
	}, "reduction", At(0, 4, 1, 1, 2, 3, 3, 7, 2, 12, 6, 21)},

	{"Winograd along one axis, from and to row-major order", func(g Graph) *hlo.Value {
		return g.Relu(g.SameConv(g.Input(f32, m, c(40), n), 32, 1, 1, 5))
	}, "transform contraction transform", At(0, 4, 1, 1, 2, 3, 1, 4, 3, 37)},

	{"a few output channels, whose taps become columns", func(g Graph) *hlo.Value {
		return g.SameConv(g.channelsLast(c(2), m, n, c(40)), 3, 1, 1, 3, 3)
	}, "contraction map", At(0, 4, 1, 1, 2, 3, 7, 19)},
	{"a few output channels and a long dilated window, with a stride across it", func(g Graph) *hlo.Value {
		x := g.Padded(g.channelsLast(c(1), m, n, c(16)), 0.5, map[int]int{2: 1, 3: 8})
		return g.Conv(f32, x, g.Weights(f32, dim.Static(3, 16, 3, 9)...), 1, []int64{2, 1}, []int64{1, 2})
	}, "map contraction map", At(1, 1, 6, 21)},
	{"a transposed convolution of a small image", func(g Graph) *hlo.Value {
		// The weights' two phases are joined with their channels, which are not their neighbours.
		weights := g.Reshape(g.Transpose(g.Weights(f32, dim.Static(24, 70, 2, 3, 3)...), 2, 1, 0, 3, 4), dim.Static(140, 24, 3, 3))
		x := g.Padded(g.channelsLast(c(9), c(1), c(2), c(24)), 0, map[int]int{2: 2, 3: 2})
		return g.Conv(f32, x, weights, 1, []int64{1, 1}, []int64{1, 1})
	}, "contraction map", At(0, 0)},
	{"a dilation that may be wider than the image", func(g Graph) *hlo.Value {
		x := g.Padded(g.channelsLast(c(1), m, n, c(64)), 0, map[int]int{2: 2, 3: 200})
		return g.Relu(g.Conv(f32, x, g.Weights(f32, dim.Static(32, 64, 3, 3)...), 1, []int64{1, 1}, []int64{2, 200}))
	}, strings.Repeat("contraction ", 8) + "contraction", At(0, 4, 1, 1, 5, 9, 3, 207)},
	{"an infinite weight, whose product with the padding is NaN", func(g Graph) *hlo.Value {
		weights := Tensor(g.Rand, f32, 3, 40, 3, 3)
		weights.SetFloat(0, math.Inf(1))
		x := g.Padded(g.channelsLast(c(1), m, n, c(40)), 0, map[int]int{2: 1, 3: 1})
		return g.Conv(f32, x, g.Const(weights), 1, []int64{1, 1}, []int64{1, 1})
	}, "map contraction", At(3, 4)},

	{"a pointwise convolution of an upsampled image and another", func(g Graph) *hlo.Value {
		x := g.Concat(1, g.upsampled(g.channelsLast(c(2), m, c(3), c(24)), 2, 2), g.upsampled(g.channelsLast(c(2), m, c(6), c(9)), 2, 1))
		return g.Relu(g.SameConv(x, 20, 1, 1, 1, 1))
	}, "contraction contraction", At(0, 0, 1, 0, 5, 0)},
	{"a feature pyramid's levels, of which two are convolved before they are upsampled", func(g Graph) *hlo.Value {
		level := func(width, rows, columns int) *hlo.Value {
			return g.upsampled(g.channelsLast(c(1), m, c(width), c(16)), rows, columns)
		}
		return g.SameConv(g.Concat(1, level(16, 8, 1), level(2, 8, 8), level(16, 8, 1), level(4, 8, 4)), 24, 1, 1, 3, 3)
	}, "contraction map contraction map map winograd", At(0, 0, 1, 0, 3, 0)},
	{"an upsampled image under a dilated window, with uneven padding", func(g Graph) *hlo.Value {
		x := g.Padded(g.upsampled(g.channelsLast(c(1), m, n, c(17)), 3, 5), 0, map[int]int{2: 4})
		return g.Conv(f32, x, g.Weights(f32, dim.Static(5, 17, 2, 3)...), 1, []int64{1, 1}, []int64{1, 2})
	}, "contraction map map", At(0, 1, 1, 0, 1, 1, 4, 3)},
	{"an upsampled image under a window with a stride along one axis", func(g Graph) *hlo.Value {
		x := g.Padded(g.upsampled(g.channelsLast(c(1), m, n, c(16)), 4, 4), 0, map[int]int{3: 1})
		return g.Conv(f32, x, g.Weights(f32, dim.Static(8, 16, 3, 3)...), 1, []int64{3, 1}, []int64{1, 1})
	}, "map contraction map", At(1, 1, 4, 3)},

	{"branches that store straight into their concatenation", func(g Graph) *hlo.Value {
		x := g.channelsLast(c(2), m, n, c(24))
		wide, narrow := g.Relu(g.SameConv(x, 40, 1, 1, 3, 3)), g.Relu(g.SameConv(x, 13, 1, 1, 1, 1))
		return g.SameConv(g.Concat(1, narrow, wide, g.Relu(g.SameConv(x, 6, 1, 1, 1, 1))), 17, 1, 1, 1, 1)
	}, "winograd contraction contraction contraction", At(0, 4, 1, 1, 7, 10)},
	{"products that are joined into a result, along a symbolic axis", func(g Graph) *hlo.Value {
		w := g.Weights(f32, c(30), c(21))
		return g.Concat(0, g.MatMul(f32, g.Input(f32, m, c(30)), w), g.Relu(g.MatMul(f32, g.Input(f32, n, c(30)), w)))
	}, "contraction contraction", At(0, 0, 0, 3, 1, 1, 13, 0, 7, 9)},
	{"an image of features that is enlarged into planes", func(g Graph) *hlo.Value {
		x := g.SameConv(g.channelsLast(c(1), c(5), c(6), c(8)), 21, 1, 1, 1, 1)
		between := func(x *hlo.Value, axis int, size dim.Expr) *hlo.Value {
			return g.Add(g.Take(x, axis, g.Input(dtype.I32, size)), g.Take(x, axis, g.Input(dtype.I32, size)))
		}
		return between(between(x, 3, n), 2, m)
	}, "contraction map map", At(0, 3, 1, 1, 11, 19)},
}

// channelsLast returns an input of the given shape in memory, with its last axis as the channels.
func (g Graph) channelsLast(shape ...dim.Expr) *hlo.Value {
	return g.Transpose(g.Input(f32, shape...), append([]int{0, len(shape) - 1}, hlo.Range(len(shape) - 1)[1:]...)...)
}

// upsampled repeats each pixel of a batch of images so many times down and across.
func (g Graph) upsampled(x *hlo.Value, rows, columns int) *hlo.Value {
	s := x.Shape
	repeated := g.Broadcast(x, dim.Shape{s[0], s[1], s[2], c(rows), s[3], c(columns)}, []int{0, 1, 2, 4})
	return g.Reshape(repeated, dim.Shape{s[0], s[1], s[2].Times(int64(rows)), s[3].Times(int64(columns))})
}
