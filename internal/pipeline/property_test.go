package pipeline_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon/internal/dim"
	"github.com/tenon/tenon/internal/dtype"
	"github.com/tenon/tenon/internal/hlo"
)

var (
	firstSeed = flag.Uint64("seed", 0, "the seed of the first random graph")
	graphs    = flag.Uint64("graphs", 24, "how many random graphs to try")
)

// The symbolic sizes of a random graph, and the values that they take: 0, 1, and either side of every tile and vector.
var (
	m, n      = dim.Size("m"), dim.Size("n")
	testSizes = func() (all []dim.Bindings) {
		for _, pair := range [][2]int{{0, 3}, {2, 0}, {1, 1}, {3, 4}, {5, 7}, {6, 8}, {7, 9}, {13, 15}, {16, 2}, {17, 12}, {1, 33}, {31, 1}} {
			all = append(all, dim.Bindings{m: dim.Const(pair[0]), n: dim.Const(pair[1])})
		}
		return all
	}()
)

func TestRandomGraphs(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*graphs; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			g := newGraph(seed)
			results := []*hlo.Value{g.input(dtype.F32, m, n)}
			for range 4 {
				x := g.input(dtype.F32, g.shape(g.IntN(5))...)
				for range 1 + g.IntN(5) {
					if y := steps[g.IntN(len(steps))](g, x); y != nil && elements(y.Shape) <= maxElements {
						if x = y; g.IntN(8) == 0 {
							results = append(results, x)
						}
					}
				}
				results = append(results, x)
			}
			holdToReference(t, g.Finish(results...), g.Rand, testSizes...)
		})
	}
}

// maxElements keeps the reference quick.
const maxElements = 20_000

func elements(shape dim.Shape) int64 {
	var most int64
	for _, at := range testSizes {
		count, _ := shape.Count().Substitute(at).Value()
		most = max(most, count)
	}
	return most
}

// A graph is built with no simplification, so that the reference checks that too.
type graph struct {
	*hlo.Builder
	*rand.Rand
}

func newGraph(seed uint64) graph {
	return graph{hlo.NewBuilder("main", nil), rand.New(rand.NewPCG(seed, 0))}
}

func oneOf[T any](g graph, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g graph) fixed() dim.Expr {
	return dim.Const(oneOf(g, 1, 2, 3, 4, 5, 7, 8, 9, 12, 16, 17, 24, 33, 65))
}

func (g graph) shape(rank int) dim.Shape {
	for {
		shape := make(dim.Shape, rank)
		for axis := range shape {
			shape[axis] = oneOf(g, m, n, g.fixed(), g.fixed(), g.fixed())
		}
		if elements(shape) <= maxElements/4 {
			return shape
		}
	}
}

// input returns a parameter. A size that a parameter cannot have is reached by repeating one element.
func (g graph) input(t dtype.Type, shape ...dim.Expr) *hlo.Value {
	declared := slices.Clone(shape)
	for axis, size := range shape {
		if size != m && size != n && !size.IsConst() {
			declared[axis] = dim.One
		}
	}
	return g.BroadcastTo(g.Param(hlo.Type{DType: t, Shape: declared}), shape)
}

func (g graph) weights(t dtype.Type, shape ...dim.Expr) *hlo.Value {
	sizes, _ := dim.Shape(shape).Ints()
	return g.Const(random(g.Rand, t, sizes...))
}

// operand returns weights or an input.
func (g graph) operand(t dtype.Type, shape ...dim.Expr) *hlo.Value {
	if _, static := dim.Shape(shape).Ints(); static && g.IntN(3) > 0 {
		return g.weights(t, shape...)
	}
	return g.input(t, shape...)
}

// like returns an operand that is broadcast to x's shape.
func (g graph) like(t dtype.Type, x *hlo.Value) *hlo.Value {
	axes := g.someAxes(x)
	return g.Broadcast(g.operand(t, x.Shape.Pick(axes)...), x.Shape, axes)
}

func (g graph) someAxes(x *hlo.Value) []int {
	return slices.DeleteFunc(hlo.Range(x.Rank()), func(int) bool { return g.IntN(2) == 0 })
}

func (g graph) f32(x float64) *hlo.Value { return g.Float(dtype.F32, x) }

// reduced returns x reduced along some axes and broadcast back.
func (g graph) reduced(op hlo.Op, x *hlo.Value, axes ...int) *hlo.Value {
	return g.Broadcast(g.Reduce(op, x, axes...), x.Shape, hlo.Others(x.Rank(), axes))
}

func (g graph) softmax(x *hlo.Value, axis int) *hlo.Value {
	e := g.Map(hlo.Exp, g.Sub(x, g.reduced(hlo.Max, x, axis)))
	return g.Div(e, g.reduced(hlo.Add, e, axis))
}

// bounded keeps values near 1, and so errors small.
func (g graph) bounded(x *hlo.Value) *hlo.Value { return g.Map(hlo.Tanh, g.Mul(x, g.f32(0.125))) }

// padded pads the given axes of x by the same amount on both sides.
func (g graph) padded(x *hlo.Value, value float64, amounts map[int]int) *hlo.Value {
	low := make([]dim.Expr, x.Rank())
	for axis, amount := range amounts {
		low[axis] = dim.Const(amount)
	}
	return g.Pad(x, g.Float(x.DType, value), low, low, nil)
}

// alongAxis makes a step of one that needs an axis.
func alongAxis(step func(g graph, x *hlo.Value, axis int) *hlo.Value) func(graph, *hlo.Value) *hlo.Value {
	return func(g graph, x *hlo.Value) *hlo.Value {
		if x.Rank() == 0 {
			return nil
		}
		return step(g, x, oneOf(g, g.IntN(x.Rank()), x.Rank()-1))
	}
}

// Each step returns an F32 value made from x, or nil if it does not apply.
var steps = []func(g graph, x *hlo.Value) *hlo.Value{
	func(g graph, x *hlo.Value) *hlo.Value {
		return g.Map(oneOf(g, hlo.Neg, hlo.Abs, hlo.Tanh, hlo.Logistic, hlo.Erf), x)
	},
	func(g graph, x *hlo.Value) *hlo.Value {
		return g.Map(oneOf(g, hlo.Add, hlo.Sub, hlo.Mul, hlo.Max, hlo.Min), x, g.like(dtype.F32, x))
	},
	func(g graph, x *hlo.Value) *hlo.Value { return g.Mul(x, g.Map(hlo.Logistic, x)) },
	func(g graph, x *hlo.Value) *hlo.Value {
		return g.Select(g.like(dtype.Bool, x), x, g.like(dtype.F32, x))
	},
	func(g graph, x *hlo.Value) *hlo.Value {
		t := oneOf(g, dtype.I4, dtype.U8, dtype.I32, dtype.I64)
		op := oneOf(g, hlo.Add, hlo.Mul, hlo.Div, hlo.Rem, hlo.Xor, hlo.Max)
		return g.Add(x, g.bounded(g.Convert(g.Map(op, g.like(t, x), g.like(t, x)), dtype.F32)))
	},
	func(g graph, x *hlo.Value) *hlo.Value {
		return g.Mul(x, g.Convert(g.like(oneOf(g, dtype.F16, dtype.BF16, dtype.F64), x), dtype.F32))
	},
	func(g graph, x *hlo.Value) *hlo.Value { return g.Transpose(x, g.Perm(x.Rank())...) },
	func(g graph, x *hlo.Value) *hlo.Value { return g.Reshape(x, x.Shape.Pick(g.Perm(x.Rank()))) },
	func(g graph, x *hlo.Value) *hlo.Value {
		axis := g.IntN(x.Rank() + 1)
		shape := slices.Insert(slices.Clone(x.Shape), axis, oneOf(g, m, dim.Const(2), dim.Const(5)))
		return g.Broadcast(x, shape, hlo.Others(len(shape), []int{axis}))
	},
	func(g graph, x *hlo.Value) *hlo.Value { return g.Reverse(x, g.someAxes(x)...) },
	func(g graph, x *hlo.Value) *hlo.Value {
		return g.bounded(g.Reduce(oneOf(g, hlo.Add, hlo.Max), x, g.someAxes(x)...))
	},
	func(g graph, x *hlo.Value) *hlo.Value {
		axes := g.someAxes(x)
		centred := g.Sub(x, g.bounded(g.reduced(hlo.Add, x, axes...)))
		return g.Div(centred, g.Map(hlo.Sqrt, g.Add(g.reduced(hlo.Add, g.Mul(centred, centred), axes...), g.f32(1))))
	},
	func(g graph, x *hlo.Value) *hlo.Value {
		step := g.like(dtype.F32, x)
		return g.While([]*hlo.Value{g.Builder.Int(dtype.I32, 0), x, step},
			func(v []*hlo.Value) *hlo.Value {
				return g.Map(hlo.Lt, v[0], g.Size(dtype.I32, dim.Min(m, dim.Const(3))))
			},
			func(v []*hlo.Value) []*hlo.Value {
				return []*hlo.Value{g.Add(v[0], g.Builder.Int(dtype.I32, 1)), v[2], g.Add(g.Mul(v[1], step), x)}
			})[1]
	},
	func(g graph, x *hlo.Value) *hlo.Value {
		return g.If(g.input(dtype.Bool),
			func() []*hlo.Value { return []*hlo.Value{g.Map(hlo.Tanh, x)} },
			func() []*hlo.Value { return []*hlo.Value{x} })[0]
	},
	alongAxis(graph.softmax),
	alongAxis(func(g graph, x *hlo.Value, axis int) *hlo.Value {
		if axis == 0 {
			return nil
		}
		return g.Reshape(x, slices.Concat(x.Shape[:axis-1], dim.Shape{x.Shape[axis-1 : axis+1].Count()}, x.Shape[axis+1:]))
	}),
	alongAxis(func(g graph, x *hlo.Value, axis int) *hlo.Value {
		start, step := dim.Min(x.Shape[axis], dim.Const(g.IntN(3))), dim.Const(1+g.IntN(3))
		return g.Slice(x, make(dim.Shape, x.Rank()).With(axis, start), dim.Static(slices.Repeat([]int{1}, x.Rank())...).With(axis, step),
			x.Shape.With(axis, x.Shape[axis].Sub(start).CeilDiv(step)))
	}),
	alongAxis(func(g graph, x *hlo.Value, axis int) *hlo.Value {
		amount := func(n int) dim.Shape { return make(dim.Shape, x.Rank()).With(axis, dim.Const(n)) }
		return g.Pad(x, oneOf(g, g.f32(0), g.f32(1.5), g.input(dtype.F32)), amount(g.IntN(4)-1), amount(1+g.IntN(9)), amount(g.IntN(4)/2))
	}),
	alongAxis(func(g graph, x *hlo.Value, axis int) *hlo.Value {
		return g.Concat(axis, g.operand(dtype.F32, x.Shape.With(axis, oneOf(g, n, g.fixed()))...), x, g.Map(hlo.Tanh, x))
	}),
	alongAxis(func(g graph, x *hlo.Value, axis int) *hlo.Value {
		return g.Take(g.padded(x, 3, map[int]int{axis: 1}), axis, g.operand(dtype.I32, g.shape(g.IntN(2))...))
	}),
	alongAxis(func(g graph, x *hlo.Value, axis int) *hlo.Value { return g.TakeAlong(x, axis, g.like(dtype.I64, x)) }),
	alongAxis(func(g graph, x *hlo.Value, axis int) *hlo.Value {
		shape := x.Shape.With(axis, x.Shape[axis].Div(dim.Const(2)))
		starts := slices.Repeat([]*hlo.Value{g.input(dtype.I32)}, x.Rank())
		patch := g.Map(hlo.Neg, g.DynamicSlice(x, shape, starts...))
		starts[axis] = g.input(dtype.I32)
		return g.Update(x, patch, starts...)
	}),
	alongAxis(func(g graph, x *hlo.Value, axis int) *hlo.Value {
		updates := g.input(dtype.F32, x.Shape.With(axis, g.fixed())...)
		positions := g.input(dtype.I32, dim.Static(slices.Repeat([]int{1}, x.Rank())...).With(axis, updates.Shape[axis])...)
		return g.Scatter(x, updates, hlo.Along(x.Rank(), axis), oneOf(g, nil, g.Add), oneOf(g, positions, g.like(dtype.I32, updates)))
	}),
	alongAxis(func(g graph, x *hlo.Value, axis int) *hlo.Value {
		return g.bounded(g.Prefix(oneOf(g, hlo.Add, hlo.Max), x, axis))
	}),
	alongAxis(func(g graph, x *hlo.Value, axis int) *hlo.Value {
		order := g.Argsort([]*hlo.Value{g.like(dtype.I32, x)}, axis, func(a, b []*hlo.Value) *hlo.Value { return g.Map(hlo.Lt, a[0], b[0]) })
		return g.TakeAlong(x, axis, oneOf(g, order, g.SliceAxis(order, axis, dim.Zero, dim.Min(x.Shape[axis], g.fixed()))))
	}),
	alongAxis(func(g graph, x *hlo.Value, axis int) *hlo.Value {
		return g.Fold([]*hlo.Value{g.like(dtype.I32, x), x}, []*hlo.Value{g.Builder.Int(dtype.I32, -9), g.f32(0)}, []int{axis},
			func(best, next []*hlo.Value) []*hlo.Value {
				return []*hlo.Value{g.Map(hlo.Max, best[0], next[0]), g.Select(g.Map(hlo.Lt, best[0], next[0]), next[1], best[1])}
			})[1]
	}),
	alongAxis(pool), alongAxis(multiply), alongAxis(multiply), alongAxis(multiply), convolve, convolve, convolve,
}

func pool(g graph, x *hlo.Value, axis int) *hlo.Value {
	slide := hlo.Slide{Axis: axis, Stride: 1 + g.Int64N(3), Dilation: 1 + g.Int64N(2)}
	windows := g.Window(g.padded(x, oneOf(g, 0.0, -3), map[int]int{axis: g.IntN(3)}), hlo.WindowAttr{slide}, dim.Static(2+g.IntN(3)))
	return g.Reduce(oneOf(g, hlo.Add, hlo.Max), windows, x.Rank())
}

// multiply contracts one axis of x, with some of the others as batch, and orders the result's axes at random.
func multiply(g graph, x *hlo.Value, axis int) *hlo.Value {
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
	return g.bounded(g.Mul(y, g.like(dtype.F32, y)))
}

// convolve takes x's second axis as channels.
func convolve(g graph, x *hlo.Value) *hlo.Value {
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
	y := g.Conv(dtype.F32, g.padded(x, 0, padding), g.operand(dtype.F32, shape...), groups, strides, dilations)
	scale := g.Broadcast(g.weights(dtype.F32, y.Shape[1]), y.Shape, []int{1})
	return g.bounded(g.Mul(g.Add(y, scale), scale))
}
