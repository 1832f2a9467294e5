package graphs

import (
	"slices"

	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/ir/dim"
	"github.com/tenon/tenon/internal/ir/hlo"
)

// Random finishes g as a few chains of random steps. It is run at Sizes.
func (g Graph) Random() *hlo.Func {
	results := []*hlo.Value{g.Input(dtype.F32, m, n)}
	for range 4 {
		x := g.Input(dtype.F32, g.shape(g.IntN(5))...)
		for range 1 + g.IntN(5) {
			if y := steps[g.IntN(len(steps))](g, x); y != nil && elements(y.Shape) <= maxElements {
				if x = y; g.IntN(8) == 0 {
					results = append(results, x)
				}
			}
		}
		results = append(results, x)
	}
	return g.Finish(results...)
}

// alongAxis makes a step of one that needs an axis.
func alongAxis(step func(g Graph, x *hlo.Value, axis int) *hlo.Value) func(Graph, *hlo.Value) *hlo.Value {
	return func(g Graph, x *hlo.Value) *hlo.Value {
		if x.Rank() == 0 {
			return nil
		}
		return step(g, x, oneOf(g, g.IntN(x.Rank()), x.Rank()-1))
	}
}

// Each step returns an F32 value made from x, or nil if it does not apply.
var steps = []func(g Graph, x *hlo.Value) *hlo.Value{
	func(g Graph, x *hlo.Value) *hlo.Value {
		return g.Map(oneOf(g, hlo.Neg, hlo.Abs, hlo.Tanh, hlo.Logistic, hlo.Erf), x)
	},
	func(g Graph, x *hlo.Value) *hlo.Value {
		return g.Map(oneOf(g, hlo.Add, hlo.Sub, hlo.Mul, hlo.Max, hlo.Min), x, g.like(dtype.F32, x))
	},
	func(g Graph, x *hlo.Value) *hlo.Value { return g.Mul(x, g.Map(hlo.Logistic, x)) },
	func(g Graph, x *hlo.Value) *hlo.Value {
		return g.Select(g.like(dtype.Bool, x), x, g.like(dtype.F32, x))
	},
	func(g Graph, x *hlo.Value) *hlo.Value {
		t := oneOf(g, dtype.I4, dtype.U8, dtype.I32, dtype.I64)
		op := oneOf(g, hlo.Add, hlo.Mul, hlo.Div, hlo.Rem, hlo.Xor, hlo.Max)
		return g.Add(x, g.Bounded(g.Convert(g.Map(op, g.like(t, x), g.like(t, x)), dtype.F32)))
	},
	func(g Graph, x *hlo.Value) *hlo.Value {
		return g.Mul(x, g.Convert(g.like(oneOf(g, dtype.F16, dtype.BF16, dtype.F64), x), dtype.F32))
	},
	func(g Graph, x *hlo.Value) *hlo.Value { return g.Transpose(x, g.Perm(x.Rank())...) },
	func(g Graph, x *hlo.Value) *hlo.Value { return g.Reshape(x, x.Shape.Pick(g.Perm(x.Rank()))) },
	func(g Graph, x *hlo.Value) *hlo.Value {
		axis := g.IntN(x.Rank() + 1)
		shape := slices.Insert(slices.Clone(x.Shape), axis, oneOf(g, m, dim.Const(2), dim.Const(5)))
		return g.Broadcast(x, shape, hlo.Others(len(shape), []int{axis}))
	},
	func(g Graph, x *hlo.Value) *hlo.Value { return g.Reverse(x, g.someAxes(x)...) },
	func(g Graph, x *hlo.Value) *hlo.Value {
		return g.Bounded(g.Reduce(oneOf(g, hlo.Add, hlo.Max), x, g.someAxes(x)...))
	},
	func(g Graph, x *hlo.Value) *hlo.Value {
		axes := g.someAxes(x)
		centred := g.Sub(x, g.Bounded(g.Reduced(hlo.Add, x, axes...)))
		return g.Div(centred, g.Map(hlo.Sqrt, g.Add(g.Reduced(hlo.Add, g.Mul(centred, centred), axes...), g.F32(1))))
	},
	func(g Graph, x *hlo.Value) *hlo.Value {
		step := g.like(dtype.F32, x)
		return g.While([]*hlo.Value{g.Builder.Int(dtype.I32, 0), x, step},
			func(v []*hlo.Value) *hlo.Value {
				return g.Map(hlo.Lt, v[0], g.Size(dtype.I32, dim.Min(m, dim.Const(3))))
			},
			func(v []*hlo.Value) []*hlo.Value {
				return []*hlo.Value{g.Add(v[0], g.Builder.Int(dtype.I32, 1)), v[2], g.Add(g.Mul(v[1], step), x)}
			})[1]
	},
	func(g Graph, x *hlo.Value) *hlo.Value {
		return g.If(g.Input(dtype.Bool),
			func() []*hlo.Value { return []*hlo.Value{g.Map(hlo.Tanh, x)} },
			func() []*hlo.Value { return []*hlo.Value{x} })[0]
	},
	alongAxis(Graph.Softmax),
	alongAxis(func(g Graph, x *hlo.Value, axis int) *hlo.Value {
		if axis == 0 {
			return nil
		}
		return g.Reshape(x, slices.Concat(x.Shape[:axis-1], dim.Shape{x.Shape[axis-1 : axis+1].Count()}, x.Shape[axis+1:]))
	}),
	alongAxis(func(g Graph, x *hlo.Value, axis int) *hlo.Value {
		start, step := dim.Min(x.Shape[axis], dim.Const(g.IntN(3))), dim.Const(1+g.IntN(3))
		return g.Slice(x, make(dim.Shape, x.Rank()).With(axis, start), dim.Static(slices.Repeat([]int{1}, x.Rank())...).With(axis, step),
			x.Shape.With(axis, x.Shape[axis].Sub(start).CeilDiv(step)))
	}),
	alongAxis(func(g Graph, x *hlo.Value, axis int) *hlo.Value {
		amount := func(n int) dim.Shape { return make(dim.Shape, x.Rank()).With(axis, dim.Const(n)) }
		return g.Pad(x, oneOf(g, g.F32(0), g.F32(1.5), g.Input(dtype.F32)), amount(g.IntN(4)-1), amount(1+g.IntN(9)), amount(g.IntN(4)/2))
	}),
	alongAxis(func(g Graph, x *hlo.Value, axis int) *hlo.Value {
		return g.Concat(axis, g.operand(dtype.F32, x.Shape.With(axis, oneOf(g, n, g.fixed()))...), x, g.Map(hlo.Tanh, x))
	}),
	alongAxis(func(g Graph, x *hlo.Value, axis int) *hlo.Value {
		return g.Take(g.Padded(x, 3, map[int]int{axis: 1}), axis, g.operand(dtype.I32, g.shape(g.IntN(2))...))
	}),
	alongAxis(func(g Graph, x *hlo.Value, axis int) *hlo.Value { return g.TakeAlong(x, axis, g.like(dtype.I64, x)) }),
	alongAxis(func(g Graph, x *hlo.Value, axis int) *hlo.Value {
		shape := x.Shape.With(axis, x.Shape[axis].Div(dim.Const(2)))
		starts := slices.Repeat([]*hlo.Value{g.Input(dtype.I32)}, x.Rank())
		patch := g.Map(hlo.Neg, g.DynamicSlice(x, shape, starts...))
		starts[axis] = g.Input(dtype.I32)
		return g.Update(x, patch, starts...)
	}),
	alongAxis(func(g Graph, x *hlo.Value, axis int) *hlo.Value {
		updates := g.Input(dtype.F32, x.Shape.With(axis, g.fixed())...)
		positions := g.Input(dtype.I32, dim.Static(slices.Repeat([]int{1}, x.Rank())...).With(axis, updates.Shape[axis])...)
		return g.Scatter(x, updates, hlo.Along(x.Rank(), axis), oneOf(g, nil, g.Add), oneOf(g, positions, g.like(dtype.I32, updates)))
	}),
	alongAxis(func(g Graph, x *hlo.Value, axis int) *hlo.Value {
		return g.Bounded(g.Prefix(oneOf(g, hlo.Add, hlo.Max), x, axis))
	}),
	alongAxis(func(g Graph, x *hlo.Value, axis int) *hlo.Value {
		order := g.Argsort([]*hlo.Value{g.like(dtype.I32, x)}, axis, func(a, b []*hlo.Value) *hlo.Value { return g.Map(hlo.Lt, a[0], b[0]) })
		return g.TakeAlong(x, axis, oneOf(g, order, g.SliceAxis(order, axis, dim.Zero, dim.Min(x.Shape[axis], g.fixed()))))
	}),
	alongAxis(func(g Graph, x *hlo.Value, axis int) *hlo.Value {
		return g.Fold([]*hlo.Value{g.like(dtype.I32, x), x}, []*hlo.Value{g.Builder.Int(dtype.I32, -9), g.F32(0)}, []int{axis},
			func(best, next []*hlo.Value) []*hlo.Value {
				return []*hlo.Value{g.Map(hlo.Max, best[0], next[0]), g.Select(g.Map(hlo.Lt, best[0], next[0]), next[1], best[1])}
			})[1]
	}),
	alongAxis(pool), alongAxis(multiply), alongAxis(multiply), alongAxis(multiply), convolve, convolve, convolve,
}

func pool(g Graph, x *hlo.Value, axis int) *hlo.Value {
	slide := hlo.Slide{Axis: axis, Stride: 1 + g.Int64N(3), Dilation: 1 + g.Int64N(2)}
	windows := g.Window(g.Padded(x, oneOf(g, 0.0, -3), map[int]int{axis: g.IntN(3)}), hlo.WindowAttr{slide}, dim.Static(2+g.IntN(3)))
	return g.Reduce(oneOf(g, hlo.Add, hlo.Max), windows, x.Rank())
}

// multiply contracts one axis of x, with some of the others as batch, and orders the result's axes at random.
func multiply(g Graph, x *hlo.Value, axis int) *hlo.Value {
	rank := x.Rank()
	labels := g.Perm(rank)
	columns := labels[axis]
	labels[axis] = rank
	other, shape := []int{rank, columns}, dim.Shape{x.Shape[axis], oneOf(g, n, g.fixed(), g.fixed())}
	for i, label := range labels {
		if i != axis && g.IntN(4) == 0 {
			other, shape = append(other, label), append(shape, x.Shape[i])
		}
	}
	if elements(shape) > maxElements {
		return nil
	}
	order := g.Perm(len(other))
	y := g.Dot(dtype.F32, rank, x, labels, g.operand(dtype.F32, shape.Pick(order)...), hlo.Pick(other, order))
	return g.Bounded(g.Mul(y, g.like(dtype.F32, y)))
}

// convolve takes x's second axis as channels.
func convolve(g Graph, x *hlo.Value) *hlo.Value {
	if x.Rank() < 3 || !x.Shape[1].IsConst() || x.Shape[1] == dim.Zero {
		return nil
	}
	channels, _ := x.Shape[1].Value()
	groups, each := int64(1), g.fixed()
	if g.IntN(2) == 0 {
		groups, each = channels, dim.Const(oneOf(g, 1, 1, 4))
	}
	shape, padding := dim.Shape{each.Times(groups), dim.Const(channels / groups)}, map[int]int{}
	var strides, dilations []int64
	for axis := 2; axis < x.Rank(); axis++ {
		taps := oneOf(g, 1, 2, 3, 3, 5)
		shape, padding[axis] = append(shape, dim.Const(taps)), oneOf(g, 0, taps/2, taps/2)
		strides, dilations = append(strides, oneOf[int64](g, 1, 1, 2)), append(dilations, oneOf[int64](g, 1, 1, 1, 2))
	}
	if elements(x.Shape)*elements(shape[2:]) > 20*maxElements {
		return nil
	}
	y := g.Conv(dtype.F32, g.Padded(x, 0, padding), g.operand(dtype.F32, shape...), groups, strides, dilations)
	scale := g.Broadcast(g.Weights(dtype.F32, y.Shape[1]), y.Shape, []int{1})
	return g.Bounded(g.Mul(g.Add(y, scale), scale))
}
