package graphs

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// Structures are what the compiler treats specially, with the kinds of kernel that each must become on a CPU, and sizes on
// every side of its tiles.
var Structures = slices.Concat(layers, convolutions, quantised, Attentions, forests)

// Structure is a program, and the kinds of kernel that it becomes on a CPU, in order.
type Structure struct {
	Name       string
	Build      func(g Graph) *hlo.Value
	Dispatches string
	Sizes      []dim.Bindings
}

var layers = []Structure{
	{"layer norm and softmax", func(g Graph) *hlo.Value {
		x := g.Input(f32, m, n)
		centred := g.Sub(x, g.Div(g.Reduced(hlo.Add, x, 1), g.Size(f32, n)))
		return g.Softmax(g.Div(centred, g.Map(hlo.Sqrt, g.Add(g.Reduced(hlo.Add, g.Mul(centred, centred), 1), g.F32(1)))), 1)
	}, "reduction", slices.Concat(Sizes, At(2, 63, 2, 64, 3, 200))},

	{"a reduction between the loops of another", func(g Graph) *hlo.Value {
		x := g.Input(f32, m, n)
		return g.Reduce(hlo.Add, g.Map(hlo.Exp, g.Sub(x, g.Reduced(hlo.Max, x, 1))), 0, 1)
	}, "reduction reduction", At(0, 3, 2, 0, 3, 70)},

	{"large weights with a costly epilogue", func(g Graph) *hlo.Value {
		y := g.Mul(g.MatMul(f32, g.Input(f32, m, c(301)), g.Weights(f32, c(301), c(150))), g.F32(0.05))
		return g.Add(g.Mul(y, g.Map(hlo.Erf, y)), g.Input(f32, m, c(150)))
	}, "contraction", At(0, 0, 1, 0, 2, 0, 5, 0, 6, 0, 7, 0, 13, 0, 400, 0)},

	{"a transposed input in several chunks", func(g Graph) *hlo.Value {
		return g.Relu(g.MatMul(f32, g.Input(f32, m, n), g.Transpose(g.Input(f32, c(70), n), 1, 0)))
	}, "contraction", At(7, 0, 1, 1, 5, 127, 6, 256, 7, 257, 300, 600)},

	{"a transposed left factor, which is packed", func(g Graph) *hlo.Value {
		return g.MatMul(f32, g.Transpose(g.Input(f32, c(130), m), 1, 0), g.Input(f32, c(130), c(400)))
	}, "contraction", At(0, 0, 1, 0, 5, 0, 8, 0, 13, 0, 26, 0, 301, 0)},
	{"cheap values that two kernels compute again", func(g Graph) *hlo.Value {
		x := g.Input(f32, m, c(24))
		square := g.Add(g.Mul(x, x), g.F32(1))
		return g.Mul(square, g.MatMul(f32, g.Div(x, square), g.Weights(f32, c(24), c(24))))
	}, "map contraction", At(1, 0, 7, 0)},

	{"a product that is summed in blocks", func(g Graph) *hlo.Value {
		return g.MatMul(f32, g.Input(f32, m, c(4999)), g.Weights(f32, c(4999), c(20)))
	}, "contraction", At(1, 0, 7, 0)},
	{"a convolution whose taps are summed in blocks", func(g Graph) *hlo.Value {
		x := g.Transpose(g.Input(f32, c(1), c(2900), c(3)), 0, 2, 1)
		return g.Conv(f32, x, g.Weights(f32, c(9), c(3), c(1400)), 1, []int64{11}, []int64{2})
	}, "contraction", At(0, 0)},
	{"a convolution whose channels are summed in blocks", func(g Graph) *hlo.Value {
		x := g.Transpose(g.Input(f32, c(1), c(9), c(6), c(500)), 0, 3, 1, 2)
		return g.Conv(f32, x, g.Weights(f32, c(9), c(500), c(3), c(3)), 1, []int64{2, 2}, []int64{1, 2})
	}, "contraction", At(0, 0)},

	{"attention whose heads are too wide to fuse", func(g Graph) *hlo.Value {
		return g.attentionOp(f32, f32, hlo.MaskedIsZero, func(a *hlo.AttentionArgs, position *hlo.Value) {
			a.Value, a.End, a.Sink = g.Input(f32, c(2), c(1), n, c(260)), position, g.Input(f32, c(3), c(1))
		})
	}, "contraction reduction contraction", At(5, 0, 1, 9, 7, 6)},

	{"weights in half precision", func(g Graph) *hlo.Value {
		return g.MatMul(f32, g.Input(f32, m, c(100)), g.Convert(g.Weights(dtype.F16, c(100), c(45)), f32))
	}, "contraction", At(1, 0, 7, 0)},

	{"narrow weights that several products share", func(g Graph) *hlo.Value {
		x, weights := g.Input(f32, m, c(64)), g.Convert(g.Weights(dtype.F16, c(64), c(64)), f32)
		for range 5 {
			x = g.MatMul(f32, g.Bounded(x), weights)
		}
		return x
	}, "map contraction contraction contraction contraction contraction", At(1, 0, 9, 0)},
	{"rows of open number, whose last tiles are evened out", func(g Graph) *hlo.Value {
		return g.Relu(g.MatMul(f32, g.Input(f32, m, c(130)), g.Weights(f32, c(130), c(40))))
	}, "contraction", At(1, 0, 2, 0, 3, 0, 5, 0, 7, 0, 8, 0, 9, 0, 13, 0, 14, 0, 26, 0, 253, 0)},
	{"a fixed number of rows, whose last tiles are evened out", func(g Graph) *hlo.Value {
		return g.MatMul(f32, g.Input(f32, c(49), c(300)), g.Input(f32, c(300), n))
	}, "contraction", At(0, 5, 0, 35)},
	{"Winograd with weights in half precision, shared by two layers", func(g Graph) *hlo.Value {
		w := g.Convert(g.Weights(dtype.F16, dim.Static(35, 35, 3, 3)...), f32)
		layer := func(x *hlo.Value) *hlo.Value {
			return g.Bounded(g.Conv(f32, g.Padded(x, 0, map[int]int{2: 1, 3: 1}), w, 1, []int64{1, 1}, []int64{1, 1}))
		}
		return layer(layer(g.Input(f32, c(1), c(35), m, n)))
	}, "transform contraction transform winograd", At(1, 1, 5, 8)},
	{"one-hot rows", func(g Graph) *hlo.Value {
		shape := dim.Shape{m, c(12)}
		hot := g.Map(hlo.Eq, g.Broadcast(g.Input(dtype.I32, m), shape, []int{0}), g.Iota(dtype.I32, shape, 1))
		return g.MatMul(f32, g.Convert(hot, f32), g.Weights(f32, c(12), c(20)))
	}, "map", At(0, 0, 50, 0)},
	{"one-hot columns among others", func(g Graph) *hlo.Value {
		hot := func(width int) *hlo.Value {
			shape := dim.Shape{m, c(1), c(width)}
			return g.Convert(g.Map(hlo.Eq, g.Broadcast(g.Input(dtype.I32, m), shape, []int{0}), g.Iota(dtype.I32, shape, 2)), f32)
		}
		categories := g.Reshape(g.Concat(2, hot(12), hot(300)), dim.Shape{m, c(312)})
		x := g.Concat(1, g.Input(f32, m, c(3)), categories, g.Input(f32, m, c(5)))
		return g.Dot(f32, 2, x, []int{0, 2}, g.Weights(f32, c(20), c(320)), []int{1, 2})
	}, "map contraction", At(0, 0, 50, 0)},

	{"an inverted residual block", func(g Graph) *hlo.Value {
		x := g.SameConv(g.Input(f32, c(2), c(3), m, n), 12, 1, 2, 3, 3)
		y := g.Relu(g.SameConv(g.Relu(g.SameConv(g.Relu(g.SameConv(x, 40, 1, 1, 1, 1)), 40, 40, 1, 3, 3)), 40, 40, 1, 5, 5))
		return g.Reduce(hlo.Add, g.Add(x, g.SameConv(y, 12, 1, 1, 1, 1)), 2, 3)
	}, "map contraction contraction reduction reduction contraction reduction", At(0, 4, 1, 1, 5, 14, 3, 16, 9, 18, 4, 51)},

	{"the first few of a sort", func(g Graph) *hlo.Value {
		order := g.Argsort([]*hlo.Value{g.Input(dtype.I32, m, n)}, 1, func(a, b []*hlo.Value) *hlo.Value { return g.Map(hlo.Lt, a[0], b[0]) })
		return g.SliceAxis(order, 1, dim.Zero, dim.Min(n, c(5)))
	}, "sort", At(0, 3, 2, 0, 1, 1, 2, 5, 3, 6, 3, 200)},

	{"convolutions to one channel and to three", func(g Graph) *hlo.Value {
		x := g.SameConv(g.Input(f32, c(1), c(3), m, n), 20, 1, 1, 9, 9)
		return g.Mul(g.SameConv(x, 3, 1, 1, 3, 3), g.BroadcastTo(g.SameConv(x, 1, 1, 1, 3, 3), x.Shape.With(1, c(3))))
	}, "map contraction map contraction contraction map map", At(1, 1, 5, 19)},
	{"strided convolutions to one channel and to three, which keep their taps", func(g Graph) *hlo.Value {
		x := g.SameConv(g.Input(f32, c(1), c(3), m, n), 20, 1, 1, 1, 1)
		three := g.SameConv(x, 3, 1, 2, 3, 3)
		return g.Mul(three, g.BroadcastTo(g.SameConv(x, 1, 1, 2, 3, 3), three.Shape))
	}, "contraction map reduction contraction", At(1, 1, 5, 19)},

	{"a recurrence", func(g Graph) *hlo.Value {
		xs, w, zero := g.Input(f32, c(9), c(4), c(32)), g.Input(f32, c(32), c(32)), g.Builder.Int(dtype.I32, 0)
		return g.While([]*hlo.Value{zero, w, g.Input(f32, c(4), c(32)), xs},
			func(v []*hlo.Value) *hlo.Value { return g.Map(hlo.Lt, v[0], g.Builder.Int(dtype.I32, 9)) },
			func(v []*hlo.Value) []*hlo.Value {
				h := g.Bounded(g.MatMul(f32, v[2], g.Map(hlo.Tanh, v[1])))
				rows := g.Update(v[3], g.Reshape(h, dim.Static(1, 4, 32)), v[0], zero, zero)
				return []*hlo.Value{g.Add(v[0], g.Builder.Int(dtype.I32, 1)), v[1], h, rows}
			})[3]
	}, "map contraction map", At(0, 0)},
	{"a scan backwards, whose inputs are projected ahead of it", func(g Graph) *hlo.Value {
		xs, w, u := g.Input(f32, m, n, c(12)), g.Input(f32, c(12), c(32)), g.Weights(f32, c(32), c(32))
		return g.While([]*hlo.Value{g.Builder.Int(dtype.I64, 0), g.Input(f32, n, c(32))},
			func(v []*hlo.Value) *hlo.Value { return g.Map(hlo.Lt, v[0], g.Size(dtype.I64, m)) },
			func(v []*hlo.Value) []*hlo.Value {
				x := g.Take(xs, 0, g.Sub(g.Size(dtype.I64, m.Plus(-1)), v[0]))
				return []*hlo.Value{g.Add(v[0], g.Builder.Int(dtype.I64, 1)), g.Bounded(g.Add(g.MatMul(f32, x, w), g.MatMul(f32, v[1], u)))}
			})[1]
	}, "contraction contraction", At(0, 1, 3, 0, 6, 1, 9, 5)},
}
